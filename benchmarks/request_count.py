"""GitHub requests from `merge` to landing by push, clean-up included, on a warm bot."""

import asyncio

from staging import stage

from tests.harness import Team, required_checks, reviews


async def merge_one(team: Team, name: str, checks: int) -> int:
    """Checks are all queued, then finish one by one, on the PR and again on its candidate."""
    repo, bot = team.repo, team.bot
    names = ["test", *(f"job {number}" for number in range(1, checks))]

    def queue(commit: str) -> list[int]:
        return [repo.check(commit, None, job)["id"] for job in names]

    async def finish(runs: list[int]) -> None:
        for run in runs:
            repo.api("ci", "PATCH", f"check-runs/{run}", {"conclusion": "success"})
            await bot.settle()

    pr = repo.open_pr({name: "1"}, onto=repo.log()[-1].sha)
    pr.review()
    own = queue(pr.head)
    await bot.settle()
    before = len(bot.github.requests)
    await team.merge(pr)
    await finish(own)
    (candidate,) = team.candidates()
    await finish(queue(candidate))
    assert pr.state == "merged"
    return len(bot.github.requests) - before


async def count(checks: int, *, protected: bool) -> int:
    async with stage() as team:
        if protected:
            team.repo.ruleset(reviews(), required_checks("test"), bypass="always")
        await merge_one(team, "warm-up", 1)
        return await merge_one(team, "measured", checks)


async def safety_requests(minutes: int = 30) -> float:
    """A minute, while three PRs wait for CI."""
    async with stage() as team:
        await team.merge(*(team.green_pr({name: "1"}) for name in "abc"))
        for candidate in team.candidates():
            team.repo.check(candidate, None)
        await team.bot.settle()
        before = len(team.bot.github.requests)
        await team.bot.wait(60 * minutes, steps=4 * minutes)
        return (len(team.bot.github.requests) - before) / minutes


def measure() -> dict[str, float]:
    figures: dict[str, float] = {
        f"{checks} checks{', ruleset' * protected}": asyncio.run(count(checks, protected=protected))
        for checks in (20, 200)
        for protected in (False, True)
    }
    return figures | {"a minute while waiting": asyncio.run(safety_requests())}


if __name__ == "__main__":
    print(measure())
