"""Adds simulated lesions and ducts to a training patch, and labels what can be seen."""

from dataclasses import dataclass

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.models.preprocessing import Preprocessing
from inference.training.simulation.ducts import insert_ducts
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.patch import SHARP, Blur, Insertion, insert_lesion

COMMONEST_KIND = {Phase.PORTAL: LesionKind.HYPOVASCULAR_METASTASIS, Phase.ARTERIAL: LesionKind.HCC}
UNSEEN_CONTRAST_TO_NOISE = 0.5
LEAST_CONTRAST_HU = 14.0
"""Healthy liver varies by nearly as much from lobe to lobe."""
BULGES = 1.5
"""In widths of the duct. A smaller lesion within a duct could not be told from it."""

Drawn = tuple[torch.Tensor, torch.Tensor]
"""The image and its labels."""


def slice_blur(slice_ratio: float, rng: np.random.Generator) -> Blur:
    """What slices this many times as thick as a patch's add, once they are interpolated; and a soft matrix."""
    in_plane = rng.uniform(0, 0.7)
    return float(np.sqrt(max(slice_ratio**2 / 4 - 1 / 12, 0))), in_plane, in_plane


@dataclass(frozen=True)
class Painter:
    inputs: Preprocessing
    modality: Modality
    phase: Phase
    rng: np.random.Generator
    blur: Blur = SHARP

    def ducts(self, image: torch.Tensor, labels: torch.Tensor) -> Drawn:
        """They count as liver. Often a lesion sits on them, as a tumour that blocks them does, and must be found."""
        rng, spacing_mm = self.rng, self.inputs.spacing_mm
        ducts = insert_ducts(image.numpy(), labels.numpy(), spacing_mm, self.modality, self.phase, rng, blur=self.blur)
        if ducts is None or not ducts.mask.any():
            return image, labels
        image = torch.from_numpy(ducts.image)
        if rng.random() < 0.5:
            return image, labels
        centre = ducts.confluence if rng.random() < 0.5 else rng.choice(np.argwhere(ducts.mask))
        return self._lesion(image, labels, (max(BULGES * ducts.width_mm, 10), 45), centre)

    def lesions(self, image: torch.Tensor, labels: torch.Tensor, sizes_mm: tuple[float, float]) -> Drawn:
        for _ in range(self.rng.integers(1, 4)):
            image, labels = self._lesion(image, labels, sizes_mm)
        return image, labels

    def _lesion(
        self, image: torch.Tensor, labels: torch.Tensor, sizes_mm: tuple[float, float], centre: np.ndarray | None = None
    ) -> Drawn:
        """A lesion too faint to see goes in unmarked, so that traces of the insertion itself are no clue."""
        rng, spacing_mm = self.rng, self.inputs.spacing_mm
        kind = COMMONEST_KIND.get(self.phase) if rng.random() < 0.5 else None
        design = draw_design(rng, kind, np.exp(rng.uniform(*np.log(sizes_mm))))
        made = insert_lesion(
            image.numpy(), labels.numpy(), spacing_mm, self.modality, self.phase, rng, design, centre, self.blur
        )
        if made is None:
            return image, labels
        visible = made.visible and (self.modality is Modality.MR or self._shows_in_window(made))
        if visible or made.contrast < UNSEEN_CONTRAST_TO_NOISE * made.noise_sd:
            image, labels = torch.from_numpy(made.image), torch.from_numpy(made.labels)
        if visible:
            labels[torch.from_numpy(made.mask)] = Structure.LESION
        return image, labels

    def _shows_in_window(self, made: Insertion) -> bool:
        brightest = self.inputs.window[1]
        saturated = np.median(made.image[made.mask]) >= brightest and made.liver_value + 2 * made.noise_sd > brightest
        return made.contrast >= LEAST_CONTRAST_HU and not saturated
