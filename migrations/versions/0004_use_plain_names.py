"""Give tables and columns plain names"""

from alembic import op

revision = "0004"
down_revision = "0003"

TABLES = {"errands": "tasks", "notes": "outbox", "sightings": "observations", "glances": "polls"}


def upgrade() -> None:
    op.drop_index("ix_errands_lane_due_at", "errands")
    op.drop_index("ix_notes_lane_due_at", "notes")
    op.drop_index("ix_commit_checks_repo_id_hinted", "commit_checks")
    for old, new in TABLES.items():
        op.rename_table(old, new)
        if op.get_bind().dialect.name == "postgresql":
            op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT pk_{old} TO pk_{new}")
    with op.batch_alter_table("outbox") as outbox:
        outbox.drop_constraint("uq_notes_repo_id_key", type_="unique")
        outbox.create_unique_constraint("uq_outbox_repo_id_key", ["repo_id", "key"])
    for table, old, new in (
        ("entries", "terms", "merge_plan"),
        ("entries", "look_at", "recheck_at"),
        ("runs", "look_at", "recheck_at"),
        ("runs", "holds_on", "valid_on"),
        ("commit_checks", "hinted", "changed"),
    ):
        op.execute(f"ALTER TABLE {table} RENAME COLUMN {old} TO {new}")
    op.create_index("ix_tasks_lane_due_at", "tasks", ["lane", "due_at"])
    op.create_index("ix_outbox_lane_due_at", "outbox", ["lane", "due_at"])
    op.create_index("ix_commit_checks_repo_id_changed", "commit_checks", ["repo_id", "changed"])
