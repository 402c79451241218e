"""Writes a reviewed analysis as a case. NIfTI has no place for a name, a UID or a date, so none is kept."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import nibabel
import numpy as np

from dicom_node.cases.case_file import CASE_FILE, LESIONS_FILE, MASK_FILE, KeptCase, KeptLesion, KeptPass
from dicom_node.facts.kinds import QUESTIONS, TESTS
from inference.detection.drawing import MOST_LESIONS
from inference.detection.size import measure
from inference.domain.aligned import DYNAMIC, AlignedVolume
from inference.domain.findings import Findings
from inference.domain.lesion import Aspect, Lesion, OutlineSource, has_changed
from inference.domain.protocol import Phase
from inference.domain.study import Study
from inference.imaging.grid import Grid
from inference.imaging.resampling import resample, resample_labels
from inference.liver.fibrosis.serum import RECENT_DAYS
from inference.training.prepared import IMAGE_PHASES, PHANTOM_MANUFACTURER

REACH_MM = 100.0
"""Slices further than this from the box around the liver and spleen are left out, and with them any face."""
OLDEST_YEARS = 90
"""A higher age would single a patient out."""
UNTOUCHED_DICE = 0.97
"""A SEG's lesion that agrees this well with the detector's is that outline, saved again by a viewer."""
MOST_SHEAR = 1e-3
LPS_TO_RAS = np.diag([-1, -1, 1, 1])


def write_case(findings: Findings, study: Study, folder: Path) -> None:
    """Writes the passes that fit as they were acquired, the masks on the reference volume, and their description."""
    aligned, passes = findings.aligned, _passes(findings)
    folder.mkdir(mode=0o700)
    grids = {volume: _write_volume(volume, aligned.grid, folder / kept.file) for volume, kept in passes.items()}
    unsure_label, rejected = _write_masks(findings, grids[aligned.reference], folder)
    case = KeptCase(
        modality=aligned.modality,
        agent=aligned.agent,
        passes=tuple(passes.values()),
        reference=passes[aligned.reference],
        lesions=tuple(_lesion(lesion, findings) for lesion in findings.lesions),
        rejected=rejected,
        unsure_label=unsure_label,
        marks_all_lesions=len(findings.lesions) < MOST_LESIONS,
        shares_one_scale=aligned.scale_conflict(*aligned.passes(*DYNAMIC)) is None,
        simulated=aligned.reference.call.volume.acquisition.manufacturer == PHANTOM_MANUFACTURER,
        patient=_patient(findings, study),
    )
    (folder / CASE_FILE).write_text(case.model_dump_json(indent=2), encoding="utf-8")


def _passes(findings: Findings) -> dict[AlignedVolume, KeptPass]:
    passes, counts = {}, Counter[Phase]()
    for volume in findings.aligned.volumes:
        phase = volume.call.phase
        if volume is findings.aligned.reference or (volume.fits and phase in IMAGE_PHASES):
            counts[phase] += 1
            name = phase.value if counts[phase] == 1 else f"{phase}_{counts[phase]}"
            passes[volume] = KeptPass(name=name, phase=phase, seconds=volume.call.seconds)
    return passes


def _write_volume(aligned: AlignedVolume, around: Grid, path: Path) -> Grid:
    volume, centre_mm = aligned.call.volume, around.point(np.subtract(around.shape, 1) / 2)
    if transform := aligned.transform:
        shift_mm = np.subtract(transform.TransformPoint(centre_mm), centre_mm)
        around = replace(around, origin_mm=tuple(np.add(around.origin_mm, shift_mm).tolist()))
    box = volume.grid.box_covering(around, REACH_MM)[0], slice(None), slice(None)
    values, grid = volume.pixels[box], volume.grid.crop(box)
    volume.release()
    if (upright := _upright(grid)) != grid:
        values = resample(values, grid, upright, outside=float(values.min()))
    _save(values, upright, path)
    return upright


def _upright(grid: Grid) -> Grid:
    """The grid, or under gantry tilt one with the same planes and without the shear, which NIfTI cannot hold."""
    across, down, along = np.array(grid.axes)
    if max(abs(across @ down), abs(across @ along)) < MOST_SHEAR:
        return grid
    normal = np.cross(down, along)
    normal *= np.sign(normal @ across)
    spacing_mm = grid.spacing_mm[0] * float(normal @ across), *grid.spacing_mm[1:]
    upright = replace(grid, spacing_mm=spacing_mm, axes=(tuple(normal.tolist()), *grid.axes[1:]))
    drift = np.round(upright.to_index(grid.point((grid.shape[0] - 1, 0, 0))) * (0, 1, 1)).astype(int)
    shape = tuple(np.add(grid.shape, np.abs(drift)).tolist())
    return replace(upright, shape=shape, origin_mm=upright.point(np.minimum(drift, 0)))


def _write_masks(findings: Findings, grid: Grid, folder: Path) -> tuple[int, tuple[int, ...]]:
    """Returns the label of the thrombi, and the numbers of the false detections."""
    anatomy, thrombi, review = findings.anatomy, findings.veins.thrombus_numbers, findings.review
    mask, lesions = anatomy.lesions.copy(), anatomy.lesions.copy()
    unsure_label, rejected = int(mask.max()) + 1, []
    if thrombi is not None:
        mask[thrombi > 0] = unsure_label
    if review and findings.rejected_outlines is not None:
        for number in review.false_detections:
            outline = findings.rejected_outlines == number
            if outline.any() and not anatomy.lesions[outline].any():  # or it was rejected only to be marked anew
                lesions[outline] = number
                rejected.append(number)
    for name, labels in ((MASK_FILE, mask), (LESIONS_FILE, lesions)):
        _save(resample_labels(labels.astype(np.min_scalar_type(labels.max())), anatomy.grid, grid), grid, folder / name)
    return unsure_label, tuple(rejected)


def _save(values: np.ndarray, grid: Grid, path: Path) -> None:
    """With nibabel, which compresses several times faster than SimpleITK."""
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = grid.steps_mm[::-1].T, grid.origin_mm
    image = nibabel.Nifti1Image(values.T, LPS_TO_RAS @ affine)
    image.set_qform(image.affine, "scanner")
    image.set_sform(image.affine, "scanner")
    image.header.set_xyzt_units("mm")
    nibabel.save(image, path)


def _lesion(lesion: Lesion, findings: Findings) -> KeptLesion:
    word = lesion.confirmation
    return KeptLesion(
        number=lesion.number,
        is_confirmed=word is not None or lesion.outline is OutlineSource.SEG,
        outline=_outline(lesion, findings),
        long_axis_mm=round(lesion.size.long_axis.length_mm, 1),
        is_treated=bool(lesion.treatment or findings.facts.treated),
        type=lesion.type,
        category=lesion.category,
        features={each.feature: each.presence for each in lesion.observations},
        confirmed=tuple(aspect for aspect in Aspect if word and aspect not in word.unconfirmed),
        corrected=word.corrected if word else (),
    )


def _outline(lesion: Lesion, findings: Findings) -> Literal["drawn", "accepted", "approximate"]:
    anatomy = findings.anatomy
    if lesion.confirmation and lesion.confirmation.merged:
        return "approximate"
    if lesion.confirmation and Aspect.SIZE in lesion.confirmation.corrected:
        outlined = measure(anatomy.lesions == lesion.number, anatomy.grid)
        if has_changed(outlined.long_axis.length_mm, lesion.size.long_axis.length_mm):
            return "approximate"
    if lesion.outline is OutlineSource.SEG:
        mask = anatomy.lesions == lesion.number
        dice = (2 * mask[own.box][own.mask].sum() / (mask.sum() + own.mask.sum()) for own in findings.replaced or ())
        return "accepted" if max(dice, default=0) >= UNTOUCHED_DICE else "drawn"
    return "accepted" if lesion.outline is OutlineSource.DETECTOR else "approximate"


def _patient(findings: Findings, study: Study) -> dict[str, bool | float | str]:
    """Without `treated`, which each lesion has for itself."""
    facts, age_years = findings.facts, study.patient.age_years
    known = {name: getattr(facts, name) for name in QUESTIONS if name != "treated"}
    known |= {"age": (age_years and min(int(age_years), OLDEST_YEARS)) or None}
    known |= {"sex": study.patient.sex if study.patient.sex in ("F", "M") else None}
    for column, name in TESTS.items():
        if (result := getattr(facts, name)) and study.date and abs((result.taken - study.date).days) <= RECENT_DAYS:
            known[column] = result.value
    return {column: value for column, value in known.items() if value is not None}
