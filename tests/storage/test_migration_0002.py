"""What revision 0002 makes of studies that the released sample lacks: corrected and held ones."""

from sqlalchemy import text

from dicom_node.service import housekeeping, operations
from storage.index import Index
from storage.tables import DeliveryState, State
from tests.support.network import as_patient, series
from tests.support.service import Bench

ADDED = {
    "studies": ("birth_date", "sex", "failures"),
    "arrivals": ("to_node",),
    "deliveries": ("unwanted",),
    "facts": ("recorded_at",),
}


def upgrade_from_0001(bench, *statements):
    drops = [f"ALTER TABLE {table} DROP COLUMN {column}" for table, columns in ADDED.items() for column in columns]
    drops += [
        "DROP TABLE images",
        "DROP TABLE named_patients",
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
