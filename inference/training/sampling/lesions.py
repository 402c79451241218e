"""What a detector is shown: which scan, where in it, in which phases, and with what added."""

from collections.abc import Sequence

import numpy as np
import torch

from inference.domain.protocol import VENOUS, Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.models.channels import Output, channels
from inference.models.preprocessing import Preprocessing
from inference.training.sampling.ct import ct_scene
from inference.training.sampling.mimics import add_ducts, add_wedge
from inference.training.sampling.mr import mr_scene
from inference.training.sampling.painting import add_lesions
from inference.training.sampling.patches import Patch, Shape, cut_all, grow, soften, thicken
from inference.training.sampling.scans import (
    CAVA,
    PORTAL,
    THROMBUS,
    UNSURE,
    Scan,
    at_vein,
    in_liver,
    is_vein,
    mostly,
)
from inference.training.sampling.scene import Scene
from inference.training.sampling.thrombi import add_inflow, add_mass_beside_vein, add_thrombus

LEAST_LIVER_VOXELS = 8000
MOST_CUTS = 20
DUCTS_SHARE = 0.25
AT_VEIN_SHARE = 0.36
THROMBUS_SHARE, TUMOUR_SHARE, SHAM_SHARE = 0.75, 0.55, 0.12
"""Of the patches at a vein; and of their thrombi."""
CONTACT_VOXELS = (1, 2, 2)
MISREGISTRATION_MM = (1.6, 1.1, 1.1)
BACKGROUND, LIVER, LESION, IN_VEIN, CONTACT, OUTER_VEIN = (1 << output for output in Output)
CLEAR, FILLED, OPEN = range(3)
"""Whether a voxel holds a thrombus."""


def ct_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """A cohort's few multiphase studies are shown as often as nearly all its portal scans together."""
    multiphase = [scan for scan in scans if scan.passes]
    with_veins = [scan for scan in scans if len(scan.vein_points)]
    if with_veins and rng.random() < AT_VEIN_SHARE:
        pools = [
            [scan for scan in with_veins if scan.has_veins],
            [scan for scan in with_veins if scan.passes],
            with_veins,
        ]
        pool = pools[rng.choice(3, p=(0.4, 0.25, 0.35))] or with_veins
        return _patch(pool[rng.integers(len(pool))], scans, Modality.CT, shape, inputs, rng, shows_veins=True)
    if multiphase and rng.random() < 0.42:
        scan = multiphase[rng.integers(len(multiphase))]
    else:
        scan = mostly([scan for scan in scans if not scan.passes] or scans, _has_lesion_masks, 0.92, rng)
    return _patch(scan, scans, Modality.CT, shape, inputs, rng)


def mr_patch(scans: Sequence[Scan], shape: Shape, inputs: Preprocessing, rng: np.random.Generator) -> Patch:
    """An MR scan without lesion masks is taken to have no lesions."""
    hosts = [scan for scan in scans if scan.modality is Modality.MR or not scan.passes] or scans
    scan = mostly(hosts, lambda scan: scan.modality is Modality.MR, 0.65, rng)
    return _patch(scan, scans, Modality.MR, shape, inputs, rng)


def _has_lesion_masks(scan: Scan) -> bool:
    return Structure.LESION in scan.labelled or scan.modality is Modality.MR


def _patch(
    scan: Scan,
    scans: Sequence[Scan],
    modality: Modality,
    shape: Shape,
    inputs: Preprocessing,
    rng: np.random.Generator,
    *,
    shows_veins: bool = False,
) -> Patch:
    for _ in range(MOST_CUTS):
        centre = (at_vein if shows_veins else in_liver)(scan, rng)
        images, structures, marks = cut_all(scan, centre, shape, inputs.spacing_mm, rng)
        if (structures == Structure.LIVER).sum() >= LEAST_LIVER_VOXELS:
            break
    unscanned = {phase: image.isnan() for phase, image in images.items()}
    first = next(iter(images.values()))
    images = {phase: torch.where(unscanned[phase], first, image) for phase, image in images.items()}
    compose = ct_scene if modality is Modality.CT else mr_scene
    scene = compose(scan, images, structures, marks, Grid(shape, inputs.spacing_mm), rng)
    if modality is Modality.CT and not scan.passes and rng.random() < 0.2:
        add_inflow(scene, rng)
    if shows_veins and rng.random() < 0.45:
        add_mass_beside_vein(scene, rng)
    elif _has_lesion_masks(scan):
        multiphase = len(scene.images) > 1
        if rng.random() < DUCTS_SHARE:
            add_ducts(scene, rng)
        if rng.random() < (0.75 if multiphase or modality is Modality.MR else 0.45):
            add_lesions(scene, [donor for donor in scans if donor.modality is Modality.CT and donor.lesions], rng)
        if rng.random() < (0.18 if Phase.ARTERIAL in scene.images else 0.08):
            add_wedge(scene, rng)
    if shows_veins and _fills_veins(scene) and rng.random() < THROMBUS_SHARE:
        add_thrombus(scene, rng, tumour=rng.random() < TUMOUR_SHARE, sham=rng.random() < SHAM_SHARE)
    labels = torch.stack([_allowed(scene, scan), torch.from_numpy(scene.numbers), *_vein_labels(scene)])
    return Patch(_as_registered(scene, unscanned, inputs, rng), labels.long())


