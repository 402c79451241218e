"""The worklist and the review page, on one real analysis of the phantom."""

import json
import re
from unittest.mock import patch

import numpy as np
import pytest
from playwright.sync_api import expect

from dicom_node.console import rendering
from dicom_node.results.slices_file import remove_slices
from dicom_node.service import operations, reviews
from dicom_node.service.analysis_process import OutOfTimeError
from inference.domain.protocol import Phase
from inference.training.simulation.kinds import LesionKind
from inference.training.simulation.phantom.build import COARSE_MM, phantom_study
from inference.training.simulation.protocols import FOUR_PHASE
from tests.support.browser import keys, log_in, logged_in, press, shows_a_slice
from tests.support.console import READER
from tests.support.reviewing import Analysed, ReviewBench

MARKUP = "<b>\"'&amp;"


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """Lesion 1 is an HCC, and lesions 2 and 3 are cysts."""
    moments = [moment for moment in FOUR_PHASE if moment.phase in (Phase.ARTERIAL, Phase.PORTAL)]
    lesions = [(LesionKind.HCC, 36), (LesionKind.CYST, 28), (LesionKind.CYST, 22)]
    phantom = phantom_study(0, moments=moments, lesions=lesions, spacing_mm=COARSE_MM)
    return Analysed(phantom, tmp_path_factory.mktemp("phantom"))


@pytest.fixture
def console(tmp_path, analysed):
    with ReviewBench(tmp_path, analysed) as console:
        console.pacs.start()
        console.add_reader()
        console.add_study(PatientName=MARKUP)
        yield console


@pytest.fixture
def page(browser, console):
    with logged_in(browser, console.url, "/review?accession=a1", READER) as page:
        shows_a_slice(page)
        yield page


def review(console):
    return reviews.show(console.index, 1, actor="test")


def edits(console):
    return [f"{each.by} {each.words}" for each in review(console).edits]


def says(page, words):
    expect(page.locator("#diagnosis")).to_contain_text(words)


def is_saved(page, count):
    expect(page.locator("#edit-count")).to_have_text(str(count))


def spot(page, console, point_mm):
    """Where the first pane shows a point, from the slices' own description, while nothing is zoomed."""
    described = json.loads((review(console).folder / "slices.json").read_text())
    box = page.locator("canvas").first.bounding_box()
    extent_mm = np.multiply(described["shape"], described["spacing_mm"])[:0:-1]
    middle_mm = described["origin_mm"] + (np.array(described["shape"]) - 1) / 2 @ described["steps_mm"]
    size = np.array([box["width"], box["height"]])
    return np.array([box["x"], box["y"]]) + size / 2 + (point_mm - middle_mm)[:2] * (size / extent_mm).min()


def colour_at(page, position):
    return page.locator("canvas").first.evaluate(
        """(canvas, [x, y]) => {
            const box = canvas.getBoundingClientRect();
            return [...canvas.getContext("2d").getImageData(x - box.left, y - box.top, 1, 1).data].slice(0, 3);
        }""",
        list(position),
    )


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()


def test_a_study_is_corrected_and_signed_by_keyboard_alone(page, console):
    second = console.add_study("A2")
    expect(page.locator("h1")).to_have_text(MARKUP)
    says(page, "Lesion 1: HCC pattern, LR-5")
    keys(page, "2")
    says(page, "LR-4")
    keys(page, "u")
    says(page, "LR-5")
    keys(page, "e", *"8,6", "Enter")
    says(page, "LR-4")
    keys(page, "e", *"big", "Enter")
    expect(page.get_by_role("status")).to_contain_text("Not done. Type the size in millimetres")
    keys(page, "e", *"900", "Enter")
    expect(page.get_by_role("status")).to_contain_text("Not done. A lesion's size must be from")
    expect(page.get_by_label("Size, mm")).to_have_value("9")
    keys(page, "ArrowRight", "r", "s")
    expect(page.get_by_role("dialog")).to_contain_text("You have not judged lesion 3")
    keys(page, "Enter")
    expect(page).to_have_url(f"/review/{second}")
    expect(page.get_by_role("status")).to_contain_text("Study 1 is signed off")
    assert edits(console) == [
        "rita set the size of lesion 1 to 9 mm",
        "rita rejected lesion 2",
        "rita accepted lesion 3",
    ]
    assert review(console).signed_by == READER

    shows_a_slice(page)
    keys(page, "s", "Enter")
    expect(page.locator("main")).to_contain_text("No study waits for a review")
    page.get_by_role("link", name="Signed off").click()
    expect(page.locator("tbody tr")).to_contain_text(["A2", "A1"])


