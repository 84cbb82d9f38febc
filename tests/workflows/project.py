"""A project with workflows, no config and no bypass, whose CI does what a story says."""

import json

from bot.facts import CANDIDATE_PREFIX
from tests.harness import Team, failures, required_checks, reviews

CHECKOUT = {"uses": "actions/checkout@v4"}
TESTS = {"steps": [CHECKOUT, {"run": "make test"}]}
SUMMARY = {"if": "always()", "steps": [{"run": "jq -e . <<< '${{ toJSON(needs) }}'"}]}
CLASH = {"clash-1.py", "clash-2.py"}


def workflow(on="pull_request", name=None, more=None, **jobs):
    named = {"name": name} if name else {}
    return json.dumps(named | {"on": on, "jobs": jobs} | (more or {}))


def reading(field, *before):
    """A job with a step that is handed this field of the PR."""
    step = {"run": "check", "env": {"IT": "${{ github.event.pull_request." + field + " }}"}}
    return {"steps": [*before, step]}


def pull_of(job):
    return job.context["github"]["event"].get("pull_request")


def is_by_a_bot(job):
    return bool(pull_of(job)) and pull_of(job)["user"]["type"] == "Bot"


def clashes(job):
    return job.files.keys() >= CLASH


def needs_failed(job):
    return any(need["result"] == "failure" for need in job.context["needs"].values())


class Project(Team):
    """`fails` maps a job's key to a function of the job that says whether it fails."""

    def __init__(self, github, repo, bot):
        super().__init__(repo, bot)
        self.github, self.trunk = github, repo.repo.default_branch
        self.fails = {"test": clashes, "summary": needs_failed}

    def set_up(self, required=(), dismiss=False, **workflows):
        self.edit(**workflows)
        self.protect(*required, dismiss=dismiss)

    def protect(self, *required, dismiss=False):
        checks = [required_checks(*required)] if required else []
        rules = self.repo.ruleset(reviews(dismiss_stale_reviews_on_push=dismiss), *checks)
        admins = {"actor_type": "OrganizationAdmin", "actor_id": 1, "bypass_mode": "always"}
        self.repo.api("admin", "PUT", f"rulesets/{rules['id']}", {"bypass_actors": [admins]})
        self.github.ci.enable(self.work)

    def edit(self, **workflows):
        self.push({f".github/workflows/{name}.yml": text for name, text in workflows.items()})

    def push(self, files):
        return self.repo.commit(self.trunk, files, by="admin")

    def move_trunk(self):
        self._moves += 1
        self.push({"trunk.txt": str(self._moves)})

    async def work(self, job):
        if self.fails.get(job.key, lambda job: False)(job):
            return "failure", f"AssertionError: {job.key} found a_fault"
        return "success", ""

    async def propose(self, *names, files=None, labels=(), **fields):
        pr = self.repo.open_pr(files or dict.fromkeys(names, "1"), **fields)
        if labels:
            pr.label(*labels)
        await self.bot.settle()
        self.clock.now += 2
        pr.review()
        return pr

    async def land(self, *prs, behind=True, minutes=6):
        """Give the command on each, and wait for their outcomes."""
        if behind:
            self.move_trunk()
        await self.merge(*prs)
        for _ in range(minutes):
            if any(pr.state == "open" and not failures(pr) for pr in prs):
                await self.bot.wait(61)

    @property
    def candidate_pulls(self):
        return [pull for pull in self.repo.repo.pulls if pull.branch.startswith(CANDIDATE_PREFIX)]

    def ran(self, key, revision=None):
        """The results of a job on the tree that the trunk has now."""
        tree = self.repo.tree(revision or self.trunk)
        jobs = (job for job in self.github.ci.jobs if job.branch != self.trunk)
        return {job.check.conclusion for job in jobs if job.key == key and job.tree == tree}

    def was_updated(self, pr):
        return len(self.repo.log(pr.head)[0].parents) == 2


def assert_landed(*prs):
    assert all(pr.state == "merged" for pr in prs), [pr.replies() for pr in prs]
