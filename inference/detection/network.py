"""Runs the lesion network over the registered phases of a liver."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from inference.detection.shading import without_shading
from inference.domain.aligned import AlignedStudy, AlignedVolume
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.imaging.cores import side_by_side
from inference.imaging.grid import Box
from inference.imaging.resizing import resize
from inference.models.channels import Output, VeinOutput, channels
from inference.models.segmenter import Segmenter, log_odds, most_likely

READ = (
    Phase.PORTAL,
    Phase.DELAYED,
    Phase.TRANSITIONAL,
    Phase.HEPATOBILIARY,
    Phase.ARTERIAL,
    Phase.PRECONTRAST,
    Phase.IN_PHASE,
    Phase.T2,
    Phase.DWI,
)
"""The phases that are read beside the reference."""


@dataclass(frozen=True, eq=False)
class PhaseStack:
    """One pass of each phase on the network's grid, the reference first. They are NaN where they do not reach."""

    volumes: dict[Phase, np.ndarray]
    livers: dict[Phase, float]
    """The median of the liver in each."""

    @classmethod
    def of(cls, aligned: AlignedStudy, box: Box, liver: np.ndarray) -> "PhaseStack":
        """`liver` is a mask of plain liver, which covers `box` at the network's spacing."""

        def read(volume: AlignedVolume) -> tuple[np.ndarray, float | None]:
            values = resize(volume.values[box], liver.shape)
            if aligned.modality is Modality.MR:
                values = without_shading(values, liver)
            if (seen := liver & ~np.isnan(values)).any():
                return values, float(np.median(values[seen]))
            return values, float(np.median(values)) if volume is aligned.reference else None

        passes = list(dict.fromkeys((aligned.reference, *filter(None, map(aligned.best, READ)))))
        volumes, livers = {}, {}
        for volume, (values, level) in zip(passes, side_by_side(read, passes), strict=True):
            if level is not None:
                volumes[volume.call.phase], livers[volume.call.phase] = values, level
        return cls(volumes, livers)

    def only(self, phases: Collection[Phase], box: Box = (slice(None),) * 3) -> "PhaseStack":
        """A part of some of the phases."""
        return replace(self, volumes={phase: self.volumes[phase][box] for phase in self.volumes if phase in phases})


@dataclass(frozen=True, eq=False)
class VeinOdds:
    """The log-odds of a vein within the liver, of any vein, and of a thrombus; and the `VeinKind` that is likeliest."""

    inner: np.ndarray
    any: np.ndarray
    thrombus: np.ndarray
    kinds: np.ndarray


@dataclass(frozen=True, eq=False)
class Odds:
    """The network's log-odds, on the grid of its input."""

    liver: np.ndarray
    """With its lesions and veins."""
    lesion: np.ndarray
    contact: np.ndarray | None = None
    """That a voxel of a lesion touches another lesion."""
    veins: VeinOdds | None = None


def read_phases(segmenter: Segmenter, stack: PhaseStack, *, with_veins: bool = False) -> Odds:
    """One pass of the network over all of the stack's phases."""
    reference = next(iter(stack.volumes))

    def to_channels(volumes: torch.Tensor) -> torch.Tensor:
        return channels(segmenter.inputs, dict(zip(stack.volumes, volumes, strict=True)), stack.livers, reference)

    outputs = segmenter.logits(torch.from_numpy(np.stack(list(stack.volumes.values()))), to_channels)
    logits, shape = outputs[: len(Output)], stack.volumes[reference].shape

    def odds(of: torch.Tensor, *groups: Collection[int]) -> list[np.ndarray]:
        return side_by_side(partial(resize, shape=shape), log_odds(of, *groups))

    in_liver = range(Output.LIVER, min(len(logits), Output.OUTER_VEIN))
    in_lesion = [Output.LESION, Output.CONTACT]
    liver, lesion = odds(logits, in_liver, in_lesion)
    if len(logits) <= Output.CONTACT:
        return Odds(liver, lesion)
    contact = resize((logits[Output.CONTACT] - logits[Output.LESION]).numpy(), shape)
    if not with_veins or len(outputs) <= VeinOutput.THROMBUS:
        return Odds(liver, lesion, contact)
    inner, anywhere = odds(logits, [Output.VEIN], [Output.VEIN, Output.OUTER_VEIN])
    thrombus = resize(outputs[VeinOutput.THROMBUS].numpy(), shape)
    kinds = most_likely(outputs[VeinOutput.PORTAL : VeinOutput.THROMBUS], shape[1:]) + 1
    return Odds(liver, lesion, contact, VeinOdds(inner, anywhere, thrombus, kinds))
