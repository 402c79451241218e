"""The report in words, as a Basic Text SR after TID 2000."""

import highdicom as hd
from pydicom.dataset import Dataset
from pydicom.uid import BasicTextSRStorage

from dicom_node.results.dicom import codes
from dicom_node.results.dicom.codes import DCM, LN
from dicom_node.results.dicom.content import language, observers, parent, section, text, verify
from dicom_node.results.kinds import ResultKind
from dicom_node.results.result_set import ResultSet
from dicom_node.results.text.report import Report
from dicom_node.results.text.wording import DISCLAIMER


def build_text_report(report: Report, result_set: ResultSet) -> Dataset:
    """The text report as a DICOM object."""
    # The impression is one item, so that it can be copied at once, and the disclaimer travels with it.
    sections = {
        LN.Impressions: [
            (DCM.Comment, (report.replacement,) if report.replacement else ()),
            (DCM.Impression, (*report.impression, DISCLAIMER)),
        ],
        # Not as "Finding" items, whose long lines OHIF cuts off.
        LN.Findings: [
            *((codes.OBSERVATION, lines) for lines in report.lesions),
            (codes.VEINS, report.veins),
            (codes.ORGANS, report.liver),
            (codes.BOARD, report.board),
        ],
        codes.REVIEW: [(codes.REVIEW, report.review)],
        codes.LIMITS: [(codes.LIMITATION, report.limitations), (codes.NOT_ASSESSED, report.not_assessed)],
        LN.CurrentProcedureDescriptions: [(DCM.ProcedureDescription, report.technique)],
    }
    children = [*language(), *observers(result_set)]
    for heading, paragraphs in sections.items():
        if items := [text(name, "\n".join(lines)) for name, lines in paragraphs if lines]:
            children.append(section(heading, items))
    root = hd.sr.ContainerContentItem(LN.DiagnosticImagingReport, is_content_continuous=False, template_id="2000")
    document = hd.sr.EnhancedSR(
        evidence=[result_set.stand_in_for(result_set.source)],
        content=parent(root, children),
        is_complete=True,
        previous_versions=result_set.predecessors(ResultKind.TEXT),
        coding_schemes=[codes.private_scheme()],
        **result_set.arguments(ResultKind.TEXT),
    )
    verify(document, result_set)
    # highdicom has no class for Basic Text, the subset of Enhanced SR that the most archives take.
    document.SOPClassUID = document.file_meta.MediaStorageSOPClassUID = BasicTextSRStorage
    return document
