import pytest

from bot.git.build import Built, Change, Conflict, apply, commit_tree
from bot.git.model import Identity
from bot.git.pick import rebase
from tests.git.origin import AUTHOR, BOT

OPENER = Identity("Opener", "opener@example.com", "1700000001 +0000")
every_method = pytest.mark.parametrize("method", ["merge", "squash", "rebase"])


async def build(mirror, onto, heads, method):
    await mirror.ensure(onto, *heads)
    changes = [Change(n, head, f"Land #{n}", OPENER, method) for n, head in enumerate(heads, 1)]
    return await apply(mirror, onto, changes, BOT)


@every_method
async def test_each_method_shapes_history_in_its_own_way(origin, mirror, base, method):
    one = origin.commit("one", {"a": "2"}, base, message="One \udcff\n")
    two = origin.commit("two", {"b": "2"}, base, message="Two\n")
    two = origin.commit("two", {"c": "2"}, two, message="Three\n")

    built = await build(mirror, base, [one, two], method)

    added = await mirror.log("--first-parent", "--reverse", f"{base}..{built.tip}")
    assert [(commit.message, commit.author, commit.parents[1:]) for commit in added] == {
        "merge": [("Land #1\n", OPENER, (one,)), ("Land #2\n", OPENER, (two,))],
        "squash": [("Land #1\n", OPENER, ()), ("Land #2\n", OPENER, ())],
        "rebase": [(text, AUTHOR, ()) for text in ("One \udcff\n", "Two\n", "Three\n")],
    }[method]
    assert built.commits == {1: added[0].sha, 2: built.tip}
    assert await mirror.read_folder(built.tip, "", 9) == {"a": b"2", "b": b"2", "c": b"2"}
    await mirror.push("main", built.tip, expected=base)
    origin.git("fsck", "--strict")


@every_method
async def test_conflicts_name_the_change_and_its_files(origin, mirror, base, method):
    one = origin.commit("one", {"a": "2", "d": ""}, base)
    two = origin.commit("two", {"a": "3", "d/e": "x"}, base)
    stranger = origin.commit("other", {"z": ""})
    assert await build(mirror, base, [one, two], method) == Conflict(2, ("a", "d"))
    assert await build(mirror, base, [stranger], method) == Conflict(1, ())


@every_method
async def test_changes_that_are_already_in(origin, mirror, base, method):
    trunk = origin.commit("main", {"a": "2"}, base)
    twin = origin.commit("twin", {"a": "2"}, base, message="The same change")
    contained = await build(mirror, trunk, [base], method)
    assert contained == Built(trunk, await mirror.tree(trunk), {1: trunk})
    assert ((await build(mirror, trunk, [twin], method)).tip == trunk) == (method != "merge")


@every_method
async def test_a_stacked_change_may_undo_the_one_below(origin, mirror, base, method):
    lower = origin.commit("lower", {"a": "2", "scaffold": "x"}, base)
    upper = origin.commit("upper", {"a": "3", "scaffold": None}, lower)
    built = await build(mirror, base, [lower, upper], method)
    assert built.tree == await mirror.tree(upper)


async def test_a_rebase_never_drops_a_change_made_inside_a_merge(origin, mirror, base):
    trunk = origin.commit("main", {"b": "2"}, base)
    work = origin.commit("pr", {"a": "2"}, base)
    head = origin.commit("pr", {"b": "2", "extra": "x"}, work, trunk)
    assert await build(mirror, trunk, [head], "rebase") == Conflict(1, ("extra",))
    assert await rebase(mirror, trunk, head, BOT) == Conflict(0, ("extra",))


async def test_rebasing_a_branch_that_is_up_to_date_changes_nothing(origin, mirror, base):
    head = origin.commit("pr", {"a": "2"}, base)
    await mirror.ensure(head)
    assert await rebase(mirror, base, head, BOT) == head


async def test_a_name_cannot_add_headers_to_a_commit(mirror, base):
    author = Identity("A <b>\nparent c", "d@example.com>", "2023-11-14T23:13:20+01:00")
    sha = await commit_tree(mirror, await mirror.tree(base), [], "--x\0y", author, BOT)
    commit = await mirror.commit(sha)
    assert commit.author == Identity("A bparent c", "d@example.com", "1700000000 +0100")
    assert (commit.parents, commit.message) == ((), "--xy\n")
