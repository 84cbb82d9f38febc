"""Read a repository's config file."""

from bot.config.document import ConfigError, parse_document
from bot.config.model import Config

__all__ = ["ConfigError", "parse_config"]


def parse_config(data: bytes | None) -> Config:
    """The settings in `data`, or the defaults where there is no file. Raises `ConfigError`."""
    return Config() if data is None else parse_document(data, Config)
