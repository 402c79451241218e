"""A console with studies to review."""

import shutil
from dataclasses import replace

from dicom_node.analysis import runner
from dicom_node.analysis.job import Job
from dicom_node.demo.series import write_study
from inference.domain.facts import ClinicalFacts
from tests.support import network
from tests.support.console import ConsoleBench


class Analysed:
    """One real analysis of a simulated study, which many tests can then be given."""

    def __init__(self, phantom, folder):
        self.phantom, self.folder = phantom, folder / "results"
        files = tuple(write_study(phantom.study, folder / "images"))
        self.outcome = runner.run(Job(files, self.folder, ClinicalFacts(hcc_risk=True), for_review=True))

    def copy_to(self, out):
        shutil.copytree(self.folder, out, dirs_exist_ok=True)
        results = tuple(replace(each, path=out / each.path.name) for each in self.outcome.results)
        return replace(self.outcome, results=results, record=None)


class ReviewBench(ConsoleBench):
    """Runs the real analysis, unless it is given one to hand out."""

    def __init__(self, folder, analysed=None, **console):
        super().__init__(folder, **console)
        self.analysed, self.line = analysed, {}

    def run(self, job, limits):
        if self.analysed is None:
            return runner.run(job)
        outcome = self.analysed.copy_to(job.out)
        return replace(outcome, worklist=replace(outcome.worklist, **self.line))

    def add_study(self, accession="A1", line=None, **attributes):
        """`line` changes what the worklist says of it."""
        self.line = line or {}
        self.process(study := network.series(1, AccessionNumber=accession, **attributes))
        return self.summary(study).id
