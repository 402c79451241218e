from datetime import date, timedelta

import pytest
from sqlalchemy import update

from dicom_node.service import errands, operations, priors, queries, retries
from dicom_node.service.patient_facts import set_facts
from inference.domain.facts import ClinicalFacts, LabValue
from inference.phases.rules import load_rules
from storage.tables import FetchRow, SearchRow, State, now
from tests.support.archives import more, study, uid_of
from tests.support.network import PATIENT_ID, Pacs, as_patient, free_port
from tests.support.quick_analysis import told


def compared(site, images):
    return set(told(site.pacs.of(images)[-1])["priors"])


def test_the_latest_liver_studies_are_fetched_during_the_quiet_period_and_get_no_results(site):
    site.configure(limits={"prior_studies": 2})
    today, latest, before, oldest = study(), study(30), study(200), study(400)
    unwanted = study(10, StudyDescription="CT head"), study(20, Modality="US"), study(-1), study(40, PatientID="OTHER")
    site.pacs.hold(today, latest, more(latest, SeriesDescription="Topogram"), before, oldest, *unwanted)
    site.pacs.is_careless = True
    site.send(today)
    site.run_errands()
    assert site.pacs.moved == [latest[0].SeriesInstanceUID, before[0].SeriesInstanceUID]
    site.settle()
    assert compared(site, today) == {uid_of(latest), uid_of(before)}
    assert [job.limitations for job in site.jobs] == [()] * 3
    assert [len(job.priors) for job in site.jobs] == [0, 1, 2]
    assert len(site.pacs.received) == len(site.pacs.of(today)) == 4
    assert (site.summary(latest).state, len(operations.list_studies(site.index))) == (State.KEPT, 3)
    assert "searched for priors: pacs: studies 2, 3" in site.steps(today)
    assert site.steps(latest)[:2] == [
        "to be fetched: from pacs, as a prior of study 1",
        "fetched: 1 of its 2 CT and MR series from pacs",
    ]

    site.purge()
    site.send(next_one := study(0, AccessionNumber="NEXT"))
    site.settle()
    assert len(site.pacs.moved) == 2
    assert {uid_of(latest), uid_of(before)} < compared(site, next_one)


def test_nothing_is_asked_of_a_peer_without_priors(site):
    site.configure(peers={"pacs": {"priors": False}})
    site.send(study())
    site.settle()
    assert (site.pacs.queries, len(site.pacs.received)) == ([], 4)


@pytest.mark.parametrize("patient_id", ["", "*", "12?4", "A\\B", "0000", "Anonymous", "UNKNOWN"])
def test_no_query_is_made_with_an_empty_wildcard_or_stand_in_id(site, patient_id):
    site.pacs.hold(study(30, PatientID=patient_id))
    site.send(study(PatientID=patient_id))
    site.settle()
    assert (site.pacs.queries, site.jobs[0].limitations) == ([], (priors.NOT_SEARCHED,))


@pytest.mark.parametrize(
    "other",
    [{"IssuerOfPatientID": "CLINIC"}, {"IssuerOfPatientID": ""}, {"PatientSex": "M"}, {"PatientBirthDate": "19500103"}],
)
@pytest.mark.parametrize("archive_tells", [True, False])
def test_another_issuer_sex_or_birth_date_is_never_compared(site, other, archive_tells):
    if not archive_tells:
        site.pacs.answers_with -= other.keys()
    site.pacs.hold(theirs := study(30, **other), ours := study(60, PatientName="Maiden^Name"))
    site.send(today := study())
    site.settle()
    assert compared(site, today) == {uid_of(ours)}
    assert not site.pacs.of(theirs)
    if not archive_tells:
        assert site.summary(theirs).reason == priors.OTHER_PATIENT
        assert site.jobs[-1].limitations == (priors.NAMESAKE,)


def test_a_study_that_is_going_to_be_skipped_costs_no_query(site):
    site.configure(routes={"recent": {"max_age_days": 7}})
    site.send(study(StudyDescription="head") + study(100))
    site.settle()
    assert not site.pacs.queries


@pytest.mark.parametrize("fault", ["query", "cut short", "move", "wrong address"])
def test_a_failing_archive_gives_a_report_that_says_so_and_a_revision_once_it_works(site, fault):
    site.pacs.hold(prior := study(30))
    elsewhere = Pacs([prior[0].SOPClassUID]).start()
    site.pacs.find_status = {"query": 0xA700, "cut short": 0xFE00}.get(fault, 0)
    site.pacs.node_port = {"move": free_port(), "wrong address": elsewhere.port}.get(fault, site.port)
    site.send(today := study())
    for _ in range(retries.AWAITED_ATTEMPTS):
        site.examine()
        assert site.summary(today).reason == priors.AWAITED
        site.run_errands()
    priors.end_waits(site.live.current(), site.index)
    assert site.summary(today).due_at <= now()
    site.examine()
    site.deliver()
    elsewhere.stop()
    assert (site.jobs[0].limitations, compared(site, today)) == ((priors.NOT_HAD,), set())
    assert f"priors missing: {priors.NOT_HAD}" in site.steps(today)

    site.pacs.find_status, site.pacs.node_port = 0, site.port
    site.settle()
    assert (site.jobs[-1].limitations, site.jobs[-1].priors[0].read_text()) == ((), uid_of(prior))
    assert not site.pacs.of(prior)


