"""What the sample CI makes of each part of a workflow file."""

import textwrap

import pytest


@pytest.fixture
def ci(github, repo):
    def enable(work=None, **files):
        paths = {f".github/workflows/{k}.yml": textwrap.dedent(v) for k, v in files.items()}
        repo.commit("main", paths)
        github.ci.enable(work)
        return github.ci

    return enable


def results(repo, sha):
    checks = repo.api("admin", "GET", f"commits/{sha}/check-runs")["check_runs"]
    return {check["name"]: check["conclusion"] or check["status"] for check in checks}


def runs(repo):
    return repo.api("admin", "GET", "actions/runs")["workflow_runs"][::-1]


def states(repo):
    return [run["conclusion"] or run["status"] for run in runs(repo)]


def act(repo, run, verb, by="admin"):
    repo.api(by, "POST", f"actions/runs/{runs(repo)[run]['id']}/{verb}")


def finish(runner, name, conclusion="success", **outputs):
    job = next(it for it in runner.running if it.name == name)
    job.outputs.update(outputs)
    job.finish(conclusion)


async def test_a_job_sees_its_contexts_and_the_steps_that_may_run(ci, repo):
    runner = ci(
        ci="""
        name: Tests
        on: pull_request
        env: {WHO: "${{ github.actor }}"}
        jobs:
          lint:
            name: Lint ${{ vars.STYLE }}
            steps:
              - {run: plain}
              - {run: on push, if: github.event_name == 'push'}
              - {run: by env, if: env.WHO == 'maintainer'}
              - {run: by other env, if: env.WHO == 'admin', env: {WHO: admin}}
              - {run: unknown, if: steps.a.outputs.b == 'x' && runner.os == 'Linux'}
              - {run: never, if: steps.a.outputs.b && github.base_ref == 'other'}
              - {run: on failure, if: failure()}
        """
    )
    runner.vars["STYLE"] = "strictly"
    pr = repo.open_pr({"a.lock": "1"}, branch="topic", body="Why")
    [job] = runner.jobs
    assert (job.name, job.key, job.event) == ("Lint strictly", "lint", "pull_request")
    assert job.workflow == ".github/workflows/ci.yml"
    assert job.context["github"]["event"]["pull_request"]["body"] == "Why"
    assert job.render("${{ github.workflow }} ${{ github.ref_name }}") == "Tests 1/merge"
    assert job.evaluate("github.sha") == job.commit != pr.head
    assert job.evaluate("github.repository_owner == 'demo' && github.head_ref") == "topic"
    assert [len(job.evaluate(f"hashFiles('**/*.{it}')")) for it in ("lock", "c")] == [64, 0]
    assert [step["run"] for step in job.steps] == ["plain", "by env", "by other env", "unknown"]


async def test_pull_request_target_runs_the_default_branchs_file_whatever_the_pr_holds(ci, repo):
    start = repo.commit("release", {"a": "release"}) and repo.sha()
    runner = ci(ci="{on: [pull_request, pull_request_target], jobs: {title: {}}}")
    files = {"a": "conflict", ".github/workflows/ci.yml": "{on: pull_request_target, jobs: {x: }}"}
    pr = repo.open_pr(files, by="outsider", base="release", onto=start, message="A [skip ci]")
    [job] = runner.jobs
    assert (job.commit, job.evaluate("github.ref")) == (repo.sha(), "refs/heads/main")
    job.finish()
    assert results(repo, pr.head) == {"title": "success"}
    assert [(it["event"], it["head_sha"]) for it in runs(repo)] == [(job.event, pr.head)]
    assert (job.event, runner.passed_trees) == ("pull_request_target", set())


