from datetime import date

import pytest

from dicom_node.service import housekeeping, operations
from dicom_node.service.operations import OperationError, UnknownStudy
from dicom_node.service.patient_facts import get_facts, set_facts
from inference.domain.facts import ClinicalFacts, LabValue
from storage.tables import State
from tests.support.network import series


def test_studies_are_found_by_accession_patient_uid_and_state(bench):
    first, second = series(1, AccessionNumber="A'1%"), series(1, PatientID="P2", StudyDescription="head")
    bench.process(first + second)

    def numbers(*arguments, **options):
        return [study.id for study in operations.list_studies(bench.index, *arguments, **options)]

    assert numbers() == [2, 1]
    assert numbers("A'1%") == numbers(first[0].StudyInstanceUID) == numbers(before=2) == [1]
    assert numbers(" P2 ") == numbers(state=State.SKIPPED) == numbers(limit=1) == [2]
    assert numbers("%") == []


def test_resend_repeats_the_same_objects_and_rerun_makes_none_for_the_same_inputs(bench):
    study = series()
    bench.process(study)
    assert operations.resend(bench.index, bench.live.current(), 1, actor="ann") == 4
    assert operations.overview(bench.index, bench.live.current()).pending_deliveries == {"pacs": 4}
    operations.rerun(bench.index, 1, actor="ann")
    bench.examine()
    bench.deliver()
    assert (len(bench.jobs), len(bench.pacs.received), len(bench.pacs.of(study))) == (2, 8, 4)


def test_a_silent_result_can_be_sent_to_a_named_peer(bench):
    bench.configure(routes={"trial": {"destinations": []}})
    bench.process(series())
    with pytest.raises(OperationError, match="name a peer"):
        operations.resend(bench.index, bench.live.current(), 1, actor="ann")
    operations.resend(bench.index, bench.live.current(), 1, actor="ann", peer="pacs")
    bench.deliver()
    assert len(bench.pacs.received) == 4


def test_what_was_purged_cannot_be_run_or_sent_again(bench):
    bench.configure(retention={"days": 0})
    bench.process(series())
    housekeeping.purge(bench.live.current(), bench.index)
    with pytest.raises(OperationError, match="purged"):
        operations.rerun(bench.index, 1, actor="ann")
    with pytest.raises(OperationError, match="purged"):
        operations.resend(bench.index, bench.live.current(), 1, actor="ann")


def test_delete_leaves_only_the_audit_trail_and_the_number_is_not_used_again(bench):
    study = series()
    bench.process(study)
    operations.show(bench.index, 1, actor="ann")
    operations.delete(bench.index, 1, actor="bob")
    assert not bench.files()
    trail = [(entry.actor, entry.action) for entry in operations.audit_trail(bench.index, 1)]
    assert trail == [("bob", "deleted"), ("ann", "saw"), ("node", "delivered"), ("pacs", "sent")]
    bench.send(study)
    assert bench.summary(study).id == 2
    for number in (1, 2**70):
        with pytest.raises(UnknownStudy):
            operations.show(bench.index, number, actor="ann")


def test_facts_add_up_by_id_and_issuer_and_the_nearest_laboratory_value_is_used(bench):
    old, new = LabValue(30, date(2020, 1, 1)), LabValue(90, date(2022, 1, 1))
    set_facts(bench.index, "P", "H", ClinicalFacts(cirrhosis=False, treated=True, ast_u_per_l=new), actor="ann")
    set_facts(bench.index, "P", "H", ClinicalFacts(ast_u_per_l=old), actor="ann", forget=("treated",))
    assert get_facts(bench.index, "P", "H", date(2020, 6, 1)) == ClinicalFacts(cirrhosis=False, ast_u_per_l=old)
    assert get_facts(bench.index, "P", "H").ast_u_per_l == new
    assert get_facts(bench.index, "P", "") == get_facts(bench.index, "", "H") == ClinicalFacts()
    with pytest.raises(ValueError, match="patient ID"):
        set_facts(bench.index, " ", "", ClinicalFacts(cirrhosis=True), actor="ann")
