"""Errors that are meant for a person to read."""


class UserError(Exception):
    """The text names the cause and the fix, so it is shown without a traceback."""