@pytest.mark.parametrize("stuck", [SearchRow, FetchRow])
def test_a_slow_archive_delays_a_report_by_the_limit_and_no_longer(site, stuck):
    site.pacs.hold(study(30))
    site.send(today := study())
    if stuck is FetchRow:
        errands.run(site.reception, errands.Errand(errands.Task.SEARCH, "pacs"))
    site.examine()
    assert now() + timedelta(seconds=280) < site.summary(today).due_at <= now() + timedelta(seconds=300)
    with site.index.write() as session:
        session.execute(update(stuck).values(asked_at=now() - timedelta(seconds=301)))
    site.examine()
    assert [job.limitations for job in site.jobs] == [(priors.NOT_HAD,)]


def test_a_prior_that_never_comes_whole_is_given_up_and_never_analysed(site):
    site.pacs.hold(prior := study(30), broken := more(prior, 1, Rows=100))
    site.send(today := study())
    for _ in range(retries.ATTEMPTS):
        site.run_errands()
    site.settle()
    assert site.pacs.moved == [prior[0].SeriesInstanceUID] + [broken[0].SeriesInstanceUID] * retries.ATTEMPTS
    assert site.summary(prior).state is State.SKIPPED
    assert site.summary(prior).reason.startswith("it could not be fetched from pacs: it answered the C-MOVE with")
    assert ([job.limitations for job in site.jobs], compared(site, today)) == ([(priors.NOT_HAD,)], set())


@pytest.mark.parametrize("marks", [True, False])
def test_a_prior_gets_results_only_once_it_is_really_sent(site, marks):
    site.pacs.marks = marks
    site.pacs.hold(prior := study(30))
    site.send(study())
    site.settle()
    assert not site.pacs.of(prior)
    site.send(prior)
    site.settle()
    assert len(site.pacs.of(prior)) == 4
    assert told(site.pacs.of(prior)[0])["replaces"] == []


@pytest.mark.parametrize(("marks", "before"), [(True, 0), (False, 0), (False, 1)])
def test_a_study_that_is_sent_while_it_is_being_fetched_gets_its_results(site, marks, before):
    site.pacs.marks = marks
    site.pacs.hold(prior := study(30))
    site.pacs.before_image = lambda image: image is prior[before] and site.send(prior)
    site.send(study())
    site.settle()
    assert len(site.pacs.of(prior)) == 4


@pytest.mark.parametrize("is_sent", [True, False])
def test_after_failed_moves_without_a_mark_only_a_study_that_is_sent_gets_results(site, is_sent):
    site.pacs.marks, site.pacs.node_port = False, free_port()
    site.pacs.hold(prior := study(30), second := more(prior))
    site.send(study())
    site.run_errands()
    site.run_errands()
    site.send(prior + second if is_sent else prior)  # the first series alone is a C-MOVE that the archive repeats
    site.pacs.node_port = site.port
    site.settle()
    assert (len(site.pacs.of(prior)), len(site.images(prior))) == (4 * is_sent, 4)


def test_a_study_that_was_sent_under_the_same_id_with_another_birth_date_is_not_compared(site):
    site.configure(peers={"pacs": {"priors": False}})
    site.process(study(30, PatientBirthDate="19501130"))
    site.process(ours := study(60))
    site.process(today := study())
    assert (compared(site, today), site.jobs[-1].limitations) == ({uid_of(ours)}, (priors.NAMESAKE,))


def test_a_prefetched_study_that_its_route_skips_still_serves_as_a_prior(site):
    site.configure(routes={"recent": {"max_age_days": 7}})
    site.pacs.hold(prior := study(30))
    site.process(prior)
    site.send(today := study())
    site.run_errands()
    site.send(prior)
    site.settle()
    assert (compared(site, today), site.pacs.of(prior)) == ({uid_of(prior)}, [])


def test_new_facts_revise_the_report_once_and_laboratory_values_leave_the_priors_alone(site):
    site.pacs.hold(study(30), oldest := study(60))
    site.send(today := study())
    site.settle()
    laboratory = ClinicalFacts(alt_u_per_l=LabValue(40, date.today()))
    for facts, analyses in ((laboratory, [1, 2]), (ClinicalFacts(cirrhosis=True), [2, 3])):
        set_facts(site.index, PATIENT_ID, "HOSP", facts, actor="test")
        site.settle()
        assert [len(site.detail(images).analyses) for images in (oldest, today)] == analyses


def test_a_corrected_patient_gets_the_right_patients_priors(site):
    site.pacs.hold(study(30), right := study(60, PatientID="RIGHT"))
    site.send(today := study())
    site.settle()
    site.send(as_patient(today, PatientID="RIGHT"))
    site.settle()
    assert compared(site, today) == {uid_of(right)}


@pytest.mark.parametrize(
    ("description", "offered", "wanted"),
    [
        ("CT CAP", ["Scout", "Lung 1mm", "Portal venous", "Coronal", "Dose report"], ["Portal venous"]),
        ("", ["Head 5mm", "Skull bone"], []),
        ("", ["", "MIP"], [""]),
        ("Chest", ["Thorax", "Abdomen arterial"], ["Abdomen arterial"]),
        ("Liver", ["Coronal"], ["Coronal"]),
    ],
)
def test_series_are_chosen_by_their_names(description, offered, wanted):
    series = [queries.FoundSeries(str(number), "CT", name) for number, name in enumerate(offered)]
    assert [each.description for each in queries.useful(load_rules(), description, series)] == wanted
