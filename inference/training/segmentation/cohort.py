"""Lists a segmentation cohort, from a manifest or a Decathlon folder, and reads its cases."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE
from inference.imaging.resampling import resample_labels
from inference.training.manifest import Case, cases_of, read_manifest
from inference.training.nifti import is_nifti, read_labels, read_volume
from inference.training.prepared import PHANTOM_MANUFACTURER
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.tables import Row, TableError

DECATHLON_FILE = "dataset.json"
USUAL_LABELS = "1=liver, 2=lesion"
STRUCTURE_WORDS = {
    Structure.PORTAL_VEIN: "portal",
    Structure.VENA_CAVA: r"cava|\bivc",
    Structure.GALLBLADDER: "gall",
    Structure.AORTA: "aorta",
    Structure.KIDNEY: "kidney|(?<!ad)renal",
    Structure.SPLEEN: "spleen",
    Structure.LESION: "lesion|tumou?r|cancer|mass|metasta|hcc|nodule|neoplas|oma(?![a-z])|cyst(?!ic)|abscess|fnh",
    Structure.LIVER: "liver|hepatic",
}
"""The first that matches a name decides, so "liver tumour" is a lesion and "kidney tumour" is not."""
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii")
LEAST_SHARE_IN_IMAGE = 0.8
"""How much of a mask must lie in its image. A mask that was saved without its geometry mostly misses it."""
MOST_MR_UNDERSHOOT = 0.15
"""How far below 0 an MR image may go, as a share of its brightest value. Interpolation rings a little."""


@dataclass(frozen=True, eq=False)
class LabelledVolume:
    """One scan of a cohort with its mask. `labelled` holds the labels that were drawn wherever they occur."""

    case: Case
    volume: Volume
    phase: Phase | None
    labels: np.ndarray
    labelled: frozenset[int]
    simulated: bool

    @property
    def fingerprint(self) -> str:
        """A digest that the same scan has under any name, and as DICOM or NIfTI."""
        return hashlib.sha256(self.volume.pixels[::2, ::8, ::8].astype(np.float32).tobytes()).hexdigest()[:12]


def list_cases(source: Path, column: str, seed: int) -> list[Case]:
    """The cases that have a file in `column`."""
    cases = _decathlon(source, seed) if source.is_dir() else read_manifest(source, ["image", column], seed)
    masked = [case for case in cases if case.row.text(column)]
    for case in masked:  # so that a wrong path stops a run now, and not after an hour of reading
        case.path("image"), case.path(column)
    return masked


def modality_of(case: Case) -> Modality | None:
    """The modality that the manifest states for a case, if any."""
    text = case.row.text("modality").upper().replace("MRI", "MR")
    if text and text not in Modality.__members__:
        raise case.row.error(f"modality is {case.row.text('modality')!r}. Write CT or MR.")
    return Modality(text) if text else None


def read_case(case: Case, column: str, usual_modality: Modality, reader: CohortReader) -> LabelledVolume:
    """Reads a case's image and mask. `column` is "mask" for `Structure` values, or "segments" for Couinaud's."""
    image, mask = case.path("image"), case.path(column)
    try:
        if image.is_dir():
            volume = reader.volume(image, mask)
            simulated = volume.acquisition.manufacturer == PHANTOM_MANUFACTURER
        else:
            volume, simulated = read_volume(image, modality_of(case) or usual_modality)
            _check_scale(volume)
        numbers, stored = (
            (_nifti_mask(mask, volume.grid), {}) if is_nifti(mask) else reader.segmentation(mask, volume.grid)
        )
        labels, table = _structures(numbers, stored, case.row) if column == "mask" else _segments(numbers, stored)
    except UnreadableCaseError as error:
        raise case.row.error(str(error)) from error
    labelled = frozenset(table.tolist()) - {0}
    return LabelledVolume(
        case, volume, _phase(case.row), labels, labelled, simulated or bool(case.row.flag("simulated"))
    )


def _check_scale(volume: Volume) -> None:
    """NIfTI does not say what its values are, and cohorts are often stored normalised."""
    low, high = volume.pixels.min(), volume.pixels.max()
    if low >= 0 if volume.modality is Modality.CT else low < -MOST_MR_UNDERSHOOT * high:
        raise UnreadableCaseError(
            f"the image is taken for {volume.modality}, but its values run from {low:g} to {high:g}. "
            "Check its modality. CT must be in Hounsfield units, and MR must have air at 0."
        )


def _nifti_mask(path: Path, grid: Grid) -> np.ndarray:
    drawn, own_grid = read_labels(path)
    numbers = resample_labels(drawn, own_grid, grid)
    if np.count_nonzero(numbers) * grid.voxel_ml < LEAST_SHARE_IN_IMAGE * np.count_nonzero(drawn) * own_grid.voxel_ml:
        raise UnreadableCaseError(f"much of {path.name} lies outside the image. Save it with the image's geometry.")
    return numbers


def _structures(numbers: np.ndarray, stored: Mapping[int, str], row: Row) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `Structure` labels, and the table from the mask's numbers to them. `stored` are a SEG's names."""
    stated = row.text("labels")
    names = stored if stored and not stated else _stated_names(row)
    if not stated and numbers.max() > max(names):
        raise UnreadableCaseError(f'the mask has labels up to {numbers.max()}. Name them in labels, as in "6=liver".')
    table = _table(numbers, names, _structure)
    labels = table[numbers]
    if not (labels == Structure.LIVER).any():
        raise UnreadableCaseError(f"the mask marks no liver. Its labels: {_listed(names)}.")
    if stored and (others := (numbers > 0) & (labels == 0)).any():  # a SEG's segments may lie on top of each other
        within = others & ndimage.binary_fill_holes(labels == Structure.LIVER, IN_PLANE)
        if within.any() and not stated:
            raise UnreadableCaseError(
                f"the segment {stored[int(numbers[within][0])]!r} lies in the liver, and may be a lesion. "
                f'Say in labels which to use, as in "{USUAL_LABELS}". The segments: {_listed(stored)}.'
            )
        labels[within] = Structure.LIVER
    return labels, table


