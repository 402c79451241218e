"""Veins, thrombi and Couinaud segments made by hand, for the findings of `tests.support.analysed`."""

from dataclasses import replace

import numpy as np

from inference.detection.size import measure
from inference.domain.anatomy import FoundVeins, VeinKind
from inference.domain.lesion import Presence
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins


def with_veins(findings):
    """A tumour in the right portal vein that reaches the trunk, and a bland clot in the vena cava."""
    anatomy, grid = findings.anatomy, findings.anatomy.grid
    x, y, z = np.moveaxis(grid.to_patient(np.moveaxis(np.indices(grid.shape), 0, -1)), -1, 0)
    free = anatomy.lesions == 0
    portal = (np.hypot(y, z + 5) <= 6.5) & (x > -42) & (x < 30) & free
    cava = (np.hypot(x - 5, y - 35) <= 9) & free
    veins = [Vein.RIGHT_PORTAL, Vein.PORTAL_TRUNK, Vein.VENA_CAVA]
    labels = np.select([portal & (x < -15), portal, cava], veins).astype(np.uint8)
    numbers = np.select([portal & (x < -8), cava & (abs(z - 10) <= 10)], [1, 2]).astype(np.uint8)

    def thrombus(number, **described):
        size = measure(numbers == number, grid)
        return Thrombus(number=number, centre_mm=size.centre_mm, volume_ml=size.volume_ml, **described)

    tumour = thrombus(
        1,
        veins=(Vein.RIGHT_PORTAL, Vein.PORTAL_TRUNK),
        length_mm=33.6,
        width_mm=13.2,
        expands_vein=True,
        enhances=Presence.PRESENT,
        lesions=tuple(lesion.number for lesion in findings.lesions[:1]),
        tumour=TumourInVein.PRESENT,
        evidence="it gains 48 HU in the arterial phase",
    )
    clot = thrombus(
        2,
        veins=(Vein.VENA_CAVA,),
        length_mm=25.0,
        width_mm=17.8,
        expands_vein=False,
        enhances=Presence.ABSENT,
        lesions=(),
        tumour=TumourInVein.NOT_SEEN,
        evidence="it gains 2 HU",
    )
    read = Veins(
        tumour_in_vein=TumourInVein.PRESENT,
        thrombi=(tumour, clot),
        patent=(Vein.LEFT_PORTAL,),
        not_assessable={Vein.HEPATIC: "not yet filled with contrast"},
        portal_trunk_mm=12.6,
        distances_mm={lesion.number: {Vein.RIGHT_PORTAL: 0.0, Vein.VENA_CAVA: 31.4} for lesion in findings.lesions},
        labels=labels,
        thrombus_numbers=numbers,
    )
    segments = (anatomy.liver * np.where(x < -25, 7, 2)).astype(np.uint8)
    twig = (np.hypot(x + 70, z) <= 3) & (y > 15)
    found = FoundVeins(
        grid, np.select([cava, portal | twig], [VeinKind.CAVA, VeinKind.PORTAL]).astype(np.uint8), numbers - 0.5
    )
    return replace(findings, anatomy=replace(anatomy, segments=segments, veins=found), veins=read)
