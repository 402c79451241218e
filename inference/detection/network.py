"""Runs the lesion network over the registered phases of a liver."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import torch

from inference.detection.shading import without_shading
from inference.domain.aligned import AlignedStudy
from inference.domain.protocol import Phase
from inference.domain.study import Modality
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
        volumes: dict[Phase, np.ndarray] = {}
        livers: dict[Phase, float] = {}
        for volume in (aligned.reference, *filter(None, map(aligned.best, READ))):
            if (phase := volume.call.phase) not in volumes:
                values = resize(volume.values[box], liver.shape)
                if aligned.modality is Modality.MR:
                    values = without_shading(values, liver)
                if (seen := liver & ~np.isnan(values)).any() or not volumes:
                    volumes[phase], livers[phase] = values, float(np.median(values[seen] if seen.any() else values))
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
    volumes = {phase: torch.from_numpy(values) for phase, values in stack.volumes.items()}
    reference = next(iter(volumes))
    outputs = segmenter.logits(channels(segmenter.inputs, volumes, stack.livers, reference))
    logits, shape = outputs[: len(Output)], stack.volumes[reference].shape

    def odds(of: torch.Tensor, *classes: int) -> np.ndarray:
        return resize(log_odds(of, *classes), shape)

    liver = odds(logits, *range(Output.LIVER, min(len(logits), Output.OUTER_VEIN)))
    if len(logits) <= Output.CONTACT:
        return Odds(liver, odds(logits, Output.LESION))
    veins = None
    if with_veins and len(outputs) > VeinOutput.THROMBUS:
        veins = VeinOdds(
            odds(logits, Output.VEIN),
            odds(logits, Output.VEIN, Output.OUTER_VEIN),
            resize(outputs[VeinOutput.THROMBUS].numpy(), shape),
            most_likely(outputs[VeinOutput.PORTAL : VeinOutput.THROMBUS], shape[1:]) + 1,
        )
    lesion = [Output.LESION, Output.CONTACT]
    return Odds(liver, odds(logits, *lesion), odds(logits[lesion], 1), veins)
