from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.config.document import parse_document
from bot.config.fields import Section
from bot.config.known_checks import PR_ONLY
from bot.config.model import Config, parse_config
from bot.config.yaml_tree import ConfigError
from bot.patterns import matches_name

EXAMPLE = (Path(__file__).parents[2] / "config/trunkline.yml").read_text()


def load(text):
    return parse_config(text.encode())


def problems(text):
    with pytest.raises(ConfigError) as refusal:
        load(text)
    return refusal.value.problems


@pytest.mark.parametrize("data", [None, b"", b"# soon\n", b"---\n", b"checks:\nqueue:\n  slots:"])
def test_nothing_set_means_the_defaults(data):
    assert parse_config(data) == Config()


def test_the_example_shows_every_key_and_its_unmarked_values_are_the_defaults():
    example, defaults = load(EXAMPLE).model_dump(), Config().model_dump()
    written = yaml.safe_load(EXAMPLE)
    assert {k: set(v) for k, v in written.items()} == {k: set(v) for k, v in defaults.items()}
    changed = {key for s in defaults for key in defaults[s] if example[s][key] != defaults[s][key]}
    assert changed == {
        *("required", "optional", "queue", "pr_only", "batch", "method"),
        *("forbidden", "add_on_merge", "blocking_issue", "check", "landed_labels", "links"),
        *("always_new", "unstable", "unstable_issue_label", "flaky", "suppress"),
    }


def test_the_schema_describes_every_key():
    sections = Config.model_json_schema()["$defs"].values()
    assert all(key["description"] for each in sections for key in each["properties"].values())


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + EXAMPLE.replace("\n", "\r\n").encode(),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.replace("  ", "\xa0\xa0").encode(),
        EXAMPLE.replace("start_timeout: 30m", "Start-Timeout : 0.5 Hours").encode(),
        EXAMPLE.replace("method: squash", "METHOD: ' Squash'").encode(),
        EXAMPLE.replace("queue: [test]", "queue: \u201ctest\u201d").encode(),
    ],
    ids=range(6),
)
def test_the_file_as_people_save_it(data):
    assert parse_config(data) == load(EXAMPLE)


def test_names_stay_as_typed_and_aliases_work():
    checks = load("checks:\n  <<: {required: &all [3.10, on, 010]}\n  queue: *all").checks
    assert checks.required == checks.queue == ("3.10", "on", "010")


def test_every_problem_is_listed_with_its_line():
    assert problems("Queue:\n  slot: 2\n  timeout: 30\nmerge:\n  method: sqash\nbatch: 1") == [
        "line 2: unknown key `queue.slot`; did you mean `slots`?",
        "line 3: `queue.timeout`: `30` needs a unit: write `30m`, `30h` or `30d`",
        "line 5: `merge.method` must be one of `merge`, `squash`, `rebase`, not `sqash`;"
        " did you mean `squash`?",
        "line 6: unknown key `batch`; did you mean `batch` under `queue`?",
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("queue:\n  slots: 1\n  slots: 2", "line 3: `slots` is already set on line 2"),
        ("queue:\nQueue:", "`queue` is set twice"),
        ("queue: {slots: 0}", "greater than or equal to 1"),
        ("queue: {slots: true}", "needs a whole number, not `true`"),
        ("queue: {timeout: 0m}", "between `1s` and `365d`"),
        ("queue: {timeout: 1 month}", "not a duration"),
        ("queue:\n\tslots: 1", "line 2: YAML is indented with spaces"),
        ("checks:\n  required:\n  - a\n  - b: c", "line 4: `checks.required` needs text"),
        ("checks:\n  required: *-test", "in quotes"),
        ("checks:\n  required: * test", "put quotes"),
        ("merge: {merge_message: $titel}", "did you mean `$title`?"),
        ("merge: {merge_message: '${title.upper}'}", "write `$$`"),
        ("```yaml\nqueue:\n```", "line 1: remove the Markdown code fence"),
        ("- a", "the file needs `key: value` pairs, not a list"),
        ("queue:\n---\nmerge:", "line 3: a second document"),
        ("a: \0", "save the file as UTF-8"),
        ("a: &a [*a]", "names no anchor"),
        ("#" * 600_000, "larger than 512 KiB"),
        ("- " * 40 + "a", "32 levels"),
        ("[" * 100_000, "32 levels"),
        ("a: &a x\nb: [" + "*a," * 2000 + "]", "1,000 aliases"),
        ("a: &a [" + "x," * 300 + "]\nb: [" + "*a," * 300 + "]", "50,000 values"),
        ("a: &a " + "x" * 10_000 + "\nb: [" + "*a," * 300 + "]", "aliases expand"),
    ],
    ids=lambda text: repr(text[:25]),
)
def test_a_bad_file_names_its_cause(text, problem):
    (found,) = problems(text)
    assert problem in found


def test_other_files_are_read_the_same_way():
    class Rule(Section):
        patterns: tuple[str, ...]

    assert parse_document(b"", list[Rule]) == []
    with pytest.raises(ConfigError, match=r"line 2: unknown key `patern`; did you mean `patterns`"):
        parse_document(b"- patterns: a\n- patern: b", list[Rule])


def test_the_default_pr_only_checks_take_in_no_real_job():
    def pr_only(name):
        return any(matches_name(pattern, name) for pattern in PR_ONLY)

    exempt = ["EasyCLA", "license/cla", "DCO", "codecov/patch", "Validate PR title", "Check labels"]
    real = ["clang", "test-coverage", "coverage", "lint", "class-check", "dcomp", "label-studio"]
    assert list(filter(pr_only, exempt + real)) == exempt


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.integers(0, 23), st.integers(1, 59))
def test_durations_add_up_and_a_dumped_config_loads_again(hours, minutes):
    config = load(f"queue: {{timeout: {hours}h{minutes}m}}")
    assert config.queue.timeout == timedelta(hours=hours, minutes=minutes)
    assert load(config.model_dump_json()) == config
