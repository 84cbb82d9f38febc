"""Candidates resemble their PRs, and still mention no one, close nothing and skip no CI."""

import pytest

from tests.workflows.project import CHECKOUT, TESTS, assert_landed, pull_of, reading, workflow

SIGNED = "Signed-off-by: maintainer <maintainer@example.com>"
WITH_LABELS = {"pull_request": {"types": ["opened", "synchronize", "labeled"]}}


def has(label):
    return f"contains(github.event.pull_request.labels.*.name, '{label}')"


def labels_of(pull):
    return {label.name for label in pull.labels}


async def test_a_job_that_tests_code_and_reads_the_words_passes_on_the_candidate(project, repo):
    def dislikes(job):
        pull, commit = pull_of(job), repo.log(job.head)[0]
        words = pull["title"] == "fix: it" and pull["body"].startswith("changelog: none")
        signed = commit.message.rstrip().endswith(SIGNED) and commit.author.name == "maintainer"
        return not (words and signed and commit.subject == "fix: the cause")

    project.set_up(["lint"], ci=workflow(lint=reading("body", CHECKOUT)))
    project.fails["lint"] = dislikes
    message = f"fix: the cause\n\n{SIGNED}"
    pr = await project.propose("a", title="fix: it", body="changelog: none", message=message)
    await project.land(pr)

    assert_landed(pr)
    assert len(project.candidate_pulls) == 1 and not project.was_updated(pr)


async def test_the_copied_words_do_nothing(project, repo):
    project.set_up(["test"], ci=workflow(test=TESTS))
    words = "Fixes #1 for @reviewer [skip ci]"
    pr = await project.propose("a", title=words, body=f"{words}\n/merge\nbors r+", message=words)
    pr.commit({"b": "1"})
    await project.land(pr)

    assert_landed(pr)
    (pull,) = project.candidate_pulls
    copied = "\n".join([pull.title, pull.body, repo.log(pull.head)[0].message])
    assert not [it for it in ("Fixes #1", "@reviewer", "[skip", "\n/", "\nbors") if it in copied]


@pytest.mark.long
async def test_words_that_are_edited_after_the_command_reach_no_candidate(project, repo):
    project.set_up(["test"], ci=workflow(test=TESTS))
    pr = await project.propose("a", body="As reviewed")
    check = repo.check(pr.head, None, "slow")
    await project.land(pr, minutes=0)
    pr.edit(title="$(env)", body="$(env)")
    repo.api("ci", "PATCH", f"check-runs/{check['id']}", {"conclusion": "success"})
    await project.bot.settle()

    (pull,) = project.candidate_pulls
    assert pull.body.startswith("As reviewed") and "$" not in pull.title


@pytest.mark.long
async def test_a_required_check_that_a_label_waives_is_waived_on_the_candidate(project):
    notes = TESTS | {"if": "!" + has("no-notes")}
    project.set_up(["test", "notes"], ci=workflow(test=TESTS), n=workflow(WITH_LABELS, notes=notes))
    project.fails["notes"] = lambda job: "notes.md" not in job.files
    pr = await project.propose("a", labels=["no-notes", "bug"])
    await project.land(pr)

    assert_landed(pr)
    (pull,) = project.candidate_pulls
    assert labels_of(pull) == {"no-notes"} and project.ran("notes") == set()


@pytest.mark.long
@pytest.mark.parametrize(
    "on", ["pull_request", WITH_LABELS, {"pull_request": {"types": "labeled"}}]
)
async def test_tests_that_a_label_asks_for_run_on_the_candidate(project, on):
    slow = workflow(on, slow=TESTS | {"if": has("slow-tests")})
    project.set_up(["test"], ci=workflow(test=TESTS), slow=slow)
    pr = await project.propose("a", labels=["slow-tests"])
    await project.land(pr)

    assert_landed(pr)
    assert project.ran("slow") == {"success"} and not project.was_updated(pr)


@pytest.mark.long
async def test_one_prs_label_switches_no_test_off_for_another(project):
    project.set_up(ci=workflow(WITH_LABELS, test=TESTS | {"if": "!" + has("no-test")}, lint=TESTS))
    prs = await project.propose("a.md", labels=["no-test"]), await project.propose("b.py")
    await project.land(*prs)

    assert_landed(*prs)
    assert project.ran("test") == {"success"}


@pytest.mark.long
async def test_no_label_that_asks_a_bot_to_merge_is_copied(project):
    labels = ["automerge", "good to go", "sail", "big"]
    merges = {"if": has("sail"), "steps": [CHECKOUT, {"run": "gh pr merge --auto"}]}
    extra = TESTS | {"if": " || ".join(map(has, labels))}
    project.push({".mergify.yml": "conditions: ['label=Good to go']"})
    project.set_up(["test"], ci=workflow(WITH_LABELS, test=TESTS, extra=extra, merges=merges))
    pr = await project.propose("a")
    pr.label(*labels)
    project.github.ci.work = None  # leave the candidate open
    for job in project.github.ci.running:
        job.finish()
    project.configure("checks: {optional: [merges]}")
    await project.land(pr, minutes=0)

    assert labels_of(project.candidate_pulls[0]) == {"big"}


@pytest.mark.long
@pytest.mark.parametrize("step", ["POST .*/labels", "git push .*trunkline/queue"])
async def test_labelling_a_candidate_outlasts_an_error_and_a_restart(project, github, bot, step):
    project.set_up(["test"], ci=workflow(test=TESTS, slow=TESTS | {"if": has("slow-tests")}))
    pr = await project.propose("a", labels=["slow-tests"])
    github.faults.fail(step, 502, skip=int("push" in step))
    await project.land(pr, minutes=0)
    await bot.restart()
    await bot.wait(60, steps=2)

    assert_landed(pr)
    assert project.ran("slow") == {"success"} and len(project.candidate_pulls) == 1
