"""The order of corrections, the patients of a held study, failed attempts, withdrawals, and the age of facts."""

from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from alembic import context, op

from storage.files import FileStore

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("studies", sa.Column("birth_date", sa.Text(), nullable=False, server_default=""))
    op.add_column("studies", sa.Column("sex", sa.Text(), nullable=False, server_default=""))
    op.add_column("studies", sa.Column("failures", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("arrivals", sa.Column("to_node", sa.Boolean(), nullable=True))
    op.add_column("deliveries", sa.Column("unwanted", sa.Boolean(), nullable=False, server_default=sa.false()))
    upgraded_at = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f}"
    op.add_column("facts", sa.Column("recorded_at", sa.DateTime(), nullable=False, server_default=upgraded_at))
    images = op.create_table(
        "images",
        sa.Column("study_id", sa.Integer(), nullable=False),
        sa.Column("instance", sa.Text(), nullable=False),
        sa.Column("identity", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_images_study_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("study_id", "instance", name="pk_images"),
    )
    texts = ("patient_id", "issuer", "patient_name", "birth_date", "sex", "accession")
    op.create_table(
        "named_patients",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("study_id", sa.Integer(), nullable=False),
        *(sa.Column(name, sa.Text(), nullable=False) for name in texts),
        sa.ForeignKeyConstraint(["study_id"], ["studies.id"], name="fk_named_patients_study_id", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_named_patients"),
    )
    for column in ("study_id", "patient_id", "accession"):
        op.create_index(f"ix_named_patients_{column}", "named_patients", [column])
    op.execute(
        """
        UPDATE deliveries SET state = 'withdrawn', reason = 'the study is held or has failed', due_at = NULL
        WHERE due_at IS NOT NULL AND result_id IN (
            SELECT results.id FROM results
            JOIN analyses ON analyses.id = results.analysis_id JOIN studies ON studies.id = analyses.study_id
            WHERE studies.state IN ('held', 'failed'))
        """
    )
    _order_corrections(images, context.config.attributes["files"])


def _order_corrections(images: sa.Table, store: FileStore) -> None:
    """Of a study with results, the copies that name its patient came last. File times may have been lost in a copy.

    Where that does not decide, no row is written, and the study is held when it is next examined.
    """
    query = """
        SELECT id, uid, patient_id, issuer, patient_name, accession FROM studies
        WHERE purged_at IS NULL AND state IN ('delivering', 'delivered', 'kept')
    """
    for number, uid, *patient in op.get_bind().execute(sa.text(query)).all():
        copies: dict[str, set[str]] = defaultdict(set)
        examples: dict[str, Path] = {}
        for path in store.images_folder(uid).glob("*.dcm"):
            instance, _, identity = path.stem.rpartition("-")
            copies[instance].add(identity)
            examples[identity] = path
        if len(examples) > 1:
            fitting = {identity for identity, path in examples.items() if _patient_of(path) == patient}
            rows = [
                {"study_id": number, "instance": instance, "identity": min(identities & fitting)}
                for instance, identities in copies.items()
                if len(identities & fitting) == 1
            ]
            op.bulk_insert(images, rows)


def _patient_of(path: Path) -> list[str] | None:
    import pydicom

    keywords = ["PatientID", "IssuerOfPatientID", "PatientName", "AccessionNumber"]
    with suppress(Exception):  # a damaged file must not stop the upgrade
        header = pydicom.dcmread(path, stop_before_pixels=True, specific_tags=keywords)
        return [str(header.get(keyword) or "").strip() for keyword in keywords]
    return None
