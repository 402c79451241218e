"""A radiologist reviews a real CT in Chromium. Orthanc is the PACS, and the patient comes back for another."""

import json
from io import BytesIO

from playwright.sync_api import expect
from pydicom import dcmread

from dicom_node.reading.files import find_files
from dicom_node.service import reviews
from tests.support.analysed import all_text
from tests.support.browser import chromium, keys, logged_in, shows_a_slice
from tests.support.console import READER
from tests.support.orthanc import orthanc
from tests.support.reviewing import ReviewBench

SEG, REPORT = 9004, 9002


def test_a_review_reaches_orthanc_and_a_rejected_lesion_is_neither_new_nor_gone_in_the_next_study(
    tmp_path, shared, program, unavailable
):
    first, later = (
        [dcmread(path) for path in find_files(shared / "data" / "studies" / name)]
        for name in ("hcc_005", "hcc_005_later")
    )
    with (
        orthanc(tmp_path / "orthanc", program, unavailable) as pacs,
        ReviewBench(tmp_path) as site,
        chromium(program("chromium")) as browser,
    ):

        def held():
            return {each: pacs.call("GET", f"/instances/{each}/file").content for each in pacs.instances_of(first)}

        def findings(number):
            return json.loads((reviews.show(site.index, number, actor="test").folder / "findings.json").read_text())

        site.configure(peers={"pacs": {"port": pacs.port}})
        site.add_reader()
        site.process(first)
        before, found = held(), findings(1)["lesions"]
        assert len(found) >= 3

        with logged_in(browser, site.url, "/", READER) as page:
            page.get_by_role("link", name="Review the first").click()
            shows_a_slice(page)
            numbers = [int(tag) for tag in page.locator("#lesions .tag").all_inner_texts()]
            kept, rejected = numbers[0], numbers[1:]
            keys(page, "e", *"57", "Enter", "a", *"r" * len(rejected), "s")
            expect(page.get_by_role("dialog")).to_contain_text(f"Lesion {kept}: 57 mm")
            assert held() == before
            keys(page, "Enter")
            expect(page.get_by_role("status")).to_contain_text("Study 1 is signed off")

            page.goto("/review/1")
            expect(page.locator("#standing")).to_contain_text("revised results are being made")
            site.examine()
            site.deliver()
            expect(page.get_by_role("status")).to_contain_text("these are its new results")
            expect(page.locator("#lesions .rejected")).to_have_count(len(rejected))
            expect(page.get_by_role("button", name="Next study")).to_be_visible()
            shows_a_slice(page)

        revised = [dcmread(BytesIO(content)) for name, content in held().items() if name not in before]
        (seg,), (report,) = ([each for each in revised if each.SeriesNumber == series] for series in (SEG, REPORT))
        labels = [each.SegmentLabel.split(":")[0].split()[:2] for each in seg.SegmentSequence]
        assert [label for label in labels if label[0] == "Lesion"] == [["Lesion", str(kept)]]
        assert READER in all_text(report) and "57 mm" in all_text(report)
        assert (
            report.VerificationFlag == "VERIFIED"
            and report.VerifyingObserverSequence[0].VerifyingObserverName.family_name == READER
        )

        site.process(later)
        then = findings(2)
    comparison = then["comparison"]
    assert comparison["prior_study_uid"] == first[0].StudyInstanceUID
    assert not {each["number"] for each in (*comparison["vanished"], *comparison["undetected"])} & set(rejected)
    # These are real tumours, so the node finds some again: it leaves them out, or lists them with what the reader said.
    listed_again = [each for each in then["lesions"] if each["number"] in rejected]
    assert listed_again or then["rejected_earlier"]
    assert all(each["change"]["course"] != "new" and READER in each["change"]["doubt"] for each in listed_again)
