"""What lands keeps its authors and its words, at least as well as the merge button keeps them."""

import random
import re

import pytest

from bot.sandbox.button import default_message
from tests.harness import REQUIRE_TEST, git_trailers
from tests.stories.test_revert import REVERT, own_prs
from tests.stories.test_side_effects import PICK
from tests.stories.test_stacks import ghstack

long = pytest.mark.long
SIGNED = "Signed-off-by: Ada <ada@example.com>"
WRITERS = [None, None, ("Ada", "ada@example.com"), ("Zoë Ng", "zoe@example.com")]
PROSE = ["", "Why it matters.", "Fixes #900\n\nBREAKING CHANGE: it needs a disk", "Use @property"]
TRAILERS = [SIGNED, "Co-authored-by: Pair <pair@example.com>", "Change-Id: I12ab", "Acked-by: Bob"]
DESCRIPTIONS = [None, "", "A small change.", "Above\r\n\r\n---\r\nBelow\r\n\r\nCloses #901"]
SETTINGS = [
    ("COMMIT_OR_PR_TITLE", "COMMIT_MESSAGES"),
    ("PR_TITLE", "COMMIT_MESSAGES"),
    ("PR_TITLE", "PR_BODY"),
    ("PR_TITLE", "BLANK"),
]


def configure(team, method, land, more=""):
    team.configure(REQUIRE_TEST + f"merge: {{method: {method}, land: {land}, {more}}}")


def set_button(repo, kind, title, body):
    repo.api("admin", "PATCH", "", {f"{kind}_title": title, f"{kind}_message": body})


async def land(team, pr):
    """On the trunk's tip, so with no second run. Gives the commit."""
    team.repo.check(pr.head)
    await team.merge(pr)
    assert pr.replies("**Landed**"), pr.replies()
    return team.repo.log()[0]


def generated_pr(repo, rng, branch):
    for step in range(rng.choice([1, 1, 2, 3])):
        trailers = "\n".join(rng.sample(TRAILERS, rng.randrange(3)))
        parts = f"Step {step} of {branch}", rng.choice(PROSE), trailers
        message = "\n\n".join(filter(None, parts))
        repo.commit(branch, {branch: str(step)}, message=message, author=rng.choice(WRITERS))
    fields = {
        "title": "The title",
        "head": branch,
        "base": "main",
        "body": rng.choice(DESCRIPTIONS),
    }
    return repo.pr(repo.api("maintainer", "POST", "pulls", fields)["number"])


def credited(message):
    return set(re.findall(r"^Co-authored-by: .*<(.+)>$", message, re.MULTILINE))


@pytest.mark.parametrize("way", [pytest.param("push", marks=long), "api"])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=long) for seed in range(1, 9))])
async def test_a_squash_keeps_all_that_the_button_keeps(team, repo, way, seed):
    configure(team, "squash", way)
    rng = random.Random(f"{way} {seed}")
    for place, setting in enumerate(SETTINGS):
        set_button(repo, "squash_merge_commit", *setting)
        pr = generated_pr(repo, rng, f"work-{place}")
        (title, body), commits = default_message(pr.pull, "squash"), pr.pull.commits
        landed = await land(team, pr)

        assert landed.subject == title
        kept = {line.strip() for line in landed.message.splitlines()}
        lines = {line for line in body.splitlines() if not line.startswith("Co-authored-by")}
        assert lines - {"", "---------"} <= kept
        trailers = git_trailers(landed.message)
        assert len(trailers) == len(set(trailers))
        assert {it for commit in commits for it in git_trailers(commit.message)} <= set(trailers)
        people = {pr.pull.user.email, *credited(body), *(it.author.email for it in commits)}
        assert {landed.author.email, *credited("\n".join(trailers))} == people
        assert landed.author.email not in credited(landed.message)


