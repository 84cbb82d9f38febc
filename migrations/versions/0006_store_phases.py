"""Store the phases of entries and runs, in place of flags and timers"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

Json = dict[str, Any]
CHECK_WAITS = ("Checks", "AwaitingApproval", "QuietMinute")
DROPPED = {
    "entries": (
        *("updating_since", "refusals", "unanswered", "unread_since", "retry_at", "reason_kind"),
        *("shows_check", "check_due", "check_run_id", "check_shown"),
    ),
    "runs": ("pushed", "trouble_since", "trouble"),
    "queues": ("stalled_since",),
}


def upgrade() -> None:
    for table, name, kind, default in (
        ("entries", "phase", sa.Text(), ""),
        ("entries", "paused_for", sa.Double(), "0"),
        ("entries", "check", sa.Text(), None),
        ("runs", "phase", sa.Text(), ""),
        ("runs", "has_checks", sa.Boolean(), sa.true()),
        ("queues", "pauses_counted_to", sa.Double(), "0"),
        ("pauses", "resumed_at", sa.Double(), None),
    ):
        op.add_column(
            table, sa.Column(name, kind, nullable=default is None, server_default=default)
        )

    # Most rows have ended, and are converted without being read.
    op.execute("""UPDATE entries SET phase = '{"phase": "ended", "how": "' || state || '"}'""")
    op.execute("""UPDATE runs SET phase = '{"phase": "finished", "result": "' || state || '"}'""")
    for row in _rows("entries", "state IN ('checking', 'queued')"):
        _set("entries", row.id, "phase", _entry_phase(row))
    # Only the task of an ended entry's check can still need to know what that shows.
    for row in _rows("entries", "check_due OR (shows_check AND ended_at IS NULL)"):
        _set("entries", row.id, "check", _check(row))
    for row in _rows("runs", "NOT retired OR state = 'running'"):
        _set("runs", row.id, "phase", _run_phase(row))

    for table, names in DROPPED.items():
        for name in names:
            op.execute(f"ALTER TABLE {table} DROP COLUMN {name}")


def _rows(table: str, condition: str) -> list[Any]:
    return list(op.get_bind().execute(sa.text(f"SELECT * FROM {table} WHERE {condition}")))


def _set(table: str, row_id: int, column: str, value: Json) -> None:
    update = sa.text(f'UPDATE {table} SET "{column}" = :value WHERE id = :id')
    op.get_bind().execute(update, {"value": json.dumps(value), "id": row_id})


def _retry(since: float, at: float, cause: str = "GitHub gave no answer") -> Json:
    return {"since": since, "last": since, "at": at, "attempts": 1, "failure": {"cause": cause}}


def _entry_phase(row: Any) -> Json:
    phase: Json = {"phase": "queued"}
    if row.updating_since is not None:
        retry = _retry(row.updating_since, row.updating_since + 60)
        phase = {"phase": "updating", "retry": retry, "answers": min(row.refusals, 1)}
    elif row.state == "checking":
        for_checks = row.reason_kind.startswith(CHECK_WAITS)
        phase = {"phase": "checking", "waits": [row.reason_kind], "for_checks_only": for_checks}
    elif row.unanswered or row.refusals:  # two phases shared the count, so it starts afresh
        phase = {"phase": "landing", "unanswered": min(row.unanswered, 1)}
    elif row.base != row.branch and row.retry_at and row.unread_since is None:
        phase = {"phase": "retargeting", "retry": _retry(row.retry_at - 10, row.retry_at)}
    if row.unread_since is None:
        return phase
    return {"phase": "unreadable", "retry": _retry(row.unread_since, row.retry_at), "was": phase}


def _check(row: Any) -> Json:
    commit, _, content = row.check_shown.partition(" ")
    return {
        "id": row.check_run_id,
        "commit": commit,
        "content": content,
        "may_be_green": content.endswith("success"),
        "is_due": bool(row.check_due),
    }


def _run_phase(row: Any) -> Json:
    if row.state != "running":
        return {"phase": "finished", "result": row.state, "was_pushed": bool(row.pushed)}
    if not row.pushed:
        return {"phase": "pushing"}
    name = "opening" if row.trigger != "push" and row.pull_number is None else "testing"
    if row.trouble_since is None:
        return {"phase": name}
    return {"phase": name, "retry": _retry(row.trouble_since, row.recheck_at or 0)}
