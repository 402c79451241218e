from datetime import UTC, timedelta

import numpy as np
import pytest

from inference.domain.organs import Organs
from inference.domain.study import Study
from inference.imaging.grid import Grid
from inference.phases.identify import identify
from inference.phases.scope import is_no_trunk, stated_region, still_on_scanner
from tests.support.protocols import CORONAL, NOON, volume

ARRIVAL = NOON.replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("description", "stated", "region"),
    [
        ("CT HEAD W/O", {}, "elsewhere"),
        ("CT Schädel nativ", {}, "elsewhere"),
        ("", {"body_part": "KNEE"}, "elsewhere"),
        ("CT THORAX", {"span_mm": (0, 320)}, "elsewhere"),
        ("CT THORAX", {"span_mm": (0, 650)}, "unstated"),
        ("CT CH/ABD/PEL", {"body_part": "CHEST"}, "abdomen"),
        ("Head of pancreas", {}, "abdomen"),
        ("TK jamy brzusznej", {}, "abdomen"),
        ("IRM hépatique", {}, "abdomen"),
        ("", {"body_part": "LIVER"}, "abdomen"),
        ("Outside study", {}, "unstated"),
        ("MRI BRAIN", {"name": "DWI AP"}, "elsewhere"),
        ("CT A/P", {"body_part": "PELVIS"}, "abdomen"),
        ("", {"name": "Head 5.0"}, "elsewhere"),
    ],
)
def test_the_body_part(description, stated, region):
    assert stated_region(Study((volume(**stated),), description=description)) == region


def test_one_series_of_the_lungs_does_not_speak_for_the_study():
    assert stated_region(Study((volume("Lung 1.0"), volume("Portal")))) == "unstated"


@pytest.mark.parametrize(("air", "tissue"), [(-1024, 40), (0, 300)], ids=["CT", "MR"])
@pytest.mark.parametrize(
    ("width_mm", "view_mm", "refused"),
    [(160, 250, True), (260, 400, False), (300, 180, False)],
    ids=["head", "slim trunk", "small field of view"],
)
def test_a_liver_inside_a_head_is_none(air, tissue, width_mm, view_mm, refused):
    grid = Grid((3, 120, view_mm // 2), (4.0, 2.0, 2.0))
    _, y, x = 2 * (np.indices(grid.shape) - np.reshape(grid.shape, (3, 1, 1, 1)) / 2)
    values = np.where(np.hypot(x / width_mm, y / 190) < 0.5, tissue, air)
    values[:, -2:] = tissue  # the table
    assert is_no_trunk(Organs(grid, np.uint8(np.hypot(x, y) < 60), values)) is refused


@pytest.mark.parametrize(
    ("modality", "names", "description", "minutes", "awaited"),
    [
        ("MR", ["pre", "art", "portal", "3 min"], "Liver Primovist", 18, "hepatobiliary"),
        ("MR", ["pre", "art", "portal", "3 min"], "Liver Primovist", 60, None),
        ("MR", ["pre", "art", "portal", "20 min"], "Liver Primovist", 1, None),
        ("MR", ["T2"], "MRI liver w/wo", 2, "with contrast"),
        ("MR", ["T2"], "MRI liver without contrast", 2, None),
        ("CT", [], "", 1, "axial volume"),
        ("CT", ["pre", "art"], "", 1, "portal"),
        ("CT", ["pre", "art", "portal"], "", 1, None),
        ("CT", ["art", "portal"], "Liver 4-phase", 2, "delayed"),
        ("CT", ["art", "portal"], "Liver 4-phase", 10, None),
        ("MR", ["art", "portal"], "", 2, "delayed"),
        ("CT", ["art", "portal", "delayed"], "", 1, None),
        ("CT", ["portal"], "", 1, None),
    ],
)
@pytest.mark.parametrize("zone_hours", [0, 1, -8, 5.5, 13])
def test_a_study_still_on_the_scanner(modality, names, description, minutes, awaited, zone_hours):
    study = Study(tuple(volume(name, modality=modality) for name in names), description=description, latest_time=NOON)
    received = ARRIVAL - timedelta(hours=zone_hours)
    reason = still_on_scanner(study, identify(study, None), received, received + timedelta(minutes=minutes))
    assert awaited in reason if awaited else reason is None


def test_a_sites_word_announces_a_delayed_phase(tmp_path):
    rules = tmp_path / "rules.toml"
    rules.write_text('[series]\nfour_phases = ["HCC protocol"]\n')
    study = Study((volume("art"), volume("portal")), description="HCC protocol", latest_time=NOON)
    protocol = identify(study, None)
    assert still_on_scanner(study, protocol, ARRIVAL, ARRIVAL) is None
    assert "delayed" in still_on_scanner(study, protocol, ARRIVAL, ARRIVAL, rules)


def test_a_study_without_a_time_is_not_waited_for():
    study = Study((volume("pre"),))
    assert still_on_scanner(study, identify(study, None), ARRIVAL, ARRIVAL) is None


@pytest.mark.parametrize("days", [1, 400, -1])
def test_a_study_that_is_recent_in_no_time_zone_is_not_waited_for(days):
    study, received = Study((volume("art"),), latest_time=NOON), ARRIVAL + timedelta(days=days)
    assert still_on_scanner(study, identify(study, None), received, received) is None


def test_axial_images_are_awaited_after_coronal_ones():
    study = Study((volume("T2", modality="MR", axes=CORONAL),), description="without", latest_time=NOON)
    assert "axial" in still_on_scanner(study, identify(study, None), ARRIVAL, ARRIVAL)
