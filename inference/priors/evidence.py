"""Whether the images bear out a difference between two studies' outlines. An absent detection proves nothing.

Each function returns why they do not, in words for the report, or nothing where they do. Time has no direction here:
new and gone are one question, and so are larger and smaller.
"""

import numpy as np
from scipy import ndimage

from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.priors.matching import SLACK_MM
from inference.priors.place import EDGE_MM, FINEST_SIGMA_MM, VISIBLE, Place, View
from inference.priors.snapshot import ENHANCED, FINEST_MM, Snapshot

# A lesion is plain at twice the least difference that counts: with half its contrast it would still be noticed.
PLAIN = 2.0
# Vessels too thin to be left out are bright specks, so a bright speck must stand out more than a dark one.
BRIGHT_SPECK = 1.5
# Of an outline. The rest may be vessel, or lie beyond the liver's edge by the error of registration.
LEAST_SHARE_SEEN = 0.5
# Of what one outline has more than the other. Blur and noise alone make some of it look like lesion.
MOST_SHARE_ALREADY = 1 / 3

TOO_SMALL = "it is too small for the slices"
FAINT = "it is too faint to be sure of"
UNLIKE = "the studies have no like phase to compare it in"
OTHER_MODALITY = "one study is CT and the other MR"
UNRECORDED = "the earlier study's phase was not recorded"
UNCOVERED = "its place is not well within the liver and the scan in both studies"
ADJOINS = "it may be part of a larger lesion"
HIDDEN = "noise or weak contrast could hide it in the other study"
SHOWS = "the other study shows something at its place"
UNCONFIRMED = "the images do not confirm the difference between the outlines"


def doubt_of_absence(number: int, long_axis_mm: float, own: Snapshot, other: Snapshot) -> str:
    """Why a lesion of one study may be in the other too, although it was not detected there."""
    mask = own.lesions == number
    if unlike := _unlike_studies(own, other):
        return unlike
    if not mask.any():
        return TOO_SMALL
    place = Place(mask, own, other)
    near = (place.distance_mm <= EDGE_MM) & ~place.mask
    if place.own.lesions[near].any() or place.other.lesions[near | place.mask].any():
        return ADJOINS
    own_views, other_views = (_covering(views, place.mask) for views in (place.own_views, place.other_views))
    if not own_views or not other_views:
        return UNCOVERED
    if any(_shows_anything(place, view) for view in place.other_views):
        return SHOWS

    clarity = {view: abs(view.contrast(place.mask)) / view.limit(place.sigma_mm) for view in own_views}
    best = max((value for value in clarity.values() if value >= PLAIN), default=None)
    if best is None:
        return FAINT
    # Many hypervascular lesions show in no other phase, or only later in their course. No other phase rules them out.
    arterial = [v for v in own_views if v.image.technique.phase is Phase.ARTERIAL and v.contrast(place.mask) > 0]
    deciding = [view for view in arterial if clarity[view] >= 1] or [v for v in own_views if clarity[v] >= best / 2]
    plain = [view for view in own_views if clarity[view] >= PLAIN]
    if not any(place.like(view) in other_views for view in deciding):
        return UNLIKE
    doubts = [_doubt_in_phase(place, view, long_axis_mm) for view in sorted(plain, key=lambda view: -clarity[view])]
    return next((doubt for doubt in doubts if doubt in (ADJOINS, SHOWS)), doubts[0] if all(doubts) else "")


def doubt_of_likeness(one: Snapshot, other: Snapshot) -> str:
    """Why sizes in two studies are not measurements of the same thing, whatever the lesion."""
    enhanced = [image for image in (*one.images, *other.images) if image.technique.phase in ENHANCED]
    alike = any(one.like(image) and other.like(image) for image in enhanced or one.images)
    return _unlike_studies(one, other) or ("" if alike else UNLIKE)


