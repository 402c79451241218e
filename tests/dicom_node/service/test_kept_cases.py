"""The life of a reviewed case in the data folder, and the counts of agreement in the index."""

from dataclasses import replace

import pytest

from dicom_node.analysis.job import Agreement
from dicom_node.cases.case_file import CASE_FILE
from dicom_node.service import agreement, kept_cases, operations
from storage import patients
from tests.support.cases import kept_case, kept_lesion
from tests.support.commands import run
from tests.support.console import ConsoleBench
from tests.support.network import PATIENT_ID, as_patient, series


class ReviewedBench(ConsoleBench):
    """Its analyses count as reviewed while it has `counts`."""

    counts, detector = None, "ct-lesions 1"

    def run(self, job, limits):
        outcome = replace(super().run(job, limits), detector=self.detector, agreement=self.counts)
        if not (self.counts and job.keeps_case):
            return outcome
        case = kept_case(*map(kept_lesion, range(1, self.counts.accepted + 1)))
        (job.out / "case").mkdir()
        (job.out / "case" / CASE_FILE).write_text(case.model_dump_json())
        return replace(outcome, case=job.out / "case")

    def analyse_again(self, study, counts):
        self.counts = counts
        self.process(series(1, study[0]))

    def kept(self):
        """The number of lesions in each case that an export would take."""
        return [len(each.case.lesions) for each in kept_cases.all_kept(self.index, print)]


@pytest.fixture
def bench(tmp_path):
    with ReviewedBench(tmp_path) as made:
        made.pacs.start()
        made.configure(retention={"reviewed_cases": True})
        made.counts = Agreement(1, 0, 0, 1, 1)
        made.process(study := series())
        made.study = study
        yield made


def case_files(bench):
    return list(bench.index.files.root.rglob(CASE_FILE))


def test_a_case_is_replaced_only_by_a_review_outlives_the_purge_and_goes_with_its_study(bench):
    bench.analyse_again(bench.study, None)
    assert bench.kept() == [1]
    bench.analyse_again(bench.study, Agreement(2, 0, 0, 2, 2))
    bench.purge()
    assert not bench.images(bench.study) and bench.kept() == [2] and len(case_files(bench)) == 1
    operations.delete(bench.index, bench.summary(bench.study).id, actor="test")
    assert not case_files(bench) and not agreement.by_month(bench.index)


def test_nothing_is_kept_unless_the_site_asks_and_no_outdated_case_stays(bench, tmp_path):
    bench.configure(retention={"reviewed_cases": False})
    bench.analyse_again(bench.study, Agreement(2, 0, 0, 2, 2))
    assert not case_files(bench) and agreement.by_month(bench.index)[0].counts.accepted == 2
    assert "Set retention.reviewed_cases" in run("export", tmp_path / "out", config=bench.path, exit_code=1).stderr


def test_a_case_waits_while_its_patient_is_in_doubt_and_goes_with_a_correction(bench):
    bench.counts = None
    bench.process(as_patient(bench.study[:1], PatientID="RIGHT"))
    assert case_files(bench) and not bench.kept()
    bench.process(as_patient(bench.study, PatientID="RIGHT"))
    assert not case_files(bench)


def test_a_merged_patient_keeps_their_case_under_both_ids(bench):
    with bench.index.write() as session:
        patients.merge(session, (PATIENT_ID, ""), ("SURVIVOR", ""))
    bench.counts = None
    bench.process(as_patient(bench.study, PatientID="SURVIVOR"))
    [kept] = kept_cases.all_kept(bench.index, print)
    assert kept.ids == [("SURVIVOR", ""), (PATIENT_ID, "")]


def test_the_page_counts_each_studys_last_review_of_each_model(bench):
    bench.analyse_again(bench.study, Agreement(2, 1, 0, 2, 1))
    bench.counts = Agreement(4, 0, 1, 2, 2)
    bench.process(series(AccessionNumber="ACC-2"))
    bench.detector = "<b>outside</b> 2"
    bench.analyse_again(bench.study, Agreement(0, 0, 0, 0, 0))
    tallies = [(each.model, each.studies, each.counts) for each in agreement.by_month(bench.index)]
    assert tallies == [(bench.detector, 1, Agreement(0, 0, 0, 0, 0)), ("ct-lesions 1", 2, Agreement(6, 1, 1, 4, 3))]
    page = bench.logged_in()[0].get("/agreement").text
    assert all(words in page for words in ("75%", "6 of 8", "1 of 8", "3 of 4", "&lt;b&gt;outside"))