@pytest.mark.parametrize("event", ["pull_request", "pull_request_target"])
async def test_activity_types_see_the_pr_as_it_was_then(ci, repo, app, event):
    types = "[opened, labeled, unlabeled, edited, closed, reopened]"
    runner = ci(ci=f"{{on: {{{event}: {{types: {types}}}}}, jobs: {{test: }}}}")
    pr = repo.open_pr({"a": "1"})
    await app("POST", "issues/1/labels", {"labels": ["bug"]})
    await app("DELETE", "issues/1/labels/bug")
    for change in ({"title": "New"}, {"state": "closed"}, {"state": "open"}):
        repo.api("admin", "PATCH", "pulls/1", change)
    pr.merge()
    seen = "${{ github.event.action }} ${{ join(github.event.pull_request.labels.*.name) }}"
    assert [job.render(seen).strip() for job in runner.jobs] == [
        *("opened", "labeled bug", "unlabeled", "edited", "closed", "reopened", "closed")
    ]
    assert runner.jobs[1].evaluate("github.actor") == "trunkline[bot]"
    last = runner.jobs[-1]
    assert (last.commit, last.evaluate("github.event.pull_request.merged")) == (repo.sha(), True)


@pytest.mark.parametrize(
    ("job", "names"),
    [
        ("strategy: {matrix: {v: [3.10, '3.10'], on: [yes]}}", ["t (3.1, yes)", "t (3.10, yes)"]),
        ("strategy: {matrix: {a: [1, 2], b: [x], exclude: [{a: 1}]}}", ["t (2, x)"]),
        ("strategy: {matrix: {include: [{a: 1}, {a: 2, b: true}]}}", ["t (1)", "t (2, true)"]),
        ("strategy: {matrix: {a: [1], include: [{b: x}, {a: 2, b: y}]}}", ["t (1)", "t (2, y)"]),
        (
            "strategy: {matrix: {o: [{n: a, v: 1}, {n: b, v: 2}], exclude: [{o: {n: b}}]}}",
            ["t (a, 1)"],
        ),
        (
            "name: '${{ matrix.a }}${{ matrix.b }}', "
            "strategy: {matrix: {a: [1, 2], include: [{b: x}, {a: 2, b: y}, {a: 3}]}}",
            ["1x", "2y", "3"],
        ),
        ("name: Test, strategy: {matrix: {a: ['', x]}}", ["Test", "Test (x)"]),
        (f"strategy: {{matrix: {{a: [{'x' * 200}]}}}}", [f"t ({'x' * 94}..."]),
        ("if: false, strategy: {matrix: {a: [1, 2]}}", ["t"]),
        (
            "if: false, name: 'T ${{ matrix.a }}', strategy: {matrix: {a: [1]}}",
            ["T ${{ matrix.a }}"],
        ),
    ],
)
async def test_the_names_of_a_matrixs_jobs(ci, repo, job, names):
    ci(ci=f"{{on: push, jobs: {{t: {{{job}}}}}}}")
    assert sorted(results(repo, repo.commit("side", {"a": "1"}))) == names


PLANNED = """
    on: push
    jobs:
      plan:
        outputs:
          code: ${{ steps.diff.outputs.code }}
          parts: ${{ steps.diff.outputs.parts }}
          tagged: ${{ github.ref_type == 'tag' }}
      test:
        needs: plan
        if: needs.plan.outputs.code == 'true'
        strategy: {matrix: {part: "${{ fromJSON(needs.plan.outputs.parts) }}"}}
      release: {needs: plan, if: fromJSON(needs.plan.outputs.tagged)}
"""


@pytest.mark.parametrize(
    ("outputs", "tests"),
    [
        ({}, {"test (true)": "in_progress"}),
        ({"parts": '["a", "b"]'}, {"test (a)": "in_progress", "test (b)": "in_progress"}),
        ({"code": "false"}, {"test": "skipped"}),
        ({"parts": "[]"}, {"test": "failure"}),
    ],
)
async def test_outputs_steer_the_jobs_that_appear_later(ci, repo, outputs, tests):
    runner = ci(ci=PLANNED)
    sha = repo.commit("side", {"a": "1"})
    assert results(repo, sha) == {"plan": "in_progress"}
    finish(runner, "plan", **outputs)
    assert results(repo, sha) == {"plan": "success", "release": "skipped"} | tests
    assert len(runner.problems) == list(tests.values()).count("failure")


