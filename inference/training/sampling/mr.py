"""A scene of MR sequences: a study's own, and those that they or a CT scan are redrawn as."""

import numpy as np
import torch

from inference.domain.protocol import Agent, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.sampling import contrast
from inference.training.sampling.ascites import ascites
from inference.training.sampling.patches import noise, smooth_field, soften, thicken
from inference.training.sampling.scans import Scan
from inference.training.sampling.scene import Scene
from inference.training.simulation.kinds import LesionKind, draw_design
from inference.training.simulation.tissues import Moment, ScanConditions, draw_exam

WATERY = (Phase.T2, Phase.DWI)
DYNAMIC = (Phase.PORTAL, Phase.DELAYED, Phase.HEPATOBILIARY, Phase.ARTERIAL, Phase.PRECONTRAST)
"""In the order in which they serve as the reference."""
VESSEL_RATIOS = {
    Phase.PRECONTRAST: (0.4, 0.8),
    Phase.ARTERIAL: (0.5, 1.8),
    Phase.PORTAL: (1.2, 1.9),
    Phase.DELAYED: (0.8, 1.6),
    Phase.HEPATOBILIARY: (0.3, 0.75),
    Phase.T2: (0.3, 2.8),
    Phase.DWI: (0.2, 0.9),
}
"""The signal of a vein over that of the liver."""


def mr_scene(
    scan: Scan,
    images: dict[Phase, torch.Tensor],
    structures: torch.Tensor,
    marks: torch.Tensor,
    grid: Grid,
    rng: np.random.Generator,
) -> Scene:
    """From what was cut out of `scan`."""
    from_ct = scan.modality is Modality.CT
    own = [] if from_ct else list(images)
    phases = own if own and rng.random() < (0.35 if scan.passes else 0.8) else _protocol(own, rng)
    agent = Agent.GADOXETATE if Phase.HEPATOBILIARY in phases else Agent.EXTRACELLULAR
    exam = draw_exam(Modality.MR, rng, agent)
    if from_ct:
        shown = _from_ct(next(iter(images.values())), structures, scan, phases, exam, rng)
    else:
        scaled = {phase: image / _level(image, structures) / 2 for phase, image in images.items()}
        shown = {phase: scaled[phase] if phase in own else _from_mr(scaled, structures, phase, rng) for phase in phases}
    if rng.random() < 0.08:
        fluid, structures = ascites(structures, structures < 0, grid.spacing_mm, rng)
        marks = marks * (fluid < 0.5)
        for phase, image in shown.items():
            shown[phase] = torch.lerp(
                image, torch.tensor(rng.uniform(*((1, 2.5) if phase is Phase.T2 else (0.05, 0.3)))), fluid
            )
    coil = contrast.coil_shading(structures.shape, rng)
    varied = {phase: contrast.degrade_mr(image * coil, rng).numpy() for phase, image in shown.items()}
    scene = Scene(Modality.MR, grid, varied, structures.byte().numpy(), marks.byte().numpy(), exam, rng.uniform(26, 40))
    scene.doubt_unseen()
    return scene


def _level(image: torch.Tensor, structures: torch.Tensor) -> torch.Tensor:
    """The liver's median. The patch's mean stands in where there is no liver, or it gives no signal."""
    level = image[structures == Structure.LIVER].median()
    return level if level > 0 else image.abs().mean().clamp(min=1e-3)


def _protocol(own: list[Phase], rng: np.random.Generator) -> list[Phase]:
    """T1-weighted images are never made of a T2-weighted one."""
    offered = WATERY if own and set(own) <= set(WATERY) else (*DYNAMIC, *WATERY)
    if rng.random() < 0.3:
        return [offered[rng.integers(max(len(offered) - 1, 1))]]
    shares = {Phase.HEPATOBILIARY: 0.35, Phase.DWI: 0.6, Phase.DELAYED: 0.6, Phase.PRECONTRAST: 0.6}
    return [phase for phase in offered if rng.random() < shares.get(phase, 0.8)] or [offered[0]]


def _from_ct(
    portal: torch.Tensor,
    structures: torch.Tensor,
    scan: Scan,
    phases: list[Phase],
    exam: ScanConditions,
    rng: np.random.Generator,
) -> dict[Phase, torch.Tensor]:
    """The real lesions keep their shape and texture, and get the signals of one drawn tissue."""
    lesion = soften((structures == Structure.LESION).float())
    body = draw_design(rng, LesionKind.HYPOVASCULAR_METASTASIS if rng.random() < 0.4 else None).body
    smooth = soften(portal)
    texture = (smooth - (smooth * lesion).sum() / lesion.sum().clamp(min=1)).clamp(-60, 60) / 120
    drawn = {}
    for phase in phases:
        image = contrast.ct_as_mr(portal, structures, scan, rng, rng.uniform(*VESSEL_RATIOS[phase]))
        level = _level(image, structures)
        ratio = exam.beside_liver(body, Moment(phase), 1.0) * (1 + (-texture if phase in WATERY else texture))
        drawn[phase] = torch.lerp(image / level, ratio, lesion) / 2 + noise(image.shape, rng.uniform(0.01, 0.04), rng)
    return drawn


def _from_mr(
    images: dict[Phase, torch.Tensor], structures: torch.Tensor, phase: Phase, rng: np.random.Generator
) -> torch.Tensor:
    """From the sequence that is most like it. The liver's level is a half in all of them."""
    source = min(images, key=lambda other: (other in WATERY) != (phase in WATERY))
    image, liver = soften(images[source]), soften((structures == Structure.LIVER).float())
    wide = soften(soften(soften(soften(image * liver)))) / soften(soften(soften(soften(liver)))).clamp(min=0.05)
    level = _local_mean(image, liver).lerp(wide, 0.2)
    vessels = ((image / level - 1).abs() - 0.06).clamp(0, 0.4) / 0.4 * (liver > 0.9)
    ratio = rng.uniform(*VESSEL_RATIOS[phase]) + (phase is Phase.ARTERIAL) * 0.4 * smooth_field(image.shape, 4, rng)
    image = contrast.other_mr_sequence(torch.lerp(image, level * ratio.clamp(min=0.2), vessels), structures, rng)
    if phase is Phase.DWI:
        image = soften(thicken(image))
    return image.abs() + noise(image.shape, rng.uniform(0.01, 0.08 if phase is Phase.DWI else 0.04), rng)


def _local_mean(image: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    coarse = torch.nn.functional.adaptive_avg_pool2d(torch.stack([image * weight, weight], 1), 5)
    total, weights = torch.nn.functional.interpolate(coarse, image.shape[1:], mode="bilinear").unbind(1)
    return (total + 0.005) / (weights + 0.01)
