"""Tumour in vein, as a feature of the lesion that it touches."""

from inference.domain.lesion import Feature, Observation
from inference.domain.veins import TumourInVein, Veins


def tumour_in_vein(number: int, veins: Veins, *, is_water: bool = False) -> Observation:
    """Present only for unequivocal enhancing tissue in a vein. What is suspected gives no LR-TIV."""
    feature = Feature.TUMOUR_IN_VEIN
    if is_water:
        return Observation.of(feature, False, "it holds fluid, so a thrombus beside it does not grow from it")
    touching = {each.tumour: each for each in veins.thrombi[::-1] if number in each.lesions}
    if thrombus := touching.get(TumourInVein.PRESENT):
        return Observation.of(feature, True, f"in the {thrombus.veins[0].label}")
    if thrombus := touching.get(TumourInVein.SUSPECTED) or touching.get(TumourInVein.NOT_ASSESSABLE):
        return Observation.unknown(feature, f"a filling defect in the {thrombus.veins[0].label} may be tumour")
    if veins.tumour_in_vein is TumourInVein.NOT_ASSESSABLE:
        return Observation.unknown(feature, "not all main veins could be assessed")
    return Observation.of(feature, False, "it touches no enhancing tissue in a main vein")
