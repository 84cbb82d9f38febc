"""Promises 5 and 6, judged from the bot's comments: one true outcome each, and no dark waits."""

import re
from collections import Counter

from bot.facts import CANDIDATE_PREFIX
from bot.sandbox.routes.comments import FIRST_ID
from tests.harness import PUSHED
from tests.promises import history
from tests.promises.cast import LEAK, SERIES

ENDED = re.compile(r"\*\*(Landed|Stopped|Cancelled)")
LANDED = re.compile(r"\*\*Landed\*\* as \[`(\w+)`")
STOPPED = "The reason is in a comment below"
OUTCOMES = {
    "landing": "**Landed**",
    "abort": STOPPED,
    "abort for a push": PUSHED,
    "cancel": "**Cancelled**",
    "push too late": "just as this PR was landing",
    "outside push under the merge API": "untested trunk",
    "retarget under the merge API": "on another branch",
    "abort for a rewrite": "would now bring back",
    "stack question": "whether this is a stack",
    "try result": "### Try passed",
    "rebase": "### Rebased",
    "revert": "### Reverted",
    "backport": "### Cherry-picked",
}


def replies(play):
    bot = play.github.world.app.bot
    return [comment.body for comment in play.repo.repo.comments.values() if comment.user is bot]


def transcript(play):
    repo = play.repo.repo
    rows = [
        (c.id - FIRST_ID, f"#{c.issue.number} {c.user.login}: {c.body!r}")
        for c in repo.comments.values()
    ]
    rows += [(m.id, f"{m.actor.login}: {m.type} {m.ref} {m.after[:7]}") for m in repo.activity]
    rows += [(deed.id, f"#{deed.number} {deed.kind}") for deed in play.cast.deeds]
    return "\n".join(re.sub(r"<!--.*?-->|\(http.*?\)", "", text) for _, text in sorted(rows))


def outcomes(play):
    text = "\n".join(replies(play))
    found = [name for name, words in OUTCOMES.items() if words in text]
    stack = [pr for pr in play.prs if pr.number in play.cast.beneath and pr.replies("**Landed**")]
    found += ["series landing"] * any(
        history.branch_of(m) == SERIES for m in history.landings(play)
    )
    return found + ["stack landing"] * len(stack)


def check(play):
    """What must hold at every moment."""
    moved_to = [move.after for move in play.repo.repo.activity if set(move.after) != {"0"}]
    for body in replies(play):
        if "Merge started" in body:
            assert "Merge failed" not in body, "a comment says both started and failed"
            is_lit = ENDED.search(body) or ("ETA: " in body and "I give up at" in body)
            assert is_lit, "promise 6: a wait shows no deadline"
        if landed := LANDED.search(body):
            git, commit = play.repo.repo.git, play.repo.sha(landed[1])
            assert any(git.contains(tip, commit) for tip in moved_to), "promise 5: a false landing"


def loose_ends(play):
    """What must be gone once the bot has had time."""
    repo, said = play.repo, replies(play)
    ends = [f"promise 6: it still waits: {b}" for b in waiting(play)]
    markers = Counter(body.partition("\n")[0] for body in said)
    ends += [f"promise 5: {n} comments are {marker}" for marker, n in markers.items() if n > 1]
    ends += [f"{branch} is left behind" for branch in repo.branches(CANDIDATE_PREFIX)]
    for pr in play.prs:
        ends += [f"promise 5: #{pr.number} {fault}" for fault in _miscounts(play, pr)]
        ends += [f"#{pr.number} {fault}" for fault in _untidy(play, pr)]
    for move in history.landings(play):
        reports = [b for b in said if move.after[:7] in b]
        if not any("**Landed**" in b or "### Revert" in b for b in reports):
            ends.append(f"promise 5: nobody was told that {move.after[:7]} landed")
        if history.needs_a_warning(play, move) and not any("untested trunk" in b for b in reports):
            ends.append(f"promise 2: nobody was told that {move.after[:7]} is untested")
        leak_is_back = LEAK in history.changes(play, move.after) - history.changes(
            play, move.before
        )
        is_told = any("rewritten trunk" in b for b in reports)
        if leak_is_back and history.slipped_under_a_rewrite(play, move) and not is_told:
            ends.append(f"promise 1: nobody was told that {move.after[:7]} undid a rewrite")
        if history.was_diverted(play, move) and not any("on another branch" in b for b in said):
            ends.append(f"promise 1: nobody was told where {move.after[:7]} went")
    for kind, words in ("backport", "### Cherry-picked"), ("revert", "### Revert started"):
        opened = [pull for pull in repo.repo.pulls if pull.branch.startswith(f"trunkline/{kind}/")]
        if len(opened) != sum(words in body for body in said):
            ends.append(f"promise 5: {len(opened)} {kind} PRs do not match the comments")
    return ends