async def test_status_functions_look_at_every_ancestor(github, ci, repo):
    async def work(job):
        return "failure" if job.key == "test" else "success", ""

    ci(
        work,
        ci="""
        on: push
        jobs:
          test:
          tidy: {needs: test, if: always()}
          deploy: {needs: tidy}
          alert: {needs: tidy, if: failure()}
        """,
    )
    sha = repo.commit("side", {"a": "1"})
    await github.drained()
    expected = {"test": "failure", "tidy": "success", "deploy": "skipped", "alert": "success"}
    assert (results(repo, sha), states(repo)) == (expected, ["failure"])


@pytest.mark.parametrize(
    ("failing", "after", "run"),
    [
        (3, {"t (1)": "success", "t (2)": "success", "gate": "success"}, "success"),
        (2, {"t (1)": "cancelled", "t (3)": "cancelled", "gate": "skipped"}, "failure"),
    ],
)
async def test_a_failure_cancels_its_matrix_unless_it_is_tolerated(ci, repo, failing, after, run):
    runner = ci(
        ci="""
        on: push
        jobs:
          t: {strategy: {matrix: {v: [1, 2, 3]}}, continue-on-error: "${{ matrix.v == 3 }}"}
          gate: {needs: t}
        """
    )
    sha = repo.commit("side", {"a": "1"})
    finish(runner, f"t ({failing})", "failure")
    while runner.running:
        runner.running[0].finish()
    assert (results(repo, sha), states(repo)) == (after | {f"t ({failing})": "failure"}, [run])


async def test_reusable_workflows_nest_and_pass_values_both_ways(ci, repo):
    runner = ci(
        ci="""
        on: push
        jobs:
          build:
            uses: ./.github/workflows/outer.yml
            strategy: {fail-fast: false, matrix: {os: [a, b]}}
            with: {os: "${{ matrix.os }}"}
          remote: {uses: other/repo/.github/workflows/x.yml@v1}
          unused: {uses: $/.github/workflows/inner.yml, if: false}
          last: {needs: build}
        """,
        outer="""
        on:
          workflow_call:
            inputs: {os: {type: string}, slow: {type: boolean}, tries: {type: number, default: 2}}
            outputs: {made: {value: "${{ jobs.nest.outputs.made }}"}}
        jobs:
          nest: {name: "${{ inputs.os }}${{ inputs.tries }}", uses: $/.github/workflows/inner.yml}
          slow: {if: inputs.slow}
        """,
        inner="""
        on: {workflow_call: {outputs: {made: {value: "${{ jobs.make.outputs.file }}"}}}}
        jobs: {make: {outputs: {file: "${{ steps.it.outputs.file }}"}}}
        """,
    )
    sha = repo.commit("side", {"a": "1"})
    assert runner.running[0].workflow == ".github/workflows/inner.yml"
    finish(runner, "remote")
    finish(runner, "build (a) / a2 / make")
    finish(runner, "build (b) / b2 / make", "failure")
    act(repo, 0, "rerun-failed-jobs", by="reviewer")
    assert results(repo, sha) == {
        "build (a) / a2 / make": "success",
        "build (a) / slow": "skipped",
        "build (b) / b2 / make": "in_progress",
        "build (b) / slow": "skipped",
        "remote": "success",
        "unused": "skipped",
    }
    finish(runner, "build (b) / b2 / make", file="b.whl")
    [last] = runner.running
    assert last.context["needs"] == {"build": {"result": "success", "outputs": {"made": "b.whl"}}}
    assert last.render("${{ github.run_attempt }} ${{ github.triggering_actor }}") == "2 reviewer"
    last.finish()
    assert states(repo) == ["success"]


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        ("jobs: {a: {needs: b}, b: {needs: a}}", "cycle"),
        ("jobs: {a: {needs: missing}}", "missing"),
        ("jobs: {a: {}, a: {}}", "`a` is already defined"),
        ("env: {no_proxy: a, NO_PROXY: a}, jobs: {a: {}}", "`no_proxy` is already defined"),
        ("jobs: {a: {uses: ./.github/workflows/gone.yml}}", "not a reusable workflow"),
        ("jobs: {a: {uses: ./.github/workflows/ci.yml}}", "levels deep"),
        ("concurrency: '${{ matrix.a }}', jobs: {a: }", "`matrix` is not available"),
    ],
)
async def test_a_workflow_that_makes_no_sense_fails_to_start(ci, repo, rest, cause):
    runner = ci(ci=f"{{on: [push, workflow_call], {rest}}}")
    repo.commit("side", {"a": "1"})
    assert states(repo) == ["startup_failure"]
    assert cause in runner.problems[0]


