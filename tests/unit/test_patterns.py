import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.patterns import GlobSet, matches_filter, matches_name


@pytest.mark.parametrize(
    ("pattern", "name", "fits"),
    [
        (" CI  / Test ", "ci / test", True),
        ("test", "test (3.11)", False),
        ("test (*)", "test (a/b, 3.11)", True),
        ("py3.1?", "py3.12", True),
        ("[fast]", "[fast]", True),
        ("[fast]", "f", False),
        ("*a" * 100 + "b", "a" * 1000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_check_names(pattern, name, fits):
    assert matches_name(pattern, name) is fits


@pytest.mark.parametrize(
    ("pattern", "branch", "fits"),
    [
        ("*", "a/b", False),
        ("**", "a/b", True),
        ("a/**/c", "a/c", True),
        ("main", "Main", False),
        ("v[12].[0-9]+", "v2.10", True),
        ("v1.0", "v1x0", False),
        ("mains?", "main", True),
        ("c\\+\\+", "c++", True),
        ("[z-a]", "b", False),
        ("a+" * 100 + "b", "a" * 250, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_workflow_filters(pattern, branch, fits):
    assert matches_filter(pattern, branch) is fits


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("aé.[*?", max_size=5), unique=True), st.text("aé.[", max_size=5))
def test_a_glob_set_agrees_with_matching_one_by_one(globs, name):
    assert set(GlobSet(globs).matching(name)) == {g for g in globs if matches_name(g, name)}
