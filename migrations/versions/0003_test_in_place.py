"""Let candidates resemble their PRs, and test a PR in place where they cannot"""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for name in "pinned_title", "pinned_body", "in_place":
        op.add_column("entries", sa.Column(name, sa.Text()))
    op.add_column("repositories", sa.Column("proofs", sa.Text()))
    op.add_column("repositories", sa.Column("ready_needed_at", sa.Double()))
    op.add_column("runs", sa.Column("pull", sa.Text()))
    for name in "closed", "doubted", "set_aside":
        op.add_column(
            "runs", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