@pytest.mark.parametrize("level", ["workflow", "job"])
@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ("", ["in_progress", "cancelled", "pending"]),
        ("cancel-in-progress: true", ["cancelled", "cancelled", "in_progress"]),
        (
            "cancel-in-progress: \"${{ github.ref_name == 'b' }}\"",
            ["cancelled", "in_progress", "pending"],
        ),
        ("queue: max", ["in_progress", "pending", "pending"]),
    ],
)
async def test_a_concurrency_group_runs_one_at_a_time(ci, repo, level, more, expected):
    group = f"concurrency: {{group: all, {more}}}"
    rest = f"{group}, jobs: {{t: }}" if level == "workflow" else f"jobs: {{t: {{{group}}}}}"
    runner = ci(ci=f"{{on: push, {rest}}}")
    pushed = [repo.commit(branch, {branch: "1"}) for branch in "abc"]
    assert (
        states(repo) if level == "workflow" else [results(repo, sha)["t"] for sha in pushed]
    ) == expected
    while runner.running:
        [job] = runner.running
        job.finish()
    assert states(repo) == [it if it == "cancelled" else "success" for it in expected]


async def test_groups_ignore_case_and_span_workflows_but_not_repositories(github, ci, repo):
    pushes = "{on: push, concurrency: Deploy, jobs: {a: }}"
    runner = ci(a=pushes, b="{on: pull_request, concurrency: deploy, jobs: {b: }}")
    pr = repo.open_pr({"a": "1"})
    assert (states(repo), results(repo, pr.head)) == (
        ["in_progress", "pending"],
        {"a": "in_progress"},
    )
    other = github.add_repo("demo/other")
    other.commit("main", {".github/workflows/a.yml": pushes})
    assert states(other) == ["in_progress"]

    act(repo, 1, "cancel")
    act(repo, 1, "rerun")
    finish(runner, "a")
    assert results(repo, pr.head) == {"a": "success", "b": "in_progress"}


async def test_a_job_in_its_own_workflows_group_fails_and_does_not_hang(ci, repo):
    ci(ci="{on: push, concurrency: one, jobs: {t: {concurrency: one}}}")
    assert results(repo, repo.commit("side", {"a": "1"})) == {"t": "failure"}


async def test_a_job_that_always_runs_outlives_a_cancellation_until_it_is_forced(ci, repo):
    runner = ci(
        ci="""
        on: push
        concurrency: {group: all, cancel-in-progress: true}
        jobs: {test: , deploy: {needs: test}, gate: {needs: test, if: always()}}
        """
    )
    old = repo.commit("side", {"a": "1"})
    repo.commit("side", {"a": "2"})
    assert results(repo, old) == {"test": "cancelled", "deploy": "cancelled", "gate": "in_progress"}
    assert runner.running[0].evaluate("needs.test.result") == "cancelled"
    assert states(repo) == ["in_progress", "pending"]
    act(repo, 0, "force-cancel")
    assert states(repo) == ["cancelled", "in_progress"]


async def test_two_jobs_of_one_name_are_both_listed(ci, repo):
    runner = ci(ci="{on: push, jobs: {a: {name: test}, b: {name: test}}}")
    sha = repo.commit("side", {"a": "1"})
    finish(runner, "test", "failure")
    finish(runner, "test")
    assert repo.api("admin", "GET", f"commits/{sha}/check-runs")["total_count"] == 2
    assert states(repo) == ["failure"]