@long
@pytest.mark.parametrize("way", ["push", "api"])
async def test_a_merge_commit_reads_as_the_buttons(team, repo, way):
    configure(team, "merge", way)
    for setting in ("MERGE_MESSAGE", "PR_TITLE"), ("PR_TITLE", "PR_BODY"), ("PR_TITLE", "BLANK"):
        set_button(repo, "merge_commit", *setting)
        pr = repo.open_pr({setting[1]: "1"}, body="What it does.")
        expected = "\n\n".join(default_message(pr.pull, "merge")).strip()
        assert (await land(team, pr)).message == expected


@long
async def test_a_template_has_the_commits_and_cannot_lose_their_trailers(team, repo):
    configure(team, "squash", "api", 'squash_message: "$title\\n\\n$commits\\n\\nPR: #$number"')
    pr = repo.open_pr({"a": "1"}, title="Title", message=f"One [skip ci]\n\nWhy\n\n{SIGNED}")
    pr.commit({"b": "1"}, message="Two", author=("Bob", "bob@example.com"))
    assert (await land(team, pr)).message == (
        f"Title\n\n* One (skip ci)\n\nWhy\n\n* Two\n\nPR: #1\n{SIGNED}\n"
        "Co-authored-by: Bob <bob@example.com>"
    )


@long
async def test_an_author_is_not_their_own_co_author_under_another_address(team, repo, github):
    configure(team, "squash", "api")
    github.account("maintainer").addresses.add("home@example.com")
    pr = repo.open_pr({"a": "1"}, title="Title")
    pr.commit({"b": "1"}, author=("At Home", "Home@example.com"))
    assert not credited((await land(team, pr)).message)


@pytest.mark.parametrize("way", ["api", pytest.param("push", marks=long)])
async def test_a_latin_1_name_and_an_escape_land_as_clean_text(team, repo, way):
    configure(team, "squash", way)
    pr = repo.open_pr({"a": "1"}, title="\x1b[31mRed\x1b[0m alert")
    pr.commit({"b": "1"}, message="Caf\udce9", author=("Jos\udce9", "jose@example.com"))
    assert (await land(team, pr)).message == (
        "Red alert (#1)\n\n* Change a\n\n* Café\n\nCo-authored-by: José <jose@example.com>"
    )


@long
async def test_an_example_in_the_description_signs_nothing_and_credits_nobody(team, repo):
    configure(team, "squash", "api")
    set_button(repo, "squash_merge_commit", "PR_TITLE", "PR_BODY")
    example = f"End with:\n\n```\n{SIGNED}\nCo-authored-by: Name <name@example.com>\n```"
    signers = ["Signed-off-by: Bo <team@example.com>", "Signed-off-by: Cy <team@example.com>"]
    pr = repo.open_pr({"a": "1"}, body=example, message="Work\n\n" + "\n".join(signers))
    message = (await land(team, pr)).message
    assert example in message
    assert git_trailers(message) == signers


@long
async def test_a_pr_cannot_write_the_trailer_that_a_template_leaves_empty(team, repo):
    template = r"$title\n\n$body\n\nAcked-by: $approvers"
    configure(team, "squash", "api", f'squash_message: "{template}"')
    forged = "Why.\n\nacked-by: admin"
    pr = repo.open_pr({"a": "1"}, body=forged, message=f"Work\n\n{forged}")
    assert git_trailers((await land(team, pr)).message) == []


@long
async def test_a_name_from_windows_lands_as_its_writer_typed_it(team, repo):
    configure(team, "squash", "push")
    pr = repo.open_pr({"a": "1"})
    pr.commit({"b": "1"}, author=("\udc8aimon", "simon@example.com"))
    assert "Co-authored-by: Šimon <" in (await land(team, pr)).message


@long
@pytest.mark.parametrize("kind", ["backport", "reland"])
async def test_a_merge_that_is_copied_as_one_commit_keeps_its_writers(team, repo, kind):
    repo.push("2.x", repo.sha())
    pr = repo.open_pr({"a": "1"}, message=f"One\n\nFixes: #9\n{SIGNED}")
    pr.commit({"b": "1"}, author=("Bob", "bob@example.com"))
    await land(team, pr)
    await team.say(pr, PICK if kind == "backport" else REVERT, by="admin")
    (copy,) = own_prs(repo, kind)

    commit = repo.log(copy.head)[0]
    assert SIGNED in git_trailers(commit.message)
    assert {commit.author.email, *credited(commit.message)} == {
        "bob@example.com",
        pr.pull.user.email,
    }
    assert "Fixes: #9" not in commit.message


