"""A real study through the node into Orthanc, and from there onto the screen of OHIF."""

import re

import numpy as np
import pydicom
import pytest
from playwright.sync_api import expect

from dicom_node.results.identity import SERIES
from dicom_node.results.kinds import ResultKind
from dicom_node.results.text.wording import DISCLAIMER
from dicom_node.results.writer import write_results
from storage.tables import State
from tests.support.analysed import Scan, balls, findings_for, save_and_read
from tests.support.drawn_veins import with_veins
from tests.support.followed import with_course
from tests.support.network import wait_for
from tests.support.ohif import PATIENCE_MS, viewer
from tests.support.orthanc import orthanc
from tests.support.service import Deployment

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def share_of(pixels, tint):
    """Of the pixels whose red, green and blue lean this way. A CT image alone has none."""
    return np.mean(tint(*np.moveaxis(pixels.astype(int), -1, 0)))


def liver_green(red, green, blue):
    return (green > red + 25) & (green > blue + 10)


def lesion_yellow(red, green, blue):
    return (red >= green) & (green > blue + 25)


def shows_liver_and_lesion(pixels):
    return share_of(pixels, lesion_yellow) > 0.01 and share_of(pixels, liver_green) > 0.005


def read_like_a_radiologist(screen, screenshots):
    page = screen.page

    screen.show(SERIES[ResultKind.MEASUREMENTS].description)
    label = page.locator("svg.svg-layer text", has_text="AI lesion 1:")
    expect(label).to_contain_text("Volume", timeout=PATIENCE_MS)
    long_axis_mm = round(float(label.text_content().split("Long axis:")[1].split("mm")[0]))
    page.screenshot(path=screenshots / "measurements.png")

    screen.show(SERIES[ResultKind.TEXT].description)
    expect(screen.viewport).to_contain_text(f"Impression: Lesion 1: {long_axis_mm} mm", timeout=PATIENCE_MS)
    expect(screen.viewport).to_contain_text(DISCLAIMER)
    image = int(re.search(r"series\s\d+,\simage\s(\d+)", screen.viewport.text_content())[1])
    page.screenshot(path=screenshots / "report.png")

    screen.show(SERIES[ResultKind.KEY_IMAGES].description)
    wait_for(lambda: share_of(screen.pixels(), liver_green) > 0.01, PATIENCE_MS / 1000)
    page.screenshot(path=screenshots / "key-images.png")

    screen.show(SERIES[ResultKind.SEG].description)
    page.locator("[data-cy=yes-hydrate-btn]").click()
    page.locator("[data-cy^=ModalityLoadBadge]").wait_for(state="detached")
    # To the image that the report names. A click on the segment would lead to the same place in the arterial pass.
    wait_for(lambda: screen.scroll_towards(image) and shows_liver_and_lesion(screen.pixels()), PATIENCE_MS / 1000)
    page.screenshot(path=screenshots / "segmentation.png")
    page.locator("[data-cy=panelSegmentation-btn]").click()
    for name in ("Liver", "Spleen", "Lesion 1"):
        page.locator("[data-cy=data-row]", has_text=name).first.wait_for()


def test_ohif_shows_the_caliper_the_report_the_overlay_and_the_key_images(tmp_path, shared, program, unavailable):
    study = [pydicom.dcmread(path) for path in sorted((shared / "data/studies/hcc_007").rglob("*.dcm"))]
    with orthanc(tmp_path / "pacs", program, unavailable) as pacs:
        pacs.store(study)
        with Deployment(tmp_path, node={"quiet_seconds": 3}, peers={"pacs": {"port": pacs.port}}) as site:
            site.serve(real=True)
            site.send(study)
            site.reaches(study, State.DELIVERED, seconds=600)

        with viewer(pacs.url, study[0].StudyInstanceUID, program, unavailable) as screen:
            read_like_a_radiologist(screen, tmp_path)


def test_ohif_shows_a_treated_lesion_thrombi_and_the_second_seg(tmp_path, program, unavailable):
    study = Scan(matrix=(96, 96), pixel_mm=(2, 2)).instances(balls(3), WindowCenter=100, WindowWidth=300)
    source = save_and_read(study, tmp_path / "in")
    findings = with_veins(with_course(findings_for(source)))
    results = write_results(findings, source, tmp_path / "out", "id", anatomy_seg=True)
    with orthanc(tmp_path / "pacs", program, unavailable) as pacs:
        pacs.store([*study, *(pydicom.dcmread(result.path) for result in results)])
        with viewer(pacs.url, study[0].StudyInstanceUID, program, unavailable) as screen:
            page = screen.page
            screen.show(SERIES[ResultKind.MEASUREMENTS].description)
            label = page.locator("svg.svg-layer text", has_text="AI lesion 1:")
            expect(label).to_contain_text("Enhancing diameter: 12", timeout=PATIENCE_MS)
            page.screenshot(path=tmp_path / "measurements.png")

            for kind, name in ((ResultKind.SEG, "Thrombus 2"), (ResultKind.ANATOMY, "Inferior vena cava")):
                screen.show(SERIES[kind].description)
                page.locator("[data-cy=yes-hydrate-btn]").click()
                page.locator("[data-cy^=ModalityLoadBadge]").wait_for(state="detached")
                if kind is ResultKind.SEG:
                    page.locator("[data-cy=panelSegmentation-btn]").click()
                page.locator("[data-cy=data-row]", has_text=name).first.wait_for()
                page.screenshot(path=tmp_path / f"{kind}.png")
