"""What the measurement report says about the liver as a whole, beyond its size."""

from collections.abc import Iterator

from highdicom.sr import ContentItem

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import DCM, SCT, UCUM, UMLS
from dicom_node.results.dicom.content import coded, explained, located, modified, numeric, text
from dicom_node.results.dicom.lesion_items import by_class
from dicom_node.results.text import wording as words
from inference.domain.board import Board, LiverResponse
from inference.domain.findings import Findings
from inference.domain.liver import LiverAssessment


def liver_items(findings: Findings) -> Iterator[ContentItem]:
    """The liver's figures, steatosis, serum scores and fibrosis stage, and the conclusions for a tumour board."""
    liver = findings.liver
    for figure, value in words.liver_figures(liver):
        yield located(numeric(codes.private(figure.code, figure.label), value, codes.UNITS[figure.unit]), SCT.Liver)
    yield from _surgical_volumes(liver)
    if liver.steatosis is not None:
        yield coded(codes.STEATOSIS, SCT.Present if liver.steatosis else SCT.Absent)
    for name, score in words.serum_scores(liver):
        item = numeric(codes.private(name, name), score.value, codes.NO_UNITS)
        yield explained(modified(item, codes.BAND, codes.private(score.band, score.band)), score.basis)
    if stage := liver.fibrosis:
        yield explained(text(codes.FIBROSIS_STAGE, words.fibrosis_stage(stage)), words.fibrosis_basis(stage))
        yield from by_class(codes.MODEL_SCORE, stage.probabilities, stage.model, findings.models)
    for response in findings.board.responses:
        for item in _response(response):
            yield modified(item, DCM.ResponseEvaluationMethod, codes.CRITERIA[response.criteria])
    yield from _board(findings.board)


def _surgical_volumes(liver: LiverAssessment) -> Iterator[ContentItem]:
    if liver.lesion_free_ml is not None:
        yield numeric(codes.LESION_FREE_VOLUME, liver.lesion_free_ml, codes.MILLILITRE)
    for segment, volume_ml in enumerate(liver.segment_volumes_ml or (), start=1):
        yield located(numeric(codes.SEGMENT_VOLUME, volume_ml, codes.MILLILITRE), codes.COUINAUD[segment])
    for remnant in liver.remnants:
        resection = codes.resection(remnant.resection)
        yield modified(numeric(codes.REMNANT_VOLUME, remnant.volume_ml, codes.MILLILITRE), codes.RESECTION, resection)
        yield modified(numeric(codes.REMNANT_SHARE, remnant.percent, codes.PERCENT), codes.RESECTION, resection)


def _response(response: LiverResponse) -> Iterator[ContentItem]:
    if response.sum_mm is not None:
        yield numeric(codes.TARGET_SUM, response.sum_mm, UCUM.Millimeter)
    for time_point, sum_mm in ((UMLS.Baseline, response.baseline_mm), (UMLS.Nadir, response.nadir_mm)):
        yield modified(numeric(codes.TARGET_SUM, sum_mm, UCUM.Millimeter), DCM.TimePointType, time_point)
    overall = codes.private(response.response.name, response.response)
    yield explained(coded(codes.LIVER_RESPONSE, overall), response.reason)
    # DICOM's codes speak of the targets alone, so they do not fit where a new lesion or anything else decided.
    if not response.reason and response.response in codes.TARGET_RESPONSES:
        yield coded(DCM.CurrentResponse, codes.TARGET_RESPONSES[response.response])


def _board(board: Board) -> Iterator[ContentItem]:
    if transplant := board.transplant:
        for name, eligibility in transplant.by_name.items():
            criteria = codes.private(name, f"{name} criteria, in the liver alone")
            yield explained(coded(criteria, codes.private(eligibility, eligibility)), transplant.reason)
    if burden := board.burden:
        yield located(numeric(codes.TUMOUR_VOLUME, burden.volume_ml, codes.MILLILITRE), SCT.Liver)
        if burden.percent is not None:
            yield located(numeric(codes.TUMOUR_SHARE, burden.percent, codes.PERCENT), SCT.Liver)
