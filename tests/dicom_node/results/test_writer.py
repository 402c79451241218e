import base64
import json
import re
import subprocess
import sys
from dataclasses import replace
from html import unescape
from io import BytesIO

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.sr.codedict import codes as standard
from pydicom.sr.coding import Code

from dicom_node.results.dicom import codes
from dicom_node.results.identity import is_ours
from dicom_node.results.kinds import ResultKind
from dicom_node.results.page import read_page
from dicom_node.results.result_set import VERSION
from dicom_node.results.text.wording import DISCLAIMER, LIVER_FIGURES
from dicom_node.results.writer import warm_up, write_results
from inference.domain.findings import NotAnalysed
from inference.domain.lesion import Category, Change, Feature, Grade
from inference.domain.protocol import Phase
from tests.support.analysed import (
    CYST,
    EVERYTHING,
    HCC,
    Scan,
    all_text,
    content_items,
    findings_for,
    read_result,
    save_and_read,
    with_everything,
)
from tests.support.drawn_veins import with_veins
from tests.support.followed import with_course
from tests.support.measurements import about, code_values, numbers


@pytest.fixture(scope="module")
def results(source, tmp_path_factory):
    conditional = HCC | {"grade": Grade(Category.LR_4, True, ("by the table",))}
    findings = with_everything(findings_for(source, CYST, EVERYTHING, conditional))
    return write_results(findings, source, tmp_path_factory.mktemp("out"), "id")


@pytest.fixture(scope="module")
def stated(results):
    return json.loads((results[0].path.parent / "findings.json").read_text())


@pytest.fixture(scope="module")
def measurements(results):
    return read_result(results, ResultKind.MEASUREMENTS)


def uids_of(results):
    return {uid for result in results for uid in (result.sop_instance_uid, result.series_instance_uid)}


def test_four_series_of_ours_in_the_source_study(results, source):
    written = [pydicom.dcmread(result.path) for result in results]
    assert [(each.Modality, each.SeriesNumber, each.InstanceNumber) for each in written] == [
        ("SEG", 9004, 1),
        ("SR", 9003, 1),
        ("SR", 9002, 1),
        *(("OT", 9001, number) for number in (1, 2, 3, 4)),
    ]
    assert len({each.SeriesInstanceUID for each in written}) == 4
    assert [each.SOPInstanceUID for each in written] == [result.sop_instance_uid for result in results]
    assert all(each.SeriesDescription.startswith("AI ") and each.StudyInstanceUID == "2.25.1" for each in written)
    assert all(map(is_ours, written))
    assert not any(map(is_ours, source.headers.values()))


def test_recognising_our_objects_loads_no_analysis():
    probe = "import sys, dicom_node.results.identity; print(*{'highdicom', 'scipy', 'SimpleITK'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", probe], capture_output=True, check=True).stdout.strip() == b""


def test_the_public_names_of_findings_json(stated):
    cyst, hcc, conditional = stated["lesions"]
    assert (stated["format"], stated["status"]) == (2, "analysed")
    assert cyst["centre_mm"] == pytest.approx([-55, 0, 0], abs=0.5)
    public = [[each[name] for name in ("number", "segment", "long_axis_mm", "type", "lirads")] for each in (cyst, hcc)]
    assert public == [[1, 2, 27, "cyst", "LR-1"], [2, 7, 19, "hcc", "LR-5"]]
    assert (conditional["lirads"], conditional["lirads_if_at_risk"]) == (None, "LR-4")
    assert (stated["liver"]["volume_ml"], stated["liver"]["fat_fraction_percent"]) == (439, 12.3)
    assert stated["spleen"]["volume_ml"] == 35


def test_all_forms_agree_in_every_number(results, stated, measurements):
    text = all_text(read_result(results, ResultKind.TEXT))
    page = read_page(result.path for result in results).html()
    for lesion in stated["lesions"]:
        name = f"Lesion {lesion['number']}"
        size = [lesion["long_axis_mm"], lesion["short_axis_mm"], lesion["volume_ml"]]
        assert [numbers(about(measurements, name, each))[0] for each in ("Long axis", "Short axis", "Volume")] == size
        levels = numbers(about(measurements, name, "Attenuation Coefficient"))
        assert levels == [value["lesion"] for value in lesion["values"]]
        assert all("{} x {} mm, {} mL".format(*size) in form for form in (text, page))
    for figure in LIVER_FIGURES:
        value, label = stated["liver"][figure.field], figure.label[0].upper() + figure.label[1:]
        assert numbers(about(measurements, "Liver", label)) == [value]
        assert all(f"{label}: {value}" in form for form in (text, page))
    assert numbers(about(measurements, "Liver", "Volume")) == [stated["liver"]["volume_ml"]]
    segments = about(measurements, "Liver", "Volume of a liver segment without lesions")
    assert numbers(segments) == stated["liver"]["segment_volumes_ml"]
    assert numbers(about(measurements, "Liver", "FIB-4")) == [stated["liver"]["fib4"]["value"]] == [3.46]
    assert all("\r\n".join(stated["impression"]) in form for form in (text, all_text(measurements)))


