"""Promises 1 to 4, and "at most once", judged from git history and what people did and saw."""

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox.git.objects import ZERO
from tests.harness import CONFIG
from tests.promises.cast import LEAK, TRUNKS

STOPPERS = ("push", "retarget", "cancel", "close")
REVIEWS = ("APPROVE", "REQUEST_CHANGES")
WRITERS = ("admin", "maintainer")


def check(play):
    for move in bot_moves(play):
        branch = branch_of(move)
        if branch in TRUNKS:
            _check_landing(play, move)
        elif branch.startswith(CANDIDATE_PREFIX):
            _check_candidate(play, move)
        elif not branch.startswith("trunkline/"):
            _check_rewrite(play, move)


def bot_moves(play):
    homes = {pr.source.repo for pr in play.prs} | {play.repo.repo}
    moves = (move for home in homes for move in home.activity)
    return [m for m in moves if m.actor is play.github.world.app.bot and m.after != ZERO]


def landings(play):
    return [move for move in bot_moves(play) if branch_of(move) in TRUNKS]


def branch_of(move):
    return move.ref.removeprefix("refs/heads/")


def changes(play, commit):
    names = play.repo.repo.git.tree(play.repo.tree(commit))
    return {name for name in names if name.startswith("change-")}


def orders(play, prefix, before=float("inf")):
    """The commands of people who may give them."""
    return [
        deed
        for deed in play.cast.deeds
        if deed.kind.startswith(prefix)
        and deed.id < before
        and deed.by in (["admin"] if deed.kind == "merge -f" else WRITERS)
    ]


def is_close_call(play, event_id, move):
    return any(event_id in span and move.id in span for span in play.close_calls)


def _check_landing(play, move):
    assert move.type != "force_push", "promise 5: the bot pushed commits off the trunk"
    before, after = changes(play, move.before), changes(play, move.after)
    assert before != after, "promise 5: a landing that changes nothing"
    grounds = [_ground_for(play, move, name) for name in _own_changes(play, move)]
    _check_shown(play, move)
    is_paused = any(move.id in span for span in play.pauses)
    assert not (grounds and is_paused), "a PR landed while the queue was paused"
    reverts = [_revert_for(play, move, name) for name in before - after]
    forced = grounds and all(order.kind == "merge -f" for order in grounds)
    if not forced and not (reverts and all(order.by == "admin" for order in reverts)):
        _check_tested(play, move)
        broke = [d for d in play.cast.deeds if d.kind == "break config" and d.id < move.id]
        if branch_of(move) == "main" and "unclosed" in play.repo.files(move.before)[CONFIG]:
            assert is_close_call(play, broke[-1].id, move), "promise 3: an invalid config"


def _check_shown(play, move):
    """Each commit that a person made was in a PR when the command for that PR was given."""
    if was_diverted(play, move) or slipped_under_a_rewrite(play, move):
        return
    asked = orders(play, "merge", move.id)
    shown = {it.sha for order in asked for commits in order.shown.values() for it in commits}
    for commit in play.repo.repo.git.commits(move.after, [move.before]):
        is_made = commit.committer.name in ("GitHub", play.github.world.app.bot.login)
        assert is_made or commit.sha in shown, f"promise 1: no command showed {commit.subject}"


def _shown_changes(play, order, number):
    """Copies have new ids, so they are known by their files."""
    git = play.repo.repo.git
    return {it.path for c in order.shown[number] for it in git.diff(c.parents[0], c.sha)}


def _own_changes(play, move):
    """A PR that is diverted to another trunk takes along what its head holds of the first."""
    added = changes(play, move.after) - changes(play, move.before)
    if slipped_under_a_rewrite(play, move):
        added.discard(LEAK)
    if not was_diverted(play, move):
        return added
    earlier = (m for m in play.repo.repo.activity if m.id < move.id and m.ref != move.ref)
    return added.difference(*(changes(play, m.after) for m in earlier if branch_of(m) in TRUNKS))


def _ground_for(play, move, name):
    """The command that lets this file land. A forced one is preferred, as it excuses the most."""
    earlier = [
        m.id
        for m in landings(play)
        if m.id < move.id and m.ref == move.ref and _adds(play, m, name)
    ]
    objections = []
    for order in sorted(orders(play, "merge", move.id), key=lambda o: o.kind != "merge -f"):
        for number in order.heads:
            if name in _shown_changes(play, order, number):
                if earlier and order.id < earlier[-1]:
                    objections.append("promise 5: it has landed once already")
                elif objection := _objection(play, move, order, number):
                    objections.append(objection)
                else:
                    return order
    raise AssertionError(f"{name} landed. {objections or 'promise 1: nobody commanded it'}")


def _adds(play, move, name):
    return name in changes(play, move.after) - changes(play, move.before)


