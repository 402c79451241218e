"""One lesion: its outline and calipers, its phases side by side, its curve, and the way to its category."""

from functools import partial

from dicom_node.results.key_images import canvas as look
from dicom_node.results.key_images.canvas import Column, Sheet, Style
from dicom_node.results.key_images.charts import draw_enhancement, dynamic_values
from dicom_node.results.key_images.layout import Drawing, lay_out
from dicom_node.results.key_images.overview import LiverOverview
from dicom_node.results.key_images.scene import Scene
from dicom_node.results.key_images.tiles import CloseUp
from dicom_node.results.outlines import Colour, lesion_colour
from dicom_node.results.text import wording as words
from dicom_node.results.text.report import concern, place, reasoning
from dicom_node.results.text.wording import joined, number
from inference.domain.lesion import Feature, Lesion, Presence, Verdict

MAJOR_FEATURES = (Feature.NONRIM_APHE, Feature.NONPERIPHERAL_WASHOUT, Feature.CAPSULE)
"""Their evidence matters even where they are absent."""
SIGNS = {Presence.PRESENT: "●", Presence.ABSENT: "○", Presence.NOT_ASSESSABLE: "?"}


def verdict_colour(lesion: Lesion) -> Colour:
    """Red, amber or green, by how worrying the lesion is."""
    return look.RED if concern(lesion) >= 5 else look.AMBER if concern(lesion) >= 2 else look.GREEN


def draw_lesion_page(lesion: Lesion, scene: Scene, overview: LiverOverview) -> Sheet:
    """The key image of one lesion."""
    title = joined([f"{words.lesion_name(lesion)}: {words.diameters(lesion)}", words.site(lesion)])
    details = [number(lesion.size.volume_ml, "mL"), words.change(lesion, briefly=True), place(lesion, scene.stack)]
    page = Sheet(words.lesion_name(lesion), title, joined(details, "  ·  "), lesion_colour(lesion))
    page.verdict(words.capitalised(joined([words.lesion_type(lesion), words.category(lesion)])), verdict_colour(lesion))

    close_up = CloseUp(scene, scene.outline_of(lesion))
    leading: list[Drawing] = [close_up.measured]
    if lesion.viability and lesion.viability.enhancing:
        leading.append(partial(close_up.enhancing_part, lesion.viability.enhancing, lesion.viability.phase))
    panels: list[Drawing] = [
        partial(overview.slice_through, close_up.centre_mm, volume=close_up.showing),
        close_up.coronal,
    ]
    if len(dynamic_values(lesion)) > 1:
        panels.append(partial(draw_enhancement, lesion, "HU" if scene.is_ct else "Signal"))
    left, right = lay_out(page, close_up, leading, panels)
    _features(left, lesion)
    right.section("Reasoning", reasoning(lesion), look.SMALL)
    opinions = [words.opinion(each) for each in lesion.opinions if each.verdict is not Verdict.ABSTAINED]
    right.section("Second readers", opinions, look.SMALL)
    return page


def _features(column: Column, lesion: Lesion) -> None:
    """The major features, then the others that are present."""
    listed = [each for each in lesion.observations if each.feature in MAJOR_FEATURES]
    listed += [each for each in lesion.observations if each.present and each not in listed]
    if listed:
        column.heading("Features:   " + "   ".join(f"{sign} {presence}" for presence, sign in SIGNS.items()))
    for each in listed:
        style = Style(17, look.BRIGHT, bold=True) if each.present else Style(17, look.FAINT)
        label = words.capitalised(each.feature.label)
        column.row([(0, SIGNS[each.presence], style), (22, label, style), (262, each.evidence, Style(16))])
