"""Small scans of every kind that a valid cohort may hold."""

from dataclasses import replace

import numpy as np

from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.training.sampling.scans import CAVA, PORTAL, UNSURE, Scan, is_vein

SHAPE, SPACING_MM = (24, 64, 64), (4.0, 2.0, 2.0)


def scan(modality=Modality.CT, phase=None, passes=(), liver_mm=58.0):
    """A round liver with two veins, two dark lesions that touch, and a doubtful one. Its other passes end early."""
    z, y, x = np.ix_(*((np.arange(size) - size // 2) * mm for size, mm in zip(SHAPE, SPACING_MM, strict=True)))
    liver = z**2 + y**2 + x**2 < liver_mm**2
    marks = np.zeros(SHAPE, np.uint8)
    for mark, (y_mm, x_mm) in {1: (-15, -10), 2: (-15, 10), UNSURE: (30, -20)}.items():
        marks[liver & (z**2 + (y - y_mm) ** 2 + (x - x_mm) ** 2 < 13**2)] = mark
    marks[(z**2 + (y - 12) ** 2 < 7**2) & (liver | (x > 0))] = PORTAL
    marks[(y - 34) ** 2 + (x - 14) ** 2 + 0 * z < 10**2] = CAVA
    labels = liver.astype(np.uint8) + np.isin(marks, (1, 2))
    image = np.choose(labels, (-80 if modality is Modality.CT else 20, 110, 55)) + 60 * is_vein(marks)
    image = (image + np.random.default_rng(0).normal(0, 6, SHAPE)).astype(np.float16)
    short = np.where(z < 20, image, np.nan).astype(np.float16)
    labelled = frozenset({Structure.LIVER, Structure.LESION})
    others = tuple((each, short) for each in passes)
    return Scan(modality, image, labels, SPACING_MM, labelled, phase, marks, others, has_veins=True)


def odd_scans(modality):
    """By name."""
    plain = scan(modality)
    return {
        "plain": plain,
        **{phase.value: replace(plain, phase=phase) for phase in Phase},
        "multiphase": scan(modality, Phase.PORTAL, (Phase.PRECONTRAST, Phase.ARTERIAL, Phase.ARTERIAL)),
        "masked on the arterial pass": scan(modality, Phase.ARTERIAL, (Phase.PORTAL, Phase.DELAYED)),
        "odd phases only": scan(modality, Phase.OPPOSED_PHASE, (Phase.TRANSITIONAL, Phase.IN_PHASE, Phase.T2)),
        "tiny liver": scan(modality, liver_mm=1),
        "small liver": scan(modality, passes=(Phase.ARTERIAL,), liver_mm=22),
        "no signal": replace(plain, image=plain.image * (plain.labels == 0)),
        "one slice": replace(plain, image=plain.image[12:13], labels=plain.labels[12:13], marks=plain.marks[12:13]),
        "no lesion masks": replace(
            plain, labels=plain.labels.clip(max=1), labelled=frozenset({1}), marks=None, has_veins=False
        ),
        "liver not drawn": replace(plain, liver_is_drawn=False),
    }
