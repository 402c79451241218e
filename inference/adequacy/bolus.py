"""Whether enough contrast agent arrived."""

import numpy as np

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy
from inference.domain.protocol import Phase
from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.liver.parenchyma import Parenchyma
from inference.phases.enhancement import Levels
from inference.phases.patterns.ct import UNENHANCED_HU

# A lesion's contrast grows with the enhancement. A full dose raises the liver by 50 HU in the portal phase, and under
# 30 is the customary limit of a diagnostic scan. On MR it adds half or more to the liver's signal.
LEAST_LIVER_RISE_HU, LEAST_LIVER_GAIN = 30.0, 0.2
# Half of the enhancement that the usual aim of 250 HU stands for. On MR a bolus is several times as bright as liver.
LEAST_AORTA_HU, LEAST_AORTA_OVER_LIVER = 150.0, 1.5
# Registration follows the liver, so part of the aorta's outline may lie beside it.
AORTA_PERCENTILE = 70
FEWEST_AORTA_VOXELS = 20


def weak_portal_phase(aligned: AlignedStudy, parenchyma: Parenchyma) -> str | None:
    """The words for a portal phase in which the liver enhances too little. None also where that cannot be measured."""
    portal, before = aligned.best(Phase.PORTAL), aligned.best(Phase.PRECONTRAST)
    if portal is None or (liver := parenchyma.liver.mean(portal.values)) is None:
        return None
    plain = parenchyma.liver.mean(before.values) if before and not aligned.scale_conflict(before, portal) else None
    if aligned.modality is Modality.MR:
        gain = liver / plain - 1 if plain else np.inf
        return f"the bolus is weak (the liver gains {gain:.0%})" if gain < LEAST_LIVER_GAIN else None
    if plain is not None:
        is_weak = round(liver - plain) < LEAST_LIVER_RISE_HU
        return f"the bolus is weak (the liver gains {liver - plain:.0f} HU)" if is_weak else None
    # A fatty liver is dark however good the bolus, so the spleen must be dark too.
    spleen = parenchyma.spleen.mean(portal.values)
    rise = Levels(liver=liver, spleen=spleen).above(UNENHANCED_HU)
    if rise.spleen is None or max(rise.liver or 0, rise.spleen) >= LEAST_LIVER_RISE_HU:
        return None
    return f"the bolus is weak (liver {liver:.0f} HU and spleen {spleen:.0f} HU in the portal venous phase)"


def weak_arterial_phase(aligned: AlignedStudy, anatomy: Anatomy, parenchyma: Parenchyma) -> str | None:
    """The words for an aorta that is too faint in every arterial pass."""
    aorta, peaks = anatomy.structures[:, ::2, ::2] == Structure.AORTA, []
    for volume in aligned.passes(Phase.ARTERIAL):
        blood = volume.values[:, ::2, ::2][aorta]
        liver = 1.0 if aligned.modality is Modality.CT else parenchyma.liver.mean(volume.values)
        if liver and np.isfinite(blood).sum() >= FEWEST_AORTA_VOXELS:
            peaks.append(float(np.nanpercentile(blood, AORTA_PERCENTILE)) / liver)
    is_ct = aligned.modality is Modality.CT
    if not peaks or max(peaks) >= (LEAST_AORTA_HU if is_ct else LEAST_AORTA_OVER_LIVER):
        return None
    level = f"{max(peaks):.0f} HU" if is_ct else f"{max(peaks):.1f} times the liver's signal"
    return f"the arterial bolus is weak (the aorta reaches {level})"
