"""What goes into an analysis: volumes, how they were acquired, and the clinical facts."""

import datetime as dt
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from inference.domain.facts import ClinicalFacts
from inference.imaging.grid import Grid, Point

MAX_AXIAL_TILT_DEGREES = 35.0  # a gantry tilts by 30 at most
ADULT_YEARS = 18


class Modality(StrEnum):
    """The modalities that can be analysed."""

    CT = "CT"
    MR = "MR"


class UnreadablePixelsError(Exception):
    """A volume's pixels cannot be decoded, or cannot be an image. The message names no patient."""


@dataclass(frozen=True)
class Frame:
    """One source image of a volume."""

    sop_instance_uid: str
    frame_number: int | None
    """Counted from 1 in a multi-frame instance, else None."""
    instance_number: int | None
    position_mm: Point


@dataclass(frozen=True)
class Acquisition:
    """What the headers say about a volume."""

    series_instance_uid: str = ""
    series_number: int | None = None
    series_description: str = ""
    time: dt.datetime | None = None
    """When the pass began, by the scanner's clock."""
    protocol_name: str = ""
    body_part: str = ""
    manufacturer: str = ""
    frame_of_reference_uid: str = ""
    image_type: tuple[str, ...] = ()
    """In upper case, with whatever else tells the kind of image: the Dixon or complex component, for one."""
    map_unit: str = ""
    """The unit of a map, such as mg/mL. Empty for Hounsfield units and for MR signal."""
    slice_thickness_mm: float | None = None
    acquisition_number: int | None = None
    pass_index: int = 0
    pass_count: int = 1
    """How often its series imaged this place in the same way. The index counts from 0, in the order of the headers."""
    contrast_agent: str = ""
    injection_time: dt.datetime | None = None
    kernel: str = ""
    kvp: float | None = None
    kev: float | None = None
    """The energy of a virtual monoenergetic image."""
    scanning_sequence: tuple[str, ...] = ()
    scan_options: tuple[str, ...] = ()
    is_3d: bool | None = None
    repetition_ms: float | None = None
    echo_ms: float | None = None
    flip_degrees: float | None = None
    field_tesla: float | None = None
    b_value: float | None = None

    def shares_scale_with(self, other: "Acquisition") -> bool:
        """Whether two MR signals can be compared. Philips scales each series by itself."""
        return self.series_instance_uid == other.series_instance_uid or "philips" not in self.manufacturer.lower()


@dataclass(frozen=True, eq=False)
class Volume:
    """One pass, echo or b-value on a regular grid. An axial one runs towards the head, the back and the left."""

    modality: Modality
    grid: Grid
    load: Callable[[], np.ndarray] = field(repr=False)
    acquisition: Acquisition = Acquisition()
    frames: tuple[Frame, ...] = field(default=(), repr=False)
    """In the order of the slices. There is one for each slice, unless the volume has flaws."""
    flaws: tuple[str, ...] = ()
    """Sentences for the report, on missing slices and uneven steps."""
    source_axes: tuple[int, ...] = (0, 1, 2)
    """The array's axes in the order of the source images: across them, down them and along their rows."""
    load_slice: Callable[[int], np.ndarray] | None = field(default=None, repr=False)
    """Decodes one slice alone, where each is one source image."""

    @property
    def key(self) -> str:
        """Names it across analyses, by its middle image."""
        return self._key_of(self.frames[len(self.frames) // 2] if self.frames else None)

    def has_key(self, key: str) -> bool:
        """Whether it is the volume that had this key, also if it has gained or lost images since."""
        return key in map(self._key_of, self.frames or [None])

    def _key_of(self, frame: Frame | None) -> str:
        if frame is None:
            stated = self.acquisition
            return f"{stated.series_instance_uid}/{stated.series_number}/{stated.pass_index}"
        return f"{frame.sop_instance_uid}/{frame.frame_number or 0}"

    @property
    def is_recut(self) -> bool:
        """Whether the source images lie in another plane than the slices."""
        return self.source_axes[0] != 0

    def as_axial(self) -> "Volume":
        """A coronal or sagittal volume in axial slices. Its axes are swapped, and nothing is interpolated."""
        cosines = np.abs(self.grid.axes)
        z = int(cosines[:, 2].argmax())
        y, x = sorted({0, 1, 2} - {z}, key=lambda axis: -cosines[axis, 1])
        shape, spacing_mm, axes = self.grid.shape, self.grid.spacing_mm, self.grid.axes
        grid = Grid(
            (shape[z], shape[y], shape[x]),
            (spacing_mm[z], spacing_mm[y], spacing_mm[x]),
            self.grid.origin_mm,
            (axes[z], axes[y], axes[x]),
        )
        flaw = f"Its images are not axial, and are {spacing_mm[0]:.3g} mm apart. They were recut into axial slices."
        return replace(
            self,
            grid=grid,
            load=lambda: np.ascontiguousarray(self.load().transpose(z, y, x)),
            load_slice=None,
            flaws=(*self.flaws, flaw) if z else self.flaws,
            source_axes=tuple(np.argsort((z, y, x)).tolist()),
        )

    def depth_of(self, points_mm: ArrayLike) -> np.ndarray:
        """Where points lie across the source images, as an index of the array."""
        return self.grid.to_index(points_mm)[..., self.source_axes[0]]

    @property
    def is_axial(self) -> bool:
        normal = np.cross(self.grid.axes[1], self.grid.axes[2])
        return bool(abs(normal[2]) >= np.cos(np.radians(MAX_AXIAL_TILT_DEGREES)))

    @property
    def height_mm(self) -> float:
        return self.grid.shape[0] * self.grid.spacing_mm[0]

    @cached_property
    def pixels(self) -> np.ndarray:
        """Decoded on first use: Hounsfield units on CT, as int16 or float32."""
        return self.load()

    @property
    def is_decoded(self) -> bool:
        return "pixels" in self.__dict__

    def slice_at(self, index: int) -> np.ndarray:
        """One slice of the pixels, without decoding the others if that can be helped."""
        return self.load_slice(index) if self.load_slice and not self.is_decoded else self.pixels[index]

    def release(self) -> None:
        """Frees the decoded pixels. They are decoded again if they are asked for."""
        self.__dict__.pop("pixels", None)


@dataclass(frozen=True)
class Patient:
    """Who a study is of, as far as the analysis needs to know."""

    id: str = ""
    issuer: str = ""
    age_years: float | None = None
    sex: str | None = None
    merged_ids: tuple[tuple[str, str], ...] = ()
    """Other IDs of the same person, each with its issuer."""


@dataclass(frozen=True)
class Study:
    """The volumes of one examination, with the patient and the clinical facts."""

    volumes: tuple[Volume, ...]
    instance_uid: str = ""
    patient: Patient = Patient()
    date: dt.date | None = None
    description: str = ""
    facts: ClinicalFacts = ClinicalFacts()
    body_part: str = ""
    """Every body part that its instances name, scouts among them."""
    latest_time: dt.datetime | None = None
    """When the latest of its series was acquired, by the scanner's clock."""
