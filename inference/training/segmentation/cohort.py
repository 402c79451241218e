"""Lists a segmentation cohort, from a manifest or a Decathlon folder, and reads its cases."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase, PhaseCall, Protocol
from inference.domain.structures import STRUCTURE_WORDS, Structure, structure_named
from inference.domain.study import Modality, Volume
from inference.imaging.grid import Grid
from inference.imaging.masks import IN_PLANE, NEIGHBOURS
from inference.imaging.resampling import resample_labels
from inference.training.manifest import Case, cases_of, read_manifest
from inference.training.nifti import is_nifti, read_labels
from inference.training.reader import CohortReader, UnreadableCaseError
from inference.training.sampling.scans import MOST_LESION_MARK, THROMBUS, UNSURE, VEIN
from inference.training.segmentation.phases import further_columns, read_phases
from inference.training.tables import Row, TableError

DECATHLON_FILE = "dataset.json"
USUAL_LABELS = "1=liver, 2=lesion"
ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii")
LEAST_SHARE_IN_IMAGE = 0.8
"""How much of a mask must lie in its image. A mask that was saved without its geometry mostly misses it."""
MARK_WORDS = {"unsure": UNSURE, "thromb|tumou?r in vein": THROMBUS}
"""In `labels`, for what the mask's author did not decide, and for clot or tumour in a vein."""
APPROXIMATE = "approximate"
"""In `labels`, before "lesion": one that is surely there, and whose outline is a guess."""


@dataclass(frozen=True, eq=False)
class LabelledVolume:
    """One scan of a cohort with its mask. `labelled` holds the labels that were drawn wherever they occur."""

    case: Case
    protocol: Protocol
    """The study's volumes. The masks lie on its reference."""
    labels: np.ndarray
    labelled: frozenset[int]
    marks: np.ndarray
    """As in `Scan.marks`."""
    lesions: np.ndarray
    """The whole of each lesion, an approximate one too. Those that touch have different numbers."""
    simulated: bool

    @property
    def reference(self) -> PhaseCall:
        """The pass that the masks lie on."""
        assert self.protocol.reference is not None
        return self.protocol.reference

    @property
    def volume(self) -> Volume:
        """The volume that the masks lie on."""
        return self.reference.volume

    @property
    def phase(self) -> Phase | None:
        """That volume's phase, if it is known."""
        return None if self.reference.phase is Phase.UNDETERMINED else self.reference.phase

    @property
    def has_liver(self) -> bool:
        """Whether the mask outlines the liver, and not only its lesions."""
        return Structure.LIVER in self.labelled

    def showing(self, image: np.ndarray) -> "LabelledVolume":
        """The masked pass alone, with other pixels."""
        call = replace(self.reference, volume=replace(self.volume, load=lambda: image))
        return replace(self, protocol=replace(self.protocol, calls=(call,), reference=call))

    @property
    def fingerprint(self) -> str:
        """A digest that the same scan has under any name, and as DICOM or NIfTI."""
        return hashlib.sha256(self.volume.pixels[::2, ::8, ::8].astype(np.float32).tobytes()).hexdigest()[:12]


def list_cases(source: Path, column: str, seed: int) -> list[Case]:
    """The cases that have a file in `column`."""
    cases = _decathlon(source, seed) if source.is_dir() else read_manifest(source, ["image", column], seed)
    masked = [case for case in cases if case.row.text(column)]
    for case in masked:  # so that a wrong path stops a run now, and not after an hour of reading
        case.path("image"), case.row.flag("rough")
        for name in (column, "veins", *(match[0] for match in further_columns(case.row))):
            case.optional_path(name)
    return masked


def modality_of(case: Case) -> Modality | None:
    """The modality that the manifest states for a case, if any."""
    text = case.row.text("modality").upper().replace("MRI", "MR")
    if text and text not in Modality.__members__:
        raise case.row.error(f"modality is {case.row.text('modality')!r}. Write CT or MR.")
    return Modality(text) if text else None


def read_case(case: Case, column: str, usual_modality: Modality, reader: CohortReader) -> LabelledVolume:
    """Reads a case's image and mask. `column` is "mask" for `Structure` values, or "segments" for Couinaud's."""
    mask = case.path(column)
    try:
        protocol, simulated = read_phases(case, column, modality_of(case) or usual_modality, reader)
        assert protocol.reference is not None
        grid = protocol.reference.volume.grid
        numbers, stored = _read_mask(mask, grid, reader)
        if column == "mask":
            labels, table = _structures(numbers, stored, case.row)
            marks = _lesion_marks(numbers, labels, _names(stored, case.row))
            lesions = marks * (labels == Structure.LESION)
            _doubt_outlines(marks, numbers, _names(stored, case.row), grid)
            if veins := case.optional_path("veins"):
                around = Structure.LIVER if Structure.LIVER in table else Structure.BACKGROUND
                marks[(_read_mask(veins, grid, reader)[0] > 0) & (labels == around) & (marks == 0)] = VEIN
        else:
            labels, table = _segments(numbers, stored)
            marks = lesions = np.zeros(grid.shape, np.uint8)
    except UnreadableCaseError as error:
        raise case.row.error(str(error)) from error
    labelled = frozenset(table.tolist()) - {0}
    simulated = simulated or bool(case.row.flag("simulated"))
    return LabelledVolume(case, protocol, labels, labelled, marks, lesions, simulated)


def _read_mask(path: Path, grid: Grid, reader: CohortReader) -> tuple[np.ndarray, Mapping[int, str]]:
    return (_nifti_mask(path, grid), {}) if is_nifti(path) else reader.segmentation(path, grid)