def test_features_type_and_category_are_coded_but_not_a_conditional_category(measurements):
    assert code_values(about(measurements, "Lesion 2", "LI-RADS assessment")) == ["RID49799"]
    assert code_values(about(measurements, "Lesion 2", "Lesion type that the images suggest")) == ["25370001"]
    features = ("Nonrim APHE", "Enhancing capsule", "Delayed central enhancement")
    answers = [about(measurements, "Lesion 2", name)[0].ConceptCodeSequence[0].CodeMeaning for name in features]
    assert answers == ["Present", "Absent", "Undetermined"]
    assert about(measurements, "Lesion 3", "LI-RADS assessment") == []
    comments = [item.TextValue for item in about(measurements, "Lesion 3", "Comment")]
    assert "AI lesion 3: HCC pattern, LR-4 if at risk for HCC" in comments


def test_models_speak_by_name_and_only_validated_ones_with_probabilities(results, measurements):
    (probability, _) = about(measurements, "Lesion 2", "Probability")
    assert numbers([probability]) == [0.88]
    assert [item.TextValue for item in probability.ContentSequence] == ["hcc", "site-classifier", "3"]
    text = all_text(read_result(results, ResultKind.TEXT))
    assert "abstained" not in text
    for form in (text, all_text(measurements)):
        assert "Classifier site-classifier gave the answer: HCC (hcc 88%, metastasis 12%)." in form
        assert "stage S2 to S3 (Scheuer)" in form
        assert "hepatitis B" in form
        assert DISCLAIMER in form


def test_each_model_is_contributing_equipment_and_the_measurements_name_one_algorithm(results, measurements):
    for result in results:
        equipment = pydicom.dcmread(result.path).ContributingEquipmentSequence
        named = {(item.ManufacturerModelName, item.SoftwareVersions) for item in equipment}
        assert {("ct-lesions", "1.2"), ("site-classifier", "3")} <= named
    items = content_items(measurements, "Imaging Measurements")[0].ContentSequence
    assert [item.TextValue for item in items if item.ValueType == "TEXT"] == ["liver-node", VERSION]


def test_every_structure_has_a_caliper_and_a_segment_and_all_is_in_evidence(results, measurements):
    seg = read_result(results, ResultKind.SEG)
    for segment in seg.SegmentSequence:
        name = segment.SegmentLabel
        assert {item.UID for item in about(measurements, name, "Tracking Unique Identifier")} == {segment.TrackingUID}
        assert about(measurements, name, "Long axis")[0].ContentSequence[0].GraphicType == "POLYLINE"
        (reference,) = about(measurements, name, "Referenced Segment")
        assert reference.ReferencedSOPSequence[0].ReferencedSegmentNumber == segment.SegmentNumber
    assert content_items(measurements, "Tracking Identifier")[0].TextValue == "Lesion 2", "viewers open at the first"
    series = measurements.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    evidence = {item.ReferencedSOPInstanceUID for each in series for item in each.ReferencedSOPSequence}
    images = [item for item in content_items(measurements) if item.ValueType == "IMAGE"]
    assert {image.ReferencedSOPSequence[0].ReferencedSOPInstanceUID for image in images} <= evidence


def test_a_lesion_keeps_the_tracking_uid_of_its_prior(stated, measurements):
    assert stated["lesions"][1]["tracking_uid"] == EVERYTHING["tracking_uid"]
    assert numbers(about(measurements, "Lesion 2", "Long axis in the prior study")) == [11]


def test_only_a_lesion_that_is_shown_to_be_new_is_coded_as_new(source, tmp_path):
    changes = Change(None, 90), Change(None, 90, doubt="it is faint")
    results = write_results(findings_for(source, *({"change": each} for each in changes)), source, tmp_path, "id")
    report = read_result(results, ResultKind.MEASUREMENTS)
    new, unsure = (about(report, f"Lesion {number}", "New since the prior study") for number in (1, 2))
    assert [item.ConceptCodeSequence[0].CodeMeaning for item in (*new, *unsure)] == ["Present", "Undetermined"]
    assert "It is faint." in all_text(unsure[0])
    lesions = json.loads((tmp_path / "findings.json").read_text())["lesions"]
    assert [lesion["change"]["course"] for lesion in lesions[:2]] == ["new", "not detected before"]


