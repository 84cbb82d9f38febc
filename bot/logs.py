"""Logs: readable on a terminal, and a JSON object a line anywhere else."""

import logging
import re
import sys
from collections.abc import Iterable
from functools import partial

import structlog
from structlog.typing import EventDict, Processor

# GitHub's tokens, signed claims, and the password of a URL.
SECRET_SHAPES = r"\b(?:gh[pousr]_|github_pat_|eyJ)[\w.-]{20,}|(?<=://)[^\s/:@]*:[^\s/]*(?=@)"


def configure_logs(level: int = logging.INFO, secrets: Iterable[str] = ()) -> None:
    """Set up logging, for libraries too, with all that looks like a secret struck out."""
    secret = re.compile("|".join([SECRET_SHAPES, *map(re.escape, filter(None, secrets))]))
    processors: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,  # plain, since local variables could hold a token
        partial(_strike, secret),
        structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer(),
    ]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    handler, formatter = logging.StreamHandler(sys.stderr), structlog.stdlib.ProcessorFormatter
    handler.setFormatter(formatter(processors=[formatter.remove_processors_meta, *processors]))
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)


def _strike(secret: re.Pattern[str], _: object, __: str, event: EventDict) -> EventDict:
    return {
        key: value if isinstance(value, int | float | None) else secret.sub("***", str(value))
        for key, value in event.items()
    }
