"""Joins the slabs in which one pass was scanned or exported, within a series or across several."""

import re

import numpy as np

from dicom_node.reading.images import SourceImage
from dicom_node.reading.layout import heights_mm
from dicom_node.reading.pixels import real_values
from dicom_node.reading.stacks import CONTRAST_TAGS, Stack, same_plane
from inference.domain.study import Modality, UnreadablePixelsError

MOST_OVERLAP = 0.5  # of the shorter slab; two passes over the liver share more
SAME_STEP = 0.1  # relative
# CT slabs follow each other within a breath-hold or two, and sooner than the portal phase follows the arterial one.
# On MR each takes a breath-hold of its own.
LONGEST_PAUSE_SECONDS = {Modality.CT: 25.0, Modality.MR: 90.0}
# After a longer pause, an arterial chest may be followed by a portal abdomen under the same name.
SAME_PHASE_SECONDS = 10.0
SOFT_TISSUE_HU = (0, 500)
SEAM_HU, SEAM_OVER_USUAL = 12.0, 1.5
PART_WORDS = re.compile(
    r"(?<![a-z])(upper|lower|middle|mid|top|bottom|sup|superior|inf|inferior|oben|unten|haut|bas"
    r"|(part|slab|station|block|teil)[ _]?\d|\d ?(/|of) ?\d)(?![a-z\d])|[ _#(-]+\d\)?$"
)


def joined(stacks: list[Stack]) -> list[Stack]:
    """Stacks in order of time, with each slab added to the earlier one that it continues."""
    stacks = list(stacks)
    for first, stack in enumerate(stacks):
        for second in range(first + 1, len(stacks)):
            if whole := _continued(stack, stacks[second]):
                return joined([*stacks[:first], whole, *stacks[first + 1 : second], *stacks[second + 1 :]])
            if _is_next_mr_pass(stack, stacks[second]):
                break
    return stacks


def _is_next_mr_pass(a: Stack, b: Stack) -> bool:
    """Whether `b` scans the place of `a` again. The slabs after it are its own, which no seam would show on MR."""
    if a[0].modality is not Modality.MR or not _look_alike(a[0], b[0]):
        return False
    ours, theirs = np.split(heights_mm(a + b), [len(a)])
    overlap_mm = min(ours.max(), theirs.max()) - max(ours.min(), theirs.min())
    return bool(overlap_mm >= MOST_OVERLAP * min(np.ptp(ours), np.ptp(theirs)))


def _continued(a: Stack, b: Stack) -> Stack | None:
    """Both slabs as one stack, with a seam in the middle of their overlap. None if they are not of one pass."""
    if min(len(a), len(b)) < 2 or not _look_alike(a[0], b[0]):
        return None
    height = dict(zip(a + b, heights_mm(a + b).tolist(), strict=True))
    lower, upper = sorted((sorted(slab, key=height.__getitem__) for slab in (a, b)), key=lambda slab: height[slab[0]])
    low, high = (np.array([height[image] for image in slab]) for slab in (lower, upper))
    step_mm, overlap_mm = np.median(np.diff(low)), low[-1] - high[0]
    if abs(np.median(np.diff(high)) / step_mm - 1) > SAME_STEP:
        return None
    if not -1.5 * step_mm <= overlap_mm < MOST_OVERLAP * min(np.ptp(low), np.ptp(high)):
        return None
    lower = [image for image in lower if height[image] <= low[-1] - max(overlap_mm, 0) / 2 + step_mm / 4]
    upper = [image for image in upper if height[image] > height[lower[-1]] + step_mm / 2]
    if min(len(lower), len(upper)) < 2 or not _lie_in_line(lower, upper[0], height):
        return None
    return lower + upper if _are_one_pass(lower, upper) else None


def _look_alike(a: SourceImage, b: SourceImage) -> bool:
    def stated(image: SourceImage) -> tuple[object, ...]:
        name = PART_WORDS.sub("", image.attributes.text("SeriesDescription").casefold())
        others = map(image.attributes.text, ("ContrastBolusAgent", "KVP", "TemporalPositionIdentifier"))
        return image.modality, re.findall(r"[^\W_]+", name), *others, *(tag(image) for tag in CONTRAST_TAGS)

    return same_plane(a, b) and stated(a) == stated(b)


def _lie_in_line(slab: Stack, image: SourceImage, height: dict[SourceImage, float]) -> bool:
    first, last = np.array(slab[0].position_mm), np.array(slab[-1].position_mm)
    along = (height[image] - height[slab[0]]) / (height[slab[-1]] - height[slab[0]])
    return bool(np.linalg.norm(first + along * (last - first) - image.position_mm) <= min(image.spacing_mm) / 2)


def _are_one_pass(lower: Stack, upper: Stack) -> bool:
    """By the clock where it tells. De-identification often leaves no time, or one time on everything."""
    modality = lower[0].modality
    ours, theirs = ({image.triggered_time or image.time for image in slab} for slab in (lower, upper))
    pauses = [abs((a - b).total_seconds()) for a in ours for b in theirs if a and b]
    if any(pauses) and not SAME_PHASE_SECONDS < min(pauses) <= LONGEST_PAUSE_SECONDS[modality]:
        return min(pauses) <= SAME_PHASE_SECONDS
    return modality is Modality.MR or _is_seamless([*lower[-2:], *upper[:2]])


def _is_seamless(images: Stack) -> bool:
    """Whether soft tissue changes between the middle two of four CT slices no more than between the others."""
    from scipy import ndimage  # slow to load, and reading headers does without it

    try:
        planes = ndimage.uniform_filter(np.array(real_values(images), np.float32), (1, 5, 5))
    except UnreadablePixelsError:
        return False
    is_soft = ((planes >= SOFT_TISSUE_HU[0]) & (planes <= SOFT_TISSUE_HU[1])).all(0)
    if not is_soft.any():
        return False
    below, seam, above = np.quantile(np.abs(np.diff(planes[:, is_soft], axis=0)), 0.8, axis=1)
    return bool(seam <= max(SEAM_HU, SEAM_OVER_USUAL * max(below, above)))
