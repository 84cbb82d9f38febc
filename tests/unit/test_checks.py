"""Properties of the tally, and of the stored copy that webhooks keep current."""

from hypothesis import given, settings
from hypothesis import strategies as st

from bot.facts import Check
from bot.gate.check_events import with_events
from bot.gate.checks import CheckPolicy, Wanted, tally

quick = settings(max_examples=150, derandomize=True, deadline=None)
NAMES = ["test", "lint", "docs"]
RESULTS = st.lists(
    st.tuples(
        st.sampled_from(NAMES), st.sampled_from(["pending", "success", "skipped", "failure"])
    ),
    max_size=8,
)
POLICIES = st.builds(
    CheckPolicy,
    wanted=st.lists(st.sampled_from(NAMES).map(Wanted), min_size=1, max_size=2).map(tuple),
    ignored=st.lists(st.sampled_from([*NAMES, "*"]), max_size=2).map(tuple),
)


def runs(results):
    return [
        Check("run", name, state, changed_at=n, id=n) for n, (name, state) in enumerate(results)
    ]


@quick
@given(RESULTS, POLICIES, st.randoms())
def test_green_means_that_the_newest_result_of_each_counted_check_passed(results, policy, dice):
    checks, newest = runs(results), dict(results)
    dice.shuffle(checks)
    wanted = {one.name for one in policy.wanted}
    unignored = set() if "*" in policy.ignored else newest.keys() - set(policy.ignored)

    expected = all(newest.get(name) in ("success", "skipped") for name in wanted | unignored)
    assert tally(checks, policy).complete == expected


@quick
@given(RESULTS, st.randoms())
def test_the_order_and_repetition_of_webhooks_do_not_matter(results, dice):
    finals = runs(results)
    queued = [Check("run", check.name, "pending", changed_at=-1, id=check.id) for check in finals]
    hints = 2 * [*queued, *finals]
    dice.shuffle(hints)

    stored = ()
    for hint in hints:
        stored = with_events(stored, [hint])
    assert set(stored) == set(finals)


def test_a_newer_workflow_run_replaces_a_cancelled_one_and_no_other_workflow():
    def workflow_run(run_id, workflow_id, state, *jobs):
        origin = {"workflow_id": workflow_id, "workflow_run_id": run_id, "suite_id": run_id}
        return [
            Check("workflow", "flow", state, 0, id=run_id, **origin),
            *(
                Check("run", job, state, 0, id=run_id, conclusion=end, **origin)
                for job, end in jobs
            ),
        ]

    cancelled = workflow_run(1, 10, "failure", ("test ${{ matrix }}", "cancelled"))
    newer = workflow_run(2, 10, "success", ("test", "success"))
    other = workflow_run(3, 20, "failure", ("test", "failure"))

    assert tally([*cancelled, *newer], CheckPolicy()).complete
    assert len(tally([*cancelled, *newer, *other], CheckPolicy()).failed) == 1
