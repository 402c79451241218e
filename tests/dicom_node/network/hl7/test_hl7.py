"""HL7 in both directions. hl7apy validates whatever the node writes."""

import socket
import threading
from contextlib import suppress
from datetime import date, timedelta

import pytest
from hl7apy.core import Message
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import func, select, text, update

from dicom_node.admin.peer_checks import check_peers
from dicom_node.config import Hl7, Peer
from dicom_node.network.archive import NO_ANSWER
from dicom_node.network.hl7 import client, messages, mllp, updates
from dicom_node.service import housekeeping, operations
from dicom_node.service.lesion_history import see_lesions
from dicom_node.service.patient_facts import get_facts, set_facts
from inference.domain.facts import ClinicalFacts, LabValue
from inference.domain.treatment import RecordedTreatment, TreatmentKind
from storage.tables import FactRow, LesionRow, MergeRow, State, StudyRow, now
from tests.support.archives import Archive, more, study, uid_of
from tests.support.hospital import PID, TODAY, Hospital, exchange, merge, message, obx, oru, validated
from tests.support.network import HOST, PATIENT_ID, as_patient
from tests.support.quick_analysis import told

ALT, PLATELETS = "1742-6^ALT^LN", "777-3^PLT^LN"
YESTERDAY = date.today() - timedelta(days=1)


@pytest.fixture
def site(tmp_path):
    with Hospital(tmp_path, Archive()) as site:
        site.pacs.start()
        yield site


def facts(site, patient_id=PATIENT_ID, issuer="HOSP"):
    known = get_facts(site.index, patient_id, issuer).known()
    return {name.split("_")[0]: getattr(value, "value", value) for name, value in known.items()}


def test_a_result_from_hl7apy_is_stored_and_revises_the_report(site):
    site.process(images := study())
    sent = Message("ORU_R01", version="2.5.1")
    sent.msh.msh_9, sent.msh.msh_10, sent.msh.msh_11 = "ORU^R01^ORU_R01", "1", "P"
    result = sent.oru_r01_patient_result
    result.oru_r01_patient.pid = PID
    result.oru_r01_order_observation.obr = "OBR|1||7|PANEL"
    result.oru_r01_order_observation.oru_r01_observation.obx = obx()
    sent.validate()
    assert validated(exchange(site.hl7_port, sent.to_mllp().encode())).msa.msa_1.value == "AA"
    site.examine()
    assert site.jobs[-1].facts.ast_u_per_l == LabValue(40, date.today())
    assert "re-run: lab (HL7) changed the clinical facts" in site.steps(images)
    assert site.tell(oru(obx(value="90", day="20200101"), order="OLD")) == "AA"
    assert site.summary(images).state is State.DELIVERING
    assert facts(site, issuer="") == {}


def test_a_site_has_its_own_codes_units_and_assigning_authorities(site):
    site.configure(
        hl7={"codes": {"ast": ["GOT"]}, "units": {"ast": {"nkat/L": 0.06}}}, peers={"lab": {"issuers": {"HOSP": ""}}}
    )
    pid = f"PID|1||999^^^STATE^MR~123^^^HOSP^SS~{PATIENT_ID}^^^HOSP"
    results = obx("GOT^^L", "500", "NKAT/L"), obx(ALT, "0,5", "µkat/L"), obx(PLATELETS, "96", "10^9/L")
    assert site.tell(oru(*results, obx("2345-7^Glucose^LN", "5", "?"), pid=pid), "latin-1") == "AA"
    assert facts(site, issuer="") == {"ast": 30, "alt": 30, "platelets": 96}
    assert facts(site) == facts(site, "999", "STATE") == facts(site, "123", "") == {}
    assert site.tell(oru(obx(), pid="PID|1||999^^^STATE")).startswith("AE PID-3 has no patient ID of an assigning")


