"""How soon the review page answers in Chromium. Give a DICOM folder, or nothing for a large phantom with 99 lesions."""

import shutil
import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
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
        with (
            browser.chromium(shutil.which("chromium")) as chromium,
            browser.logged_in(chromium, site.url, "/review", viewport=screen) as page,
        ):
            measure(page, 1)
