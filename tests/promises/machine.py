"""Generates scenarios. Repeats in a list are weights; no draw depends on what the bot did."""

import sys
from collections import Counter
from dataclasses import replace
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.internal.conjecture.engine import ConjectureRunner
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.promises import lasting
from tests.promises.cast import Setting

STEPS = 6  # rules, some of two steps; the winding up comes after them


def act(name, *arguments):
    return st.tuples(st.just(name), *map(st.sampled_from, arguments))


def weighted(*choices):
    return st.sampled_from(choices).flatmap(lambda choice: choice)


PRS = (0, 0, 1, 1, 2)
WHEN = ("before", "after")
SETTINGS = st.builds(
    Setting,
    land=st.sampled_from(["push", "api"]),
    method=st.sampled_from(["merge", "squash", "rebase"]),
    shape=st.sampled_from(
        [
            *("plain", "chain", "chain", "ghstack", "fork", "conflict", "broken", "current"),
            *("merged", "series", "new series"),
        ]
    ),
    rules=st.sampled_from(["none", "none", "none", "reviews", "strict"]),
    trigger=st.sampled_from(["push", "push", "push", "pull_request"]),
    leak=st.booleans(),
).map(lambda it: replace(it, land="push") if it.shape == "ghstack" else it)
MERGES = act("say", ["merge", "merge", "merge", "merge --sha", "merge -r"], PRS)
COMMANDS = weighted(
    MERGES,
    MERGES,
    act("say", ["cancel", "try", "rebase"], PRS),
    act("say", ["revert", "revert", "cherry-pick"], [0, 0, 1], ["maintainer", "admin"]),
    act("say", ["merge -f", "merge", "revert", "try"], PRS, ["admin", "maintainer", "outsider"]),
)
UPSETS = weighted(
    act("say", ["cancel"], PRS),
    act("push", PRS),
    act("outside_push"),
    act("rewrite_trunk"),
    st.tuples(
        st.sampled_from(["force_push", "retarget", "retarget", "close", "propose_again"]),
        st.sampled_from(PRS),
    ),
    weighted(
        act("review", PRS, ["REQUEST_CHANGES", "APPROVE"]),
        act("rerun", PRS, [None, "failure", "success"]),
        act("rerun", PRS, [None, "failure"]),
        act("break_config"),
    ),
)
PROGRESS = weighted(act("ci"), act("ci"), act("ci", ["fair", "flaky"]), act("wait", [5, 40, 130]))
TROUBLES = weighted(
    act("webhooks", ["drop", "drop", "hold", "repeat"]),
    act("webhooks", ["drop", "hold"]),
    act("fail", ["write", "landing", "push", "comment", "read"], WHEN, [0, 0, 1, 2], [1, 1, 3]),
    act("fail", ["write", "landing"], ["after"]),
    act("rate_limit", [0, 1, 3]),
    st.tuples(st.sampled_from(["lag", "lag", "expire_tokens", "lose_mirror", "redeliver"])),
)
ANY = weighted(COMMANDS, UPSETS, PROGRESS)
ENDINGS = st.sampled_from(["go on", "go on", "502", "crash", "straggle"])
KINDS = *[lasting.OUTAGES] * 5, lasting.PERMISSIONS, lasting.LIMITS, lasting.CLOCKS, lasting.PAUSES
LASTING = st.tuples(  # the arguments of `endure`
    weighted(*(st.sampled_from(list(kind)) for kind in KINDS)),
    st.lists(weighted(MERGES, MERGES, COMMANDS, UPSETS), min_size=1, max_size=2),
    st.sampled_from([0, 1, 1, 1, 3]),
    st.sampled_from([False] * 7 + [True]),
    st.sampled_from([(), (), (), ("during",), ("after",), ("during", "after")]),
)


class Tally:
    """How many different scenarios have passed, and how many of them reached each thing."""

    def __init__(self, report=lambda tally: None):
        self.scripts, self.reached, self._report = set(), Counter(), report

    def add(self, play):
        if (script := hash(tuple(play.script))) not in self.scripts:
            self.scripts.add(script)
            self.reached.update((+play.reached).keys())
            self._report(self)

    def __str__(self):
        reached = ", ".join(f"{name} {count}" for name, count in sorted(self.reached.items()))
        return f"{len(self.scripts)} scenarios passed. Reached: {reached}"


