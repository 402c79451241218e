from datetime import timedelta

from sqlalchemy import update

from dicom_node.config import load_config
from dicom_node.service import housekeeping, operations
from dicom_node.service.patient_facts import get_facts, set_facts
from inference.domain.facts import ClinicalFacts
from storage import patients
from storage.tables import AuditRow, FactRow, StudyRow, now
from tests.support import commands
from tests.support.network import PATIENT_ID, series

CIRRHOSIS = ClinicalFacts(cirrhosis=True)


def age(bench, days):
    with bench.index.write() as session:
        for column in (StudyRow.last_received_at, FactRow.recorded_at, AuditRow.at):
            session.execute(update(column.class_).values({column: now() - timedelta(days=days)}))


def forget(bench):
    housekeeping.forget_patients(bench.live.current(), bench.index)
    bench.index.erase_traces()


def test_a_deleted_patients_name_is_in_no_file_of_a_running_node(bench):
    bench.process(series(PatientID="OTHER", PatientName="Other") + series())
    assert bench.holds("Geheim")
    commands.run("studies", "delete", "-n", 2, "--yes", config=bench.path)
    assert not bench.holds("Geheim")
    assert not bench.holds(PATIENT_ID)


def test_forgetting_all_facts_erases_their_values_from_the_audit_trail(bench):
    for patient, ast in (("OLD", 611), ("AB", 622), ("ab", 633), ("AB1", 644)):
        commands.run("facts", "set", patient, "--ast", ast, "--lab-date", "2024-03-01", config=bench.path)
    with bench.index.write() as session:
        patients.merge(session, ("OLD", ""), ("AB", ""))
    commands.run("facts", "set", "AB", "--forget", "ast", config=bench.path)
    assert bench.holds("622 U/L")
    commands.run("facts", "set", "AB", "--forget", "all", config=bench.path)
    assert [bench.holds(f"{ast} U/L") for ast in (611, 622, 633, 644)] == [False, False, True, True]
    newest = [(entry.action, entry.detail) for entry in operations.audit_trail(bench.index, limit=2)]
    assert newest == [("erased facts", "patient AB"), ("changed facts", "patient AB: values erased")]
    bench.configure(retention={"history_days": 100})
    age(bench, 101)
    forget(bench)
    assert not bench.holds("patient AB")


def test_names_ids_facts_and_records_go_at_the_limit_and_not_without_one(bench):
    set_facts(bench.index, PATIENT_ID, "", CIRRHOSIS, actor="test")
    bench.process(series())
    bench.purge()
    age(bench, 101)
    forget(bench)
    bench.configure(retention={"history_days": 102})
    forget(bench)
    assert bench.files() and bench.holds("Geheim")
    bench.configure(retention={"history_days": 100})
    forget(bench)
    assert not (bench.files() or bench.holds("Geheim") or bench.holds(PATIENT_ID) or bench.holds("ACC-1"))
    assert [entry.action for entry in operations.audit_trail(bench.index, 1)] == [
        "forgot",
        "purged",
        "delivered",
        "sent",
    ]


def test_the_limit_spares_undelivered_results_and_the_facts_of_a_patient_who_is_still_seen(bench):
    bench.configure(retention={"history_days": 100})
    for patient in ("RETURNS", "CONFIRMED"):
        set_facts(bench.index, patient, "", CIRRHOSIS, actor="test")
    bench.send(series())
    bench.examine()
    age(bench, 101)
    bench.send(series(PatientID="RETURNS"))
    set_facts(bench.index, "CONFIRMED", "", CIRRHOSIS, actor="test")
    forget(bench)
    assert len(operations.list_studies(bench.index)) == 2
    assert get_facts(bench.index, "RETURNS") == get_facts(bench.index, "CONFIRMED") == CIRRHOSIS


def test_init_sets_the_limit_to_three_years(tmp_path):
    commands.run("init", config=tmp_path / "config.toml")
    assert load_config(tmp_path / "config.toml").retention.history_days == 1096
