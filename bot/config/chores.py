"""The `chores` section of the config."""

from bot.config.fields import Section


class Chores(Section):
    pass
