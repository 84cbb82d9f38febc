"""Reviews, their inline comments, and requests for them."""

from typing import Literal

from bot.sandbox import events, pulls
from bot.sandbox.api import Body, Call, route
from bot.sandbox.errors import ApiError, found, invalid
from bot.sandbox.model import Account, Json, Review, ReviewComment, Team, Thread
from bot.sandbox.render import issues as render
from bot.sandbox.routes.comments import FIRST_ID, CommentText
from bot.sandbox.routes.issues import Text
from bot.sandbox.routes.pulls import READ, WRITE

Event = Literal["APPROVE", "REQUEST_CHANGES", "COMMENT"]
Side = Literal["LEFT", "RIGHT"]
STATES = {"APPROVE": "APPROVED", "REQUEST_CHANGES": "CHANGES_REQUESTED", "COMMENT": "COMMENTED"}
REVIEWS = "~/pulls/{number}/reviews"


class Inline(Body):
    body: Text
    path: str = ""
    line: int | None = None
    position: int | None = None
    side: Side | None = None
    start_line: int | None = None
    start_side: Side | None = None


class NewInline(Inline):
    commit_id: str | None = None
    in_reply_to: int | None = None
    subject_type: Literal["line", "file"] | None = None


class NewReview(Body):
    event: Event | None = None
    body: Text = ""
    commit_id: str | None = None
    comments: list[Inline] | None = None


class Submission(Body):
    event: Event
    body: Text = ""


class Dismissal(Body):
    message: str
    event: Literal["DISMISS"] = "DISMISS"


class Reviewers(Body):
    reviewers: list[str] | None = None
    team_reviewers: list[str] | None = None


def _review(call: Call) -> Review:
    return found(
        next((each for each in call.pull.reviews_seen_by(call.user) if each.id == call.id), None)
    )


def _start(call: Call, text: str, commit: str | None, inline: list[Inline]) -> Review:
    pull = call.pull
    changed = (
        {change.path for change in pull.repo.git.proposed(pull.base_tip, pull.head)}
        if inline
        else ()
    )
    if any(comment.path not in changed for comment in inline):
        raise invalid("PullRequestReviewComment", "path could not be resolved")
    sha = call.commit(commit or pull.head)
    review = Review(FIRST_ID + call.world.next_id(), call.user, text, "PENDING", sha, None)
    pull.reviews.append(review)
    for comment in inline:
        thread = Thread(
            call.world.next_id(), pull, comment.path, comment.line or comment.position or 1
        )
        pull.threads.append(call.world.keep(thread))
        _add(call, thread, review, comment.body)
    return review


def _add(call: Call, thread: Thread, review: Review, text: str) -> None:
    number = FIRST_ID + call.world.next_id()
    thread.comments.append(ReviewComment(number, review, text, call.world.now()))


def _check_event(call: Call, event: Event | None, says_something: object) -> None:
    if event in ("APPROVE", "REQUEST_CHANGES") and call.user is call.pull.user:
        raise invalid(
            "PullRequestReview", "Can not approve or request changes on your own pull request"
        )
    if event in ("COMMENT", "REQUEST_CHANGES") and not says_something:
        raise invalid("PullRequestReview", "Body is required for this event")


def _submit(call: Call, review: Review, event: Event) -> None:
    pull = call.pull
    review.state = STATES[event]
    review.submitted_at = pull.updated_at = call.world.now()
    pull.requested = [who for who in pull.requested if who is not call.user]
    events.review(call.world, call.user, pull, review, "submitted")


@route(f"GET {REVIEWS}", READ)
def list_reviews(call: Call) -> list[Json]:
    return [
        render.review(call.world, call.pull, each)
        for each in call.page(call.pull.reviews_seen_by(call.user))
    ]


