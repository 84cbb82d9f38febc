"""Keep the retry of each step, command, comment and task"""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("repositories", sa.Column("retries", sa.Text()))
    for table in "requests", "outbox", "tasks":
        op.add_column(table, sa.Column("retry", sa.Text()))
    op.add_column(
        "outbox",
        sa.Column("warns_of_delay", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
