"""Reviews with their edits and sign-offs, and each analysis' detector and agreement with its reader."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("analyses", sa.Column("detector", sa.Text(), nullable=False, server_default=""))
    op.add_column("analyses", sa.Column("agreement", sa.JSON()))
    _create(
        "reviews",
        ("study_id",),
        sa.Column("state", sa.String(16), nullable=False),
        sa.Column("concern", sa.Integer()),
        sa.Column("headline", sa.Text(), nullable=False),
    )
    op.create_index("ix_reviews_state", "reviews", ["state", "concern"])
    _create(
        "edits",
        ("study_id", "step"),
        sa.Column("content", sa.JSON(), nullable=False),
        sa.Column("request", sa.Text()),
        sa.Column("undone_step", sa.Integer()),
        sa.Column("undone_by", sa.Text()),
    )
    _create(
        "sign_offs",
        ("study_id", "step"),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("by", sa.Text(), nullable=False),
        sa.Column("content", sa.JSON(), nullable=False),
    )


def _create(table: str, key: tuple[str, ...], *columns: sa.Column) -> None:
    op.create_table(
        table,
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name=f"fk_{table}_study_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint(*key, name=f"pk_{table}"),
    )
