"""What a candidate must pass follows from its own workflows, and no CI is lost in silence."""

import pytest

from tests.harness import failure, progress
from tests.workflows.project import TESTS, assert_landed, workflow

QUEUE = {"push": {"branches": ["trunkline/queue/**"]}}
IN_SOURCE = {"pull_request": {"paths": ["src/**"]}}


def legs(*values):
    return workflow(test=TESTS | {"strategy": {"matrix": {"v": values}}})


@pytest.mark.parametrize(
    "config", ["", pytest.param("checks: {required: ['test*']}", marks=pytest.mark.long)]
)
async def test_a_matrix_that_the_trunk_has_changed_is_tested_as_it_now_is(project, github, config):
    project.configure(config)
    project.set_up(ci=legs(1, 2))
    pr = await project.propose("a")
    project.edit(ci=legs(2, 3))
    await project.land(pr, minutes=1)

    assert_landed(pr)
    (pull,) = project.candidate_pulls
    assert {job.name for job in github.ci.jobs if job.head == pull.head} == {"test (2)", "test (3)"}


@pytest.mark.long
async def test_a_workflow_that_the_trunk_has_added_counts_and_one_it_has_removed_does_not(project):
    project.set_up(old=workflow(old=TESTS), ci=workflow(lint=TESTS))
    good, bad = await project.propose("a"), await project.propose("clash-1.py", "clash-2.py")
    project.edit(old=None, new=workflow(test=TESTS))
    await project.land(good, bad)

    assert_landed(good)
    assert "test` fails" in failure(bad)


@pytest.mark.long
async def test_a_test_that_is_not_required_and_runs_only_on_prs_gets_its_pr(project):
    project.set_up(
        ["lint"], lint=workflow(["push", "pull_request"], lint=TESTS), ci=workflow(test=TESTS)
    )
    first, second = await project.propose("clash-1.py"), await project.propose("clash-2.py")
    await project.land(first, second)

    assert_landed(first)
    assert "test` fails" in failure(second)


@pytest.mark.parametrize("level", ["workflow", pytest.param("job", marks=pytest.mark.long)])
async def test_of_a_push_and_its_pr_in_one_concurrency_group_the_survivor_decides(
    project, github, bot, level
):
    group = {"group": "${{ github.head_ref || github.ref_name }}", "cancel-in-progress": True}
    job, more = (
        (TESTS, {"concurrency": group})
        if level == "workflow"
        else (TESTS | {"concurrency": group}, {})
    )
    project.set_up(
        ["test", "lint"],
        ci=workflow(["push", "pull_request"], more=more, test=job),
        lint=workflow(lint=TESTS),
    )
    project.repo.commit("work", {"a": "1"})
    await bot.settle()  # or the PR would have a twin too, which GitHub holds against it
    body = {"title": "Work", "head": "work", "base": "main"}
    pr = project.repo.pr(project.repo.api("maintainer", "POST", "pulls", body)["number"])
    await bot.settle()
    pr.review()
    github.ci.work = None
    await project.land(pr, minutes=0)
    assert "cancelled" in project.ran("test", project.candidates()[0])
    for running in github.ci.running:
        running.finish()
    await bot.settle()

    assert_landed(pr)
    assert len(project.candidate_pulls) == 1


@pytest.mark.parametrize(
    ("full", "advice"),
    [
        (
            workflow("merge_group", "Full", suite=TESTS),
            '`push: {branches: ["trunkline/queue/**"]}`',
        ),
        pytest.param(
            workflow(
                ["push", "merge_group"],
                "Full",
                suite=TESTS | {"if": "github.event_name == 'merge_group'"},
            ),
            "`|| startsWith(github.ref, 'refs/heads/trunkline/queue/')`",
            marks=pytest.mark.long,
        ),
    ],
)
async def test_a_suite_for_merge_groups_refuses_the_command_unless_it_is_waived(
    project, full, advice
):
    project.set_up(["test"], ci=workflow(test=TESTS), full=full)
    pr = await project.propose("a")
    await project.land(pr)
    assert advice in failure(pr) and not pr.replies("Merge started")
    assert '`checks: {optional: ["Full / suite"]}`' in failure(pr)

    project.configure('checks: {optional: ["Full / suite"]}')
    await project.merge(pr)
    assert_landed(pr)


