"""What people and their CI do on one repository, and a diary of it for the checks to read.

Every commit adds a file of its own, so a tree shows whose work it holds.
"""

import itertools
from dataclasses import dataclass

from bot.facts import CANDIDATE_PREFIX
from tests.harness import CONFIG, REQUIRE_TEST, required_checks, reviews

RELEASE = "release/1"
SERIES = "winter"  # long-lived, though neither its name nor a rule says so
TRUNKS = ("main", RELEASE, SERIES)
LEAK = "change-leaked"
COMMANDS = {
    "merge": "merge",
    "merge --sha": "merge --sha {head}",
    "merge --no-stack": "merge --no-stack",
    "merge -r": "merge -r",
    "merge -f": 'merge -f "The trunk is on fire"',
    "cancel": "cancel",
    "try": "try",
    "rebase": "rebase",
    "revert": 'revert -m "It breaks the build" -c landrace',
    "cherry-pick": f"cherry-pick --onto {RELEASE} -c critical",
}


@dataclass(frozen=True)
class Setting:
    """There are three PRs. `shape` says how the first two are related."""

    land: str = "push"
    method: str = "merge"
    shape: str = "plain"  # or chain, ghstack, fork, conflict, broken, current, merged,
    # or both are for a branch with a standing PR into main: series, new series
    rules: str = "none"  # or reviews, strict
    trigger: str = "push"
    leak: bool = False  # the first two start after a commit that an admin may push off main


@dataclass(frozen=True)
class Deed:
    id: int  # from the sequence that also numbers checks and pushes
    kind: str
    number: int
    by: str
    heads: dict  # of the PR and of the open PRs beneath it, by number
    trunk: str
    shown: dict  # the commits that each of those heads added to the trunk at that moment


