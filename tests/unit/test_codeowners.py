import subprocess
from pathlib import Path
from random import Random

import pytest

from bot.gate.codeowners import MAX_BYTES, CodeOwners

PYTORCH = Path(__file__).parents[3] / "shared/real/pytorch/CODEOWNERS"


@pytest.mark.parametrize(
    ("pattern", "owned", "others"),
    [
        ("*", ["a", "a/.b/c"], []),
        ("*.js", ["a.js", "x/a.js"], ["a.JS", "a.jsx"]),
        ("docs/*", ["docs/a"], ["docs/a/b", "x/docs/a"]),
        ("/docs/", ["docs/a/b"], ["docs", "x/docs/a"]),
        ("apps/", ["apps/a", "x/apps/a/b"], ["apps", "myapps/a"]),
        ("**/logs", ["logs", "a/logs/b"], ["a/blogs"]),
        ("a/**", ["a/b", "a/b/c"], ["a"]),
        ("my\\ file", ["my file"], ["my"]),
        ("/\\[id\\]/", ["[id]/a"], ["i/a"]),
        ("[ab]", [], ["a", "[ab]"]),
        ("!a", [], ["a", "!a"]),
        ("\\#a", [], ["#a"]),
    ],
)
def test_patterns(pattern, owned, others):
    rules = CodeOwners.parse(f"{pattern} @a".encode())
    assert list(filter(rules.owners_of, owned + others)) == owned


def test_the_last_good_line_wins_and_may_clear_ownership():
    rules = CodeOwners.parse(
        b"\xef\xbb\xbf* @All\r\n /a/\t@org/team a@example.com # @not \xff\r\n/a/free\r\n/a/ oops"
    )
    assert rules.owners_of("x") == ("@All",)
    assert rules.owners_of("a/x") == ("@org/team", "a@example.com")
    assert rules.owners_of("a/free/x") == ()


def test_a_file_too_large_for_github_owns_nothing():
    assert CodeOwners.parse(b"* @a\n" + b"#" * MAX_BYTES).owners_of("x") == ()


def test_many_long_wildcard_patterns_still_match():
    rules = CodeOwners.parse("".join(f"{'*?' * 500}{n} @a\n" for n in range(100)).encode())
    assert rules.owners_of("x") == ()
    assert rules.owners_of("x" * 500 + "7") == ("@a",)


def test_the_same_paths_match_as_in_gitignore(tmp_path):
    random = Random(1)
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    paths = {"/".join(random.choices(["a", "b", "ab"], k=random.randint(1, 4))) for _ in range(99)}
    for _ in range(40):
        segments = random.choices(["a", "b", "a*", "?b", "**"], k=random.randint(1, 3))
        pattern = random.choice(["", "/"]) + "/".join(segments) + random.choice(["", "/"])
        (tmp_path / ".gitignore").write_text(pattern)
        git = subprocess.run(["git", "check-ignore", *paths], cwd=tmp_path, capture_output=True)
        owned = set(filter(CodeOwners.parse(f"{pattern} @a".encode()).owners_of, paths))
        assert owned == set(git.stdout.decode().split()), pattern


@pytest.mark.skipif(not PYTORCH.exists(), reason="PyTorch's file is not part of this project")
def test_pytorchs_file():
    rules = CodeOwners.parse(PYTORCH.read_bytes())
    assert rules.owners_of("torch/optim/adam.py") == ("@albanD", "@janeyx99")
    assert rules.owners_of("torch/nn/utils/parametrize.py") == ("@lezcano",)
    assert rules.owners_of("README.md") == ()
