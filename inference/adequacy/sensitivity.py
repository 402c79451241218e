"""Whether the detector's measured sensitivity holds for a study. Only then may a report say "no lesion detected"."""

from inference.domain.aligned import AlignedStudy
from inference.domain.card import Card, Validation
from inference.domain.findings import LesionSearch
from inference.domain.protocol import Phase
from inference.domain.study import Modality

LEAST_PATIENTS = 20
"""With lesions of 10 mm or more. One patient's lesions are alike, so it is patients that count. With fewer, even a
detector that finds everything may miss a sixth (95% confidence), and the figure would reassure without reason."""


def lesion_search(card: Card, aligned: AlignedStudy) -> LesionSearch:
    """The detector's sensitivity, from its card's largest validation on patients whose phases the study has."""
    usable = {volume.call.phase for volume in aligned.volumes if volume.fits} - {Phase.UNDETERMINED}
    on_patients = [check for check in card.validation if check.on == "patients" and _patients(check)]
    if not on_patients and card.runs:
        return LesionSearch("The detector is an outside model, and its sensitivity has not been measured here.", False)
    if not on_patients:
        return LesionSearch("The detector has not been tested on patients' lesions in such images.", False)
    alike = [check for check in on_patients if (phases := _phases(check, aligned.modality)) and {*phases} <= usable]
    if not alike:
        return LesionSearch("The detector has not been tested on patients with the phases of this study.", False)
    largest = max(alike, key=_patients)
    if (patients := _patients(largest)) < LEAST_PATIENTS:
        tested = f"The detector has been tested on only {patients} patient{'s' * (patients > 1)}"
        return LesionSearch(f"{tested} with lesions, too few to know how often it misses a lesion.", False)
    phases = _phases(largest, aligned.modality)
    found, lesions = (largest.figures[f"{name}_from_10_mm"] for name in ("found", "lesions"))
    sentence = (
        f"In {patients} validation patients ({', '.join(phases)} phase{'s' * (len(phases) > 1)}) the detector found "
        f"{found:.0f} of {lesions:.0f} lesions of 10 mm or more. It misses smaller and faint ones more often."
    )
    if Phase.ARTERIAL in usable and Phase.ARTERIAL not in phases:
        sentence += " It has not been tested on lesions that show in the arterial phase alone."
    return LesionSearch(sentence, True)


def _patients(check: Validation) -> int:
    """Those with a lesion of 10 mm or more, or at most so many where the card does not count them."""
    figures = check.figures
    most = min(check.patients, figures.get("lesions_from_10_mm", 0)) if "found_from_10_mm" in figures else 0
    return int(figures.get("patients_from_10_mm", most))


def _phases(check: Validation, modality: Modality) -> tuple[str, ...]:
    """A card that names none was measured on one phase: the portal one on CT, and an unknown one on MR."""
    if check.phases is None:
        return (Phase.PORTAL,) if modality is Modality.CT else ()
    return check.phases
