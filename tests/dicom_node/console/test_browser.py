"""The pages in Chromium."""

from datetime import date

import pytest
from playwright.sync_api import expect

from dicom_node.console import rendering
from dicom_node.service import operations, rejected_senders
from dicom_node.service.patient_facts import get_facts, set_facts
from inference.domain.facts import ClinicalFacts, LabValue
from tests.support import network
from tests.support.browser import log_in, logged_in, press
from tests.support.commands import run

MARKUP = "<b id=x>\"'&amp;{{7*7}}"


@pytest.fixture
def page(browser, console):
    with logged_in(browser, console.url, "/studies") as page:
        expect(page.locator("h1")).to_have_text("Studies")
        yield page


def test_an_empty_node_says_so_on_every_page_and_echoes_its_peer(page, console):
    for name, words in [
        ("Queue", "Nothing is waiting"),
        ("Days", "Turnaround runs from"),
        ("Worklist", "No study waits for a review"),
        ("Studies", "No study has come yet"),
        ("Clinical facts", "Give a patient ID"),
        ("Audit trail", "logged in"),
        ("Peers", "There are no routes"),
    ]:
        page.get_by_role("link", name=name, exact=True).click()
        expect(page.locator("main")).to_contain_text(words)
    press(page, "C-ECHO")
    expect(page.get_by_role("status")).to_contain_text("pacs answered")
    console.pacs.stop()
    press(page, "C-ECHO")
    expect(page.get_by_role("status")).to_contain_text("cannot be reached")
    press(page, "Log out")
    expect(page.locator("h1")).to_have_text("Log in")


