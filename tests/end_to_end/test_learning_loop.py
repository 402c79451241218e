"""From two reviews to an installed, fine-tuned model, with the commands of the manual."""

import csv
import gzip
import json
import shlex
from itertools import count

import numpy as np
import pydicom

from dicom_node.analysis import runner
from dicom_node.analysis.job import Agreement
from dicom_node.cases.pseudonyms import Pseudonyms
from dicom_node.demo.series import write_study
from dicom_node.service import agreement, operations, reviews
from inference.domain.edits import Edit, EditKind
from inference.models.card import read_card
from inference.training.manifest import Split
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import THREE_PHASE
from tests.support.commands import run
from tests.support.network import free_port
from tests.support.segs import drawn_seg
from tests.support.service import Bench

READER = "rita.reader"


class Site(Bench):
    def run(self, job, limits):
        return runner.run(job)

    def send_phantom(self, seed, split):
        """Returns the phantom and its images, which name a patient of this split."""
        names, lesions = (
            Pseudonyms.kept_in(self.index.files.pseudonym_key),
            [(LesionKind.HCC, 36), (LesionKind.CYST, 22)],
        )
        patient = next(f"MRN{n}-x" for n in count() if names.patient([(f"MRN{n}-x", "")], "")[1] is split)
        made = phantom_study(seed, moments=THREE_PHASE[1:], lesions=lesions, spacing_mm=COARSE_MM)
        paths = write_study(made.study, self.folder / f"dicom-{seed}", PatientID=patient)
        self.send(images := [pydicom.dcmread(path) for path in paths])
        return made, images

    def review(self, images):
        return reviews.show(self.index, self.summary(images).id, actor=READER)


def plain_liver_mm(made):
    """A point in the liver, far from its lesions."""
    points_mm = made.anatomy.grid.to_patient(np.argwhere(made.anatomy.liver))
    inner_mm = (points_mm + points_mm.mean(0)) / 2
    gaps_mm = np.min([np.linalg.norm(inner_mm - each.centre_mm, axis=1) for each in made.lesions], axis=0)
    return inner_mm[np.abs(gaps_mm - 50).argmin()]


def test_reviews_become_an_installed_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"retention": {"reviewed_cases": True}, "peers": {"pacs": {"corrections": True}}}
    with Site(tmp_path, console={"port": free_port()}, **settings) as site:
        site.pacs.start()
        made, signed = site.send_phantom(0, Split.TRAIN)
        site.examine()
        number, middle_mm = site.summary(signed).id, plain_liver_mm(made)
        ends_mm = tuple(tuple(np.add(middle_mm, (side, 0, 0)).tolist()) for side in (-8, 8))
        for edit in (Edit(EditKind.REJECT, 2), Edit(EditKind.ADD, points_mm=ends_mm)):
            reviews.record(site.index, number, edit, site.review(signed).version, actor=READER)
        reviews.sign_off(site.index, number, site.review(signed).version, actor=READER)
        made, corrected = site.send_phantom(1, Split.VALIDATION)
        site.send([drawn_seg(corrected[len(corrected) // 2 :], {"HCC": made.anatomy.lesions == 1})])
        site.examine()
        [tally] = agreement.by_month(site.index)
        assert (tally.studies, tally.counts) == (2, Agreement(2, 2, 1, 1, 1))

        (tmp_path / "pathology.csv").write_text(f"accession,lesion,diagnosis\n{corrected[0].AccessionNumber},1,HCC")
        exported = run("export", "cohorts", "--diagnoses", "pathology.csv").stdout
        check_export(tmp_path / "cohorts", signed[0], corrected[0])
        assert "is not empty" in run("export", "cohorts", exit_code=1).stderr
        assert operations.audit_trail(site.index, action="exported cases")[0].detail == "studies 1, 2"

        run(*shlex.split(exported.partition("Next: liver-node ")[2]), "--steps", 1)
        compared = run("compare", "cohorts/ct-lesions.csv", "--candidate", "new/ct-lesions", config=site.path).stdout
        assert "Sensitivity from 10 mm" in compared and "Liver" not in compared and "favours the models" in compared
        site.configure(node={"models_dir": "new"})
        operations.rerun(site.index, number, actor="test")
        site.examine()
        version = read_card(tmp_path / "new/ct-lesions").version
        assert version in json.dumps(json.loads((site.review(signed).folder / "findings.json").read_text())["models"])
        assert agreement.by_month(site.index) == [tally] and version not in tally.model


def check_export(folder, *headers):
    def rows(model, *columns):
        with (folder / f"{model}.csv").open() as file:
            return sorted(tuple(row[column] for column in columns) for row in csv.DictReader(file))

    assert rows("ct-lesions", "split", "labels", "rough", "simulated") == [
        ("train", "1=lesion 3=approximate lesion 4=unsure", "yes", "yes"),
        ("validation", "1=lesion 2=unsure", "no", "yes"),
    ]
    typed = [("train", "1", "hcc", "yes"), ("train", "2", "other", "no"), ("validation", "1", "hcc", "no")]
    assert rows("ct-lesion-type", "split", "lesion", "type", "proposed") == typed
    keywords = ("PatientID", "PatientName", "AccessionNumber", "StudyInstanceUID", "SeriesInstanceUID", "StudyDate")
    identifiers = [READER, *(str(header[keyword].value) for header in headers for keyword in keywords)]
    for path in (path for path in folder.rglob("*") if path.is_file()):
        content = bytes(path) + (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
        assert not [word for word in identifiers if word.encode() in content], path
