"""MR series that are not on one scale."""

from dataclasses import replace

import pytest

from inference.domain.lesion import Feature, LesionType, Presence
from inference.domain.protocol import Phase
from tests.support.nodules import AT_RISK, Y, describe, layered, mr, observed, seen

MASS = mr(precontrast=110, arterial=140, portal=150, t2=500)
CYST = mr(precontrast=80, arterial=82, portal=85, t2=500)


def in_series(nodule, factors=None, manufacturer="SIEMENS", **of_precontrast):
    """Each phase in a series of its own, beside a body wall that does not enhance."""
    lesion, aligned, anatomy = nodule.build()
    volumes = []
    for volume in aligned.volumes:
        phase, source = volume.call.phase, volume.call.volume
        stated = {"series_instance_uid": phase, "manufacturer": manufacturer, "flip_degrees": 10}
        stated |= of_precontrast if phase is Phase.PRECONTRAST else {}
        call = replace(volume.call, volume=replace(source, acquisition=replace(source.acquisition, **stated)))
        volume.values[Y < -26] = 100
        volumes.append(replace(volume, call=call, values=volume.values * (factors or {}).get(phase, 1)))
    return describe(lesion, replace(aligned, volumes=tuple(volumes)), anatomy, AT_RISK)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({}, "scaled differently"), ({"manufacturer": "Philips"}, "scale of its own"), ({"flip_degrees": 15}, "flip")],
)
def test_a_brighter_precontrast_series_makes_no_cyst_of_a_mass(options, cause):
    lesion = in_series(MASS, {Phase.PRECONTRAST: 1.35}, **options)
    assert lesion.type is LesionType.INDETERMINATE and lesion.grade.category != "LR-1"
    for feature in (Feature.NO_ENHANCEMENT, Feature.NECROSIS):
        assert observed(lesion, feature).presence is Presence.NOT_ASSESSABLE
        assert cause in observed(lesion, feature).evidence


def test_separate_series_on_one_scale_are_compared():
    assert in_series(CYST).grade.category == "LR-1"
    assert observed(in_series(MASS), Feature.NO_ENHANCEMENT).presence is Presence.ABSENT


@pytest.mark.parametrize("phase", [Phase.PRECONTRAST, Phase.ARTERIAL, Phase.PORTAL, Phase.DELAYED])
@pytest.mark.parametrize("factor", [0.2, 5])
def test_what_is_judged_against_liver_does_not_depend_on_a_series_scale(phase, factor):
    def features(**values):
        return seen(in_series(mr(**values), {phase: factor}, "Philips"))

    hcc = features(precontrast=190, arterial=380, portal=300, delayed=260)
    assert hcc >= {Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.PORTAL_HYPOENHANCEMENT}
    assert Feature.NONRIM_APHE not in features(precontrast=300, arterial=350, portal=480, delayed=430)
    fibrous = {"arterial": layered(380, 180, 10), "portal": layered(380, 300, 10), "delayed": layered(280, 400, 10)}
    assert Feature.DELAYED_CENTRAL_ENHANCEMENT in features(precontrast=150, **fibrous)


def test_fat_is_not_judged_between_echoes_that_are_scaled_apart():
    lesion = in_series(mr(in_phase=190, opposed_phase=120), {Phase.OPPOSED_PHASE: 2}, "Philips")
    assert observed(lesion, Feature.FAT_IN_MASS).presence is Presence.NOT_ASSESSABLE