def test_from_an_accession_to_the_key_images_a_resend_and_a_deletion(page, console):
    console.reported_study()
    page.get_by_role("searchbox").fill("a1")
    press(page, "Search")
    page.get_by_role("link", name="Study 1").click()
    expect(page.locator(".timeline b")).to_have_text(["receiving", "analysing", "analysed", "delivered"])
    expect(page.locator(".impression").first).to_be_visible()
    page.wait_for_load_state()
    widths = page.locator(".pictures img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert len(widths) >= 3 and all(widths)
    page.get_by_role("link", name="Whole report").click()
    expect(page.locator("main")).to_contain_text("LR-5")
    page.get_by_role("link", name="Back to study 1").click()
    expect(page.locator("h1 .badge")).to_have_text("delivered")
    assert not page.locator("meta[http-equiv=refresh]").count()

    press(page, "Send again")
    expect(page.locator("h1 .badge")).to_have_text("delivering")
    assert page.locator("meta[http-equiv=refresh]").count()
    press(page, "Run again")
    expect(page.locator("h1 .badge")).to_have_text("waiting")
    page.get_by_text("Delete…").click()
    page.get_by_role("button", name="Delete study 1").dblclick()
    expect(page.get_by_role("status")).to_have_text("Study 1 is deleted.")
    assert console.files() == []
    actions = [entry.action for entry in operations.audit_trail(console.index, 1) if entry.actor == "ada (console)"]
    assert [action for action in actions if action != "saw"] == ["deleted", "re-ran", "re-sent"]


def test_the_facts_form_keeps_what_was_typed_and_what_others_entered_meanwhile(page, console):
    console.process(network.series())
    set_facts(console.index, network.PATIENT_ID, "", ClinicalFacts(treated=True), actor="test")
    page.goto("/studies/1")
    page.get_by_role("link", name="Change").click()
    page.get_by_role("radiogroup", name="Cirrhosis").get_by_label("yes").check()
    page.get_by_role("radiogroup", name="Treated").get_by_label("unknown").check()
    page.get_by_label("AST, U/L").press_sequentially("61,5")
    set_facts(console.index, network.PATIENT_ID, "", ClinicalFacts(steatosis=False), actor="test")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Nothing was saved. AST needs the day")
    page.get_by_label("Blood taken on").fill("2024-03-01")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Study 1 is analysed again")
    ast = LabValue(61.5, date(2024, 3, 1))
    assert get_facts(console.index, network.PATIENT_ID) == ClinicalFacts(
        cirrhosis=True, steatosis=False, ast_u_per_l=ast
    )
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("nothing new to save")
    older = LabValue(40, date(2023, 1, 1))
    set_facts(console.index, network.PATIENT_ID, "", ClinicalFacts(ast_u_per_l=older), actor="test")
    page.get_by_label("Remove 61.5 U/L on 2024-03-01").check()
    press(page, "Save")
    expect(page.locator(".entry span")).to_have_text(["40 U/L on 2023-01-01"])
    assert get_facts(console.index, network.PATIENT_ID).ast_u_per_l == older

    page.get_by_label("Kind of treatment").select_option("ablation")
    page.get_by_label("Number of the treated lesion").fill("2")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("A treatment needs its kind and its day")
    page.get_by_label("Day of the treatment").fill("2024-02-01")
    press(page, "Save")
    page.goto("/studies/1")
    expect(page.locator("main")).to_contain_text("ablation of lesion 2 on 2024-02-01")
    page.go_back()
    page.get_by_label("Remove ablation of lesion 2").check()
    press(page, "Save")
    assert get_facts(console.index, network.PATIENT_ID).treatments is None


def test_a_login_that_has_ended_loses_neither_an_entry_nor_a_linked_search(page, console):
    page.goto("/facts?patient_id=P+1")
    page.get_by_role("radiogroup", name="Cirrhosis").get_by_label("yes").check()
    page.context.clear_cookies()
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("nothing is saved yet")
    log_in(page, "a slip")
    log_in(page)
    expect(page.get_by_role("status")).to_contain_text("not saved yet")
    assert get_facts(console.index, "P 1").cirrhosis is None
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Saved.")
    assert get_facts(console.index, "P 1").cirrhosis
    page.context.clear_cookies()
    page.goto("/studies?search=M%C3%BCller+a%26b")
    log_in(page)
    expect(page.get_by_role("searchbox")).to_have_value("Müller a&b")


def test_a_rejected_sender_becomes_a_peer_and_gets_a_route(page, console):
    assert not network.answers(console.port, calling="CT")
    network.wait_for(lambda: rejected_senders.recent(console.index, console.live.current()))
    page.goto("/")
    page.get_by_role("link", name="Add as a peer").click()
    page.get_by_label("Name").fill("ct")
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Give its DICOM port, or name another peer")
    page.get_by_role("group", name="Results go to").get_by_label("pacs").check()
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Added peer ct")
    assert network.answers(console.port, calling="CT")
    assert not rejected_senders.recent(console.index, console.live.current())

    page.get_by_role("link", name="Change route ct").click()
    run("peers", "change", "ct", "--also-from", "192.0.2.0/28", config=console.path)
    page.get_by_role("group", name="Results go to").get_by_label("pacs").uncheck()
    page.get_by_label("Oldest study").fill("7")
    press(page, "Save")
    expect(page.locator("main")).to_contain_text("nobody (silent trial)")
    for name in ("all", "late"):
        page.get_by_role("link", name="Add a route").click()
        page.get_by_label("Name").fill(name)
        press(page, "Save")
    expect(page.locator("main")).to_contain_text("No study reaches the route late, since all takes them first")
    page.get_by_role("link", name="Change route late").click()
    page.get_by_label("A sender that is left with no route").check()
    press(page, "Remove route")
    expect(page.get_by_role("status")).to_contain_text("Removed route late")
    assert [(each.action, each.detail) for each in operations.audit_trail(console.index)[-2::-1]] == [
        ("added peer", "ct: ae_title CT; host 127.0.0.1"),
        ("added route", "ct: senders [ct]; destinations [pacs]"),
        ("changed peer", "ct: also_from [] → [192.0.2.0/28]"),
        ("changed route", "ct: max_age_days not set → 7.0; destinations [pacs] → []"),
        ("added route", "all: the defaults"),
        ("added route", "late: the defaults"),
        ("removed route", "late: the defaults"),
    ]


def test_dicom_text_stays_text_and_long_lists_have_pages(page, console, monkeypatch):
    monkeypatch.setattr(rendering, "PAGE_ROWS", 2)
    texts = dict.fromkeys(["PatientName", "PatientID", "IssuerOfPatientID", "StudyDescription"], MARKUP)
    for _ in range(3):
        console.send(network.series(1, AccessionNumber=MARKUP[:16], **texts))

    def shows_it_as_text():
        expect(page.locator("main")).to_contain_text(MARKUP)
        assert page.locator("#x").count() == 0

    for path in ("/", "/studies"):
        page.goto(path)
        shows_it_as_text()
    assert "Patient" not in console.logged_in()[0].get("/").text
    for link in ("Older studies", "Study 1", "Change", "Audit trail"):
        page.get_by_role("link", name=link).click()
        shows_it_as_text()
