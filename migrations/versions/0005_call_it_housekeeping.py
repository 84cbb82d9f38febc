"""Name the housekeeping lane, its task and its tables after the feature"""

from alembic import op

revision = "0005"
down_revision = "0004"

TABLES = {"chore_memories": "housekeeping_states", "chore_sources": "housekeeping_sources"}


def upgrade() -> None:
    for old, new in TABLES.items():
        op.rename_table(old, new)
        if op.get_bind().dialect.name == "postgresql":
            op.execute(f"ALTER TABLE {new} RENAME CONSTRAINT pk_{old} TO pk_{new}")
    for table, column in ("tasks", "lane"), ("tasks", "kind"), ("outbox", "lane"):
        op.execute(f"UPDATE {table} SET {column} = 'housekeeping' WHERE {column} = 'chores'")