def test_uids_are_steady_and_never_name_other_content(healthy, tmp_path):
    warm_up()
    findings = findings_for(healthy)
    first = write_results(findings, healthy, tmp_path, "id")
    assert write_results(findings, healthy, tmp_path, "id") == first
    structures = findings.anatomy.structures.copy()
    structures[tuple(np.argwhere(structures)[0])] = 0
    redrawn = replace(findings, anatomy=replace(findings.anatomy, structures=structures))
    for other in (
        write_results(findings, healthy, tmp_path, "another identity"),
        write_results(redrawn, healthy, tmp_path, "id"),
        write_results(replace(findings, limitations=("Motion.",)), healthy, tmp_path, "id"),
        revised := write_results(findings, healthy, tmp_path, "id", first),
    ):
        assert not uids_of(other) & uids_of(first)
    for kind in (ResultKind.TEXT, ResultKind.MEASUREMENTS):
        report, earlier = read_result(revised, kind), next(result for result in first if result.kind is kind)
        (predecessor,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
        assert predecessor.ReferencedSOPInstanceUID == earlier.sop_instance_uid
        assert "Replaces the earlier AI results" in all_text(report)
        assert report.SeriesDescription.endswith("revised")


def test_a_refusal_has_no_masks(source, tmp_path):
    results = write_results(NotAnalysed("No liver was found."), source, tmp_path, "b")
    assert [result.kind for result in results] == [ResultKind.TEXT, ResultKind.KEY_IMAGES]
    assert set(tmp_path.glob("*.dcm")) == {result.path for result in results}
    assert "NOT ANALYSED. No liver was found." in all_text(read_result(results, ResultKind.TEXT))
    stated = json.loads((tmp_path / "findings.json").read_text())
    assert (stated["status"], stated["lesions"], stated["liver"]["volume_ml"]) == ("not analysed", [], None)


def test_the_page_holds_its_pictures_and_needs_no_other_file(results):
    page = read_page(result.path for result in reversed(results)).html()
    assert page.count("src=") == page.count('src="data:image/png;base64,') == 4
    assert "href" not in page
    assert "Phantöm Testfall" in page
    with pytest.raises(ValueError, match="one text report, and there are 0"):
        read_page([results[0].path])


def pictures_in(page):
    found = re.findall(r'alt="Key image: ([^"]+)" src="data:image/png;base64,([^"]+)"', page)
    return [(caption, Image.open(BytesIO(base64.b64decode(data))).size) for caption, data in found]


def test_the_page_says_each_thing_once(source, tmp_path):
    results = write_results(with_veins(with_course(findings_for(source))), source, tmp_path, "id")
    page = read_page(result.path for result in results)
    html = unescape(page.html())
    for line in page.text("Impressions").splitlines():
        assert html.count(line) == 1, line
    assert "<h3>Lesion 1</h3>" in html
    pictures = pictures_in(html)
    assert sorted(caption for caption, _ in pictures) == sorted(page.key_images)
    assert len(pictures) == 7
    assert all(width < 1536 and height < 1152 for _, (width, height) in pictures), "without the pages' text"


def test_the_page_shows_the_whole_key_images_of_earlier_releases(healthy, tmp_path):
    results = write_results(findings_for(healthy), healthy, tmp_path, "id")
    image = pydicom.dcmread(results[-1].path)
    image.remove_private_tags()
    image.save_as(results[-1].path)
    assert pictures_in(read_page(result.path for result in results).html()) == [("Summary", (1536, 1152))]


def test_text_from_the_headers_stays_text_on_the_page(tmp_path):
    markup = {"PatientName": "<script>^x", "SeriesDescription": '"><img onerror=x>'}
    source = save_and_read(Scan().instances([], **markup), tmp_path / "in")
    page = read_page(result.path for result in write_results(findings_for(source), source, tmp_path, "id")).html()
    assert "&lt;script&gt;" in page
    assert "&lt;img onerror" in page


def test_each_code_has_one_meaning():
    named = [value for value in vars(codes).values() if isinstance(value, Code)]
    figures = [codes.private(figure.code, figure.label) for figure in LIVER_FIGURES]
    used = [*named, *figures, *map(codes.feature, Feature), *map(codes.phase, Phase)]
    assert len({(code.value, code.scheme_designator) for code in used}) == len(used)
    assert codes.COUINAUD[1] == standard.SCT.StructureOfCaudateLobeOfLiver


def test_a_study_that_lacks_images_gives_no_response_and_is_within_no_limit(source, tmp_path):
    write_results(replace(with_course(findings_for(source, HCC)), missing_images=56), source, tmp_path, "id")
    board = json.loads((tmp_path / "findings.json").read_text())["board"]
    assert (board["responses"], board["transplant"]["ucsf"]) == ([], "undetermined")


@pytest.mark.parametrize("analysed", [True, False])
def test_the_impression_of_a_study_that_lacks_images_says_so(source, tmp_path, analysed):
    findings = findings_for(source, HCC) if analysed else NotAnalysed("It shows no liver.")
    results = write_results(replace(findings, missing_images=56), source, tmp_path, "id")
    impression = read_page(result.path for result in results).text("Impressions").splitlines()
    assert impression[0 if analysed else 1].startswith("INCOMPLETE STUDY: 56 images refused or lost")