@route(f"POST {REVIEWS}", WRITE, role="read")
def create_review(call: Call, body: NewReview) -> Json:
    _check_event(call, body.event, body.body or body.comments)
    review = _start(call, body.body, body.commit_id, body.comments or [])
    if body.event:
        _submit(call, review, body.event)
    return render.review(call.world, call.pull, review)


@route(f"GET {REVIEWS}/{{id}}", READ)
def get_review(call: Call) -> Json:
    return render.review(call.world, call.pull, _review(call))


@route(f"POST {REVIEWS}/{{id}}/events", WRITE, role="read")
def submit_review(call: Call, body: Submission) -> Json:
    review = _review(call)
    if review.submitted_at:
        raise invalid("PullRequestReview", "Can not submit a review that is not pending")
    _check_event(call, body.event, True)
    review.body = body.body or review.body
    _submit(call, review, body.event)
    return get_review(call)


@route(f"PUT {REVIEWS}/{{id}}", WRITE, role="read")
def edit_review(call: Call, body: CommentText) -> Json:
    review, pull = _review(call), call.pull
    if review.user is not call.user and not call.world.can_push(call.user, call.repo):
        raise ApiError(403, "Must have write access to the repository.")
    changes = {"body": {"from": review.body}}
    review.body = body.checked()
    review.edited_at = pull.updated_at = call.world.now()
    if review.submitted_at:
        events.review(call.world, call.user, pull, review, "edited", changes=changes)
    return get_review(call)


@route(f"PUT {REVIEWS}/{{id}}/dismissals", WRITE)
def dismiss_review(call: Call, body: Dismissal) -> Json:
    review = _review(call)
    if review.state not in ("APPROVED", "CHANGES_REQUESTED"):
        raise invalid("PullRequestReview", f"Can not dismiss a {review.state.lower()} review")
    pulls.dismiss(call.world, call.user, call.pull, review)
    return get_review(call)


@route("GET ~/pulls/{number}/comments", READ)
def list_inline_comments(call: Call) -> list[Json]:
    rows = ((thread, each) for thread in call.pull.threads for each in thread.comments)
    return [render.review_comment(call.world, *row) for row in call.page(rows)]


def _reply(call: Call, to: int, text: str) -> Json:
    threads = (each for each in call.pull.threads if to in (it.id for it in each.comments))
    thread, review = found(next(threads, None)), _start(call, "", None, [])
    _add(call, thread, review, text)
    _submit(call, review, "COMMENT")
    return render.review_comment(call.world, thread, thread.comments[-1])


@route("POST ~/pulls/{number}/comments", WRITE, role="read", status=201)
def create_inline_comment(call: Call, body: NewInline) -> Json:
    if body.in_reply_to:
        return _reply(call, body.in_reply_to, body.body)
    _submit(call, _start(call, "", body.commit_id, [body]), "COMMENT")
    thread = call.pull.threads[-1]
    return render.review_comment(call.world, thread, thread.comments[0])


@route("POST ~/pulls/{number}/comments/{id}/replies", WRITE, role="read", status=201)
def reply(call: Call, body: CommentText) -> Json:
    return _reply(call, call.id, body.checked())


@route("POST ~/pulls/{number}/requested_reviewers", WRITE, status=201)
def request_reviews(call: Call, body: Reviewers) -> Json:
    pull, teams = call.pull, call.repo.owner.teams
    asked: list[Account | Team] = [found(call.world.account(name)) for name in body.reviewers or ()]
    asked += [found(teams.get(slug)) for slug in body.team_reviewers or ()]
    if pull.user in asked:
        raise ApiError(422, "Review cannot be requested from pull request author.")
    pull.requested, pull.updated_at = list(dict.fromkeys(pull.requested + asked)), call.world.now()
    return render.listed_pull(call.world, pull)


@route("GET ~/pulls/{number}/requested_reviewers", READ)
def list_requested_reviewers(call: Call) -> Json:
    pull = render.listed_pull(call.world, call.pull)
    return {"users": pull["requested_reviewers"], "teams": pull["requested_teams"]}
