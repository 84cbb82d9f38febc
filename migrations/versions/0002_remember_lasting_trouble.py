"""Remember lasting trouble"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("queues", sa.Column("stalled_since", sa.Double()))
    op.add_column("repositories", sa.Column("lost_name", sa.Text()))
    op.add_column("repositories", sa.Column("config_commit", sa.Text()))
    op.add_column("runs", sa.Column("trouble_since", sa.Double()))
    op.add_column("runs", sa.Column("trouble", sa.Text()))
