"""What revision 0002 makes of studies that the released sample lacks: corrected and held ones."""

from sqlalchemy import text

from dicom_node.service import housekeeping, operations
from storage.index import Index
from storage.tables import DeliveryState, State
from tests.support.network import as_patient, series
from tests.support.service import Bench

ADDED = {
    "studies": ("birth_date", "sex", "failures", "search_text"),
    "audit": ("accession",),
    "arrivals": ("to_node",),
    "analyses": ("accession", "patient_name", "rejection", "detector", "agreement"),
    "deliveries": (
        *("unwanted", "requested", "unanswered", "rejection_uid"),
        *("transaction_uid", "commit_due_at", "commit_requests", "commit_failures", "committed_at"),
    ),
    "facts": ("recorded_at", "source"),
}
NEW_TABLES = (
    *("images", "named_patients", "searches", "fetches", "lesions", "merges", "messages", "rejected_senders"),
    *("reviews", "edits", "sign_offs"),
)


def upgrade_from_0001(bench, *statements):
    drops = [f"DROP INDEX ix_deliveries_{column}" for column in ("transaction_uid", "commit_due_at")]
    drops += [f"DROP INDEX ix_{name}" for name in ("studies_first_received_at", "audit_at", "audit_action")]
    drops += [f"ALTER TABLE {table} DROP COLUMN {column}" for table, columns in ADDED.items() for column in columns]
    drops += [
        *(f"DROP TABLE {table}" for table in NEW_TABLES),
        "UPDATE alembic_version SET version_num = '0001'",
    ]
    with bench.index.write() as session:
        for statement in (*statements, *drops):
            session.execute(text(statement))
    Index(bench.index.files.root).close()
    housekeeping.note_own_title(bench.live.current(), bench.index)


def test_a_correction_stays_in_force_and_a_held_studys_results_stay_here(tmp_path):
    with Bench(tmp_path) as bench:
        bench.pacs.start()
        corrected, held = series(), series()
        bench.process(corrected)
        bench.process(as_patient(corrected, PatientID="RIGHT"))
        bench.send(held)
        bench.examine()
        bench.send(as_patient(held[:1], PatientID="RIGHT"))
        upgrade_from_0001(bench, "UPDATE studies SET state = 'held', due_at = NULL WHERE id = 2")
        assert bench.detail(held).analyses[0].results[0].deliveries[0].state is DeliveryState.WITHDRAWN

        bench.configure(node={"ae_title": "RENAMED"})
        for number in (1, 2):
            operations.rerun(bench.index, number, actor="test")
        bench.examine()
        bench.deliver()
        assert [bench.summary(study).state for study in (corrected, held)] == [State.DELIVERED, State.HELD]
        assert (bench.summary(corrected).patient_id, len(bench.pacs.received)) == ("RIGHT", 8)
