"""The operator's settings: `TRUNKLINE_*` variables, or one file of them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Annotated, Any, Self
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import Field, SecretStr, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from bot.errors import UserError

DEFAULT_FILE = "trunkline.env"


class SettingsError(UserError):
    """The settings cannot be used; the text says why."""


def is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRUNKLINE_",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
    )

    app_id: int | None = Field(None, description="The GitHub App's numeric id.")
    private_key_file: Path | None = Field(None, description="The App's private key, a PEM file.")
    private_key: SecretStr | None = Field(None, description="The key itself, in place of a file.")
    webhook_secret: SecretStr | None = Field(None, description="The App's webhook secret.")
    web_url: str = Field("https://github.com", description="Where people and git reach GitHub.")
    api_url: str = Field("", description="The REST API. By default it follows from the web URL.")
    host: str = Field("127.0.0.1", description="The address to listen on.")
    port: int = Field(8080, ge=0, le=65535, description="The port to listen on.")
    data_dir: Path = Field(Path("trunkline-data"), description="Holds SQLite and the git mirrors.")
    database_url: SecretStr | None = Field(
        None, description="A PostgreSQL URL, in place of SQLite."
    )
    aliases: Annotated[tuple[str, ...], NoDecode] = Field(
        ("trunkline",), description="Handles to answer to besides the App's slug, comma-separated."
    )
    dashboard_token: SecretStr | None = Field(
        None, description="Shows private repositories on the dashboard and in the metrics."
    )
    dashboard_public: bool = Field(
        False,
        description="On an Enterprise Server, shows its public repositories without the token.",
    )
    sweep_seconds: float = Field(
        60, gt=0, allow_inf_nan=False, description="How often to look for missed events."
    )
    writes_per_minute: int | None = Field(
        None, ge=0, description="Write budget; 0 is no limit. 80, or 0 on Enterprise Server."
    )
    writes_per_hour: int | None = Field(
        None, ge=0, description="Write budget; 0 is no limit. 500, or 0 on Enterprise Server."
    )

    @field_validator("aliases", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [name.removeprefix("@") for name in value.replace(",", " ").split()]
        return value

    @field_validator("web_url", "api_url")
    @classmethod
    def _http_url(cls, value: str) -> str:
        if value and not is_web_address(value):
            raise ValueError("must be https:// or http:// and a host")
        if "@" in urlsplit(value).netloc:  # the dashboard links to it
            raise ValueError("must not hold a user name or a password")
        return value.rstrip("/")

    @model_validator(mode="after")
    def _follow_the_host(self) -> Self:
        # Git must take its tokens to the site that gave them out.
        if "web_url" not in self.model_fields_set:
            if self.api_url.endswith("/api/v3"):
                self.web_url = self.api_url
            elif site := re.fullmatch(r"https://api\.(.+\.ghe\.com)", self.api_url.lower()):
                self.web_url = f"https://{site[1]}"
        self.web_url = self.web_url.removesuffix("/api/v3")
        host = urlsplit(self.web_url).netloc.lower()
        hosted = host == "github.com" or host.endswith(".ghe.com")
        self.api_url = self.api_url or (
            f"https://api.{host}" if hosted else f"{self.web_url}/api/v3"
        )
        if self.writes_per_minute is None:
            self.writes_per_minute = 80 if hosted else 0
        if self.writes_per_hour is None:
            self.writes_per_hour = 500 if hosted else 0
        return self

    @property
    def database(self) -> str | Path:
        """A server's URL, or the SQLite file."""
        if self.database_url:
            return self.database_url.get_secret_value()
        return self.data_dir / "trunkline.sqlite"

    def secret(self) -> bytes:
        if not self.webhook_secret or not self.webhook_secret.get_secret_value().strip():
            raise SettingsError(
                "TRUNKLINE_WEBHOOK_SECRET is not set. Without it anyone could forge a command."
            )
        return self.webhook_secret.get_secret_value().encode()

    def credentials(self) -> tuple[int, bytes]:
        """The App's id and its private key."""
        if self.app_id is None:
            raise SettingsError("TRUNKLINE_APP_ID is not set.")
        if self.private_key:
            # Many hosts take only one line for a variable.
            return self.app_id, self.private_key.get_secret_value().replace("\\n", "\n").encode()
        if self.private_key_file is None:
            raise SettingsError("TRUNKLINE_PRIVATE_KEY_FILE is not set.")
        try:
            return self.app_id, self.private_key_file.read_bytes()
        except OSError as error:
            raise SettingsError(f"TRUNKLINE_PRIVATE_KEY_FILE cannot be read: {error}") from error


def settings_file() -> Path:
    return _expanded(Path(os.environ.get("TRUNKLINE_SETTINGS") or DEFAULT_FILE))


def load_settings() -> Settings:
    """Load `TRUNKLINE_SETTINGS` or else ./trunkline.env. Variables win over the file."""
    file = settings_file()
    if os.environ.get("TRUNKLINE_SETTINGS") and not file.is_file():
        raise SettingsError(f"TRUNKLINE_SETTINGS names {file}, which is not a file.")
    return read_settings(file)


def read_settings(file: Path, **overrides: Any) -> Settings:
    """Read the settings. Relative paths in the file count from its folder."""
    try:
        if file.is_file():
            _check_lines(file)
        settings = Settings(_env_file=file, **overrides)
    except UnicodeDecodeError as error:
        raise SettingsError(f"{file} is not UTF-8 text.") from error
    except OSError as error:
        raise SettingsError(f"{file} cannot be read: {error.strerror}.") from error
    except ValidationError as error:
        problems = (f"TRUNKLINE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise SettingsError("\n".join(problems)) from error
    for name in "private_key_file", "data_dir":
        if path := getattr(settings, name):
            folder = Path() if os.environ.get(f"TRUNKLINE_{name.upper()}") else file.parent
            setattr(settings, name, folder / _expanded(path))
    return settings


def _check_lines(file: Path) -> None:
    """Raise for a broken line, which the reader would skip in favour of a default."""
    with file.open(encoding="utf-8-sig") as stream:
        for text, number in (each.original for each in parse_stream(stream) if each.error):
            number += text.removesuffix(text.lstrip()).count("\n")
            raise SettingsError(f"{file}, line {number}: not NAME=value, or a quote is left open.")


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise SettingsError(f"The home folder in {path} is not known.") from None