def _objection(play, move, order, number):
    def in_time(event_id):
        return event_id < move.id and not is_close_call(play, event_id, move)

    if order.trunk != branch_of(move) and not was_diverted(play, move):
        return f"promise 1: #{number} was commanded into {order.trunk}"
    pull = play.repo.pr(number).pull
    for deed in play.cast.deeds:
        stops = deed.kind in STOPPERS and deed.by in WRITERS
        if stops and order.id < deed.id and in_time(deed.id) and _concerns(play, order, deed):
            return f"promise 1: a {deed.kind} on #{deed.number} followed the command"
    if play.cast.setting.rules == "reviews" and order.trunk == "main":
        given = [d for d in play.cast.deeds if d.number == number and d.kind in REVIEWS]
        verdicts = ["APPROVE", *(review.kind for review in given if in_time(review.id))]
        late = [review.kind for review in given if is_close_call(play, review.id, move)]
        if "APPROVE" not in [verdicts[-1], *late]:
            return f"promise 4: #{number} was not approved"
    heads = [order.heads[number]]
    heads += [m.after for m in bot_moves(play) if branch_of(m) == pull.branch and m.id < move.id]
    if order.kind != "merge -f" and not any(_was_green(play, head, move) for head in heads):
        return f"promise 3: the check on #{number} had not passed"
    return None


def _concerns(play, order, deed):
    """A command pins every PR of its stack, each until that one has landed."""
    if deed.number not in order.heads:
        return False
    since = [m for m in landings(play) if order.id < m.id < deed.id]
    pinned = changes(play, order.heads[deed.number])
    return not any(pinned <= changes(play, move.after) for move in since)


def _was_green(play, commit, move):
    checks = [c for c in play.repo.repo.checks.values() if c.suite.sha == commit and c.id < move.id]
    checks = [check for check in checks if check.name == "test"]
    late = [check for check in checks if is_close_call(play, check.id, move)]
    settled = [check for check in checks if check not in late]
    return any(check.conclusion == "success" for check in [*settled[-1:], *late])


def _was_tested(play, move):
    repo = play.repo
    twins = [commit for commit in repo.repo.suites if repo.tree(commit) == repo.tree(move.after)]
    return any(_was_green(play, commit, move) for commit in twins)


def needs_a_warning(play, move):
    """Two landings in a row can share a close call, with neither on an untested tree."""
    added = _own_changes(play, move)
    forced = any(_ground_for(play, move, name).kind == "merge -f" for name in added)
    return slipped_under(play, move) and not forced and not _was_tested(play, move)


def _check_tested(play, move):
    if not _was_tested(play, move):
        is_excepted = slipped_under(play, move) or was_diverted(play, move)
        assert is_excepted, "promise 2: the trunk moved to a tree that had not passed"


def slipped_under(play, move):
    """Whether the trunk moved as the merge API was being called, which it cannot guard against."""
    others = (other for other in play.repo.repo.activity if other.ref == move.ref)
    return move.type == "pr_merge" and any(
        other.after == move.before and is_close_call(play, other.id, move) for other in others
    )


def slipped_under_a_rewrite(play, move):
    rewrites = (m for m in play.repo.repo.activity if m.ref == move.ref and m.type == "force_push")
    return move.type == "pr_merge" and any(is_close_call(play, m.id, move) for m in rewrites)


def was_diverted(play, move):
    """Nor can it guard the PR's base. In both cases `comments` demands that the bot owns up."""
    merged = [pull.number for pull in play.repo.repo.pulls if pull.merge_commit == move.after]
    return move.type == "pr_merge" and any(
        deed.kind == "retarget" and deed.number in merged and is_close_call(play, deed.id, move)
        for deed in play.cast.deeds
    )


def _revert_for(play, move, name):
    """The command that takes this file out: on a PR that held it, or on the one beneath that."""
    cast = play.cast
    holders = {d.number for d in cast.deeds if name in changes(play, d.heads[d.number])}
    holders |= {cast.beneath[number].number for number in holders & cast.beneath.keys()}
    found = [order for order in orders(play, "revert", move.id) if order.number in holders]
    assert found, f"promise 1: {name} left the trunk, and nobody asked for that"
    return min(found, key=lambda order: order.by != "admin")


def _check_candidate(play, move):
    """CI has the repository's secrets, so it gets only what is on a trunk or was commanded."""
    asked = [*orders(play, "merge", move.id), *orders(play, "try", move.id)]
    allowed = [head for order in asked for head in order.heads.values()]
    allowed += [m.after for m in play.repo.repo.activity if branch_of(m) in TRUNKS]
    allowed += play.repo.repo.git.commit(move.after).parents
    unasked = changes(play, move.after).difference(*(changes(play, c) for c in allowed))
    assert not unasked, f"promise 4: {unasked} reached CI without a command"


def _check_rewrite(play, move):
    on_trunk = [m.after for m in play.repo.repo.activity if branch_of(m) in TRUNKS]
    lost = changes(play, move.before) - changes(play, move.after)
    lost = lost.difference(*(changes(play, commit) for commit in on_trunk))
    assert not lost, f"promise 5: the bot pushed {lost} off {move.ref}"
    asked = [*orders(play, "rebase", move.id), *orders(play, "merge", move.id)]
    assert asked, f"promise 1: nobody asked for a push to {move.ref}"