class Cast:
    def __init__(self, repo, clock, setting):
        self.repo, self.clock, self.setting = repo, clock, setting
        self.deeds = []
        self.beneath = {}
        self._names = (f"change-{number}" for number in itertools.count())
        self._config = REQUIRE_TEST + (
            f"merge: {{method: {setting.method}, land: {setting.land}}}\n"
            f"queue: {{trigger: {setting.trigger}}}\n"
        )
        self.root = repo.commit("main", {CONFIG: self._config}, by="admin")
        repo.push(RELEASE, self.root)
        repo.push(SERIES, self.root)
        self._start = self.root
        if setting.leak:
            self._start = repo.commit("main", {LEAK: "secret"}, by="admin")
        if setting.shape != "current":
            repo.commit("main", {"trunk": "1"}, by="admin")
        self.prs = [*self._first_two(setting.shape), self._open(onto=self.root)]
        for pr in self.prs:
            repo.check(pr.head)
        clock.now += 1
        bypass = "always" if setting.land == "push" else None
        if setting.rules == "reviews":
            repo.ruleset(reviews(), bypass=bypass)
        elif setting.rules == "strict":
            repo.ruleset(required_checks("test", strict=True), bypass=bypass)
        for pr in self.prs if setting.rules == "reviews" else ():
            pr.review()
        if setting.shape == "fork":
            self.prs[0].review()

    def say(self, kind, index, by="maintainer"):
        pr = self.prs[index]
        if kind == "merge" and self.setting.shape == "new series" and pr.replies("--no-stack"):
            kind = "merge --no-stack"  # they were asked
        self.clock.now += 6
        self._note(kind, pr, by)
        pr.comment("@trunkline " + COMMANDS[kind].format(head=pr.head), by=by)

    def push(self, index):
        """In the very second of whatever came before, which is the hardest case."""
        self._push(self.prs[index])

    def force_push(self, index):
        self.clock.now += 1
        self._push(self.prs[index], onto=self.root)

    def retarget(self, index):
        pr = self.prs[index]
        self.clock.now += 1
        pr.edit(base=RELEASE if pr.pull.base == "main" else "main", by="maintainer")
        self._note("retarget", pr)

    def close(self, index):
        pr = self.prs[index]
        if pr.state == "open":
            pr.edit(state="closed")
            self._note("close", pr)

    def propose_again(self, index):
        """Anyone may open a PR between two branches, which can make a stack of what was none."""
        pr = self.prs[index]
        if pr.state == "closed" and pr.source.repo is self.repo.repo:
            self.clock.now += 1
            fields = {"title": "Again", "head": pr.branch, "base": pr.pull.base}
            self.repo.api("outsider", "POST", "pulls", fields)

    def review(self, index, event):
        self.clock.now += 1
        self.prs[index].review(event)
        self._note(event, self.prs[index])

    def rerun(self, index, conclusion):
        """A PR's own check runs again. With no conclusion it stays pending."""
        self.clock.now += 1
        self.repo.check(self.prs[index].head, conclusion)
        self._note("rerun", self.prs[index])

    def outside_push(self):
        self._change_trunk({next(self._names): "outside"})

    def rewrite_trunk(self):
        """The leak leaves main's history. Once the bot has landed there, it is too late."""
        repo, bot = self.repo, self.repo.world.app.bot
        moved = any(m.actor is bot and m.ref == "refs/heads/main" for m in repo.repo.activity)
        if LEAK in (files := repo.files()) and not moved:
            self.clock.now += 1
            kept = {name: text for name, text in files.items() if name != LEAK}
            repo.commit("main", kept, by="admin", onto=self.root)
            self._note("rewrite", self.prs[0])

    def break_config(self):
        self._change_trunk({CONFIG: "checks: [unclosed"})
        self._note("break config", self.prs[0])

    def mend_config(self):
        if self.repo.files()[CONFIG] != self._config:
            self._change_trunk({CONFIG: self._config})

    def mend_trunks(self):
        """`merge -f` can land a broken change, and then the queue holds until somebody fixes it."""
        for trunk in TRUNKS:
            files = self.repo.files(trunk)
            if fixes := {name: "mended" for name, text in files.items() if text == "broken"}:
                self._change_trunk(fixes, trunk)

    def ci(self, outcome="fair"):
        """Report on every commit that awaits it. A `flaky` round fails the candidates."""
        repo = self.repo
        self.clock.now += 1
        candidates = list(repo.branches(CANDIDATE_PREFIX).values())
        heads = [pull.head for pull in repo.repo.open_pulls]
        for commit in dict.fromkeys([*candidates, *heads]):
            if not any(check.conclusion for check in repo.repo.latest_checks(commit)):
                fails = outcome == "flaky" or "broken" in repo.files(commit).values()
                repo.check(commit, "failure" if fails and commit in candidates else "success")
        if outcome == "flaky":
            self._note("flaky", self.prs[0])

    def approve_reverts(self):
        for pull in self.repo.repo.open_pulls:
            if pull.branch.startswith("trunkline/revert/") and not pull.reviews:
                self.repo.pr(pull.number).review()

    def wait(self, seconds):
        self.clock.now += seconds

    def _note(self, kind, pr, by="maintainer"):
        stack, lower = [pr], self.beneath.get(pr.number)
        if self.setting.shape == "ghstack" and pr.branch.startswith("gh/"):
            trunk = "main" if pr.pull.base.startswith("gh/") else pr.pull.base
            stack += [lower] if lower and lower.state == "open" else []
        else:
            stack += [lower] if lower and lower.state == "open" else []
            stack = stack if lower and pr.pull.base == lower.branch else [pr]
            trunk = stack[-1].pull.base
            if lower and trunk == lower.branch and lower.state == "merged":
                trunk = lower.pull.base  # the bot is about to retarget it
        heads = {each.number: each.head for each in stack}
        git, tip = self.repo.repo.git, self.repo.sha(trunk)
        shown = {number: git.commits(head, [tip]) for number, head in heads.items()}
        self.deeds.append(Deed(self.repo.world.next_id(), kind, pr.number, by, heads, trunk, shown))

    def _push(self, pr, **options):
        if pr.state == "open":
            pr.commit({next(self._names): "pushed"}, **options)
            self._note("push", pr)

    def _change_trunk(self, files, trunk="main"):
        self.clock.now += 1
        if self.setting.rules == "none" or trunk != "main":
            self.repo.commit(trunk, files, by="admin")
        else:
            pr = self.repo.open_pr(files, branch=f"outside-{self.repo.world.next_id()}")
            self.repo.check(pr.head)
            pr.review()
            pr.merge("squash")

    def _open(self, text="fine", more=(), **fields):
        name = next(self._names)
        fields = {"branch": name, "onto": self._start} | fields
        return self.repo.open_pr({name: text, **dict(more)}, **fields)

    def _first_two(self, shape):
        if shape == "ghstack":
            return self._ghstack()
        if shape.endswith("series"):
            return self._series(has_taken_a_pr=shape == "series")
        if shape == "conflict":
            return [self._open(more={"shared": side}) for side in "ab"]
        text, by = "broken" if shape == "broken" else "fine", "maintainer"
        first = self._open(text, by="outsider" if shape == "fork" else by)
        if shape == "merged":
            first.merge(self.setting.method)
        if shape != "chain":
            return [first, self._open()]
        second = self._open(base=first.branch, onto=first.head)
        self.beneath[second.number] = first
        return [first, second]

    def _series(self, has_taken_a_pr):
        """Nobody commands the standing PR, so nothing of it may reach main."""
        standing = self._open(branch=SERIES)
        if has_taken_a_pr:
            self._open(base=SERIES, onto=SERIES).merge()
        self.repo.check(standing.head)
        standing.review()
        return [self._open(base=SERIES, onto=SERIES) for _ in range(2)]

    def _ghstack(self):
        repo, orig, prs = self.repo, self.root, []
        for place in 1, 2:
            prefix, files = f"gh/maintainer/{place}", {next(self._names): "fine"}
            repo.push(f"{prefix}/base", prs[-1].head if prs else self.root)
            prs.append(repo.open_pr(files, branch=f"{prefix}/head", base=f"{prefix}/base"))
            url = f"{repo.world.web_url}/{repo.repo.full_name}/pull/{prs[-1].number}"
            message = f"Step {place}\n\nPull Request resolved: {url}"
            orig = repo.commit(f"{prefix}/orig", files, onto=orig, message=message)
        self.beneath[prs[1].number] = prs[0]
        return prs
