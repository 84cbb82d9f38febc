"""The settings file and the key, as `setup` leaves them: private, and with nothing lost."""

from __future__ import annotations

import io
import itertools
import os
import re
from collections.abc import Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile

from dotenv import dotenv_values
from dotenv.parser import parse_stream

from bot.settings import SettingsError

KEY_NAME = "trunkline.pem"
CREDENTIALS = {"TRUNKLINE_APP_ID", "TRUNKLINE_PRIVATE_KEY", "TRUNKLINE_PRIVATE_KEY_FILE"}


def check_room(file: Path, *, replace: bool, source: Path | None) -> None:
    """Raise if saving would replace credentials. Call it first: GitHub shows a key only once."""
    key = file.with_name(KEY_NAME)
    given = {name.upper() for name, value in _values(_text(file)).items() if value}
    other_key = key.exists() and not (source and source.exists() and source.samefile(key))
    if not replace and (given & CREDENTIALS or other_key):
        raise SettingsError(
            f"{file if given & CREDENTIALS else key} already holds an App's credentials. "
            "To set up another App here, add --replace; the old files are then kept as backups."
        )
    try:
        TemporaryFile(dir=file.parent).close()
    except OSError as error:
        raise SettingsError(
            f"Cannot write in {file.parent.absolute()}: {error.strerror}."
        ) from error


def save(file: Path, values: Mapping[str, str], private_key: bytes) -> list[Path]:
    """Write the settings and the key, and return the backups that were made."""
    text = updated(_text(file), {**values, "TRUNKLINE_PRIVATE_KEY_FILE": KEY_NAME})
    try:
        backups = _write(file.with_name(KEY_NAME), private_key), _write(file, text.encode())
    except OSError as error:
        raise SettingsError(f"The credentials cannot be saved: {error}") from error
    return [path for path in backups if path]


def updated(text: str, values: Mapping[str, str]) -> str:
    """A settings file with these values in place of its credentials, and its other lines kept."""
    dropped = CREDENTIALS | values.keys()
    kept = "".join(
        line.original.string
        for line in parse_stream(io.StringIO(text))
        if (line.key or "").upper() not in dropped
    )
    added = "".join(_line(name, value) for name, value in values.items())
    return f"{kept.rstrip()}\n{added}".lstrip()


def _line(name: str, value: str) -> str:
    """A settings line, unquoted if possible, as `docker run --env-file` would keep quotes."""
    if "${" in value:
        raise SettingsError(f"{name} cannot be kept in a settings file, which expands `${{...}}`.")
    if re.fullmatch(r"[\w.:/@+=-]+", value):
        return f"{name}={value}\n"
    escaped = value.replace("\\", "\\\\").replace("'", "\\'")
    return f"{name}='{escaped}'\n"


def _values(text: str) -> dict[str, str | None]:
    return dotenv_values(stream=io.StringIO(text))


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig") if file.is_file() else ""


def _write(path: Path, data: bytes) -> Path | None:
    backup = None
    if path.exists() and (old := path.read_bytes()) != data:
        names = (path.with_name(f"{path.name}.{number}.bak") for number in itertools.count(1))
        backup = next(name for name in names if not name.exists())
        _write(backup, old)
    with NamedTemporaryFile(dir=path.parent, delete=False) as draft:  # its mode is 600
        draft.write(data)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    return backup