def _as_registered(
    scene: Scene, unscanned: dict[Phase, torch.Tensor], inputs: Preprocessing, rng: np.random.Generator
) -> torch.Tensor:
    """The network's channels, after what a coarse matrix, registration and a short scan range do to the phases."""
    reference, volumes, livers = next(iter(scene.images)), {}, {}
    coarse, thick = rng.random() < 0.2, rng.random() < (0.4 if scene.modality is Modality.MR else 0.12)
    for phase, values in scene.images.items():
        image, level = torch.from_numpy(values), scene.level(phase)
        image = thicken(image) if thick or (phase in (Phase.T2, Phase.DWI) and rng.random() < 0.7) else image
        image = soften(image) if coarse or (phase is not reference and rng.random() < 0.3) else image
        if phase is not reference:
            if phase in unscanned:
                image = image.masked_fill(unscanned[phase], torch.nan)
            shifts = rng.normal(0, MISREGISTRATION_MM) * (2.5 if rng.random() < 0.15 else 1) / scene.grid.spacing_mm
            for axis, shift in enumerate(np.round(shifts).astype(int)):
                image = image.index_select(
                    axis, (torch.arange(image.shape[axis]) + shift).clamp(0, image.shape[axis] - 1)
                )
            if rng.random() < 0.06:
                end = rng.integers(len(image))
                image[slice(end) if rng.random() < 0.5 else slice(end, None)] = torch.nan
        volumes[phase] = image
        # The node takes the level of the whole liver, which differs a little from that within a patch.
        livers[phase] = (
            level + rng.normal(0, 3) if scene.modality is Modality.CT else max(level, 0.01) * rng.lognormal(0, 0.15)
        )
    if len(volumes) == 1 and rng.random() < 0.08:
        return channels(
            inputs,
            {Phase.UNDETERMINED: volumes[reference]},
            {Phase.UNDETERMINED: livers[reference]},
            Phase.UNDETERMINED,
        )
    return channels(inputs, volumes, livers, reference)


def _allowed(scene: Scene, scan: Scan) -> torch.Tensor:
    """For each voxel, a bit for every class that its masks do not rule out."""
    structures, marks = torch.from_numpy(scene.structures), torch.from_numpy(scene.marks)
    organ = (structures == Structure.LIVER) | (structures == Structure.LESION)
    knows_veins = scan.has_veins and _fills_veins(scene)
    liver = LIVER | (0 if knows_veins else IN_VEIN) | (0 if _has_lesion_masks(scan) else LESION)
    allowed = torch.where(organ, liver, BACKGROUND).byte()
    if not scan.liver_is_drawn:
        share = soften(soften(thicken(organ.float())))
        allowed[(share > 0.02) & (share < 0.98)] = BACKGROUND | liver
    if scene.modality is Modality.CT:
        _allow_veins(allowed, scene, scan, organ)
    numbers = torch.from_numpy(scene.numbers)
    allowed[numbers > 0] = LESION
    if len(numbers[numbers > 0].unique()) > 1:
        highest, lowest = (grow(each, CONTACT_VOXELS) for each in (numbers, (255 - numbers) * (numbers > 0)))
        allowed[(numbers > 0) & (highest != 255 - lowest)] = CONTACT
    doubtful = (marks == UNSURE) | ((marks == THROMBUS) & (not _fills_veins(scene)))
    allowed[doubtful] |= LIVER | LESION | CONTACT | IN_VEIN | OUTER_VEIN
    return allowed


def _fills_veins(scene: Scene) -> bool:
    return scene.modality is Modality.CT and any(phase in scene.images for phase in VENOUS)


def _allow_veins(allowed: torch.Tensor, scene: Scene, scan: Scan, organ: torch.Tensor) -> None:
    """Outside the liver most masks are the organ network's, so their edges teach nothing."""
    veins = torch.from_numpy(is_vein(scene.marks))
    outer = soften(thicken((veins & ~organ).float()))
    allowed[(outer > 0.1) & ~organ] |= OUTER_VEIN
    if _fills_veins(scene):
        allowed[veins & organ] = IN_VEIN
        allowed[veins & ~organ & (outer > 0.7)] = OUTER_VEIN
        # A mask that draws the portal vein follows it into the liver, and a thrombus may bulge either way.
        either = torch.from_numpy(scene.thrombus | (scene.marks == THROMBUS))
        if Structure.PORTAL_VEIN in scan.labelled:
            either = either | torch.from_numpy(scene.marks == PORTAL)
        allowed[either] = IN_VEIN | OUTER_VEIN


def _vein_labels(scene: Scene) -> tuple[torch.Tensor, torch.Tensor]:
    """Each voxel's kind of vein, from 1 in the order of `VeinOutput`; and whether it holds a thrombus."""
    marks = torch.from_numpy(scene.marks)
    kinds = (marks - (PORTAL - 1)) * ((marks >= PORTAL) & (marks <= CAVA))
    filled = torch.from_numpy(scene.thrombus) | (marks == THROMBUS)
    unknown = (marks == UNSURE) | (filled & (not _fills_veins(scene)))
    return kinds, torch.where(unknown, OPEN, filled * FILLED).byte()
