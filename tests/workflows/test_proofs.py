"""What a job's log proves, whatever else is printed in it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.gate.own_run import checked_out

TESTED, OTHER = "a" * 40, "b" * 40
STAMP = "2026-05-01T10:00:00.0000000Z "
LINUX = f"{STAMP}[command]/usr/bin/git log -1 --format=%H\n{STAMP}{TESTED}\n"


@pytest.mark.parametrize(
    ("log", "commit"),
    [
        (LINUX, TESTED),
        ("\ufeff" + LINUX.replace("\n", "\r\n"), TESTED),
        (LINUX.replace("/usr/bin/git", r'"C:\Program Files\Git\bin\git.exe"'), TESTED),
        (LINUX.replace("%H", "'%H'").replace(TESTED, f"'{TESTED}'"), TESTED),
        (LINUX.replace(TESTED, "***") + LINUX, None),
        ("The repository will be downloaded using the GitHub REST API\n" + LINUX, None),
        (f"HEAD is now at aaaaaaa Merge {OTHER} into {TESTED}\n", None),
    ],
    ids=["Linux", "BOM and CRLF", "Windows", "quoted", "masked", "no git", "only a subject"],
)
def test_the_commit_is_read_from_the_checkout_step(log, commit):
    assert checked_out(log) == commit


LINES = st.lists(st.sampled_from([*LINUX.replace(TESTED, OTHER).splitlines(), "", "ok", OTHER]))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(LINES, LINES)
def test_no_output_makes_it_another_commit(before, after):
    assert checked_out("\n".join([*before, LINUX, *after])) in (TESTED, None)
