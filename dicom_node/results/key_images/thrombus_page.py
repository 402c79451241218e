"""One thrombus: its outline, its phases side by side, and the signs for and against tumour."""

from functools import partial

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import Sheet
from dicom_node.results.key_images.layout import Drawing, lay_out
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.tiles import CloseUp
from dicom_node.results.outlines import Outline
from dicom_node.results.text.wording import joined, number, sentence
from inference.domain.lesion import Presence
from inference.domain.veins import Thrombus, TumourInVein

VERDICTS = {
    TumourInVein.PRESENT: ("Tumour in vein", look.RED),
    TumourInVein.SUSPECTED: ("Tumour in vein suspected", look.RED),
    TumourInVein.NOT_SEEN: ("No sign of tumour", look.AMBER),
    TumourInVein.NOT_ASSESSABLE: ("Clot or tumour", look.AMBER),
}
ANSWERS = {Presence.PRESENT: "yes", Presence.ABSENT: "no", Presence.NOT_ASSESSABLE: "not assessable"}


def draw_thrombus_page(thrombus: Thrombus, outline: Outline, scene: Scene, overview: LiverOverview) -> Sheet:
    """The key image of one thrombus."""
    title = f"{outline.name}: {number(thrombus.length_mm, 'mm')} long, {number(thrombus.width_mm, 'mm')} wide"
    page = Sheet(outline.name, title, sentence(joined(vein.label for vein in thrombus.veins))[:-1], outline.colour)
    page.verdict(*VERDICTS[thrombus.tumour])
    close_up = CloseUp(scene, outline)
    panels: list[Drawing] = [partial(overview.slice_through, close_up.centre_mm), close_up.coronal]
    left, right = lay_out(page, close_up, [close_up.measured], panels)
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
