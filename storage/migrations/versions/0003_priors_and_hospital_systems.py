"""Searches and fetches, commitment and rejection of deliveries, lesions, patient merges and HL7 messages."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("analyses", sa.Column("accession", sa.Text(), nullable=False, server_default=""))
    op.add_column("analyses", sa.Column("patient_name", sa.Text(), nullable=False, server_default=""))
    op.add_column("analyses", sa.Column("rejection", sa.String(16)))
    op.execute(
        """
        UPDATE analyses SET (accession, patient_name) = (
            SELECT accession, patient_name FROM studies WHERE studies.id = analyses.study_id)
        """
    )
    op.add_column("deliveries", sa.Column("requested", sa.Boolean(), nullable=False, server_default=sa.false()))
    for count in ("unanswered", "commit_requests", "commit_failures"):
        op.add_column("deliveries", sa.Column(count, sa.Integer(), nullable=False, server_default="0"))
    op.add_column("deliveries", sa.Column("rejection_uid", sa.Text()))
    op.add_column("deliveries", sa.Column("transaction_uid", sa.Text()))
    op.add_column("deliveries", sa.Column("commit_due_at", sa.DateTime()))
    op.add_column("deliveries", sa.Column("committed_at", sa.DateTime()))
    op.add_column("facts", sa.Column("source", sa.Text()))
    op.create_table(
        "searches",
        *_required(sa.Integer(), "study_id", "attempts"),
        *_required(sa.Text(), "peer", "problem", "patient"),
        *_required(sa.DateTime(), "asked_at"),
        *_required(sa.JSON(), "found"),
        *_required(sa.Boolean(), "found_namesake"),
        sa.Column("due_at", sa.DateTime()),
        _owner("searches", "study_id", "studies"),
        sa.PrimaryKeyConstraint("study_id", "peer", name="pk_searches"),
    )
    op.create_table(
        "fetches",
        *_required(sa.Integer(), "study_id", "attempts", "priority"),
        *_required(sa.Text(), "peer", "problem", "patient_id", "issuer", "birth_date", "sex"),
        *_required(sa.String(16), "purpose"),
        *_required(sa.DateTime(), "asked_at"),
        *_required(sa.JSON(), "series_done"),
        *_required(sa.Boolean(), "sends_results", "is_marked"),
        *(sa.Column(name, sa.DateTime()) for name in ("due_at", "ended_at", "moving_until")),
        sa.Column("unmarked_sender", sa.Text()),
        _owner("fetches", "study_id", "studies"),
        sa.PrimaryKeyConstraint("study_id", name="pk_fetches"),
    )
    op.create_table(
        "lesions",
        *_required(sa.Integer(), "analysis_id", "number", "long_axis_mm", "baseline_mm", "nadir_mm"),
        *_required(sa.Text(), "tracking_uid"),
        *_required(sa.JSON(), "segments"),
        *_required(sa.Date(), "day", "baseline_day", "nadir_day"),
        sa.Column("enhancing_mm", sa.Integer()),
        *(sa.Column(name, sa.Text()) for name in ("category", "response", "treatment")),
        sa.Column("treated_on", sa.Date()),
        _owner("lesions", "analysis_id", "analyses"),
        sa.PrimaryKeyConstraint("analysis_id", "number", name="pk_lesions"),
    )
    op.create_table(
        "merges",
        *_required(sa.Text(), "patient_id", "issuer", "survivor_id", "survivor_issuer"),
        *_required(sa.DateTime(), "at"),
        sa.PrimaryKeyConstraint("patient_id", "issuer", name="pk_merges"),
    )
    op.create_table(
        "messages",
        *_required(sa.Text(), "digest"),
        *_required(sa.DateTime(), "at"),
        sa.PrimaryKeyConstraint("digest", name="pk_messages"),
    )
    for table, column in (
        ("deliveries", "transaction_uid"),
        ("deliveries", "commit_due_at"),
        ("searches", "due_at"),
        ("fetches", "due_at"),
        ("merges", "survivor_id"),
        ("messages", "at"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])


def _required(kind: sa.types.TypeEngine, *names: str) -> list[sa.Column]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _owner(table: str, column: str, owner: str) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [f"{owner}.id"], name=f"fk_{table}_{column}", ondelete="CASCADE")
