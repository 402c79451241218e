from datetime import date

from dicom_node.service import facts_import, operations
from dicom_node.service.patient_facts import get_facts, set_facts
from inference.domain.facts import ClinicalFacts, LabValue
from storage import patients
from tests.support.network import series

AST = ClinicalFacts(ast_u_per_l=LabValue(45, date(2024, 3, 1)))
CIRRHOSIS = ClinicalFacts(cirrhosis=True)


def test_an_import_adds_to_each_patient_follows_merges_and_runs_studies_again(bench, monkeypatch):
    monkeypatch.setattr(facts_import, "_PATIENTS_PER_COMMIT", 3)
    index = bench.index
    bench.process(study := series(PatientID="SEEN"))
    set_facts(index, "KNOWN", "", ClinicalFacts(cirrhosis=False, hepatitis_b=True), actor="test")
    with index.write() as session:
        patients.merge(session, ("RETIRED", ""), ("HEIR", ""))
    facts = {("RETIRED", ""): [AST], ("HEIR", ""): [CIRRHOSIS], ("SEEN", "ELSEWHERE"): [AST], ("KNOWN", "X"): [AST]}
    facts |= {(patient_id, ""): [CIRRHOSIS] for patient_id in ("KNOWN", "NEW", "SEEN")}

    assert facts_import.import_facts(index, facts, actor="ada") == [bench.summary(study).id]
    assert get_facts(index, "HEIR") == AST.overruled_by(CIRRHOSIS)
    assert get_facts(index, "KNOWN") == ClinicalFacts(cirrhosis=True, hepatitis_b=True)
    assert get_facts(index, "KNOWN", "X") == AST
    assert get_facts(index, "NEW") == get_facts(index, "SEEN") == CIRRHOSIS
    assert facts_import.patients_under_other_issuers(index, facts) == [("SEEN", "ELSEWHERE")]

    assert not facts_import.import_facts(index, facts, actor="ada")
    changes = [entry.detail for entry in operations.audit_trail(index, action="changed facts") if entry.actor == "ada"]
    assert len(changes) == len(facts)
    assert "patient KNOWN: cirrhosis: no → yes" in changes