def _lesion_marks(numbers: np.ndarray, labels: np.ndarray, names: Mapping[int, str]) -> np.ndarray:
    """Parts that are apart, or have different numbers in the mask, are different lesions."""
    marks, count = np.zeros(labels.shape, np.uint8), 0
    for number, box in enumerate(ndimage.find_objects(numbers * (labels == Structure.LESION)), start=1):
        if box:
            parts, found = ndimage.label(numbers[box] == number, NEIGHBOURS)
            marks[box][parts > 0] = (parts[parts > 0] + count - 1) % MOST_LESION_MARK + 1
            count += found
    for number, mark in _marked(names).items():
        marks[numbers == number] = mark
    return marks


def _doubt_outlines(marks: np.ndarray, numbers: np.ndarray, names: Mapping[int, str], grid: Grid) -> None:
    """Of an approximate lesion only the inner half stays marked, and as far again around it is unsure."""
    for number in (number for number, name in names.items() if APPROXIMATE in name.lower()):
        if not (lesion := numbers == number).any():
            continue
        reach_mm = (3000 * lesion.sum() * grid.voxel_ml / (4 * np.pi)) ** (1 / 3)  # the radius of such a ball
        box = grid.box_around(lesion, reach_mm + max(grid.spacing_mm))
        depth_mm, gap_mm = (ndimage.distance_transform_edt(m, grid.spacing_mm) for m in (lesion[box], ~lesion[box]))
        around = (gap_mm <= reach_mm) & (marks[box] == 0)
        marks[box][around | (lesion[box] & (depth_mm < depth_mm.max() / 2))] = UNSURE


def _marked(names: Mapping[int, str]) -> dict[int, int]:
    """The mark of each number that has one of the `MARK_WORDS` in its name. "Unsure" comes first."""
    words = reversed(MARK_WORDS.items())
    return {number: mark for word, mark in words for number, name in names.items() if re.search(word, name.lower())}


def _nifti_mask(path: Path, grid: Grid) -> np.ndarray:
    drawn, own_grid = read_labels(path)
    numbers = resample_labels(drawn, own_grid, grid)
    if np.count_nonzero(numbers) * grid.voxel_ml < LEAST_SHARE_IN_IMAGE * np.count_nonzero(drawn) * own_grid.voxel_ml:
        raise UnreadableCaseError(f"much of {path.name} lies outside the image. Save it with the image's geometry.")
    return numbers


def _structures(numbers: np.ndarray, stored: Mapping[int, str], row: Row) -> tuple[np.ndarray, np.ndarray]:
    """Returns the `Structure` labels, and the table from the mask's numbers to them. `stored` are a SEG's names."""
    stated, names = row.text("labels"), _names(stored, row)
    if not stated and numbers.max() > max(names):
        raise UnreadableCaseError(f'the mask has labels up to {numbers.max()}. Name them in labels, as in "6=liver".')
    table = _table(numbers, names, structure_named)
    table[list(_marked(names))] = Structure.BACKGROUND
    if Structure.LIVER in table:  # or a doubtful lesion would leave a hole in the liver
        table[[number for number, mark in _marked(names).items() if mark == UNSURE]] = Structure.LIVER
    labels = table[numbers]
    if thrombi := [number for number, mark in _marked(names).items() if mark == THROMBUS]:
        labels[np.isin(numbers, thrombi) & ndimage.binary_fill_holes(labels == Structure.LIVER, IN_PLANE)] = (
            Structure.LIVER
        )
    only_lesions = stated and Structure.LIVER not in table and Structure.LESION in table
    if not (only_lesions or (labels == Structure.LIVER).any()):
        raise UnreadableCaseError(
            f"the mask marks no liver. Its labels: {_listed(names)}. "
            'If it outlines only lesions, say so in labels, as in "1=lesion".'
        )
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


def _names(stored: Mapping[int, str], row: Row) -> Mapping[int, str]:
    """What the mask's numbers mean: as the row states, else as a SEG has stored it, else as is usual."""
    if stored and not row.text("labels"):
        return stored
    text = row.text("labels") or USUAL_LABELS
    names = {int(number): name.strip() for number, name in re.findall(r"\b(\d{1,4})\s*=\s*([^\d=,;]+)", text)}
    understood = all(structure_named(name) or number in _marked(names) for number, name in names.items())
    if len(names) != text.count("=") or not names or not understood:
        known = ", ".join([*(structure.name.lower() for structure in sorted(STRUCTURE_WORDS)), "unsure", "thrombus"])
        raise row.error(f'labels is {text!r}. Write it like "{USUAL_LABELS}", with any of: {known}.')
    return names


def _segment(name: str) -> int:
    """The Couinaud segment that a name such as "4", "Segment IVa" or "liver_segment_7" means, or else 0."""
    if structure_named(name) not in (0, Structure.LIVER):
        return 0
    match = re.search(r"(?<![a-z\d])([1-8]|i{1,3}|iv|vi{0,3})[ab]?$", name.strip().lower())
    return 0 if not match else int(match[1]) if match[1].isdigit() else ROMAN.index(match[1]) + 1


def _decathlon(folder: Path, seed: int) -> list[Case]:
    """The cases of a Decathlon folder, in which each scan counts as a patient."""
    path = folder / DECATHLON_FILE
    try:
        dataset = json.loads(path.read_bytes())
        labels = _listed({int(number): name for number, name in dataset["labels"].items() if structure_named(name)})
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
    if Structure.LIVER not in map(structure_named, dataset["labels"].values()):  # its tumours may be of any organ
        raise TableError(f"{path} names no liver among its labels.")
    return cases_of(path, rows, seed)
