"""`trunkline simulate`."""

import json

import pytest
from typer.testing import CliRunner

from bot.cli.main import app
from bot.errors import UserError
from bot.planner.history import History
from tests.planner.desk import Desk

TRACE = {
    "slots": 2,
    "requeue_minutes": 30,
    "jobs": {"lint": 0.2, "test": 1.0},
    "prs": [
        {"number": 7, "ready": 10, "breaks": None, "clashes_with": None},
        {"number": 8, "ready": 100, "breaks": "lint", "clashes_with": None},
    ],
    "runs": [{"minutes": 20, "flake": None}],
}


def simulate(*arguments, fails=False):
    result = CliRunner().invoke(app, ["simulate", *map(str, arguments)], env={"COLUMNS": "200"})
    assert isinstance(result.exception, UserError | SystemExit | None), result.exception
    assert (result.exit_code != 0) == fails, result.output
    return result.output + (str(result.exception) if fails else "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_trace_is_played_and_each_decision_is_logged(tmp_path, encoding):
    trace, log = tmp_path / "trace.json", tmp_path / "log.jsonl"
    trace.write_text(json.dumps(TRACE), encoding=encoding)
    (result,) = json.loads(simulate(trace, "--log", log, "--json"))["results"]

    assert [json.loads(line) for line in log.read_text().splitlines()] == [
        {"at": 10, "do": "start", "prs": [7]},
        {"at": 30, "do": "land", "run": 0},
        {"at": 100, "do": "start", "prs": [8]},
        {"at": 104, "do": "start", "prs": [8]},
        {"at": 108, "do": "eject", "pr": 8},
    ]
    assert (result["mean"], result["longest"], result["ci_minutes_per_pr"]) == (14, 20, 14)


def test_the_log_may_not_overwrite_the_trace(tmp_path):
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps(TRACE))

    assert "would overwrite the trace" in simulate(trace, "--log", trace, fails=True)
    assert json.loads(trace.read_text()) == TRACE


def test_runs_too_short_to_measure_still_give_a_report(tmp_path):
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps(TRACE | {"runs": [{"minutes": 1e-300}]}))

    assert "0.0" in simulate(trace)


def test_a_single_broken_pr_among_many_flakes_gets_its_verdict():
    day = "--prs-per-day", 1, "--days", 1, "--jobs", 1, "--flaky", "50%", "--broken", "50%"
    (result,) = json.loads(simulate(*day, "--slots", 1, "--json"))["results"]

    assert result["longest"] < 24 * 60


def test_more_slots_and_batches_shorten_the_wait():
    arguments = "--prs-per-day", 40, "--days", 1, "--jobs", 2, "--slots", "4, 1", "--batch", "1,8"
    results = json.loads(simulate(*arguments, "--json"))["results"]
    mean = {(row["slots"], row["batch"]): row["mean"] for row in results}

    assert mean[4, 8] < mean[1, 8] < mean[1, 1]


def test_the_table_and_the_plot_have_a_row_for_each_setting():
    shown = simulate("--prs-per-day", 5, "--days", 1, "--flaky", "10%", "--broken", "0")

    assert "5 PRs at 5 a day, 0.0% broken; CI of 30 minutes and 12 jobs, 10.0% flaky" in shown
    assert [row.split()[0] for row in shown.splitlines() if "██" in row] == ["2", "4", "8"]


def test_a_repositorys_history_gives_the_defaults(monkeypatch):
    desk = Desk(minutes=7)
    desk.learn(6)
    stored = {"demo/app": desk.history, "demo/new": History()}
    monkeypatch.setattr("bot.cli.connection.load_history", lambda name, branch: stored[name])
    found = json.loads(simulate("--from", "demo/app", "--days", 1, "--flaky", "2%", "--json"))

    expected = {"prs_per_day": 6, "ci_minutes": 7, "flaky": 0.02, "broken": 0, "jobs": 1}
    assert found["workload"] == pytest.approx(expected, rel=0.01)
    assert "has not timed a run yet" in simulate("--from", "demo/new", fails=True)


@pytest.mark.parametrize(
    "change, complaint",
    [
        ({"slots": 0}, "`$.slots`"),
        ({"prs": []}, "`$.prs`"),
        ({"prs": TRACE["prs"] * 2}, "PR 7 is listed twice"),
        ({"jobs": {"test": 1}}, "the job 'lint' is not in `jobs`"),
        ({"runs": [{"minutes": 1, "flake": "test"}]}, "every run flakes"),
    ],
)
def test_a_bad_trace_is_refused_with_its_fault(tmp_path, change, complaint):
    trace = tmp_path / "trace.json"
    trace.write_text(json.dumps(TRACE | change))
    assert complaint in simulate(trace, fails=True)


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        ("missing.json", "Cannot read missing.json"),
        ("trace.json --days 3", "A trace fixes the days"),
        ("--slots 2,many", "is not a list of numbers"),
        ("--flaky 5", "such as 5% or 0.05"),
        ("--ci-minutes nan", "Invalid value for '--ci-minutes'"),
        ("--prs-per-day 5000 --days 9", "the most is 20,000"),
        ("--log log.jsonl", "A log holds one simulation"),
        ("--log missing/log.jsonl --slots 2", "Cannot write"),
        ("--branch main", "It needs --from"),
    ],
)
def test_bad_options_are_refused_with_their_fault(tmp_path, monkeypatch, arguments, complaint):
    monkeypatch.chdir(tmp_path)
    assert complaint in simulate(*arguments.split(), fails=True)