def test_corrections_and_withdrawals_find_their_result_and_a_repeat_undoes_neither(site):
    first = oru(obx(), obx(ALT, "30"))
    assert site.tell(first) == "AA"
    site.tell(oru(obx(value="55", status="P")))
    assert facts(site) == {"ast": 40, "alt": 30}
    site.tell(oru(obx(value="44", status="C", day=f"{YESTERDAY:%Y%m%d}0815+0100")))
    assert site.tell(first) == "AA"
    assert get_facts(site.index, PATIENT_ID, "HOSP").ast_u_per_l == LabValue(44, YESTERDAY)
    site.tell(oru(obx(ALT, "", "", status="W"), order="ANOTHER"))
    assert facts(site) == {"ast": 44, "alt": 30}
    site.tell(oru(obx(ALT, "", "", status="D")))
    assert site.tell(oru(obx(value="<^5", status="C", kind="SN"))) == "AA ast is no exact number, and is not used"
    assert facts(site) == {}


def test_diagnoses_say_yes_but_overrule_no_person_and_a_suspected_tumour_does_not_count(site):
    def diagnose(*lines):
        assert site.tell(message("ADT^A08^ADT_A01", PID, *lines)) == "AA"
        return get_facts(site.index, PATIENT_ID, "HOSP")

    set_facts(site.index, PATIENT_ID, "HOSP", ClinicalFacts(hepatitis_b=False), actor="test")
    known = diagnose(
        "DG1|1||K74.6^Cirrhosis^I10|||F", "DG1|2|I10|B18.1|||F", "DG1|3||C18.7^^I10|||W", "DG1|4||I10^^I10"
    )
    assert known == ClinicalFacts(cirrhosis=True, hepatitis_b=False)
    known = diagnose("DG1|1||K74.6^^I10" + "|" * 18 + "D", "DG1|3||C18.7^^I10|||F")
    assert known == ClinicalFacts(hepatitis_b=False, primary_tumour=True)


@pytest.mark.parametrize("ids", ["456^^^HOSP^PI~123^^^HOSP^MR", "456^^^HOSP~123^^^HOSP^PT", "123^^^HOSP~456^^^HOSP"])
def test_a_number_of_another_kind_does_not_reach_the_patient_who_has_it_as_an_id(site, ids):
    assert site.tell(oru(obx(), pid=f"PID|1||{ids}")) == "AA"
    assert site.tell(message("ADT^A40^ADT_A39", "PID|1||NEW^^^HOSP", f"MRG|{ids}")) == "AA"
    assert (facts(site, "123"), facts(site, "NEW"), facts(site, "456")) == ({"ast": 40}, {"ast": 40}, {})


def test_a_merge_is_checked_against_the_surviving_patient_alone(site):
    site.send(study() + study(PatientID="TRAUMA", PatientBirthDate="19000101"))
    wrong = message("ADT^A40^ADT_A39", PID.replace("1950", "1960"), "MRG|TRAUMA^^^HOSP^MR")
    assert site.tell(wrong).startswith("AE PID-7 or PID-8 differ")
    for _ in range(2):
        assert site.tell(message("ADT^A40^ADT_A39", PID.replace(PATIENT_ID, "NEW"), "MRG|TRAUMA^^^HOSP^MR")) == "AA"
    assert site.tell(oru(obx(), pid=PID.replace(PATIENT_ID, "NEW"))) == "AA"


def test_the_habits_of_real_senders_lose_no_value(site):
    site.send(study())
    pid = PID.replace("Doe", "Šimić").replace("19500102|F", "1950|W")
    sent = oru(obx(unit="[IU]/L"), obx(ALT, "30", "^U/L"), pid=pid, msh_tail="||||||windows-1250")
    assert site.tell(sent.replace("\r", "\n") + "\r", "cp1250") == "AA"
    assert facts(site) == {"ast": 40, "alt": 30}
    assert site.tell(oru(obx(value="", status="X"), msh_tail="||||||ISO-8859-1")) == "AA"
    assert facts(site) == {"alt": 30}


def test_a_message_cannot_ask_for_unbounded_memory_or_work():
    _, note = messages.parse(message("ORU^R01", "NTE|1||a\\.sk5000\\b").encode())
    assert note.text(3) == "a b"
    with pytest.raises(messages.MessageError, match="delimiters"):
        messages.parse(message("ORU^R01", "NTE" + "|" * 500_000).encode())
    pid = "PID|1||" + "~".join(f"1^^^A{number}" for number in range(100))
    with pytest.raises(messages.MessageError, match="more than 5000"):
        updates.read(messages.parse(oru(*[obx()] * 51, pid=pid).encode()), Hl7(), Peer(host=HOST))