def check_fair_merges_landed(play):
    """Whatever GitHub and other PRs did, a sound PR that people left alone has landed."""
    deeds, shape = play.cast.deeds, play.cast.setting.shape
    if any(deed.kind in ("flaky", "break config", "rewrite") for deed in deeds):
        return
    for pr in play.prs if shape in ("plain", "current") else play.prs[2:]:
        own = {(deed.kind, deed.by) for deed in deeds if deed.number == pr.number}
        failed = "\n".join(pr.replies("Merge failed"))
        is_excused = any(re.search(words, failed) for words in play.fair_failures)
        if own == {("merge", "maintainer")} and not is_excused:
            assert pr.replies("**Landed**"), f"promise 5: #{pr.number} was sound and did not land"


def waiting(play):
    return [body for body in replies(play) if "Merge started" in body and not ENDED.search(body)]


def _miscounts(play, pr):
    def said(*phrases):
        return sum(any(phrase in body for phrase in phrases) for body in pr.replies())

    def given(*prefixes):
        return sum(d.number == pr.number and d.kind.startswith(prefixes) for d in play.cast.deeds)

    from_above = [d for d in history.orders(play, "merge") if d.number != pr.number]
    from_above = sum(d.number in play.cast.beneath and pr is play.prs[0] for d in from_above)
    answers = said(
        "Merge started", "Merge failed", "already being merged", "only after a later one"
    )
    cancelled = (f"### {it} cancelled" for it in ("Merge", "Try", "Revert", "Cherry-pick"))
    answers += said(*cancelled, "Cancel failed", "is not in the queue")
    answers -= said(STOPPED)
    withdrawn = said("Landed after all")  # its failure stands, and the status now says "Landed"
    if not 0 <= answers - given("merge", "cancel") <= from_above + withdrawn:
        yield f"has {answers} answers to {given('merge', 'cancel')} merges and cancels"
    if said("### Rebased", "Rebase failed", "already up to date") != given("rebase"):
        yield "lacks one answer to each rebase"
    results = said("Try passed", "Try failed")
    if not max(said("Try started"), results) <= given("try") <= said("Try started") + results:
        yield "lacks one answer to each try"
    at_once = said("Revert started", "Revert failed", "Revert landed")
    if not at_once <= given("revert") <= at_once + said("### Reverted"):
        yield "lacks one answer to each revert"
    if said("Revert started") and not said("### Reverted", "Revert stopped", "Revert dropped"):
        yield "has a revert that never ended"
    picks = said("### Cherry-picked", "Cherry-pick failed", "already open as the backport")
    may_wait = pr.state == "open" or said("Cherry-pick cancelled")
    waiting = said("I will open a backport") if may_wait else 0
    if not picks <= given("cherry-pick") <= picks + waiting:
        yield "lacks one answer to each cherry-pick"


def _untidy(play, pr):
    own = [deed for deed in play.cast.deeds if deed.number == pr.number]
    tries = pr.replies("### Try ")
    cancelled = any(deed.kind == "cancel" for deed in own)
    if tries and "Try started" in tries[-1] and not cancelled and not pr.replies("Try passed"):
        yield "has a try that never ended"
    landed = [body for body in pr.replies("**Landed**") if "Merge started" in body]
    if landed and not pr.replies("### Reverted"):
        if pr.state == "open" and not pr.replies("just as this PR was landing"):
            yield "has landed, and is open with no word why"
        pinned = re.search(r"asked to merge `(\w+)`", landed[-1])[1]
        unlanded = history.changes(play, pr.head) - history.changes(play, pinned)
        unlanded -= {
            name
            for move in play.repo.repo.activity
            if history.branch_of(move) in history.TRUNKS
            for name in history.changes(play, move.after)
        }
        if unlanded and not pr.replies("just as this PR was landing"):
            yield "was pushed to as it landed, and its author was not told"
