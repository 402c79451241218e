"""What each kind of lesion is made of. The ranges follow the textbook appearances, and are not fitted to patients."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from numpy.random import Generator

from inference.domain.lesion import Feature, LesionType
from inference.training.simulation.fields import Waves, seed
from inference.training.simulation.shapes import LesionRegion, LesionShape, core, draw_outline, patches, rim, sheets
from inference.training.simulation.tissues import AORTA, LIVER, LIVER_HU, Tissue

SMALLEST_MM, LARGEST_MM = 5.0, 150.0
USUAL_GAIN_HU = 55.0
USUAL_GAIN_MR = 0.8


class LesionKind(StrEnum):
    HCC = "hcc"
    HCC_WITH_CAPSULE = "hcc_with_capsule"
    HCC_WITHOUT_WASHOUT = "hcc_without_washout"
    MOSAIC_HCC = "mosaic_hcc"
    HYPOVASCULAR_METASTASIS = "hypovascular_metastasis"
    HYPERVASCULAR_METASTASIS = "hypervascular_metastasis"
    RIM_METASTASIS = "rim_metastasis"
    HAEMANGIOMA = "haemangioma"
    CYST = "cyst"
    ADENOMA = "adenoma"
    FNH = "fnh"
    ABSCESS = "abscess"


Layer = tuple[Tissue, LesionRegion]


@dataclass(frozen=True)
class Design:
    """A lesion before it is placed: a body, and layers that are painted over it in order."""

    kind: LesionKind
    type: LesionType
    outline: LesionShape
    body: Tissue
    layers: tuple[Layer, ...] = ()
    structure: frozenset[Feature] = frozenset()
    """The features that its layers were made to show."""
    push: float = 0.0
    """The share of its radius by which it has pushed the liver aside."""

    @property
    def tissues(self) -> tuple[Tissue, ...]:
        return self.body, *(tissue for tissue, _ in self.layers)


def draw_design(
    rng: Generator, kind: LesionKind | None = None, diameter_mm: float | None = None, conspicuity: float | None = None
) -> Design:
    """What is not given is drawn. A `conspicuity` of 1 is a textbook lesion; drawn ones go down to a faint 0.4."""
    kind = kind or list(LesionKind)[rng.integers(len(LesionKind))]
    if diameter_mm is None:
        diameter_mm = float(np.clip(rng.lognormal(np.log(22), 0.75), SMALLEST_MM, LARGEST_MM))
    if not SMALLEST_MM <= diameter_mm <= LARGEST_MM:
        raise ValueError(f"A simulated lesion measures {SMALLEST_MM:g} to {LARGEST_MM:g} mm, not {diameter_mm:g}.")
    strength = rng.triangular(0.4, 0.9, 1.35) if conspicuity is None else conspicuity
    return _DESIGNERS[kind](kind, diameter_mm, strength, rng)


def draw_hcc(rng: Generator, diameter_mm: float, *, aphe: bool, washout: bool, capsule: bool) -> Design:
    """An HCC with any combination of the three major features."""
    kind = LesionKind.HCC if washout else LesionKind.HCC_WITHOUT_WASHOUT
    return _hcc(kind, diameter_mm, rng.uniform(0.7, 1.3), rng, aphe=aphe, capsule=capsule)


def _hcc(
    kind: LesionKind, size_mm: float, strength: float, rng: Generator, *, aphe: bool = True, capsule: bool = False
) -> Design:
    arterial = rng.uniform(0.5, 1.2) if aphe else rng.uniform(-0.05, 0.02)
    contrast = np.array([arterial, rng.uniform(-0.45, -0.17), rng.uniform(-0.45, -0.27)])
    if kind is LesionKind.HCC_WITHOUT_WASHOUT:
        contrast[1:] = rng.uniform(0, 0.15), rng.uniform(0, 0.06)
    body = replace(
        solid(rng.uniform(41, 56), contrast * strength, rng.uniform(1.15, 1.9), rng.uniform(800, 1080), rng),
        fat_fraction=rng.uniform(0.1, 0.2) if rng.random() < 0.15 else 0.0,
        uptake=rng.uniform(0.9, 1.2) if rng.random() < 0.08 else rng.uniform(0, 0.3),
    )
    layers = [_mottle(body, size_mm, rng)]
    if aphe and size_mm > rng.uniform(40, 90):
        arteries = replace(body, enhancement=tuple(np.add(body.enhancement, (rng.uniform(0.8, 2), 0.35, 0.1))))
        layers.insert(0, (arteries, sheets(rng.uniform(25, 45), rng.uniform(0.3, 1.5), rng)))
    if kind is LesionKind.MOSAIC_HCC:
        for dimming in (rng.uniform(0.5, 0.75), rng.uniform(0.75, 0.9)):
            layers.append((_dimmed(body, dimming), patches(max(9, size_mm * rng.uniform(0.3, 0.6)), 0.5, 0.7, rng)))
    if kind is not LesionKind.HCC_WITHOUT_WASHOUT:
        layers += necrosis(size_mm, 65, 0.27, rng)
    encapsulated = (
        capsule or kind is LesionKind.HCC_WITH_CAPSULE or (kind is LesionKind.MOSAIC_HCC and rng.random() < 0.5)
    )
    if encapsulated:
        fibrous = np.array([0, rng.uniform(0.25, 0.5), rng.uniform(0.5, 0.85)]) * strength
        thickness_mm = min(rng.uniform(1.8, 2.8) + size_mm / 80, size_mm / 6)
        layers.append((solid(44, fibrous, 0.9, 1100, rng), rim(thickness_mm, 0.12, 0, rng)))
    irregularity = rng.uniform(0, 0.4 if encapsulated else 0.9)
    outline = draw_outline(size_mm, irregularity, 0 if encapsulated else _margin_mm(size_mm, rng), rng)
    structure = frozenset({Feature.CAPSULE} if encapsulated else ())
    return Design(kind, LesionType.HCC, outline, body, tuple(layers), structure, rng.uniform(0.1, 0.3))


def _metastasis(kind: LesionKind, size_mm: float, strength: float, rng: Generator) -> Design:
    if kind is LesionKind.HYPERVASCULAR_METASTASIS:
        contrast = np.array([rng.uniform(0.5, 1.2), rng.uniform(-0.5, 0.1), rng.uniform(-0.35, -0.05)]) * strength
    else:
        contrast = np.array([rng.uniform(-0.3, -0.15), rng.uniform(-1.8, -0.4), rng.uniform(-0.45, -0.2)]) * strength
    body = solid(rng.uniform(30, 47), contrast, rng.uniform(1.6, 2.6), rng.uniform(700, 1050), rng)
    body = replace(body, t1=body.t1 - rng.uniform(0, 0.12))
    layers, structure = [_mottle(body, size_mm, rng)], set()
    if kind is LesionKind.RIM_METASTASIS:
        late = rng.uniform(-0.35, -0.2) if rng.random() < 0.4 else rng.uniform(0, 0.12)
        edge = np.array([rng.uniform(0.45, 0.9) * strength, rng.uniform(-0.2, 0.15), late])
        thickness_mm = min(rng.uniform(2, 3.5) + size_mm / 18, size_mm / 5)
        structure.add(Feature.RIM_APHE)
        if late < 0:  # a fibrous centre holds the agent while the cellular edge loses it
            body = replace(body, enhancement=(*body.enhancement[:2], rng.uniform(1.05, 1.25)))
            layers = [_mottle(body, size_mm, rng)]
            structure |= {Feature.PERIPHERAL_WASHOUT, Feature.DELAYED_CENTRAL_ENHANCEMENT}
        layers.append((solid(46, edge, 1.6, 750, rng), rim(thickness_mm, 0.25, thickness_mm * 0.7, rng)))
    elif kind is LesionKind.HYPOVASCULAR_METASTASIS and rng.random() < 0.5:
        living = solid(47, contrast * rng.uniform(0.4, 0.7), 1.6, 800, rng)
        layers.append((living, rim(size_mm / 12, 0.9, size_mm / 8, rng)))
    if Feature.DELAYED_CENTRAL_ENHANCEMENT not in structure:
        layers += necrosis(size_mm, 40, 0.14, rng)
    outline = draw_outline(size_mm, rng.uniform(0.1, 1), _margin_mm(size_mm, rng), rng)
    return Design(kind, LesionType.METASTASIS, outline, body, tuple(layers), frozenset(structure), rng.uniform(0, 0.2))


def _haemangioma(kind: LesionKind, size_mm: float, strength: float, rng: Generator) -> Design:
    """Pools of blood fill from nodules at the edge towards the centre. A small one may fill at once."""
    hu, t2, dwi, adc = rng.uniform((36, 3.2, 1.4, 1700), (46, 4.6, 2.6, 2400))
    pool = Tissue(hu, t1=AORTA.t1, t2=t2, dwi=dwi, adc=adc)
    arterial, portal, delayed = np.array(AORTA.enhancement) * (rng.uniform(0.45, 0.8), rng.uniform(0.85, 1), 1)
    outline = draw_outline(size_mm, rng.uniform(0.1, 0.7), 0, rng)
    first = replace(pool, enhancement=(arterial * min(strength, 1), portal, delayed))
    if size_mm < 15 and rng.random() < 0.3:
        return Design(kind, LesionType.HAEMANGIOMA, outline, first)
    radius_mm, speed = size_mm / 2, rng.uniform(0.7, 1.3)
    nodules = Waves(8 + radius_mm * rng.uniform(0.3, 0.5), seed(rng), 0.12)
    wobble_mm = 1.5 + 0.2 * radius_mm
    stages = (
        (replace(pool, enhancement=(0.03, 0.2, delayed)), 0.6 * speed * min(radius_mm, 30)),
        (replace(pool, enhancement=(0.1, portal, delayed)), 0.14 * speed * radius_mm),
        (first, -0.3 * wobble_mm),
    )
    layers = tuple((tissue, LesionRegion(-1, reach_mm, wobble_mm, nodules, 2)) for tissue, reach_mm in stages)
    body = replace(pool, enhancement=(0.02, 0.08, 0.3))
    structure = frozenset({Feature.PERIPHERAL_NODULAR_ENHANCEMENT})
    return Design(kind, LesionType.HAEMANGIOMA, outline, body, layers, structure, rng.uniform(0, 0.1))


def _cyst(kind: LesionKind, size_mm: float, strength: float, rng: Generator) -> Design:
    outline = draw_outline(size_mm, rng.uniform(0, 0.3), 0, rng)
    return Design(kind, LesionType.CYST, outline, _fluid(rng.uniform(0, 14), rng), push=rng.uniform(0.1, 0.3))


def _adenoma(kind: LesionKind, size_mm: float, strength: float, rng: Generator) -> Design:
    fatty = rng.random() < 0.45  # the HNF1α subtype; the inflammatory one stays bright, and is bright on T2
    if fatty:
        contrast = np.array([rng.uniform(0.2, 0.5), rng.uniform(-0.35, -0.05), rng.uniform(-0.3, -0.05)]) * strength
        body = solid(rng.uniform(22, 42), contrast, rng.uniform(0.9, 1.25), rng.uniform(1000, 1300), rng)
        body = replace(body, t1=rng.uniform(0.95, 1.15), fat_fraction=rng.uniform(0.15, 0.35))
    else:
        contrast = np.array([rng.uniform(0.55, 1.0), rng.uniform(0.05, 0.3), rng.uniform(0.02, 0.2)]) * strength
        body = solid(rng.uniform(47, 58), contrast, rng.uniform(1.4, 2.1), rng.uniform(1100, 1450), rng)
    body = replace(body, uptake=rng.uniform(0.05, 0.45))
    layers = (_mottle(body, size_mm, rng), *necrosis(size_mm, 90, 0.27, rng))
    outline = draw_outline(size_mm, rng.uniform(0, 0.35), rng.uniform(0, 2), rng)
    return Design(kind, LesionType.ADENOMA, outline, body, layers, push=rng.uniform(0.1, 0.25))


def _fnh(kind: LesionKind, size_mm: float, strength: float, rng: Generator) -> Design:
    contrast = np.array([rng.uniform(0.8, 1.4), rng.uniform(0.02, 0.22), rng.uniform(0, 0.08)]) * strength
    body = solid(rng.uniform(49, 56), contrast, rng.uniform(1.0, 1.3), rng.uniform(1120, 1400), rng)
    body = replace(body, uptake=rng.uniform(1.0, 1.3))
    scar = Tissue(38, (0.2, 0.8, 1.3), t1=0.65, t2=2.3, dwi=1.2, adc=1600)
    scarred = size_mm > 20 and rng.random() < 0.7
    layers = ((scar, core(0.3 * size_mm, 0.04 * size_mm, 3.5, rng)),) if scarred else ()
    outline = draw_outline(size_mm, rng.uniform(0.2, 0.6), rng.uniform(0, 1.5), rng)
    return Design(kind, LesionType.BENIGN, outline, body, layers, push=rng.uniform(0.05, 0.2))


def _abscess(kind: LesionKind, size_mm: float, strength: float, rng: Generator) -> Design:
    """Pus, in one or several chambers, within an enhancing wall and a band of oedema."""
    pus = Tissue(
        rng.uniform(12, 32), t1=0.5, t2=rng.uniform(2.8, 4.2), dwi=rng.uniform(3, 5), adc=rng.uniform(500, 850)
    )
    wall = solid(42, np.array([rng.uniform(0.3, 0.7), rng.uniform(0.1, 0.45), 0.45]) * strength, 1.7, 1250, rng)
    oedema = solid(42, np.array([-0.12, rng.uniform(-0.5, -0.2), 0.02]), 2.0, 1550, rng)
    band_mm = min(rng.uniform(1.5, 3) + size_mm / 25, size_mm / 9)
    wall_mm = min(rng.uniform(2, 4), size_mm / 8)
    layers = [(wall, rim(band_mm + wall_mm, 0.1, 1, rng)), (oedema, rim(band_mm, 0.2, 1, rng))]
    if size_mm > 30 and rng.random() < 0.5:
        layers.insert(0, (wall, sheets(size_mm / 1.3, 2.5, rng)))
    outline = draw_outline(size_mm, rng.uniform(0.2, 0.9), min(rng.uniform(2, 6), size_mm / 6), rng)
    return Design(kind, LesionType.ABSCESS, outline, pus, tuple(layers), frozenset({Feature.RIM_APHE}), 0.1)


def solid(hu: float, contrast: np.ndarray, t2: float, adc: float, rng: Generator) -> Tissue:
    """A tissue that differs from the liver by `contrast` in the three enhanced phases, on CT and MR alike."""
    unenhanced = (hu - LIVER_HU) / USUAL_GAIN_HU
    enhancement = np.maximum(LIVER.enhancement + contrast - unenhanced, (0.05, 0.2, 0.25))
    dwi = t2**0.6 * np.exp((LIVER.adc - adc) * 0.0008) * rng.uniform(1, 1.25)  # at a b-value of 800 s/mm²
    return Tissue(hu, tuple(enhancement), 1 + USUAL_GAIN_MR * unenhanced, t2, dwi, adc)


def _fluid(hu: float, rng: Generator) -> Tissue:
    t1, t2, dwi, adc = rng.uniform((0.28, 4.2, 0.5, 2600), (0.48, 6.5, 1.1, 3200))
    return Tissue(hu, t1=t1, t2=t2, dwi=dwi, adc=adc)


def _dimmed(tissue: Tissue, share: float) -> Tissue:
    """The same tissue with less blood supply and more water."""
    enhancement = np.array(tissue.enhancement) * share ** np.array([1.4, 0.8, 0.5])
    loss = 1 - share
    return replace(tissue, hu=tissue.hu - 12 * loss, enhancement=tuple(enhancement), t2=tissue.t2 * (1 + 0.6 * loss))


def _mottle(body: Tissue, size_mm: float, rng: Generator) -> Layer:
    unevenness = rng.uniform(0.3, 1) * min(0.12 + size_mm / 180, 0.45)
    portal = body.enhancement[1] - LIVER.enhancement[1] + (body.hu - LIVER_HU) / USUAL_GAIN_HU
    region = patches(rng.uniform(6, 12) + size_mm / 14, 0.2, 2.5, rng)
    if portal < -0.5:  # a dark tumour's patches are its better supplied parts
        return replace(
            body, enhancement=tuple(body.enhancement - unevenness * portal * np.array([0.2, 1, 0.4]))
        ), region
    # One that does not wash out is more even, or its dim parts would.
    return _dimmed(body, 1 - unevenness / (3 if portal >= 0 else 1)), region


def necrosis(size_mm: float, usual_from_mm: float, least_wall: float, rng: Generator) -> list[Layer]:
    """Dead foci or a dead centre. `least_wall` is the living depth around a centre, as a share of the diameter."""
    if size_mm < usual_from_mm * rng.uniform(0.6, 1.8):
        return []
    dead = Tissue(rng.uniform(18, 36), (0.02, 0.12, 0.2), t1=0.55, t2=rng.uniform(2.4, 3.6), dwi=1.2, adc=1900)
    depth_mm, wobble_mm = size_mm * rng.uniform(least_wall, 0.38), size_mm * rng.uniform(0.04, 0.09)
    centre = dead, core(depth_mm, wobble_mm, size_mm * rng.uniform(0.03, 0.15), rng)
    scattered = dead, patches(rng.uniform(9, 20), rng.uniform(1.2, 2), rng.uniform(2, 4), rng)
    return [[centre], [scattered], [scattered, centre]][rng.integers(3)]


def _margin_mm(size_mm: float, rng: Generator) -> float:
    """Mostly fairly sharp, and now and then ill-defined."""
    return min(rng.exponential(1.8) + size_mm / 100, size_mm / 4)


_DESIGNERS: dict[LesionKind, Callable[[LesionKind, float, float, Generator], Design]] = {
    **dict.fromkeys(
        (LesionKind.HCC, LesionKind.HCC_WITH_CAPSULE, LesionKind.HCC_WITHOUT_WASHOUT, LesionKind.MOSAIC_HCC), _hcc
    ),
    **dict.fromkeys(
        (LesionKind.HYPOVASCULAR_METASTASIS, LesionKind.HYPERVASCULAR_METASTASIS, LesionKind.RIM_METASTASIS),
        _metastasis,
    ),
    LesionKind.HAEMANGIOMA: _haemangioma,
    LesionKind.CYST: _cyst,
    LesionKind.ADENOMA: _adenoma,
    LesionKind.FNH: _fnh,
    LesionKind.ABSCESS: _abscess,
}
