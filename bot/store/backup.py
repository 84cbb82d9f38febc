"""Copies the database while it is in use, as it is: a backup comes before any migration."""

from __future__ import annotations

import os
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from bot.store.database import StoreError


def back_up(location: str | Path, target: Path) -> None:
    """Write a backup that is whole or absent, and private to its owner. It replaces no file."""
    if os.path.lexists(target):
        raise StoreError(f"{target} exists already. Name a new file.")
    try:
        with TemporaryDirectory(dir=target.absolute().parent, prefix=".backup-") as scratch:
            copy = Path(scratch, "copy")
            copy.touch(0o600)
            if isinstance(location, Path):
                _copy_sqlite(location, copy)
            else:
                _dump_postgresql(location, copy)
            copy.rename(target)
    except OSError as error:
        raise StoreError(f"{target} cannot be written: {error.strerror}.") from error


def _copy_sqlite(source: Path, copy: Path) -> None:
    try:
        with closing(sqlite3.connect(source)) as live, closing(sqlite3.connect(copy)) as new:
            live.backup(new)
    except sqlite3.Error as error:
        raise StoreError(f"{source} cannot be copied: {error}.") from error


def _dump_postgresql(location: str, copy: Path) -> None:
    try:
        url = make_url(location).set(drivername="postgresql")
    except (ArgumentError, ValueError):
        raise StoreError("TRUNKLINE_DATABASE_URL is not a PostgreSQL URL.") from None
    # Arguments show in the list of processes, so the password goes by the environment.
    password = url.password or url.query.get("password")
    public = url._replace(password=None).difference_update_query(["password"])
    command = [
        "pg_dump",
        "--format=custom",
        "--no-password",
        f"--file={copy}",
        f"--dbname={public}",
    ]
    environment = {**os.environ, **({"PGPASSWORD": str(password)} if password else {})}
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    except FileNotFoundError:
        raise StoreError("Backing up PostgreSQL needs pg_dump, which is not installed.") from None
    if done.returncode:
        raise StoreError(done.stderr.strip())
