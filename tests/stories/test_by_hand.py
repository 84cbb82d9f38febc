"""The commands in a conflict message finish the job when a person runs them."""

import asyncio
import os
import re

import pytest

from bot.gate.rebase_revert import Landed
from bot.messages import git_commands
from tests.git.origin import ENVIRONMENT
from tests.stories.test_revert import REVERT, merged_pr

# A line that fails ends the script, unless it left conflicts: those are resolved as the next says.
PERSON = """set -e
conflicts() { git diff --name-only --diff-filter=U | grep .; }
resolve() { files=$(conflicts); for file in $files; do printf mended >$file; done; git add -A; }
"""


@pytest.fixture
def follow(github, tmp_path):
    """Run a message's commands in a new clone, as the maintainer."""
    web = github.web_url
    signed_in = web.replace("://", f"://maintainer:{github.tokens['maintainer']}@")
    settings = {"COUNT": "1", "KEY_0": f"url.{signed_in}.insteadOf", "VALUE_0": web}
    env = ENVIRONMENT | {f"GIT_CONFIG_{name}": text for name, text in settings.items()}

    async def run(message, *, resolving=True):
        (commands,) = re.findall(r"^```sh\n(.*?)^```$", message, re.DOTALL | re.MULTILINE)
        step = r" || conflicts\nresolve\n\1" if resolving else " || conflicts"
        script = re.sub(r"\n# .*then: (.*)", step, commands).replace("commit\n", "commit -m Mend\n")
        clone = f"cd $(mktemp -d -p .)\ngit clone -q --template= {web}/demo/app.git .\n"
        shell = await asyncio.create_subprocess_exec(
            *("sh", "-c", PERSON + clone + script),
            cwd=tmp_path,
            env=env | {"HOME": os.devnull, "GIT_TERMINAL_PROMPT": "0"},
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        said = (await shell.communicate())[0].decode()
        assert shell.returncode == 0, said

    return run


def changes(repo, commit, since):
    before, after = repo.files(since), repo.files(commit)
    return {path: after.get(path) for path in before | after if before.get(path) != after.get(path)}


@pytest.mark.parametrize(
    "method", ["merge", *(pytest.param(m, marks=pytest.mark.long) for m in ("squash", "rebase"))]
)
async def test_a_backport_and_a_revert(team, repo, follow, method):
    repo.commit("release/1", {"a.py": "old"})
    pr = repo.open_pr({"b.py": "1"})
    pr.commit({"a.py": "1"})
    pr.merge(method)
    repo.commit("main", {"a.py": "later"})
    await team.say(pr, "@trunkline cherry-pick --onto release/1 -c critical")
    await team.say(pr, REVERT, by="admin")
    for reply in pr.replies():
        await follow(reply)

    picked = changes(repo, f"pick-{pr.number}-onto-release/1", "release/1")
    assert picked == {"a.py": "mended", "b.py": "1"}
    assert changes(repo, f"revert-{pr.number}", "main") == {"a.py": "mended", "b.py": None}


@pytest.mark.long
async def test_a_landing_with_merges_inside(repo, follow):
    before = repo.commit("main", {"a.py": "0", "gone.py": "0"})
    repo.commit("release/1", {"a.py": "old"})
    merged_pr(repo, {"a.py": "1", "b.py": "1", "gone.py": None}, "merge")
    landed = Landed(1, "main", before, repo.tip("main"), "tangle")
    repo.commit("main", {"a.py": "later"})
    await follow(git_commands.pick(landed, "release/1"))
    await follow(git_commands.revert([landed]))

    picked = changes(repo, "pick-1-onto-release/1", "release/1")
    assert picked == {"a.py": "mended", "b.py": "1", "gone.py": None}
    assert changes(repo, "revert-1", "main") == {"a.py": "mended", "b.py": None, "gone.py": "0"}


@pytest.mark.parametrize(
    ("command", "fields"),
    [
        ("merge", {}),
        pytest.param("merge", {"branch": "develop"}, marks=pytest.mark.long),
        pytest.param("try", {}, marks=pytest.mark.long),
        pytest.param("rebase", {}, marks=pytest.mark.long),
        pytest.param("rebase", {"by": "outsider"}, marks=pytest.mark.long),
    ],
)
async def test_a_pr_that_conflicts_with_its_base(team, repo, follow, command, fields):
    pr = repo.open_pr({"a.py": "1", "b.py": "1"}, **fields)
    old = pr.head
    repo.commit("main", {"a.py": "2"})
    await team.say(pr, f"@trunkline {command} --sha {old}")

    await follow(pr.replies()[-1], resolving=False)  # all pasted at once
    assert pr.head == old
    await follow(pr.replies()[-1])
    assert changes(repo, pr.head, "main") == {"a.py": "mended", "b.py": "1"}
    assert repo.repo.git.contains(pr.head, repo.tip("main"))
    assert repo.repo.git.contains(pr.head, old) == (pr.branch == "develop")