def _segments(numbers: np.ndarray, stored: Mapping[int, str]) -> tuple[np.ndarray, np.ndarray]:
    names = stored or dict(enumerate(ROMAN, start=1))
    if numbers.max() > max(names):
        raise UnreadableCaseError(f"the segments are numbered up to {numbers.max()}, and must be 1 to 8.")
    table = _table(numbers, names, _segment)
    labels = table[numbers]
    if not labels.any():
        raise UnreadableCaseError(f"the mask marks no Couinaud segment. Its labels: {_listed(names)}.")
    return labels, table


def _table(numbers: np.ndarray, names: Mapping[int, str], meaning: Callable[[str], int]) -> np.ndarray:
    table = np.zeros(max(int(numbers.max()), *names) + 1, np.uint8)
    table[list(names)] = [meaning(name) for name in names.values()]
    return table


def _listed(names: Mapping[int, str]) -> str:
    return ", ".join(f"{number}={name}" for number, name in names.items())


def _stated_names(row: Row) -> dict[int, str]:
    text = row.text("labels") or USUAL_LABELS
    names = {int(number): name.strip() for number, name in re.findall(r"\b(\d{1,4})\s*=\s*([^\d=,;]+)", text)}
    if len(names) != text.count("=") or not names or not all(map(_structure, names.values())):
        known = ", ".join(structure.name.lower() for structure in sorted(STRUCTURE_WORDS))
        raise row.error(f'labels is {text!r}. Write it like "{USUAL_LABELS}", with any of: {known}.')
    return names


def _structure(name: str) -> int:
    return next((label for label, words in STRUCTURE_WORDS.items() if re.search(words, name, re.IGNORECASE)), 0)


def _segment(name: str) -> int:
    """The Couinaud segment that a name such as "4", "Segment IVa" or "liver_segment_7" means, or else 0."""
    if _structure(name) not in (0, Structure.LIVER):
        return 0
    match = re.search(r"(?<![a-z\d])([1-8]|i{1,3}|iv|vi{0,3})[ab]?$", name.strip().lower())
    return 0 if not match else int(match[1]) if match[1].isdigit() else ROMAN.index(match[1]) + 1


def _phase(row: Row) -> Phase | None:
    text = re.sub(r"[\s-]+", "_", row.text("phase").lower())
    if text and text not in list(Phase):
        raise row.error(f"phase is {row.text('phase')!r}. Write one of: {', '.join(Phase)}.")
    return Phase(text) if text else None


def _decathlon(folder: Path, seed: int) -> list[Case]:
    """The cases of a Decathlon folder, in which each scan counts as a patient."""
    path = folder / DECATHLON_FILE
    try:
        dataset = json.loads(path.read_bytes())
        labels = _listed({int(number): name for number, name in dataset["labels"].items() if _structure(name)})
        modality = "CT" if dataset["modality"]["0"].upper() == "CT" else "MR"
        rows = []
        for number, entry in enumerate(dataset["training"], start=1):
            name = Path(entry["image"]).name.removesuffix(".gz").removesuffix(".nii")
            files = {"image": entry["image"], "mask": entry["label"]}
            rows.append(
                Row(path, number, {"case": name, "patient": name, "modality": modality, "labels": labels} | files)
            )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise TableError(f"{folder} is no Decathlon folder with a readable {DECATHLON_FILE}: {error!r}") from error
    return cases_of(path, rows, seed)