class Promises(RuleBasedStateMachine):
    """Each step ends with the checks of `history` and `comments`."""

    def __init__(self, run, stage, tally):
        super().__init__()
        self.run, self.stage, self.tally = run, stage, tally

    @initialize(
        setting=SETTINGS,
        first=st.sampled_from([[1], [0], [0, 1], [1, 2]]),
        trouble=TROUBLES,
        later=st.sampled_from([True, True, False]),
        ordeal=weighted(st.none(), LASTING),
        at_once=st.booleans(),
    )
    def something_is_queued(self, setting, first, trouble, later, ordeal, at_once):
        self.ordeal = ordeal
        if ordeal:
            setting = replace(setting, **lasting.TROUBLES[ordeal[0]].setting)
        self.play = self.run(self.stage.begin(setting))
        merges = [("say", "merge", index) for index in first]
        self.run(self.play.do(*[trouble] * (not later), *merges))
        if later:
            self.run(self.play.do(trouble))
        if ordeal and at_once:
            self.trouble_lasts()

    @precondition(lambda self: self.ordeal)
    @rule()
    def trouble_lasts(self):
        """At most once in a scenario, as it costs as much as all the rest."""
        ordeal, self.ordeal = self.ordeal, None
        self.run(self.play.endure(*ordeal))

    @rule(acts=st.lists(ANY, min_size=1, max_size=2))
    def people_act(self, acts):
        self.run(self.play.do(*acts))

    @rule(progress=PROGRESS, command=COMMANDS)
    def work_goes_on(self, progress, command):
        self.run(self.play.do(progress))
        self.run(self.play.do(command))

    @rule(trouble=TROUBLES, deed=ANY)
    def github_falters(self, trouble, deed):
        self.run(self.play.do(trouble, deed))

    @rule(upset=UPSETS, how=st.sampled_from(["drop", "hold", "down"]))
    def news_is_missed(self, upset, how):
        """CI's result arrives, and word of what came just before it does not."""
        if how == "down":
            self.run(self.play.while_down(upset, ("ci",)))
        else:
            news = [("webhooks", how), upset, ("late_webhooks",), ("ci",)]
            self.run(self.play.do(*(news if how == "drop" else [*news[:2], *news[:1:-1]])))

    @rule(first=COMMANDS, second=weighted(COMMANDS, UPSETS))
    def a_command_is_overtaken(self, first, second):
        self.run(self.play.do(("webhooks", "drop"), first, ("late_webhooks",), second))
        self.run(self.play.do(("redeliver",)))

    @rule(when=st.sampled_from(WHEN), meanwhile=st.lists(UPSETS, max_size=1), ending=ENDINGS)
    def a_landing_is_interrupted(self, when, meanwhile, ending):
        self.run(self.play.interrupt([("ci",)], "landing", 0, when, meanwhile, ending))

    @rule(
        cause=weighted(COMMANDS, COMMANDS, act("ci")),
        kind=st.sampled_from(["write", "write", "push", "connection", "read"]),
        skip=st.sampled_from([0, 0, 1, 2, 3]),
        when=st.sampled_from(WHEN),
        meanwhile=st.lists(weighted(UPSETS, COMMANDS), max_size=1),
        ending=ENDINGS,
    )
    def a_request_is_interrupted(self, cause, kind, skip, when, meanwhile, ending):
        self.run(self.play.interrupt([cause], kind, skip, when, meanwhile, ending))

    def teardown(self):
        if sys.exception() is None and hasattr(self, "play"):
            self.run(self.stage.end(self.play))
            self.tally.add(self.play)


def explore(make_machine, scenarios, first_seed, *, shrink=False):
    options = settings(
        max_examples=scenarios,
        stateful_step_count=STEPS,
        deadline=None,
        database=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate, *[Phase.shrink] * shrink],
    )
    # Hypothesis would spend most of the run on near copies of the scenarios that it has played.
    with patch.object(ConjectureRunner, "generate_mutations_from"):
        run_state_machine_as_test(seed(first_seed)(lambda: make_machine()), settings=options)
