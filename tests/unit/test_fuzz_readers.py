"""Run with `pytest -m long`. FUZZ_EXAMPLES sets the number of inputs for each reader."""

import os
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.commands.grammar import VERBS
from bot.commands.model import Command, Invalid
from bot.commands.parse import parse
from bot.config.model import parse_config
from bot.config.yaml_tree import ConfigError
from bot.gate.codeowners import CodeOwners
from bot.workflows.parse import parse_workflows

pytestmark = [pytest.mark.long, pytest.mark.timeout(0)]
fuzz = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "2000")), deadline=None)

EXAMPLE = (Path(__file__).parents[2] / "config/trunkline.yml").read_bytes().splitlines()
SETTINGS = b"\n".join(line.partition(b" # ")[0] for line in EXAMPLE if line.strip()[:1] != b"#")
WORDS = [
    *(f"\n@bot {verb}" for verb in VERBS),
    *(f" {name} " for verb in VERBS.values() for each in verb.options for name in each.spellings),
    *" \n\r\t\"'`>-=\\.[]()\u201c\u2014\u200b\ud800",
    *["@bot ", "```", "<!--", "-->", "<code>", "abcdef1", '"a b"', "weird", "mrege"],
]
YAML = [*(bytes([byte]) for byte in b"[]{}:,-?|>'\"\n\t $%"), b"&a ", b"*a ", b"<<: ", b"!", b"---"]


@fuzz
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=3), max_size=12).map("".join))
def test_any_comment_gives_something_storable_and_any_suggestion_works(text):
    commands = parse(f"@bot {text}", ["bot"]), parse(text, ["bot"])
    for each in filter(None, commands):
        assert msgspec.json.decode(msgspec.json.encode(each), type=Command) == each
        if isinstance(each, Invalid) and each.suggestion:
            assert not isinstance(parse(f"@bot {each.suggestion}", ["bot"]), Invalid)


@fuzz
@given(
    st.lists(
        st.tuples(
            st.integers(0, len(SETTINGS)),
            st.integers(0, 12),
            st.sampled_from(YAML) | st.binary(max_size=4),
        ),
        max_size=5,
    )
)
def test_a_damaged_file_loads_or_names_a_line(edits):
    data = bytearray(SETTINGS)
    for start, length, insertion in edits:
        data[start : start + length] = insertion
    data = bytes(data)
    CodeOwners.parse(data).owners_of("checks/required")
    parse_workflows({"ci.yml": data.replace(b"checks", b"on").replace(b"\nqueue", b"\njobs")})
    try:
        parse_config(data)
    except ConfigError as error:
        assert error.problems[0].startswith("line ")
