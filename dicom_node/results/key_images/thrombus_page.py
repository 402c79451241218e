"""One thrombus: its outline, its phases side by side, and the signs for and against tumour."""

from functools import partial

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import Sheet
from dicom_node.results.key_images.layout import Drawing, lay_out
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.tiles import CloseUp
from dicom_node.results.outlines import Outline
from dicom_node.results.text.veins import HEADINGS
from dicom_node.results.text.wording import capitalised, joined, number, sentence
from inference.domain.lesion import Presence
from inference.domain.veins import Thrombus, TumourInVein

ANSWERS = {Presence.PRESENT: "yes", Presence.ABSENT: "no", Presence.NOT_ASSESSABLE: "not assessable"}


def draw_thrombus_page(thrombus: Thrombus, outline: Outline, scene: Scene, overview: LiverOverview) -> Sheet:
    """The key image of one thrombus."""
    title = f"{outline.name}: {number(thrombus.length_mm, 'mm')} long, {number(thrombus.width_mm, 'mm')} wide"
    page = Sheet(outline.name, title, capitalised(joined(vein.label for vein in thrombus.veins)), outline.colour)
    page.verdict(HEADINGS[thrombus.tumour], look.AMBER if thrombus.tumour is TumourInVein.NOT_SEEN else look.RED)
    close_up = CloseUp(scene, outline)
    panels: list[Drawing] = [partial(overview.slice_through, close_up.centre_mm), close_up.coronal]
    left, right = lay_out(page, close_up, panels)
    signs = {
        "Enhances": ANSWERS[thrombus.enhances],
        "Expands the vein": "yes" if thrombus.expands_vein else "no",
        "Touches": joined(f"lesion {lesion}" for lesion in thrombus.lesions) or "no lesion",
    }
    left.heading("Signs of tumour")
    for name, answer in signs.items():
        left.row([(0, name, look.SMALL), (220, answer, look.SMALL)])
    right.section("Evidence", [sentence(thrombus.evidence)], look.SMALL)
    return page
