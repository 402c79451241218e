"""The source images of the reference volume, and where points and masks lie on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pydicom.dataset import Dataset

from dicom_node.reading.attributes import Attributes
from dicom_node.reading.images import geometry_of
from dicom_node.reading.studies import SourceStudy
from inference.domain.study import Frame, Volume
from inference.imaging.grid import Grid, Point


@dataclass(frozen=True, eq=False)
class Stack:
    """The images as they were sent. A volume's array may be flipped or turned against them, and fills their gaps."""

    volume: Volume
    source: SourceStudy

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self.volume.frames

    @cached_property
    def instances(self) -> list[Dataset]:
        return [self.source.headers[uid] for uid in dict.fromkeys(frame.sop_instance_uid for frame in self.frames)]

    @property
    def matrix(self) -> tuple[int, int]:
        return self.instances[0].Rows, self.instances[0].Columns

    @property
    def pixel_spacing_mm(self) -> np.ndarray:
        return np.array(self._geometry[0])

    @property
    def orientation(self) -> np.ndarray:
        """Of the first image. The others may differ from it in the last decimals."""
        return np.array(self._geometry[1])

    def header(self, frame: Frame) -> Dataset:
        return self.source.headers[frame.sop_instance_uid]

    def frame_at(self, point_mm: Point) -> Frame:
        return self.frames[int(np.abs(self._depths - self.volume.depth_of(point_mm)).argmin())]

    def image_coordinates(self, point_mm: Point, frame: Frame) -> tuple[float, float]:
        """Column and row as an SR counts them, from the outer corner of the first pixel."""
        offset_mm = self.orientation.reshape(2, 3) @ np.subtract(point_mm, frame.position_mm)
        column, row = np.clip(offset_mm / self.pixel_spacing_mm[::-1] + 0.5, 0, self.matrix[::-1]).tolist()
        return column, row

    def lay(self, labels: np.ndarray, grid: Grid) -> np.ndarray:
        """Labels on a crop of the volume's grid, as one plane for each frame."""
        whole = np.zeros(self.volume.grid.shape, labels.dtype)
        corner = self.volume.grid.to_index(grid.origin_mm).round().astype(int)
        whole[tuple(slice(start, start + size) for start, size in zip(corner, labels.shape, strict=True))] = labels
        return self.source.as_stored(self.volume, whole)

    @cached_property
    def _depths(self) -> np.ndarray:
        return self.volume.depth_of([frame.position_mm for frame in self.frames])

    @cached_property
    def _geometry(self) -> tuple[tuple[float, ...], ...]:
        first = self.frames[0]
        stated = Attributes.of(self.header(first))
        return geometry_of(stated.frames()[first.frame_number - 1] if first.frame_number else stated)
