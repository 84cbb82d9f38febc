"""What sections of the config are built from."""

import re
from collections.abc import Iterable, Iterator
from datetime import timedelta
from difflib import get_close_matches
from string import Template
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    StringConstraints,
    TypeAdapter,
    WithJsonSchema,
    model_validator,
)

from bot.config.yaml_tree import show

MAX_DURATION = timedelta(days=365)
TEMPLATE_NAMES = (
    *("title", "number", "body", "url", "author", "branch"),
    *("approvers", "approver_urls", "co_authors", "commits", "stack"),
)

_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_DURATION_PART = r"(\d{1,9}(?:\.\d{1,9})?) *(d(?:ays?)?|h(?:(?:ou)?rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?) *"  # noqa: E501


def fold_key(key: object) -> str:
    return re.sub(r"[-\s]+", "_", str(key).strip().lower())


def nearest(text: str, known: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(text[:60], list(known), n=1)), None)


def did_you_mean(name: str | None) -> str:
    return f"; did you mean `{name}`?" if name else ""


def alternatives(annotation: Any) -> Iterator[Any]:
    """The types that an annotation allows, looking through unions and `Annotated`."""
    if get_origin(annotation) is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif type(None) in get_args(annotation):
        for each in get_args(annotation):
            yield from alternatives(each)
    else:
        yield annotation


class Section(BaseModel):
    """A section, read leniently: any case, `-` for `_`, blank for default, one for a list."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return {} if data is None else data
        tidy: dict[str, Any] = {}
        for key, value in data.items():
            if (name := fold_key(key)) not in cls.model_fields:
                tidy[key] = value
            elif name in tidy:
                raise ValueError(f"`{name}` is set twice")
            else:
                tidy[name] = _tidy_value(value, cls.model_fields[name].annotation)
        return {k: v for k, v in tidy.items() if v is not None or k not in cls.model_fields}


def _tidy_value(value: object, annotation: Any) -> object:
    if isinstance(value, str):
        kinds = {get_origin(each) or each for each in alternatives(annotation)}
        if kinds & {tuple, list}:
            return [value]
        if kinds & {Literal, bool}:
            return value.strip().lower()
    return value


def _read_duration(value: object) -> timedelta:
    if isinstance(value, timedelta):
        return value
    text = str(value).strip().lower()
    if re.fullmatch(r"\d{1,9}", text):
        raise ValueError(f"`{text}` needs a unit: write `{text}m`, `{text}h` or `{text}d`")
    if not re.fullmatch(f"(?:{_DURATION_PART}){{1,4}}", text):
        raise ValueError(f"{show(value)} is not a duration such as `30m`, `8h` or `3d`")
    seconds = sum(float(n) * _UNITS[unit[0]] for n, unit in re.findall(_DURATION_PART, text))
    if not 1 <= seconds <= MAX_DURATION.total_seconds():
        raise ValueError(f"{show(value)} is not between `1s` and `{write_duration(MAX_DURATION)}`")
    return timedelta(seconds=round(seconds))


def write_duration(duration: timedelta) -> str:
    seconds = round(duration.total_seconds())
    return next(f"{seconds // size}{unit}" for unit, size in _UNITS.items() if seconds % size == 0)


def _check_template(text: str) -> str:
    template = Template(text)
    if not template.is_valid():
        raise ValueError("a `$` must start a name; write `$$` for a dollar sign")
    for name in template.get_identifiers():
        if name not in TEMPLATE_NAMES:
            near = nearest(name.lower(), TEMPLATE_NAMES)
            hint = did_you_mean(f"${near}") if near else f"; use `${'`, `$'.join(TEMPLATE_NAMES)}`"
            raise ValueError(f"unknown name {show('$' + name)}{hint}")
    return text


def _check_pattern(text: str) -> str:
    # YAML keeps curly quotes as text, and the name would then match no check.
    return text[1:-1] if re.fullmatch("[\u201c\u2018].+[\u201d\u2019]", text) else text


def _read_slots(value: object) -> Literal["auto"] | int:
    """Tell the two kinds apart first, so that a mistake gets one message."""
    return "auto" if fold_key(value) == "auto" else TypeAdapter(_SlotCount).validate_python(value)


_SlotCount = Annotated[int, Field(ge=1, le=100)]
Slots = Annotated[
    Literal["auto"] | int,
    PlainValidator(_read_slots, json_schema_input_type=Literal["auto"] | _SlotCount),
]
Duration = Annotated[
    timedelta,
    BeforeValidator(_read_duration),
    PlainSerializer(write_duration, when_used="json"),
    WithJsonSchema({"type": "string", "pattern": f"^(?:{_DURATION_PART})+$"}),
]
MessageTemplate = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=4_000),
    AfterValidator(_check_template),
]
NamePattern = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=500),
    AfterValidator(_check_pattern),
]