@pytest.mark.long
async def test_the_pr_that_follows_the_advice_lands(project):
    project.set_up(["test"], ci=workflow(test=TESTS), full=workflow("merge_group", suite=TESTS))
    mended = workflow(QUEUE | {"merge_group": {}}, suite=TESTS)
    pr = await project.propose(files={".github/workflows/full.yml": mended})
    await project.land(pr, behind=False)

    assert_landed(pr)
    assert project.ran("suite") == {"success"}


@pytest.mark.parametrize(
    "way",
    ["up to date", *(pytest.param(it, marks=pytest.mark.long) for it in ("behind", "in place"))],
)
async def test_a_workflow_for_the_queues_branches_passes_before_any_landing(project, way):
    skips = {"if": "github.event.pull_request.user.type != 'Bot'"} if way == "in place" else {}
    project.set_up(["test"], ci=workflow(test=TESTS | skips), full=workflow(QUEUE, suite=TESTS))
    project.fails["suite"] = lambda job: "bad" in job.files
    good = await project.propose("a")
    await project.land(good, behind=way != "up to date")
    assert_landed(good)
    assert project.ran("suite") == project.ran("test") == {"success"}

    bad = await project.propose("bad")
    await project.land(bad, behind=way != "up to date")
    assert "suite` fails" in failure(bad)


async def test_a_pr_on_which_no_workflow_can_start_lands(project):
    project.set_up(ci=workflow(IN_SOURCE, test=TESTS))
    pr = await project.propose("README.md")
    await project.land(pr, minutes=2)

    assert_landed(pr)
    assert project.candidate_pulls == []


@pytest.mark.long
@pytest.mark.parametrize("cause", ["it adds the filter", "CI is down", "there is other CI"])
async def test_silence_is_no_pass_where_something_could_have_started(project, repo, github, cause):
    filtered = workflow(IN_SOURCE, test=TESTS)
    project.set_up(ci=workflow(test=TESTS) if cause == "it adds the filter" else filtered)
    github.ci._enabled = cause != "CI is down"
    files = {
        "it adds the filter": {".github/workflows/ci.yml": filtered},
        "CI is down": {"src/a.py": "1"},
        "there is other CI": {"README.md": "1"},
    }
    if cause == "there is other CI":
        repo.check(repo.sha(), name="buildkite")
    pr = await project.propose(files=files[cause])
    await project.land(pr, behind=False)

    assert "a first successful check" in progress(pr)


@pytest.mark.long
async def test_a_pr_that_breaks_a_path_filtered_job_is_ejected_at_once(project):
    project.set_up(["test"], ci=workflow(IN_SOURCE, test=TESTS))
    pr = await project.propose("clash-1.py", "src/a.py")
    project.push({"clash-2.py": "1"})
    await project.land(pr, minutes=0)

    assert "test` fails when this PR is tested on top of the trunk" in failure(pr)
    assert len(project.candidate_pulls) == 2


@pytest.mark.long
async def test_a_path_filtered_job_that_is_red_on_the_trunk_ejects_nobody(project):
    on = IN_SOURCE | {"push": {"branches": ["main"], "paths": ["src/**"]}}
    project.set_up(["test"], ci=workflow(on, test=TESTS))
    project.fails["test"] = lambda job: "src/broken" in job.files
    pr = await project.propose("src/a.py")
    project.push({"src/broken": "1"})
    await project.land(pr, behind=False)

    assert "fails on `main` itself" in progress(pr)


@pytest.mark.long
async def test_drafts_are_given_up_only_while_ci_keeps_ignoring_them(project, repo, bot):
    async def first_candidate_is_a_draft(name, *, slow):
        pr, known = project.green_pr({name: "1"}), len(project.candidate_pulls)
        await project.land(pr, minutes=0)
        await bot.wait(150 * slow)
        await project.run_ci()
        assert_landed(pr)
        return project.candidate_pulls[known].draft

    project.configure("checks: {required: [test]}\nqueue: {trigger: pull_request}")
    for serial, slow in enumerate([True, False, True, True]):
        assert await first_candidate_is_a_draft(str(serial), slow=slow)
    assert not await first_candidate_is_a_draft("learnt", slow=False)
    await bot.wait(8 * 86400)
    assert await first_candidate_is_a_draft("forgotten", slow=False)