def test_the_slices_show_each_lesion_in_its_place_and_marks_land_where_they_are_drawn(page, console):
    cyst = review(console).draft.lesion(2).lesion.size
    ends_mm = np.array([cyst.long_axis.start_mm, cyst.long_axis.end_mm])
    first_place = page.locator("#place").inner_text()
    keys(page, "ArrowRight", "o")
    expect(page.locator("#place")).not_to_have_text(first_place)
    shows_a_slice(page)
    centre = spot(page, console, ends_mm.mean(0))
    water = (10 + 40) / 250 * 255
    assert colour_at(page, centre) == pytest.approx([water] * 3, abs=25)
    number = int(re.match(r"Slice (\d+)", page.locator("#place").inner_text())[1])
    page.mouse.move(*centre)
    page.mouse.wheel(0, 100)
    expect(page.locator("#place")).to_contain_text(f"Slice {number + 1} ")
    keys(page, "ArrowUp", "w", "o")
    expect(page.locator("#place")).to_contain_text(re.compile(f"Slice {number} .* W 400 L 50"))

    drawn_mm = ends_mm.mean(0) + np.array([[-6, -8, 0], [6, 8, 0]])
    keys(page, "d")
    drag(page, *(spot(page, console, end) for end in drawn_mm))
    keys(page, "n")
    page.mouse.click(*spot(page, console, drawn_mm[0]))
    says(page, "Lesion 4: measured after the sign-off")
    keys(page, "z", "n", "Shift+ArrowLeft", "Enter")
    is_saved(page, 3)
    sized, clicked, by_key = (each.edits[0].edit for each in review(console).draft.lesions if each.edits)
    assert np.allclose(sized.points_mm, drawn_mm, atol=0.7) and np.allclose(clicked.points_mm, drawn_mm[:1], atol=0.7)
    assert clicked.volume == review(console).draft.volumes[0].key
    to_left, *others = np.subtract(by_key.points_mm[0], clicked.points_mm[0])
    assert -4 < to_left < 0 and np.allclose(others, 0)


def test_each_correction_in_the_panel_is_stored_and_can_be_undone(page, console):
    keys(page, "c", "End", "Enter")
    says(page, "LR-M")
    page.get_by_label("Treatment").select_option("ablation")
    page.get_by_label("Treated on").fill("2001-02-03")
    keys(page, "Enter")
    page.get_by_label("Response").select_option("nonviable")
    says(page, "LR-TR nonviable")
    page.get_by_role("listbox").get_by_role("option").nth(1).click()
    page.get_by_label("Type").select_option("metastasis")
    page.get_by_role("group", name="enhancing capsule").get_by_role("button", name="yes").click()
    page.get_by_label("Merge into").select_option("1")
    says(page, "Lesion 2: part of lesion 1")
    keys(page, "h")
    page.locator("#phases select").first.select_option("delayed")
    expect(page.locator("figcaption").first).to_contain_text("Delayed (was")
    page.get_by_text("Changes").click()
    press(page, "Undo: set the category")
    expect(page.get_by_role("status")).to_contain_text("Undone")
    assert [each.removeprefix("rita ") for each in edits(console)] == [
        "set the treatment of lesion 1 to ablation",
        "set the treatment of lesion 1 to ablation on 2001-02-03",
        "set the response of lesion 1 to nonviable",
        "set the type of lesion 2 to metastasis",
        "set enhancing capsule of lesion 2 to present",
        "merged lesion 2 into lesion 1",
        f"set the phase of series {review(console).draft.volumes[0].series_number} to delayed",
    ]


def test_two_readers_see_each_others_edits_and_neither_overwrites_or_signs_one_unseen(page, browser, console):
    with logged_in(browser, console.url, "/review/1") as other:
        expect(other.locator("#standing")).to_contain_text("Also open with rita")
        keys(other, "ArrowRight", "r")
        expect(page.get_by_role("status")).to_have_text("ada rejected lesion 2.")
        keys(page, "s")
        expect(page.get_by_role("dialog")).to_contain_text("You also sign 1 change by ada")
        keys(other, "a")
        is_saved(other, 2)
        keys(page, "Enter")
        expect(page.get_by_role("status")).to_contain_text("Not done. The review has changed")

        page.context.set_offline(True)
        keys(page, "r", "ArrowRight", "ArrowRight", "3")
        expect(page.locator("#standing")).to_contain_text("does not answer; 2 changes kept")
        keys(other, "ArrowLeft", "ArrowLeft", "3")
        is_saved(other, 3)
        page.context.set_offline(False)
        expect(page.locator("#standing")).to_contain_text("Saved")
        expect(page.locator("#notice")).to_contain_text("Not done. Meanwhile ada set enhancing capsule of lesion 1")
    assert [each.split()[0] for each in edits(console)] == ["ada", "ada", "ada", "rita"]
    assert review(console).signed_by is None


