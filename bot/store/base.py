"""What all tables share."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from sqlalchemy import BigInteger, Dialect, Double, Integer, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, mapped_column


class Words(TypeDecorator[str]):
    """A text column, cleaned of what the databases refuse: NUL, and a file name's stray bytes."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "").encode(errors="replace").decode()


class Packed(TypeDecorator[Any]):
    """An immutable value of the given type, stored as JSON."""

    impl = Text
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._decode = msgspec.json.Decoder(shape).decode

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else self._decode(value)


class Table(DeclarativeBase):
    # Named constraints let migrations alter them on SQLite.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {int: BigInteger, float: Double, str: Words}  # noqa: RUF012


Serial = Annotated[
    int, mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
]
Key = Annotated[int, mapped_column(primary_key=True, autoincrement=False)]
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}
