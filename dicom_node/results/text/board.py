"""Response, transplant criteria, burden and remnants in words."""

from collections.abc import Iterator

from dicom_node.results.text import wording as words
from dicom_node.results.text.wording import Lines, joined, number, sentence
from inference.domain.board import Eligibility, LiverResponse, OverallResponse, Transplant
from inference.domain.findings import Findings
from inference.domain.liver import Remnant
from inference.domain.words import lesions_named, listed


def conclusions(findings: Findings) -> Iterator[str]:
    """What belongs in the impression."""
    board = findings.board
    if followed := [each for each in board.responses if each.response is not OverallResponse.BASELINE]:
        shared = followed[0].reason if len({each.reason for each in followed}) == 1 else ""
        results = (
            f"{x.response} by {x.criteria} ({joined([_sums(x), '' if shared else x.reason], '; ')})" for x in followed
        )
        yield f"Response, for the liver alone: {joined([joined(results), shared], '; ')}."
    if board.transplant:
        condition = "" if findings.facts.at_risk else ", if this is HCC"
        yield f"Transplant criteria, as far as the liver shows them{condition}: {_eligibility(board.transplant)}."
    if signs := board.portal_hypertension:
        yield sentence(f"{listed(signs)} may indicate portal hypertension")


def board_findings(findings: Findings) -> Lines:
    """The figures behind the conclusions, and those for planning surgery."""
    board, lines = findings.board, []
    if burden := board.burden:
        share = "" if burden.percent is None else f", {_percent(burden.percent)} of the liver"
        lesions = words.counted(burden.lesions, "treated or probably malignant lesion")
        lines.append(f"tumour burden: {words.volume(burden.volume_ml)} in {lesions}{share}")
    lines += (
        f"targets for {each.criteria} in the liver: {lesions_named(each.targets)}, "
        f"with a sum of {each.baseline_mm} mm at the baseline of {each.baseline_date}"
        for each in board.responses
    )
    if board.transplant and board.transplant.counted_mm:
        counted = listed([f"lesion {lesion} ({mm} mm)" for lesion, mm in board.transplant.counted_mm])
        lines.append(f"the transplant criteria count {counted}")
    if any(remnant.lesions for remnant in findings.liver.remnants):
        lines += map(_remnant, findings.liver.remnants)
    return tuple(map(sentence, lines))


def _sums(response: LiverResponse) -> str:
    now = None if response.sum_mm is None else f"sum {response.sum_mm} mm"
    nadir = f"nadir {response.nadir_mm} mm" if response.nadir_mm != response.baseline_mm else None
    return joined([now, f"baseline {response.baseline_mm} mm", nadir])


def _eligibility(transplant: Transplant) -> str:
    leads = {Eligibility.WITHIN: "within", Eligibility.BEYOND: "beyond", Eligibility.UNDETERMINED: "undetermined for"}
    groups = {lead: [name for name, x in transplant.by_name.items() if x is result] for result, lead in leads.items()}
    results = joined((f"{lead} {listed(names)}" for lead, names in groups.items() if names), "; ")
    return results + (f" ({transplant.reason})" if transplant.reason else "")


def _percent(value: float) -> str:
    return number(value, "%") if value >= 1 else "under 1%"


def _remnant(remnant: Remnant) -> str:
    holds = f", and {lesions_named(remnant.lesions)} in it" if remnant.lesions else ""
    share = f"{_percent(remnant.percent)} of the liver without lesions"
    return f"a {remnant.resection} would leave {number(remnant.volume_ml, 'mL')} ({share}){holds}"