BAD = [
    (oru(obx(), pid="PID|1||12\\34^^^HOSP"), "AE PID-3 has an escape character"),
    (message("ADT^A40^ADT_A39", PID, "MRG|9^^^HOSP^PI"), "AE the ID in MRG-1 is of another type"),
    ("hello", "AE the message does not begin with MSH"),
    (oru(obx(ALT), obx(unit="mg/dL")), "AE ast: the unit 'mg/dL' in OBX-6 is not known"),
    (oru(obx(unit="")), "AE ast: the unit '' in OBX-6"),
    (oru(obx(value="0.7")), "AE AST must be in U/L"),
    (oru(obx(value="1,200")), "AE ast: the comma"),
    (oru(obx(day="")), "AE ast: neither OBX-14 nor OBR-7"),
    (oru(obx(day="20231301")), "AE OBX-14 is no date"),
    (oru(obx(day="29990101")), "AE The day on which the blood was taken"),
    (oru(obx(status="")), "AE ast: OBX-11"),
    (oru(obx(), pid="PID|1||UNKNOWN"), "AE PID-3 has no patient ID"),
    (oru(obx(), pid="NTE|1"), "AE the message has no PID"),
    (oru(obx(), pid=PID.replace("1950", "1960")), "AE PID-7 or PID-8 differ"),
    (oru(obx(), msh_tail="||||||BIG-5"), "AE MSH-18 must be"),
    (oru(obx(unit="?"), msh_tail="|||AL|NE"), "CE ast: the unit"),
    (oru(obx()).replace("|P|", "|T|"), "AR MSH-11 must be P"),
    (message("SIU^S12^SIU_S12", PID), "AR MSH-9 must be one of"),
    (message("ADT^A40^ADT_A39", PID), "AE MRG-1 has no patient ID"),
]


def test_a_bad_message_stores_nothing_and_its_cause_reaches_the_sender_and_check(site, caplog):
    site.send(study())
    for sent, answer in BAD:
        assert site.tell(sent).startswith(answer)
    assert facts(site) == {}
    assert PATIENT_ID not in caplog.text
    (line,) = (each for each in check_peers(site.live.current()) if each.subject == "HL7 lab")
    assert line.detail == f"refused in the last day: {len(BAD)}; the last: MRG-1 has no patient ID"


@given(
    st.lists(st.tuples(st.integers(0, 250), st.sampled_from([*"|^~\\&\r\n\0.9µ", "", "\\X", "\\.sp x\\"])), max_size=6)
)
def test_a_damaged_message_is_read_or_refused_and_can_always_be_answered(edits):
    sent = oru(obx(), "DG1|1||K74.6^^I10", "MRG|1")
    for position, replacement in edits:
        sent = sent[:position] + replacement + sent[position + 1 :]
    with suppress(messages.MessageError):
        updates.read(messages.parse(sent.encode()), Hl7(), Peer(host=HOST))
    assert b"\rMSA|" in messages.acknowledgement(sent.encode(), "LIVER_AI", None)


def test_a_message_is_acknowledged_only_once_it_is_stored(site):
    sent, answers = oru(obx()), []
    with site.index.write() as session:
        (sender := threading.Thread(target=lambda: answers.append(site.tell(sent)))).start()
        sender.join(0.5)
        assert not answers
        session.execute(text("ALTER TABLE facts RENAME TO away"))
    sender.join()
    assert answers[0].startswith("AR the node could not store it")
    with site.index.write() as session:
        session.execute(text("ALTER TABLE away RENAME TO facts"))
    assert (site.tell(sent), facts(site)) == ("AA", {"ast": 40})