def doubt_of_resizing(larger: np.ndarray, smaller: np.ndarray, own: Snapshot, other: Snapshot) -> str:
    """Why a lesion that `own` outlines as `larger`, and `other` as `smaller`, may be of one size in both."""
    if unlike := doubt_of_likeness(own, other):
        return unlike
    if not ((larger & smaller).any() and (larger & ~smaller).any()):
        return UNCONFIRMED
    place = Place(larger, own, other)
    core = smaller[place.box]
    difference = place.mask & ~core
    pairs = [(view, like) for view in place.own_views if (like := place.like(view))]
    if not _covering([like for _, like in pairs], difference):
        return UNCOVERED if pairs else UNLIKE
    if any(abs(view.contrast(difference)) >= view.limit(place.sigma_mm) for view in place.other_views):
        return UNCONFIRMED
    return "" if any(_shows_resizing(place, difference, core, *pair) for pair in pairs) else UNCONFIRMED


def _unlike_studies(own: Snapshot, other: Snapshot) -> str:
    if not own.images or not other.images:
        return UNRECORDED
    return "" if own.modality is other.modality else OTHER_MODALITY


def _covering(views: list[View], zone: np.ndarray) -> list[View]:
    return [view for view in views if zone.any() and view.tissue[zone].mean() >= LEAST_SHARE_SEEN]


def _shows_anything(place: Place, view: View) -> bool:
    """Bright or dark, as large as the lesion or smaller: treatment and time change both."""
    near = place.distance_mm <= EDGE_MM / 2
    if (np.abs(view.excess(place.sigma_mm)[near]) >= view.limit(place.sigma_mm)).any():
        return True
    specks = view.excess(FINEST_SIGMA_MM)[near] / view.limit(FINEST_SIGMA_MM)
    return bool(((specks <= -1) | (specks >= BRIGHT_SPECK)).any())


def _doubt_in_phase(place: Place, view: View, long_axis_mm: float) -> str:
    """For a phase in which the lesion is plain."""
    contrast, like = view.contrast(place.mask), place.like(view)
    if _reaches_further(place, view, contrast):
        return ADJOINS
    if like is None or not _covering([like], place.mask):
        return UNLIKE
    if long_axis_mm < 2 * max(like.image.technique.slice_mm, view.image.technique.slice_mm, *FINEST_MM):
        return TOO_SMALL
    # Where the registration is at its worst, the lesion lies beside its place.
    beside = like.excess(place.sigma_mm)[place.distance_mm <= SLACK_MM]
    if (beside * np.sign(contrast) >= max(abs(contrast) / 2, like.limit(place.sigma_mm))).any():
        return SHOWS
    return "" if _expected_contrast(place, view, like, place.mask) >= PLAIN * like.limit(place.sigma_mm) else HIDDEN


def _reaches_further(place: Place, view: View, contrast: float) -> bool:
    """Whether more tissue of the lesion's look adjoins the outline than lies in it, or what is around is no liver."""
    if place.own.modality is Modality.CT and abs(view.liver - view.image.technique.liver) >= PLAIN * VISIBLE:
        return True
    alike = (view.excess(FINEST_SIGMA_MM) / contrast >= 0.5) | place.mask
    joined = ndimage.binary_propagation(place.mask, mask=alike)
    return bool(np.count_nonzero(joined & (place.distance_mm > EDGE_MM)) > np.count_nonzero(place.mask) / 2)


def _expected_contrast(place: Place, view: View, like: View, zone: np.ndarray) -> float:
    """What the lesion would have in the other study, where fat or a weak bolus may have made the liver like it."""
    contrast = view.contrast(zone)
    shift = view.liver - like.liver if place.own.modality is Modality.CT else 0.0
    return min(abs(contrast), float(np.sign(contrast)) * (contrast + shift))


def _shows_resizing(place: Place, difference: np.ndarray, core: np.ndarray, view: View, like: View) -> bool:
    """The difference is lesion in one study and liver in the other, in which the smaller lesion does show."""
    sign, limit = np.sign(view.contrast(difference)), max(each.limit(place.sigma_mm) for each in (view, like))
    expected, seen = _expected_contrast(place, view, like, difference), sign * like.contrast(core)
    if not (expected >= limit and seen >= limit and _covering([view, like], difference) == [view, like]):
        return False
    excess = sign * like.excess(FINEST_SIGMA_MM)[difference]
    return bool(np.count_nonzero(excess >= seen / 2) < MOST_SHARE_ALREADY * np.isfinite(excess).sum())
