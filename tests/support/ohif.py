"""The OHIF viewer in headless Chromium. Its files are handed to the browser as if the PACS had served them."""

import json
import re
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

from tests.support.network import HOST

DIST = Path(__file__).parents[2] / ".ohif_cache" / "dist"
PATIENCE_MS = 180_000
CHROMIUM_OPTIONS = [
    "--use-gl=angle",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
    f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {HOST}",
]
SETTINGS = {
    "extensions": [],
    "modes": [],
    "showStudyList": False,
    "investigationalUseDialog": {"option": "never"},
    "defaultDataSourceName": "pacs",
    "dataSources": [
        {
            "namespace": "@ohif/extension-default.dataSourcesModule.dicomweb",
            "sourceName": "pacs",
            "configuration": {
                "qidoRoot": "/dicom-web",
                "wadoRoot": "/dicom-web",
                "imageRendering": "wadors",
                "thumbnailRendering": "wadors",
                "enableStudyLazyLoad": True,
                "omitQuotationForMultipartRequest": True,
            },
        }
    ],
}


class Viewer:
    def __init__(self, page):
        self.page = page
        self.viewport = page.locator("[data-cy=viewport-pane]").first

    def show(self, series_description):
        self.page.locator("[data-cy^=study-browser-thumbnail]", has_text=series_description).first.dblclick()

    def scroll_towards(self, instance_number):
        """By one slice. True once that image is shown. While OHIF rebuilds the viewport, none is."""
        shown = re.search(r"I:\s*(\d+) \(", self.viewport.text_content())
        if shown and int(shown[1]) != instance_number:
            self.page.keyboard.press("ArrowDown" if int(shown[1]) < instance_number else "ArrowUp")
        return bool(shown) and int(shown[1]) == instance_number

    def pixels(self):
        return np.asarray(Image.open(BytesIO(self.viewport.screenshot())).convert("RGB"))


@contextmanager
def viewer(pacs_url, study_uid, program, unavailable):
    chromium = program("chromium")
    if not DIST.is_dir():
        unavailable("needs the OHIF viewer, which .ci/ohif fetches")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_OPTIONS)
        context = browser.new_context(viewport={"width": 1400, "height": 900}, service_workers="block")
        context.set_default_timeout(PATIENCE_MS)
        context.add_init_script("""localStorage.setItem("shownTours", '["basicViewerTour"]')""")
        context.route(lambda url: url.startswith(pacs_url) and "/dicom-web/" not in url, _serve_file)
        page = context.new_page()
        page.goto(f"{pacs_url}/viewer?StudyInstanceUIDs={study_uid}")
        # Without a GPU, drawing the progress bars takes the CPU from the work that they wait for.
        page.add_style_tag(content="*, ::before, ::after { animation: none !important; transition: none !important }")
        yield Viewer(page)
        browser.close()


def _serve_file(route):
    path = DIST / urlsplit(route.request.url).path.lstrip("/")
    if path.name == "app-config.js":
        route.fulfill(body=f"window.config = {json.dumps(SETTINGS)}", content_type="text/javascript")
    else:
        route.fulfill(path=path if path.is_file() else DIST / "index.html")
