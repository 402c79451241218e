"""Chromium, for the tests of the console's pages."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import network
from tests.support.console import PASSWORD, USER

OPTIONS = ["--disable-gpu", f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {network.HOST}"]


@contextmanager
def chromium(executable):
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=OPTIONS)


@contextmanager
def logged_in(browser, url, path, user=USER, **options):
    """Follows a link through the login. Fails if a script does, or a page breaks its policy or asks another server."""
    with browser.new_context(base_url=url, **options) as context:
        page, faults = context.new_page(), []
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or faults.append(r.url))
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.goto(path)
        log_in(page, user=user)
        yield page
        assert not faults


def log_in(page, password=PASSWORD, user=USER):
    page.get_by_label("Name", exact=True).fill(user)
    page.get_by_label("Password").fill(password)
    with page.expect_navigation():
        press(page, "Log in")


def press(page, name):
    page.get_by_role("button", name=name).click()


def keys(page, *names):
    for name in names:
        page.keyboard.press(name)


def shows_a_slice(page):
    expect(page.locator("#panes")).to_have_attribute("aria-busy", "false")