def test_frames_may_be_split_or_joined_and_only_a_listed_sender_is_heard(site, monkeypatch):
    frames = b"".join(b"\x0b%b\x1c\r" % each.encode() for each in (oru(obx()), oru(obx(ALT)).replace("\r", "\n")))
    with socket.create_connection((HOST, site.hl7_port), 60) as connection:
        connection.sendall(b"noise" + frames[:50])
        connection.sendall(frames[50:])
        answers = mllp.messages(connection)
        assert [b"MSA|AA" in next(answers) for _ in range(2)] == [True, True]
        monkeypatch.setattr(mllp, "LONGEST_MESSAGE_BYTES", 1000)
        assert "longer than" in exchange(site.hl7_port, frames[:100] + b"x" * 1000)
        site.configure(peers={"lab": {"host": "192.0.2.1"}})
        mllp.send(connection, oru(obx(PLATELETS, "96", "10*9/L")).encode())
        assert list(answers) == []
    assert facts(site) == {"ast": 40, "alt": 40}


def test_a_merge_carries_facts_priors_and_lesions_along(site):
    site.configure(peers={"pacs": {"rejection_notes": True}})
    site.process(earlier := study(100, 1, PatientID="OLD"))
    site.process(later := study(0, 2))
    site.process(study(50, PatientID="OLD", IssuerOfPatientID="CLINIC"))
    ablation = RecordedTreatment(TreatmentKind.ABLATION, YESTERDAY, 1)
    set_facts(site.index, PATIENT_ID, "HOSP", ClinicalFacts(cirrhosis=False, steatosis=True), actor="test")
    set_facts(site.index, "OLD", "HOSP", ClinicalFacts(cirrhosis=True, treatments=(ablation,)), actor="test")
    assert site.tell(merge("OLD")) == site.tell(merge("OLD")) == "AA"
    site.tell(oru(obx(), pid="PID|1||OLD^^^HOSP"))
    unnumbered = (RecordedTreatment(TreatmentKind.ABLATION, YESTERDAY),)
    assert (
        facts(site) == facts(site, "OLD") == {"cirrhosis": True, "steatosis": True, "ast": 40, "treatments": unnumbered}
    )
    assert facts(site, "OLD", "CLINIC") == {}
    site.settle()
    assert (told(site.pacs.of(later)[-2])["priors"], site.jobs[-1].merged_ids) == (
        [uid_of(earlier)],
        (("OLD", "HOSP"),),
    )
    (lesion,) = see_lesions(site.index, PATIENT_ID, "HOSP", actor="test")
    assert [each.long_axis_mm for each in lesion.measurements] == [10, 20]
    assert "patient merged: by lab (HL7)" in site.steps(later)

    site.process(as_patient(earlier, PatientID=PATIENT_ID))
    assert {title for title, _ in site.pacs.notes()} == {"113001"}
    assert site.tell(merge(PATIENT_ID, "OLD")) == site.tell(merge("OLD", "THIRD")) == "AA"
    assert facts(site, "THIRD") == facts(site) != {}


def test_priors_are_searched_for_under_a_retired_id_too(site):
    site.configure(peers={"pacs": {"priors": True}})
    site.pacs.hold(prior := study(30, PatientID="OLD"))
    site.tell(merge("OLD"))
    site.send(today := study())
    site.settle()
    assert told(site.pacs.of(today)[0])["priors"] == [uid_of(prior)]


def test_lesions_go_with_their_study_and_merges_and_facts_with_the_history(site):
    def count(table):
        with site.index.read() as session:
            return session.scalar(select(func.count()).select_from(table))

    def age(*columns):
        with site.index.write() as session:
            for column in columns:
                session.execute(update(column.class_).values({column: now() - timedelta(days=11)}))
        housekeeping.forget_patients(site.live.current(), site.index)

    site.configure(retention={"history_days": 10})
    site.process(study(100, 1, PatientID="OLD") + (later := study(0, 2, PatientID="OLD")))
    site.tell(merge("OLD"))
    site.tell(oru(obx()))
    site.settle()
    site.purge()
    (lesion,) = see_lesions(site.index, PATIENT_ID, "HOSP", actor="test")
    assert (lesion.baseline.long_axis_mm, lesion.nadir.day, len(lesion.measurements)) == (15, date(2020, 1, 1), 2)
    operations.delete(site.index, site.summary(later).id, actor="test")
    assert len(see_lesions(site.index, PATIENT_ID, "HOSP", actor="test")[0].measurements) == 1
    age(MergeRow.at, FactRow.recorded_at)
    assert (count(MergeRow), count(FactRow)) == (1, 1)
    age(StudyRow.last_received_at)
    assert (count(MergeRow), count(FactRow), count(LesionRow)) == (0, 0, 0)


