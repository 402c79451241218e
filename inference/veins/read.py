"""The vein stage: the detector's marks and the registered phases in, the read of the main veins out."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from inference.domain.aligned import AlignedStudy
from inference.domain.anatomy import Anatomy, FoundVeins
from inference.domain.protocol import VENOUS
from inference.domain.study import Modality
from inference.domain.veins import Thrombus, TumourInVein, Vein, Veins
from inference.imaging.grid import Grid
from inference.imaging.masks import voxels_of
from inference.imaging.resampling import resample, resample_labels
from inference.veins.blood import PORTAL_VEINS, Blood
from inference.veins.inflow import may_be_inflow
from inference.veins.thrombi import LEAST_ML, Defect, defects, judge
from inference.veins.tree import follow
from inference.veins.trunk import trunk_diameter_mm

CONTACT_MM = 3.0
"""Between the centres of two voxels. The vein's wall and the error of both outlines lie within it."""
MOST_THROMBI = 9
SURFACE_STEP = 50
UNEXPLAINED_ML = 1.0
NOT_FOUND, NOT_FILLED = "not found in the images", "not filled with contrast"
AT_THROMBUS = "a thrombus may reach there"
INFLOW = "partly dark, which may be blood without contrast or a thrombus"


def read_veins(aligned: AlignedStudy, anatomy: Anatomy) -> Veins:
    """Lesions go by their numbers in `anatomy`."""
    found, segments = anatomy.veins, anatomy.segments
    if found is None or segments is None:
        return Veins(not_assessable=dict.fromkeys(Vein, _why_not_read(aligned, anatomy)))
    grid = found.grid
    lesions = resample_labels(anatomy.lesions, anatomy.grid, grid)
    segments = resample_labels(segments, anatomy.grid, grid)
    tree = follow(found, segments)
    if not tree.labels.any():
        return Veins(not_assessable=dict.fromkeys(Vein, NOT_FOUND))
    if not found.thrombi_sought:
        return Veins(
            not_assessable=dict.fromkeys(Vein, _why_not_read(aligned, anatomy)),
            distances_mm=_distances_mm(lesions, tree.labels, grid),
            labels=tree.labels,
            thrombus_numbers=np.zeros(anatomy.grid.shape, np.uint8),
        )
    blood = Blood.measure(tree.labels * (found.thrombus_odds <= 0), grid, aligned)

    thrombi: list[Thrombus] = []
    numbers, held_ml = np.zeros(anatomy.grid.shape, np.uint8), np.zeros(len(Vein) + 1)
    unexplained, has_inflow = [], False
    for defect in sorted(defects(found), key=lambda defect: -defect.mask.sum())[:MOST_THROMBI]:
        thrombus = judge(len(thrombi) + 1, defect, tree.labels, lesions, grid, blood, aligned)
        if thrombus is None:
            unexplained += _unexplained(defect, segments * (lesions == 0), grid)
        elif may_be_inflow(thrombus, defect, tree.labels, grid, aligned):
            has_inflow = True
        else:
            thrombi.append(thrombus)
            _draw(thrombus.number, defect, found, anatomy, numbers)
            held_ml += np.bincount(tree.labels[defect.box][defect.mask], minlength=len(held_ml)) * grid.voxel_ml

    clear = [vein for vein in Vein if not any(vein in thrombus.veins for thrombus in thrombi)]
    unseen = {vein: NOT_FOUND for vein in clear if vein not in blood.levels_hu}
    unseen |= {vein: NOT_FILLED for vein in clear if vein not in unseen and not blood.has_filled(vein)}
    unread = unseen | {vein: AT_THROMBUS for vein in clear if held_ml[vein] >= LEAST_ML}
    if has_inflow and Vein.VENA_CAVA in clear:
        unread[Vein.VENA_CAVA] = INFLOW
    patent = tuple(vein for vein in clear if vein not in unread)
    return Veins(
        overall(thrombi, unread),
        tuple(thrombi),
        patent,
        unread,
        trunk_diameter_mm(tree, grid, blood, aligned) if Vein.PORTAL_TRUNK in patent else None,
        _distances_mm(lesions, tree.labels * np.isin(tree.labels, [v for v in Vein if v not in unseen]), grid),
        tree.labels,
        numbers,
        tuple(unexplained),
    )


def overall(thrombi: list[Thrombus], unread: dict[Vein, str]) -> TumourInVein:
    """Most tumour in vein is portal, so it is "not seen" only if the trunk and both branches could be read."""
    for verdict in (TumourInVein.PRESENT, TumourInVein.SUSPECTED):
        if any(thrombus.tumour is verdict for thrombus in thrombi):
            return verdict
    return TumourInVein.NOT_ASSESSABLE if unread.keys() & PORTAL_VEINS else TumourInVein.NOT_SEEN


def _unexplained(defect: Defect, segments: np.ndarray, grid: Grid) -> list[str]:
    """The network takes nothing for both thrombus and lesion, so a mark that proves no thrombus may hide a lesion."""
    counts = np.bincount(segments[defect.box][defect.mask], minlength=2)[1:]
    if (volume_ml := counts.sum() * grid.voxel_ml) < UNEXPLAINED_ML:
        return []
    where = f"About {volume_ml:.0f} mL in Couinaud segment {counts.argmax() + 1}"
    return [f"{where} looked like a thrombus, but is none of a main vein; a lesion there is not excluded."]


def _why_not_read(aligned: AlignedStudy, anatomy: Anatomy) -> str:
    if aligned.modality is not Modality.CT:
        return "read on CT only"
    if not aligned.passes(*VENOUS):
        return "not shown without a portal or delayed phase"
    return "not outlined by the installed detector" if anatomy.veins is None else "only partly within the scan"


def _draw(number: int, defect: Defect, found: FoundVeins, anatomy: Anatomy, numbers: np.ndarray) -> None:
    """Writes a thrombus into `numbers`, where no lesion is outlined."""
    source, odds = found.grid.crop(defect.box), found.thrombus_odds[defect.box]
    box = anatomy.grid.box_covering(source)
    mask = resample(np.where(defect.mask, odds, -np.abs(odds)), source, anatomy.grid.crop(box), outside=-1) > 0
    mask &= (anatomy.lesions[box] == 0) & (numbers[box] == 0)
    numbers[box][mask] = number


def _distances_mm(lesions: np.ndarray, veins: np.ndarray, grid: Grid) -> dict[int, dict[Vein, float]]:
    voxels = voxels_of(veins > 0)
    names = veins[tuple(voxels.T)]
    trees = {vein: KDTree(grid.to_patient(voxels[names == vein])) for vein in Vein if vein in names}
    distances = {}
    for number, box in enumerate(ndimage.find_objects(lesions), start=1):
        if box:
            mask = lesions[box] == number
            surface = grid.crop(box).to_patient(voxels_of(mask & ~ndimage.binary_erosion(mask)))
            gaps_mm = {vein: _gap_mm(tree, surface) for vein, tree in trees.items()}
            distances[number] = {vein: mm * (mm > CONTACT_MM) for vein, mm in gaps_mm.items()}
    return distances


def _gap_mm(tree: KDTree, points_mm: np.ndarray) -> float:
    """A few of the points give a bound, which spares the search for most of the others."""
    bound_mm = tree.query(points_mm[::SURFACE_STEP])[0].min()
    return float(min(bound_mm, tree.query(points_mm, distance_upper_bound=bound_mm)[0].min()))