def open_issues(repo, count):
    return [repo.api("admin", "POST", "issues", {"title": "Bug"})["number"] for _ in range(count)]


def still_open(repo):
    return {issue["number"] for issue in repo.api("admin", "GET", "issues")}


@pytest.mark.parametrize(
    ("method", "way"),
    [
        ("rebase", "push"),
        *(pytest.param(method, "push", marks=long) for method in ("squash", "merge")),
        *(pytest.param(method, "api", marks=long) for method in ("squash", "merge", "rebase")),
    ],
)
async def test_the_descriptions_issues_close_however_it_lands(team, repo, method, way):
    configure(team, method, way)
    named, linked, quoted = open_issues(repo, 3)
    pr = team.green_pr({"a": "1"}, body=f"Fixes #{named}, fixes #99 <!-- Fixes #{quoted} -->")
    pr.link_issue(linked)
    await team.merge(pr)
    await team.run_ci()
    assert still_open(repo) == {quoted}


@long
async def test_a_ghstack_pr_closes_its_issue_and_keeps_its_own_words(team, repo):
    (issue,) = open_issues(repo, 1)
    (pr,) = ghstack(team, {"a.py": "1"})
    pr.edit(title="As reviewed", body=f"Resolves #{issue}")
    set_button(repo, "squash_merge_commit", "PR_TITLE", "BLANK")
    await team.merge(pr)
    await team.run_ci()
    assert repo.log()[0].subject == f"As reviewed (#{pr.number})"
    assert not still_open(repo)


@long
async def test_only_what_the_button_could_close_is_closed(team, repo, github, bot):
    configure(team, "rebase", "push")
    ours, theirs = github.add_repo("demo/ours"), github.add_repo("demo/theirs")
    theirs.api("admin", "DELETE", "collaborators/maintainer")
    for home in repo, ours, theirs:
        open_issues(home, 1)
    repo.push("2.x", repo.sha())
    await team.merge(team.green_pr({"fix": "1"}, base="2.x", body="Fixes #1"))
    pr = team.green_pr({"a": "1"}, onto="main", body="Fixes demo/ours#1, fixes demo/theirs#1")
    fault = github.faults.hold("graphql AfterLanding")
    team.clock.now += 6
    pr.comment("@trunkline merge")
    working = await bot.until(fault)
    pr.edit(body="Fixes #1")
    fault.release()
    await working

    assert [still_open(home) for home in (repo, ours, theirs)] == [{1}, set(), {1}]


@long
@pytest.mark.parametrize(
    ("author", "editor", "repeated", "counts"),
    [
        ("outsider", "outsider", False, False),
        ("outsider", "outsider", True, True),
        ("outsider", "admin", False, True),
        ("maintainer", "maintainer", False, True),
    ],
)
async def test_words_edited_after_the_command_land_only_if_a_writer_stands_behind_them(
    team, repo, author, editor, repeated, counts
):
    configure(team, "squash", "push")
    set_button(repo, "squash_merge_commit", "PR_TITLE", "PR_BODY")
    (issue,) = open_issues(repo, 1)
    pr = team.green_pr({"a": "1"}, by=author, title="As read", body="Small.")
    await team.merge(pr, options=f"--sha {pr.head}")
    pr.edit(by=editor, title="Edited", body=f"Fixes #{issue}")
    await team.bot.settle()
    if repeated:
        await team.merge(pr, options=f"--sha {pr.head}")
        assert "title and description" in pr.replies()[-1]
    await team.run_ci()

    assert repo.log()[0].subject == f"{'Edited' if counts else 'As read'} (#{pr.number})"
    assert (issue not in still_open(repo)) == counts