def parts(sent):
    validated(sent)
    return messages.parse(sent.encode())


def test_the_impression_goes_out_as_a_preliminary_oru_and_text_stays_text(site):
    ris = site.reporting_system()
    site.process(images := study(PatientName="Mü|ler&Co^Ann~a"))
    (sent,) = ris.received
    order = validated(sent).oru_r01_patient_result.oru_r01_order_observation
    assert (order.obr.obr_18.value, order.obr.obr_25.value, order.obr.obr_7.value) == ("ACC-0", "P", TODAY)
    msh, pid, _, *lines = parts(sent)
    assert (msh.text(5), msh.text(18), pid.text(3, 4)) == ("RIS", "UNICODE UTF-8", "HOSP")
    assert (pid.text(3), pid.text(5), pid.text(5, 2)) == (PATIENT_ID, "Mü|ler&Co", "Ann~a")
    assert [(line.name, line.text(5), line.text(11)) for line in lines] == [
        ("OBX", words, "P")
        for words in (
            "Lesion 1: 12 mm | LR-4 ^ ~ & \\ ≥ 10 mm. PID|forged",
            "Liver 1500 mL.",
            "Research only.",
            uid_of(images),
        )
    ]
    assert (site.summary(images).state, len(site.pacs.received)) == (State.DELIVERED, 4)


def test_a_revision_replaces_the_impression_and_a_wrong_patients_is_withdrawn_first(site):
    ris = site.reporting_system()
    site.process(images := study())
    site.process(added := more(images))
    site.process(as_patient(images + added, PatientID="RIGHT"))
    told_ris = [(pid.text(3), obr.text(25), first.text(5)[:13]) for _, pid, obr, first, *_ in map(parts, ris.received)]
    withdrawal = (PATIENT_ID, "X", "The AI result")
    assert told_ris == [
        (PATIENT_ID, "P", "Lesion 1: 12 "),
        (PATIENT_ID, "P", "This replaces"),
        withdrawal,
        withdrawal,
        ("RIGHT", "P", "Lesion 1: 12 "),
    ]


def test_a_withdrawal_that_is_accepted_late_does_not_cost_the_new_report(site, monkeypatch):
    ris = site.reporting_system()
    site.process(images := study())
    send = client._exchange
    with monkeypatch.context() as patch:
        patch.setattr(client, "_exchange", lambda to, sent: NO_ANSWER if b"|RAD|X" in sent else send(to, sent))
        site.process(as_patient(images, PatientName="Married^Jane"))
    site.deliver()
    site.deliver()
    assert [obr.text(25) for _, _, obr, *_ in map(parts, ris.received)] == ["P", "P", "X", "P"]
    assert len({parts(sent)[0].text(10) for sent in ris.received}) == 4
    assert site.summary(images).state is State.DELIVERED


@pytest.mark.parametrize(
    ("code", "answers_to", "cause"), [("AE", None, "answered AE"), ("AA", "other", "did not answer")]
)
def test_an_oru_is_repeated_unchanged_until_it_is_acknowledged(site, code, answers_to, cause):
    ris = site.reporting_system()
    ris.code, ris.answers_to = code, answers_to
    site.process(images := study())
    assert cause in site.summary(images).reason
    ris.code, ris.answers_to = "CA", None
    site.deliver()
    assert (site.summary(images).state, ris.received[0]) == (State.DELIVERED, ris.received[1])


def test_no_oru_goes_out_in_a_silent_trial_for_a_prior_or_without_an_accession_number(site):
    ris = site.reporting_system()
    site.configure(peers={"pacs": {"priors": True}}, routes={"trial": {"called_ae_title": "TRIAL", "destinations": []}})
    site.pacs.hold(study(30))
    site.send(study(), called="TRIAL")
    site.send(unfiled := study(AccessionNumber=""))
    site.settle()
    assert (ris.received, site.summary(unfiled).state) == ([], State.REFUSED)
    assert "no accession number" in site.summary(unfiled).reason
