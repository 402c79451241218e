"""A kept case, exported, reads back as the study that it was."""

from dataclasses import replace

import numpy as np
import pytest

from dicom_node.cases.case_file import MASK_FILE, KeptStudy, read_case
from dicom_node.cases.export import export
from dicom_node.cases.keeping import write_case
from dicom_node.cases.pseudonyms import Pseudonyms
from dicom_node.reading.cohort import cohort_reader
from inference.detection.size import measure
from inference.domain.aligned import AlignedVolume
from inference.domain.category import Category
from inference.domain.detection import Detection
from inference.domain.facts import ClinicalFacts
from inference.domain.findings import Adequacy, Findings
from inference.domain.lesion import Aspect, Caliper, Confirmation, Grade, Lesion, LesionType, Observation, OutlineSource
from inference.domain.liver import LiverAssessment
from inference.domain.protocol import Agent, Phase, PhaseCall
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.training.classifiers.systems import LIRADS, MR
from inference.training.fibrosis.cohort import label
from inference.training.manifest import read_manifest
from inference.training.nifti import read_labels, read_volume
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import FOUR_PHASE, SINGLE_PHASE
from inference.training.simulation.tissues import Moment
from tests.support.classifiers import APHE, MAJOR, QUIET


def reviewed(modality, **options):
    """A phantom, and its findings as if a reader had accepted its HCC."""
    made = phantom_study(0, modality, lesions=[(LesionKind.HCC, 30)], spacing_mm=COARSE_MM, **options)
    lesion = Lesion(
        1,
        measure(made.anatomy.lesions == 1, made.anatomy.grid),
        observations=tuple(Observation.of(feature, feature is APHE, "") for feature in MAJOR),
        type=LesionType.HCC,
        grade=Grade(Category.LR_4, False, ()),
        confirmation=Confirmation(("rita",)),
    )
    facts, liver = ClinicalFacts(cirrhosis=True), LiverAssessment(1500)
    return made, Findings(made.protocol, facts, made.aligned, made.anatomy, liver, (lesion,), None, Adequacy(), ())


@pytest.mark.parametrize(
    ("system", "options"),
    [(LIRADS, {}), (MR, {"agent": Agent.EXTRACELLULAR, "moments": (*FOUR_PHASE, Moment(Phase.T2))})],
    ids=lambda each: getattr(each, "name", ""),
)
def test_an_mr_classifier_reads_its_exported_cohort(tmp_path, system, options):
    made, findings = reviewed(Modality.MR, **options)
    write_case(findings, made.study, tmp_path / "case")
    study = KeptStudy(1, "2.25.1", "A1", [("P1", "")], tmp_path / "case", read_case(tmp_path / "case"), stage=3)
    paths = {each.model: each.path for each in export([study], Pseudonyms(bytes(32)), tmp_path / "out", QUIET)}
    cohort = system.read(read_manifest(paths[system.name], system.columns), system.scope, cohort_reader(), QUIET)
    [entry] = cohort.entries
    assert entry.long_axis_mm == pytest.approx(findings.lesions[0].size.long_axis.length_mm, abs=0.1)
    if system is MR:
        assert entry.label == "hcc" and entry.case.row.flag("cirrhosis") and "fibrosis" not in paths
    else:
        assert entry.label.present == {APHE} and label(read_manifest(paths["fibrosis"])[0]).stage == 3


@pytest.mark.parametrize("tilt", [0.0, 0.3])
def test_a_long_or_tilted_scan_keeps_its_geometry_and_only_the_slices_near_the_liver(tmp_path, tilt):
    made, findings = reviewed(Modality.CT, moments=SINGLE_PHASE)
    axes = (0.0, 0.0, 1.0), (0.0, float(np.cos(tilt)), float(np.sin(tilt))), (1.0, 0.0, 0.0)
    grid, (short,) = replace(made.anatomy.grid, axes=axes), made.study.volumes
    pixels = np.pad(np.where(made.anatomy.lesions > 0, 900.0, -100.0), ((0, 100), (0, 0), (0, 0)), "edge")
    whole = Volume(Modality.CT, Grid(pixels.shape, grid.spacing_mm, grid.origin_mm, axes), lambda: pixels)
    reference = AlignedVolume(PhaseCall(whole, Phase.PORTAL), short.pixels)
    aligned = replace(made.aligned, grid=grid, reference=reference, volumes=(reference,))
    write_case(replace(findings, aligned=aligned, anatomy=replace(made.anatomy, grid=grid)), made.study, tmp_path / "c")

    kept = read_volume(tmp_path / "c/portal.nii.gz", Modality.CT)[0]
    mask, mask_grid = read_labels(tmp_path / "c" / MASK_FILE)
    assert mask_grid == kept.grid and kept.height_mm < short.height_mm + 120 < whole.height_mm
    centre_mm = grid.to_patient(np.argwhere(made.anatomy.lesions).mean(0))
    for lesion in (mask == 1, kept.pixels > 400):
        assert np.linalg.norm(mask_grid.to_patient(np.argwhere(lesion).mean(0)) - centre_mm) < 0.5


@pytest.mark.parametrize(("cut_slices", "outline"), [(0, "accepted"), (2, "drawn")])
def test_a_segs_lesion_is_a_persons_outline_only_if_it_differs_from_the_detectors(tmp_path, cut_slices, outline):
    made, findings = reviewed(Modality.CT, moments=SINGLE_PHASE)
    box = made.anatomy.grid.box_around(made.anatomy.lesions == 1)
    own = Detection(box, made.anatomy.lesions[box] == 1, 1.0, ())
    own.mask[:cut_slices] = False
    lesion = replace(findings.lesions[0], outline=OutlineSource.SEG, confirmation=None)
    write_case(replace(findings, lesions=(lesion,), replaced=(own,)), made.study, tmp_path / "case")
    [kept] = read_case(tmp_path / "case").lesions
    assert (kept.outline, kept.is_confirmed, kept.confirmed) == (outline, True, ())


@pytest.mark.parametrize(("more_mm", "outline"), [(2, "accepted"), (12, "approximate")])
def test_an_outline_that_a_corrected_size_contradicts_is_approximate(tmp_path, more_mm, outline):
    made, findings = reviewed(Modality.CT, moments=SINGLE_PHASE)
    [lesion] = findings.lesions
    longer = Caliper((0, 0, 0), (0, 0, 0), lesion.size.long_axis.length_mm + more_mm)
    word = Confirmation(("rita",), corrected=(Aspect.SIZE,))
    lesion = replace(lesion, size=replace(lesion.size, long_axis=longer), confirmation=word)
    write_case(replace(findings, lesions=(lesion,)), made.study, tmp_path / "case")
    assert read_case(tmp_path / "case").lesions[0].outline == outline
