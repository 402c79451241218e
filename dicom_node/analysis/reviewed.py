"""What the node learns from a reviewed analysis: how far the person agreed with it, and a case to train on."""

import logging
from dataclasses import replace

from dicom_node.analysis.job import Agreement, Job, Outcome
from inference.domain.category import Category
from inference.domain.findings import Findings
from inference.domain.lesion import Aspect, OutlineSource
from inference.domain.study import Study
from storage.files import is_disk_fault, remove

log = logging.getLogger(__name__)


def with_review(outcome: Outcome, findings: Findings, study: Study, job: Job) -> Outcome:
    """The outcome with its detector and, if a person has reviewed the findings, their agreement and the case."""
    name = f"{findings.aligned.modality.lower()}-lesions"
    versions = [card.version for card in findings.models if card.name == name]
    if not (findings.search and versions):
        return outcome
    outcome = replace(outcome, detector=f"{name} {versions[-1]}", agreement=agreement(findings))
    if not (outcome.agreement and job.keeps_case) or job.missing_images:
        return outcome
    from dicom_node.cases.keeping import write_case  # most analyses need no NIfTI library

    folder = job.out / "case"
    try:
        write_case(findings, study, folder)
    except Exception as error:  # the revised results matter more than the case
        if is_disk_fault(error):
            raise
        log.warning("A reviewed case could not be kept: %s", type(error).__name__)
        remove(folder)
        return outcome
    return replace(outcome, case=folder)


def agreement(findings: Findings) -> Agreement | None:
    """None unless these very findings were signed off, or a person's SEG gave the outlines."""
    if findings.replaced is not None:
        overlaps = [set(findings.anatomy.lesions[each.box][each.mask].tolist()) for each in findings.replaced]
        lesions, rejected = findings.lesions, len(findings.left_out)
        accepted = [lesion for lesion in lesions if any(lesion.number in numbers for numbers in overlaps)]
    elif findings.review and findings.review.is_current:
        lesions = tuple(lesion for lesion in findings.lesions if lesion.confirmation)
        accepted = [lesion for lesion in lesions if lesion.outline is OutlineSource.DETECTOR]
        rejected = len(findings.review.false_detections)
    else:
        return None
    stood = [
        word.own_category is lesion.category
        for lesion in accepted
        if (word := lesion.confirmation) and Aspect.CATEGORY not in word.unconfirmed
        if {word.own_category, lesion.category} - {None, Category.NC}
    ]
    return Agreement(len(accepted), rejected, len(lesions) - len(accepted), len(stood), sum(stood))
