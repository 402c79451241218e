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
from dicom_node.results.text.lesion import EXPLAINED, major_features, place, present_features, reasoning
from dicom_node.results.text.review import with_outline
from dicom_node.results.text.wording import joined
from inference.domain.lesion import Lesion, Presence, Verdict
from inference.domain.ranking import concern

SIGNS = {Presence.PRESENT: "●", Presence.ABSENT: "○", Presence.NOT_ASSESSABLE: "?"}


def verdict_colour(lesion: Lesion) -> Colour:
    """Red, amber or green, by how worrying the lesion is."""
    return look.RED if concern(lesion) >= 5 else look.AMBER if concern(lesion) >= 2 else look.GREEN


def draw_lesion_page(lesion: Lesion, scene: Scene, overview: LiverOverview) -> Sheet:
    """The key image of one lesion."""
    title = joined([f"{words.lesion_name(lesion)}: {words.diameters(lesion)}", words.site(lesion)])
    volume = None if lesion.is_unsized else words.volume(lesion.size.volume_ml)
    details = [volume, words.change(lesion, briefly=True), place(lesion, scene.stack)]
    page = Sheet(words.lesion_name(lesion), title, joined(details, "  ·  "), lesion_colour(lesion))
    page.verdict(words.capitalised(words.diagnosis(lesion)), verdict_colour(lesion))

    close_up = CloseUp(scene, scene.outline_of(lesion))
    panels: list[Drawing] = [
        partial(overview.slice_through, close_up.centre_mm, volume=close_up.showing),
        close_up.coronal,
    ]
    if lesion.viability and lesion.viability.enhancing:
        panels.insert(0, partial(close_up.enhancing_part, lesion.viability.enhancing, lesion.viability))
    if len(dynamic_values(lesion)) > 1:
        panels.append(partial(draw_enhancement, lesion, "HU" if scene.is_ct else "Signal"))
    left, right = lay_out(page, close_up, panels)
    _features(right, lesion)
    if scene.findings.review:
        left.section("Review", [with_outline(lesion)], look.SMALL)
    left.section("Reasoning", reasoning(lesion), look.SMALL)
    opinions = [words.opinion(each) for each in lesion.opinions if each.verdict is not Verdict.ABSTAINED]
    left.section("Second readers", opinions, look.SMALL)
    return page


def _features(column: Column, lesion: Lesion) -> None:
    """Those that the text report names: all that are present, and the major ones that are not."""
    listed = list(present_features(lesion))
    listed += [*major_features(lesion, Presence.ABSENT), *major_features(lesion, Presence.NOT_ASSESSABLE)]
    if listed:
        column.heading("Features:   " + "   ".join(f"{sign} {presence}" for presence, sign in SIGNS.items()))
    for each in listed:
        style = Style(17, look.BRIGHT, bold=True) if each.present else Style(17, look.FAINT)
        label = words.capitalised(each.feature.label)
        evidence = "" if each.presence is Presence.ABSENT and each.feature not in EXPLAINED else each.evidence
        column.row([(0, SIGNS[each.presence], style), (22, label, style), (262, evidence, Style(16))])
