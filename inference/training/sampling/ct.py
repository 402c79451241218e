"""A scene of CT phases: a study's own, or those that a portal scan is redrawn as."""

from dataclasses import replace

import numpy as np
import torch

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.sampling import contrast
from inference.training.sampling.ascites import ascites
from inference.training.sampling.masses import grow_mass
from inference.training.sampling.patches import noise, soften, thicken
from inference.training.sampling.scans import MOST_LESION_MARK, Scan
from inference.training.sampling.scene import Scene
from inference.training.simulation.tissues import draw_exam

PRE, ARTERIAL, PORTAL, DELAYED = Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED
PROTOCOLS = {
    (PORTAL,): 0.42,
    (PORTAL, ARTERIAL): 0.16,
    (PORTAL, ARTERIAL, PRE): 0.14,
    (PORTAL, DELAYED, ARTERIAL): 0.06,
    (PORTAL, DELAYED, ARTERIAL, PRE): 0.08,
    (PORTAL, PRE): 0.02,
    (PORTAL, DELAYED): 0.01,
    (ARTERIAL,): 0.04,
    (ARTERIAL, PRE): 0.03,
    (DELAYED,): 0.02,
    (PRE,): 0.02,
}
"""How often a portal scan is shown as each. The reference comes first."""
WHOLE_STUDY_SHARE = 0.7


def ct_scene(
    scan: Scan,
    images: dict[Phase, torch.Tensor],
    structures: torch.Tensor,
    marks: torch.Tensor,
    grid: Grid,
    rng: np.random.Generator,
) -> Scene:
    """From what was cut out of `scan`."""
    scanned = set(images)
    if scanned == {PORTAL}:
        if rng.random() < 0.12:
            images[PORTAL], structures, marks = _with_mass(images[PORTAL], structures, marks, grid, rng)
        phases = list(PROTOCOLS)[rng.choice(len(PROTOCOLS), p=list(PROTOCOLS.values()))]
    else:
        offered = scanned | ({DELAYED} if PORTAL in scanned and rng.random() < 0.3 else set())
        phases = tuple(phase for phase in (PORTAL, DELAYED, ARTERIAL, PRE) if phase in offered) or tuple(images)
        if rng.random() > WHOLE_STUDY_SHARE:
            phases = tuple(phase for phase in phases if rng.random() < 0.55) or phases[:1]
    shown = {
        phase: images[phase] if phase in images else _redrawn(images[PORTAL], structures, scan, phase, rng)
        for phase in phases
    }
    lifted = ARTERIAL in shown and ARTERIAL not in scanned and PORTAL in shown and rng.random() < 0.4
    if lifted:
        shown[PORTAL] = _lesions_towards_liver(shown[PORTAL], structures, scan, rng)
    if rng.random() < 0.12:
        fluid, structures = ascites(structures, shown[phases[0]] < 0, grid.spacing_mm, rng)
        marks, water_hu = marks * (fluid < 0.5), rng.uniform(0, 25)
        shown = {
            phase: torch.lerp(image, water_hu + noise(image.shape, 9, rng), fluid) for phase, image in shown.items()
        }
    seed = rng.integers(2**31)  # one patient has the same fat in every phase, and one scanner about the same noise
    varied = {
        phase: contrast.degrade_ct(contrast.vary_liver(image, structures, np.random.default_rng(seed)), rng).numpy()
        for phase, image in shown.items()
    }
    exam = replace(draw_exam(Modality.CT, rng), gain=rng.uniform(35, 80))
    scene = Scene(Modality.CT, grid, varied, structures.byte().numpy(), marks.byte().numpy(), exam, rng.uniform(24, 40))
    if lifted or not scanned <= set(phases):
        scene.doubt_unseen()
    return scene


def _with_mass(
    image: torch.Tensor, structures: torch.Tensor, marks: torch.Tensor, grid: Grid, rng: np.random.Generator
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    image, structures, (marks,), mass = grow_mass(image, structures, grid.spacing_mm, rng.random() < 0.6, rng, marks)
    return image, structures, torch.where(mass, (structures == Structure.LESION) * (MOST_LESION_MARK // 2), marks)


def _redrawn(
    portal: torch.Tensor, structures: torch.Tensor, scan: Scan, phase: Phase, rng: np.random.Generator
) -> torch.Tensor:
    """With noise of its own, as a second pass has."""
    image = contrast.other_ct_phase(soften(portal), structures, scan, phase, rng)
    if phase is PRE and rng.random() < 0.5:
        image = thicken(image)
    return image + noise(image.shape, rng.uniform(3, 14), rng)


def _lesions_towards_liver(
    portal: torch.Tensor, structures: torch.Tensor, scan: Scan, rng: np.random.Generator
) -> torch.Tensor:
    """The public tumours are nearly all dark in the portal phase, and an HCC often is not."""
    lesion = structures == Structure.LESION
    if not lesion.any():
        return portal
    near = soften(soften(lesion.float())).mul(3).clamp(max=1)
    return portal + near * (scan.liver_value - soften(soften(portal))).clamp(min=0) * rng.uniform(0.5, 1.0)
