"""How long a review takes in Chromium, and how soon its page answers.

Give a DICOM folder, or nothing for a large phantom with 99 lesions.
"""

import shutil
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import expect
from pydicom import dcmread
from scipy import ndimage

from dicom_node.demo.series import write_study
from dicom_node.reading.files import find_files
from inference.imaging.resizing import resize
from inference.training.simulation.phantom.build import phantom_study
from tests.support import browser
from tests.support.reviewing import ReviewBench

SLICES = 500
BALL_MM, BALL_HU = 11, 30
# A reader's pace is assumed, and not measured: the seconds before a key that scrolls, that decides, and any other.
SCROLL_S, DECIDE_S, KEY_S = 0.15, 3.0, 0.5
USUAL_LESIONS = 5
# Presses a key, and gives the milliseconds until the frame after the one in which the element changed.
TIME_A_KEY = """([key, id]) => new Promise((resolve) => {
    const began = performance.now(), watched = document.getElementById(id), before = watched.textContent;
    const observer = new MutationObserver(() => {
        if (watched.textContent === before || document.getElementById("panes").ariaBusy === "true") return;
        observer.disconnect();
        requestAnimationFrame(() => resolve(performance.now() - began));
    });
    observer.observe(watched, { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
})"""
NOTE_FIRST_SLICE = """new MutationObserver(([{ target }]) => {
    if (target.ariaBusy === "false") window.firstSliceMs ??= performance.now();
}).observe(document, { subtree: true, attributeFilter: ["aria-busy"] })"""


def write_phantom(folder):
    """Four phases of 512 x 512 pixels, with more dark balls in the liver than the node lists."""
    phantom = phantom_study(0, lesions=())
    grid, centres = phantom.anatomy.grid, np.zeros(phantom.anatomy.grid.shape, bool)
    centres[::8, ::15, ::15] = True
    centres &= ndimage.distance_transform_edt(phantom.anatomy.liver, grid.spacing_mm) > BALL_MM / 2 + 2
    balls = ndimage.distance_transform_edt(~centres, grid.spacing_mm) <= BALL_MM / 2

    def enlarged(volume):
        pixels = np.where(balls, volume.pixels - np.median(volume.pixels[balls]) + BALL_HU, volume.pixels)
        shape = SLICES, 512, 512
        return replace(volume, grid=volume.grid.with_shape(shape), load=lambda: resize(pixels, shape).astype(np.int16))

    return write_study(replace(phantom.study, volumes=tuple(map(enlarged, phantom.study.volumes))), folder)


def analyse(site, files):
    for start in range(0, len(files), 100):
        site.send([dcmread(path) for path in files[start : start + 100]])
    site.examine()


def cpu_ms():
    """Of the node, the browser and its driver together."""
    own = psutil.Process()
    return 1000 * sum(sum(each.cpu_times()[:2]) for each in (own, *own.children(recursive=True)))


def show(name, action, arguments):
    began = cpu_ms()
    times_ms = [action(each) for each in arguments]
    median, cpu = statistics.median(times_ms), (cpu_ms() - began) / len(times_ms)
    print(f"{name:38} median {median:4.0f} ms, longest {max(times_ms):4.0f} ms, CPU {cpu:4.0f} ms each")


def usual_review(page):
    """From the worklist to the sign-off, by keyboard. The reader waits for each picture, and then takes their time."""
    pauses = []

    def press(key, pause_s, times=1):
        for _ in range(times):
            time.sleep(pause_s)
            page.keyboard.press(key)
            pauses.append(pause_s)

    def look(key, pause_s, times=1):
        for _ in range(times):
            press(key, pause_s)
            page.evaluate("new Promise(requestAnimationFrame)")
            browser.shows_a_slice(page)

    expect(page.get_by_role("link", name="Review the first")).to_be_focused()
    began = time.perf_counter()
    press("Enter", KEY_S)
    browser.shows_a_slice(page)
    slider, lesions = page.locator("#slice"), min(page.locator("#lesions > *").count(), USUAL_LESIONS)
    last = int(slider.get_attribute("max"))
    while int(slider.input_value()):
        look("PageUp", SCROLL_S)
    look("ArrowDown", SCROLL_S, last)
    assert int(slider.input_value()) == last
    if lesions:
        look("ArrowLeft", KEY_S)  # back to the first lesion
        look("3", DECIDE_S)
        look("a", DECIDE_S, lesions)
        expect(page.locator("#edit-count")).to_have_text(str(lesions + 1))
    press("s", KEY_S)
    expect(page.get_by_role("dialog")).to_be_visible()
    press("Enter", DECIDE_S)
    expect(page.get_by_role("status")).to_contain_text("is signed off")
    seconds = time.perf_counter() - began
    print(f"A review of {last + 1} slices and {lesions} lesions: {len(pauses)} keys in {seconds:.0f} s, against 60 s")
    for name, pause_s in (("to scroll", SCROLL_S), ("to judge, correct or sign", DECIDE_S), ("others", KEY_S)):
        print(f"  {pauses.count(pause_s):3} {name}, at an assumed {pause_s} s each")
    print(f"  {seconds - sum(pauses):3.0f} s of waiting for the page and its driver")


def measure(page, number):
    def open_page(_):
        page.goto(f"/review/{number}")
        browser.shows_a_slice(page)
        return page.evaluate("firstSliceMs")

    def pressing(watched):
        return lambda key: page.evaluate(TIME_A_KEY, [key, watched])

    page.add_init_script(NOTE_FIRST_SLICE)
    open_page(0)
    show("From the link to the first slice", open_page, range(3))
    print(page.locator("#count").inner_text(), page.locator("#place").inner_text(), sep="; ")
    scrolling = ["ArrowDown"] * 10 + ["ArrowUp"] * 10
    show("The next slice, while the rest load", pressing("place"), scrolling)
    page.wait_for_load_state("networkidle", timeout=300_000)
    show("The next slice", pressing("place"), scrolling)
    show("The next lesion", pressing("diagnosis"), ["ArrowRight", "ArrowLeft"] * 5)
    show("A changed feature, stored and graded", pressing("edit-count"), ["2"] * 10)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name, ReviewBench(Path(name)) as site:
        analyse(site, list(find_files(Path(sys.argv[1]))) if sys.argv[1:] else write_phantom(Path(name, "images")))
        print(f"The slices take {next(Path(name).rglob('slices.bin')).stat().st_size / 1e6:.0f} MB")
        screen = {"width": 1920, "height": 1080}
        with browser.chromium(shutil.which("chromium")) as chromium:
            with browser.logged_in(chromium, site.url, "/review", viewport=screen) as page:
                usual_review(page)
            with browser.logged_in(chromium, site.url, "/review", viewport=screen) as page:
                measure(page, 1)
