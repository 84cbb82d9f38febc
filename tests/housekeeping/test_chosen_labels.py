"""A label that excuses a check, passes a gate or starts CI counts only if a writer chose it."""

import pytest

from tests.harness import REQUIRE_TEST, failure, failures
from tests.housekeeping.helpers import IMPLICATIONS, LABELER, labels, tags

long = pytest.mark.long
SUPPRESS = REQUIRE_TEST + "failures: {suppress: [{label: docs-only, checks: [api]}]}\n"
FILES = {"docs/a.md": "1", "src/a.py": "1"}


def red_pr(team, repo, by):
    pr = team.green_pr(FILES, onto="main", by=by)
    repo.check(pr.head, "failure", name="api")
    return pr


async def merge(team, pr):
    await team.bot.settle()
    await team.merge(pr, options=f"--sha {pr.head}")
    await team.run_ci()


@pytest.mark.parametrize("by", ["outsider", pytest.param("maintainer", marks=long)])
async def test_a_path_rule_excuses_a_check_only_on_a_writers_pr(team, repo, by):
    team.configure(SUPPRESS)
    repo.commit("main", {LABELER: "docs-only: [docs/**]\ndocs: [docs/**]"})
    pr = red_pr(team, repo, by)
    await merge(team, pr)

    if by == "outsider":
        assert labels(pr) == {"docs"}
        assert "`api`" in failure(pr)
    else:
        assert pr.state == "merged"


@pytest.mark.parametrize(
    ("giver", "counts"),
    [
        ("labeler[bot]", False),
        *(pytest.param(*it, marks=long) for it in [("triager", False), ("admin", True)]),
    ],
)
async def test_who_put_the_label_on_decides(team, repo, github, giver, counts):
    team.configure(SUPPRESS)
    github.add_app("labeler", pull_requests="write")
    github.add_user("triager", "triage")
    pr = red_pr(team, repo, "outsider")
    pr.label("Docs-Only", by=giver)
    await merge(team, pr)
    assert (pr.state == "merged") == counts


@long
async def test_a_label_from_before_it_mattered_needs_a_writers_word(team, repo, bot):
    repo.commit("main", {LABELER: "'notes: docs': [docs/**]"})
    pr = team.green_pr(FILES, by="outsider")
    await bot.settle()
    team.configure(REQUIRE_TEST + "labels: {required: 'notes: *'}")
    await merge(team, pr)
    assert 'A writer can comment `@trunkline label "notes: docs"`' in failure(pr)

    await team.say(pr, '@trunkline label "notes: docs"')
    await merge(team, pr)
    assert (pr.state, len(failures(pr))) == ("merged", 1)


@long
async def test_a_label_that_permits_follows_only_from_one_that_a_writer_chose(team, repo, bot):
    team.configure(SUPPRESS)
    rules = "- {any: [docs, reviewed], then: [docs-only]}"
    repo.commit("main", {LABELER: "docs: [docs/**]", IMPLICATIONS: rules})
    pr = red_pr(team, repo, "outsider")
    await bot.settle()
    assert labels(pr) == {"docs"}

    pr.label("reviewed")
    await merge(team, pr)
    assert pr.state == "merged"


@long
async def test_an_outsiders_paths_show_ciflow_and_blocking_labels_and_start_nothing(
    team, repo, bot
):
    team.configure("chores: {ci_tags: [ciflow/docs]}\nlabels: {forbidden: needs legal}")
    condition = "contains(github.event.pull_request.labels.*.name, 'gpu-run')"
    names = "ciflow/docs", "needs legal", "ok-to-test", "gpu-run"
    repo.commit(
        "main",
        {
            LABELER: "".join(f"{name}: [docs/**]\n" for name in names),
            ".github/workflows/gpu.yml": f'on: pull_request\njobs: {{a: {{if: "{condition}"}}}}',
        },
    )
    pr = repo.open_pr(FILES, by="outsider")
    await bot.settle()
    assert (labels(pr), tags(repo)) == ({"ciflow/docs", "needs legal"}, {})

    team.clock.now += 1
    pr.review()
    await bot.settle()
    assert tags(repo) == {f"ciflow/docs/{pr.number}": pr.head}


@long
async def test_label_history_is_read_only_where_a_label_matters(team, repo, github):
    team.configure(SUPPRESS)
    history = github.faults.fail("graphql Labellings", 502)
    pr = team.green_pr(FILES, onto="main")
    pr.label("docs-only", "bug")
    await merge(team, pr)
    assert (pr.state, history.hits) == ("merged", [])


@long
@pytest.mark.parametrize("word", ["label", "approval"])
async def test_a_triagers_label_starts_no_ci_on_a_writers_pr(team, repo, github, bot, word):
    team.configure("chores: {ci_tags: ciflow/*}")
    github.add_user("triager", "triage")
    pr = repo.open_pr(FILES)
    pr.label("ciflow/cpu")
    await bot.settle()
    pr.label("ciflow/gpu", by="triager")
    await bot.settle()
    assert set(tags(repo)) == {"ciflow/cpu/1"}
    assert pr.replies("approves the head commit")

    team.clock.now += 1
    if word == "label":
        pr.comment("@trunkline label ciflow/gpu")
    else:
        pr.review()
    await bot.settle()
    assert set(tags(repo)) == {"ciflow/cpu/1", "ciflow/gpu/1"}


@long
async def test_a_triager_gets_no_excuse_through_a_rule_on_a_writers_pr(team, repo, github, bot):
    team.configure(SUPPRESS)
    rules = "- {any: [docs, reviewed], then: [docs-only]}"
    repo.commit("main", {LABELER: "docs: [manual/**]", IMPLICATIONS: rules})
    github.add_user("triager", "triage")
    pr, by_path = red_pr(team, repo, "maintainer"), repo.open_pr({"manual/a.md": "1"})
    pr.label("reviewed", by="triager")
    await merge(team, pr)
    assert "`api`" in failure(pr)
    assert labels(by_path) == {"docs", "docs-only"}
