"""The generated schema and reference pages follow the code."""

import jsonschema
import pytest
import yaml

from bot.config.model import Config, parse_config
from bot.config.yaml_tree import ConfigError
from tools.reference import ROOT, config_schema, generated

SCHEMA = jsonschema.Draft202012Validator(config_schema())


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "run: uv run python tools/reference.py"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "checks:\nqueue:\n  slots:\n  trigger:\n",
        "checks:\n  required: test\n  queue: test\n  start_timeout: 1h 30m\n",
        "chores:\n  cc:\n    bug: '@a @b'\n",
        pytest.param((ROOT / "config/trunkline.yml").read_text("utf-8"), id="example"),
        pytest.param(Config().model_dump_json(), id="defaults"),
    ],
)
def test_the_schema_takes_what_the_bot_takes(text):
    SCHEMA.check_schema(SCHEMA.schema)
    parse_config(text.encode())
    SCHEMA.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    "text", ["queue: {slot: 2}", "queue: {slots: 0}", "queue: {timeout: 3}", "merge: {land: ff}"]
)
def test_the_schema_refuses_what_the_bot_refuses(text):
    with pytest.raises(ConfigError):
        parse_config(text.encode())
    assert not SCHEMA.is_valid(yaml.safe_load(text))
