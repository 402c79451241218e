"""Each shipped network: its shape, its inputs and how it is trained."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal

import numpy as np

from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.channels import Output, VeinOutput, channel_count
from inference.models.preprocessing import Preprocessing
from inference.training.sampling import lesions, organs
from inference.training.sampling.patches import Patch, Shape
from inference.training.sampling.scans import Scan
from inference.training.segmentation.detection_loss import detection_loss
from inference.training.segmentation.feed import Batches
from inference.training.segmentation.trainer import PatchLoss, half_resolution_loss

CT_WINDOW_HU = (-40.0, 160.0)  # all that the public tumour scans keep
CT_PHASES = ("precontrast", "arterial", "portal", "delayed")
PATCHES_PER_STEP = 2


class Task(Enum):
    """What a network outlines: its number of classes, and the manifest's column with their mask."""

    ORGANS = len(Structure), "mask"
    LESIONS = Output.CONTACT + 1, "mask"
    SEGMENTS = organs.COUINAUD_CLASSES, "segments"
    VEINS = len(VeinOutput), "mask"

    def __init__(self, classes: int, manifest_column: str) -> None:
        self.classes, self.column = classes, manifest_column


@dataclass(frozen=True)
class Recipe:
    """All that defines a network and its training, apart from the cohort."""

    task: Task
    inputs: Preprocessing
    sample: Callable[[Sequence[Scan], Shape, Preprocessing, np.random.Generator], Patch]
    filters: tuple[int, ...]
    patch: Shape
    """At least three slices deep at the lowest level: at two, torch's bfloat16 gradients on the CPU are wrong."""
    settling_patch: Shape
    steps: int
    limits: tuple[str, ...]
    modality: Modality = Modality.CT
    first_kernel: Shape = (3, 3, 3)
    learning_rate: float = 3e-3

    @property
    def learns_from(self) -> set[Modality]:
        """An MR network also learns from CT, redrawn with MR's contrasts."""
        return {self.modality, Modality.CT}

    @property
    def further_phases(self) -> tuple[str, ...]:
        """The phases of a study that it learns from, beside the one that the mask lies on."""
        return CT_PHASES if self.task is Task.ORGANS and self.modality is Modality.CT else self.inputs.phases

    @property
    def learns_veins(self) -> bool:
        """Whether it names the veins and finds their thrombi, which takes masks that exist for CT alone."""
        return self.task is Task.LESIONS and self.modality is Modality.CT

    @property
    def loss(self) -> PatchLoss:
        """What training minimises."""
        return detection_loss if self.task is Task.LESIONS else half_resolution_loss

    @property
    def trained_on(self) -> Literal["patients", "patients and simulation"]:
        return "patients" if self.task is Task.SEGMENTS else "patients and simulation"

    @property
    def network(self) -> dict[str, Any]:
        """The network as a MONAI bundle describes it. Its first stride spares it all work at full resolution."""
        levels = len(self.filters)
        return {
            "_target_": "DynUNet",
            "spatial_dims": 3,
            "in_channels": channel_count(self.inputs),
            "out_channels": max(VeinOutput) + 1 if self.learns_veins else self.task.classes,
            "kernel_size": [list(self.first_kernel)] + [3] * (levels - 1),
            "strides": [[1, 2, 2]] + [2] * (levels - 1),
            "upsample_kernel_size": [2] * (levels - 1),
            "filters": list(self.filters),
            "norm_name": "batch",
            "act_name": "relu",
        }

    def batches(self, scans: Sequence[Scan]) -> Batches:
        def batch(rng: np.random.Generator, settling: bool) -> list[Patch]:
            shape = self.settling_patch if settling else self.patch
            return [self.sample(scans, shape, self.inputs, rng) for _ in range(PATCHES_PER_STEP)]

        return batch


RECIPES = {
    "ct-organs": Recipe(
        Task.ORGANS,
        Preprocessing((4.0, 2.0, 2.0), CT_WINDOW_HU, "hounsfield"),
        organs.ct_organ_patch,
        filters=(16, 32, 64, 128),
        patch=(24, 112, 112),
        settling_patch=(40, 144, 144),
        steps=8800,
        limits=("Portal scans are redrawn to stand in for the other phases. The figures are for the cohort's own.",),
    ),
    "ct-lesions": Recipe(
        Task.LESIONS,
        Preprocessing((2.5, 1.25, 1.25), CT_WINDOW_HU, "hounsfield", CT_PHASES),
        lesions.ct_patch,
        filters=(32, 48, 80, 128),
        first_kernel=(1, 3, 3),
        patch=(24, 96, 96),
        settling_patch=(32, 112, 112),
        steps=25_000,
        limits=(
            "Lesions in phases that the cohort lacks are simulated or redrawn, and their detection is unmeasured.",
            "Thrombi are simulated, apart from those that the cohort marks, and their detection is not validated here.",
        ),
    ),
    "couinaud": Recipe(
        Task.SEGMENTS,
        Preprocessing((5.0, 3.0, 3.0), (-60.0, 60.0), "hounsfield_above_liver"),
        organs.couinaud_patch,
        filters=(16, 32, 64, 96),
        patch=(40, 80, 96),
        settling_patch=(40, 80, 96),
        steps=1200,
        limits=(
            "It always draws eight segments, so it is wrong after a resection.",
            "It has learnt from CT alone. On MR it has been checked only on CT that was redrawn as MR.",
        ),
    ),
    "mr-organs": Recipe(
        Task.ORGANS,
        Preprocessing((4.5, 1.75, 1.75), (0.0, 1.4), "bright_tissue"),
        organs.mr_organ_patch,
        modality=Modality.MR,
        filters=(16, 32, 64, 128),
        patch=(24, 112, 112),
        settling_patch=(24, 144, 144),
        steps=11_600,
        limits=(
            "CT is redrawn to stand in for sequences that the cohort lacks. The figures are for the cohort's own.",
        ),
    ),
    "mr-lesions": Recipe(
        Task.LESIONS,
        Preprocessing((4.0, 1.5, 1.5), (0.0, 3.0), "liver", (*CT_PHASES, "hepatobiliary", "t2", "dwi")),
        lesions.mr_patch,
        modality=Modality.MR,
        filters=(32, 48, 80, 128),
        first_kernel=(1, 3, 3),
        patch=(24, 80, 80),
        settling_patch=(24, 96, 96),
        steps=11_000,
        limits=("Unless a validation on patients is listed, detection has been measured on simulated lesions only.",),
    ),
}