def test_the_page_says_what_is_left_to_confirm_and_when_a_sign_off_has_sent_nothing(page, console):
    reviews.sign_off(console.index, 1, review(console).version, actor=READER)
    expect(page.locator("#standing")).to_contain_text("revised results are being made")
    path = review(console).folder / "findings.json"
    findings = json.loads(path.read_text())
    findings["lesions"][2]["confirmation"] = {"unconfirmed": ["size", "category"]}
    path.write_text(json.dumps(findings))
    with patch.object(console, "run", side_effect=OutOfTimeError("it took too long")):
        console.examine()
    expect(page.locator("#standing")).to_contain_text("no revised results could be made")

    page.goto("/review")
    expect(page.locator("tbody")).to_contain_text("not sent")
    page.goto("/review/1")
    says(page, "Lesion 3")
    expect(page.locator("#past")).to_have_text("New since the sign-off: its size and category.")
    keys(page, "s")
    expect(page.get_by_role("dialog")).to_contain_text("You also confirm what is new of lesion 3")


def test_an_ended_login_or_a_lost_answer_loses_and_doubles_nothing(page, console):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/changes", lose_the_answer, times=1)
    keys(page, "n", "Enter")
    says(page, "Lesion 4")
    page.context.set_offline(True)
    keys(page, "r", "ArrowLeft", "a")
    page.context.clear_cookies()
    page.context.set_offline(False)
    expect(page.get_by_role("alert")).to_contain_text("nothing lost")
    log_in(page, user=READER)
    is_saved(page, 3)
    assert edits(console) == ["rita added lesion 4", "rita rejected lesion 4", "rita accepted lesion 3"]


def test_the_worklist_puts_the_gravest_first_and_passes_over_what_others_have_open(console, monkeypatch):
    monkeypatch.setattr(rendering, "PAGE_ROWS", 3)
    for concern in (0, 7, 3):
        console.add_study(f"C{concern}", {"concern": concern, "headline": MARKUP})
    (ada, _), (rita, _) = console.logged_in(), console.logged_in(READER)
    pages = [ada.get("/review", params={"page": page}).text for page in (1, 2)]
    assert [re.findall(r'href="/review/(\d+)"', page) for page in pages] == [["3", "1", "4"], ["2"]]
    assert MARKUP not in pages[0] and "More studies" in pages[0] and "More studies" not in pages[1]
    assert ada.get("/review/next").headers["location"] == "/review/3"
    rita.get("/review/3/state").raise_for_status()
    assert ada.get("/review/next").headers["location"] == "/review/1"
    assert "open with rita" in ada.get("/review").text


def test_a_link_by_accession_number_never_guesses(console):
    console.add_study("A1", PatientID="other")
    console.add_study("A12")
    client, _ = console.logged_in(READER)
    assert re.findall(r'href="/review/(\d+)"', client.get("/review?accession=A1").text) == ["2", "1"]
    assert client.get("/review?accession=A1&patient_id=other").headers["location"] == "/review/2"
    assert client.get("/review?accession=+a12+").headers["location"] == "/review/3"
    for query in ("A", "", "%25", "A12&patient_id=other", "other"):
        response = client.get(f"/review?accession={query}")
        assert response.status_code == 404 and "No such study" in response.text


def test_a_study_without_slices_is_analysed_again_and_a_purged_one_says_so(console):
    client, token = console.logged_in(READER)
    store, uid = console.index.files, operations.list_studies(console.index)[0].uid
    assert client.get("/review/1/slices/1/1").status_code == 200
    assert [client.get(f"/review/{path}").status_code for path in ("1/slices/1/999", "2/slices/1/1", "2")] == [404] * 3
    remove_slices(store.results_folder(uid))
    assert "Analyse it again" in client.get("/review/1").text
    client.post("/review/1/prepare", data={"token": token})
    assert "Not ready yet" in client.get("/review/1").text
    console.examine()
    assert "Sign off" in client.get("/review/1").text

    console.configure(routes={"silent": {"destinations": []}})
    console.add_study("kept")
    console.deliver()
    assert len(list(store.root.rglob("slices.bin"))) == 2
    console.purge()
    assert not list(store.root.rglob("slices.*"))
    assert all("were purged" in client.get(f"/review/{number}").text for number in (1, 2))
    assert "No study waits" in client.get("/review").text


def test_a_change_that_makes_no_sense_is_refused_with_its_cause(console):
    (client, token), headers = console.logged_in(READER), {"Accept": "application/json"}
    for change in [
        "not JSON",
        '{"seen": {"analysis": 1, "step": 0}, "request": "1"}',
        '{"seen": {"analysis": 1, "step": 0}, "request": "1", "edit": {"kind": "reject", "lesion": 77}}',
        '{"seen": {"analysis": 1, "step": 0}, "request": "1", "edit": {"kind": "add", "points_mm": [[NaN, 0, 0]]}}',
    ]:
        response = client.post("/review/1/changes", data={"token": token, "change": change}, headers=headers)
        assert response.status_code == 422 and response.json()["detail"] and not edits(console)
