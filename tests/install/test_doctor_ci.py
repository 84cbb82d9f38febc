"""Doctor says what `merge` will do with each job, and can rehearse a candidate."""

import asyncio

import pytest

from bot.facts import CANDIDATE_PREFIX
from bot.install.doctor import examine
from tests.harness import failure, required_checks, reviews
from tests.workflows.project import CHECKOUT, TESTS, Project, is_by_a_bot, reading, workflow


@pytest.fixture
def project(github, repo, bot, tmp_path, monkeypatch):
    """The server runs beside doctor, as it does for an operator."""
    monkeypatch.chdir(tmp_path)
    for name, text in bot.env.items():
        monkeypatch.setenv(name, text)
    return Project(github, repo, bot)


async def doctor(project, **options):
    findings = await examine("demo/app", clock=project.clock, **options)
    return [f"{it.level}: {it.text} {it.fix}" for it in findings if it.repository]


def assert_says(lines, *parts):
    assert any(all(part in line for part in parts) for line in lines), "\n".join(lines)


async def test_each_job_has_its_fate_and_side_effects_are_named(project):
    project.set_up(
        ["test"],
        ci=workflow(
            name="CI",
            test=TESTS,
            title=reading("title"),
            human=TESTS | {"if": "github.event.pull_request.user.type != 'Bot'"},
            release=TESTS | {"if": "github.ref == 'refs/heads/main'", "environment": "prod"},
            preview={"steps": [CHECKOUT, {"run": "netlify deploy"}]},
            gpu=TESTS | {"runs-on": ["self-hosted", "gpu"]},
        ),
        nightly=workflow("schedule", "Nightly", fuzz=TESTS),
    )
    said = await doctor(project)

    assert_says(said, "`test`", "tested on candidates (may get the code)")
    assert_says(said, "`title`: judged on the PR (looks at the PR")
    assert_says(said, "`human`: tested in place")
    assert_says(said, "`release`: not run for a good merge")
    assert_says(said, "Never run for a merge", "`Nightly` (schedule)")
    assert_says(said, "warning: A candidate can start `CI / preview`, which may deploy")
    assert_says(said, "warning: A candidate can start `CI / gpu`")


@pytest.mark.long
@pytest.mark.parametrize("fault", ["merge group", "stale approvals"])
async def test_doctor_faults_what_merge_refuses_in_the_same_words(project, repo, fault):
    full = workflow("merge_group", suite=TESTS) if fault == "merge group" else None
    project.set_up(["test"], ci=workflow(test=TESTS), **({"full": full} if full else {}))
    pr = await project.propose("a")
    project.move_trunk()
    if not full:
        stale = reviews(dismiss_stale_reviews_on_push=True)
        repo.ruleset(stale, required_checks("test", strict=True))
    await project.land(pr, behind=False)

    assert_says(await doctor(project), "fault: ", failure(pr).splitlines()[2])


@pytest.mark.long
async def test_doctor_knows_what_the_server_has_learnt(project):
    project.set_up(["lint"], ci=workflow(name="CI", lint=reading("number", CHECKOUT)))
    project.fails["lint"] = is_by_a_bot
    await project.land(await project.propose("a"))

    assert_says(await doctor(project), "warning: PRs are tested in place", "`CI / lint`")


async def test_a_rehearsal_runs_one_candidate_and_leaves_nothing(project, repo):
    project.set_up(
        ["test"], ci=workflow(name="CI", test=TESTS, hidden=TESTS, title=reading("title"))
    )
    project.fails |= {"hidden": is_by_a_bot, "title": is_by_a_bot}
    before = repo.sha()
    said = await doctor(project, rehearsing=True)

    assert_says(said, "ran as a draft PR", "Passed: `CI / test`")
    assert_says(said, "warning: `CI / hidden` failed")
    assert_says(said, "ok: `CI / title` failed, which does not count")
    (pull,) = project.candidate_pulls
    assert (pull.state, repo.tree(pull.head)) == ("closed", repo.tree(before))
    assert (repo.branches(CANDIDATE_PREFIX), repo.sha()) == ({}, before)


@pytest.mark.long
async def test_a_rehearsal_outlasts_the_servers_sweep_and_cleans_up_when_interrupted(
    project, repo, github, bot
):
    project.set_up(["test"], ci=workflow(test=TESTS))
    github.ci.work = None
    rehearsal = asyncio.create_task(doctor(project, rehearsing=True))
    while not github.ci.running and not rehearsal.done():
        await asyncio.sleep(0.05)
    await bot.restart()
    await bot.wait(120)
    assert repo.branches(CANDIDATE_PREFIX)

    rehearsal.cancel()
    await asyncio.wait([rehearsal])
    assert not repo.branches(CANDIDATE_PREFIX) and not github.ci.running
    assert [pull.state for pull in project.candidate_pulls] == ["closed"]


@pytest.mark.long
async def test_the_server_removes_a_rehearsal_that_was_killed(project, repo, github, bot):
    project.set_up(["test"], ci=workflow(test=TESTS))
    left = f"{CANDIDATE_PREFIX}rehearsal-{github.world.app.id}-{int(project.clock())}-abc"
    repo.push(left, repo.sha())
    await bot.wait(25 * 3600)
    await project.land(await project.propose("a"))

    assert left not in repo.branches()
