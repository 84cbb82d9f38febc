"""Stories that leave merges half done, one for each state that a release can be stopped in.

Each gives the PRs that must land after the upgrade. The recordings follow these stories turn by
turn, so a change here needs `python -m tests.upgrade.record` again for each release.
"""

import math
from functools import partial

from tests.harness import REQUIRE_TEST, has_passed, required_checks

START = 1_790_000_000.0
BY_API = REQUIRE_TEST + "merge: {land: api}"
LANDING = "PUT .*/merge$|git push demo/app refs/heads/main"


async def waiting(team, faults):
    """One is being tested, one is in line, and one waits for its own check."""
    team.configure(REQUIRE_TEST + "queue: {slots: 1, batch: 1, trigger: pull_request}")
    prs = [team.green_pr({f"{name}.py": "1"}) for name in "abc"]
    team.repo.check(prs[2].head, None)
    await team.merge(*prs)
    await team.bot.wait(5)
    return prs


async def updating(when, team, faults):
    pr = team.green_pr({"a.py": "1"})
    team.repo.ruleset(required_checks("test", strict=True))
    team.bot.github.webhooks.drop("push", "pull_request")
    faults.fail("PUT .*/update-branch$", when=when)
    await team.merge(pr)
    return [pr]


async def unreadable(seconds, team, faults):
    pr = await team.queued_pr({"a.py": "1"})
    faults.fail("graphql PullRequest", times=math.inf)
    team.report()
    await team.bot.wait(seconds, steps=4)
    return [pr]


async def retargeting(team, faults):
    team.configure(BY_API)
    low = team.green_pr({"a.py": "1"})
    high = team.green_pr({"b.py": "1"}, base=low.branch)
    faults.fail(f"PATCH .*/pulls/{high.number}$", times=math.inf)
    await team.merge(high)
    await team.run_ci()
    return [low, high]


async def refused(team, faults):
    team.configure(BY_API)
    pr = await team.queued_pr({"a.py": "1"})
    faults.fail(LANDING, 405, times=math.inf, message="Base branch was modified")
    team.report()
    await team.bot.wait(12, steps=3)
    return [pr]


async def in_doubt(config, when, team, faults):
    team.configure(config)
    pr = await team.queued_pr({"a.py": "1"})
    team.bot.github.webhooks.drop("push", "pull_request")
    faults.fail(LANDING, when=when, times=math.inf)
    team.report()
    await team.bot.settle()
    return [pr]


# By name: the story, then a table and a column that it must leave set in some row.
STORIES = {
    "waiting": (waiting, "runs", "pull_number"),
    "update lost": (partial(updating, "before"), "entries", "updating_since"),
    "update unseen": (partial(updating, "after"), "entries", "updating_since"),
    "unreadable": (partial(unreadable, 60), "entries", "unread_since"),
    "unreadable for long": (partial(unreadable, 1200), "entries", "unread_since"),
    "retargeting": (retargeting, "entries", "retry_at"),
    "refused": (refused, "entries", "refusals"),
    "push lost": (partial(in_doubt, REQUIRE_TEST, "before"), "landings", "pushed"),
    "push unanswered": (partial(in_doubt, REQUIRE_TEST, "after"), "landings", "pushed"),
    "merge lost": (partial(in_doubt, BY_API, "before"), "landings", "id"),
    "merge unanswered": (partial(in_doubt, BY_API, "after"), "landings", "id"),
}


async def begin(team, name):
    """Play the story against the team's bot, stop that bot, and end the trouble."""
    github = team.bot.github
    github.world.ci_app.public = True  # the first release could not read a private App's checks
    await team.bot.start()
    await team.bot.settle()
    team.configure(REQUIRE_TEST)
    prs = await STORIES[name][0](team, github.faults)
    await team.bot.kill()
    github.faults.clear()
    github.webhooks.resume()
    return prs


async def finish(team, prs):
    """Start the team's bot, and see each merge through with no further command."""
    repo, bot = team.repo, team.bot
    running = {it for it in team.candidates() if not repo.repo.latest_checks(it)}
    team.clock.now += 20
    await bot.restart()
    assert running <= set(team.candidates()), "a run was thrown away"
    for _ in range(12):
        for pr in prs:
            if not has_passed(repo, pr.head):
                repo.check(pr.head)
                team.green_trees.add(repo.tree(pr.head))
        await team.run_ci()
        if all(pr.replies("**Landed**") for pr in prs) and not team.candidates():
            break
        await bot.wait(30)

    said = [pr.replies() for pr in prs]
    assert [pr.state for pr in prs] == ["merged"] * len(prs), said
    assert all(len(replies) == 1 and "**Landed**" in replies[0] for replies in said), said
    assert sum(len(commit.parents) == 2 for commit in repo.log()) == len(prs)
    assert team.trunk_was_tested()
    assert (team.candidates(), list(repo.repo.open_pulls)) == ([], [])
