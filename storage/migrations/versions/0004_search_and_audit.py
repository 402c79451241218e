"""The text that searches read, accession numbers in the audit trail, and rejected senders."""

import sqlalchemy as sa
from alembic import op

from storage.folding import folded

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    connection = op.get_bind()
    for table in ("studies", "named_patients"):
        op.add_column(table, sa.Column("search_text", sa.Text(), nullable=False, server_default=""))
        rows = connection.execute(sa.text(f"SELECT id, patient_name, patient_id, accession FROM {table}")).all()
        if texts := [{"id": number, "text": folded(*names)} for number, *names in rows]:
            connection.execute(sa.text(f"UPDATE {table} SET search_text = :text WHERE id = :id"), texts)
    op.add_column("audit", sa.Column("accession", sa.Text(), nullable=False, server_default=""))
    op.execute(
        """
        UPDATE audit SET accession = (SELECT accession FROM studies WHERE studies.id = audit.study_id)
        WHERE study_id IN (SELECT id FROM studies)
        """
    )
    op.create_table(
        "rejected_senders",
        *(
            sa.Column(name, sa.Text(), nullable=False)
            for name in ("protocol", "address", "calling", "called", "reason")
        ),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("protocol", "address", "calling", "called", name="pk_rejected_senders"),
    )
    for table, column in (("studies", "first_received_at"), ("audit", "at")):
        op.create_index(f"ix_{table}_{column}", table, [column])
    op.create_index("ix_audit_action", "audit", ["action", "at"])
