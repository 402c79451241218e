"""Whether the values of a CT volume can be Hounsfield units, which a wrong or missing rescale would spoil."""

import numpy as np

SAMPLES_PER_SIDE = 64
BODY_FROM_HU = -500
SOFT_HU = (-200, 600)  # fat to a vessel full of contrast
FAT_BELOW_HU = -20
MUSCLE_FROM_HU, DENSE_BONE_FROM_HU = 35, 800
# Every trunk meets these with a wide margin, also in a small field of view or clipped to a soft-tissue window.
LEAST_BODY_SHARE = 0.01  # of the volume
LEAST_SOFT_SHARE, LEAST_FAT_SHARE = 0.6, 0.002  # of the body
MOST_DENSE_SHARE = 0.4  # of muscle and all that is denser


def why_not_hounsfield(pixels: np.ndarray) -> str | None:
    """What is impossible about these values for a CT of the trunk, or None if nothing is."""
    sample = pixels[tuple(slice(None, None, side // SAMPLES_PER_SIDE + 1) for side in pixels.shape)]
    body = sample[sample > BODY_FROM_HU]
    soft = body[(body >= SOFT_HU[0]) & (body <= SOFT_HU[1])]
    if np.sum(body > DENSE_BONE_FROM_HU) > MOST_DENSE_SHARE * np.sum(body > MUSCLE_FROM_HU):
        fault = "much of the body would be as dense as bone"
    elif body.size < LEAST_BODY_SHARE * sample.size or soft.size < LEAST_SOFT_SHARE * body.size:
        fault = "there would be hardly any soft tissue"
    elif np.sum(soft < FAT_BELOW_HU) < LEAST_FAT_SHARE * body.size:
        fault = "there would be no fat"
    else:
        return None
    return f"its values are not plausible as Hounsfield units ({fault}), so its rescale may be missing or wrong"
