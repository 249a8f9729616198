"""A generated app and a real browser to use it with. It needs `chromium-headless-shell` on PATH."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from harness.apps import environment, wait_for
from harness.reruns import register_selector, wait_out_reruns
from harness.stacks import free_port

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    # A test's page does not live long enough to repay the optimizing compilers.
    "--js-flags=--max-optimized-bytecode-size=0 --no-maglev",
]
PASSWORD = "only for this test"
DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 844}
TIMEOUT_MS = 60_000


class Site:
    """The app in `folder`, on ports and a SQLite database that it keeps over restarts.

    `api` is signed in as admin. The users ann and bob are editors, and boss is an admin.
    """

    def __init__(self, python, folder, scratch):
        self.python, self.folder, self.scratch = python, folder, scratch
        self.api_port, self.pages_port = free_port(), free_port()
        self.address = f"http://127.0.0.1:{self.pages_port}"
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.api_port}", trust_env=False, timeout=60)

    def __enter__(self):
        self.start()
        try:
            self.api.headers.update(self.headers("admin", (self.scratch / "password").read_text().strip()))
            for name, role in (("ann", "editor"), ("bob", "editor"), ("boss", "admin")):
                self.add("/auth/users", username=name, password=PASSWORD, role=role)
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self.api.close()

    def start(self, **settings):
        env = environment(
            API_PORT=str(self.api_port),
            PAGES_PORT=str(self.pages_port),
            DATABASE_URL=f"sqlite:///{self.scratch}/app.db",
            **settings,
        )
        command = [self.python, "start.py", f"--password-file={self.scratch}/password"]
        with (self.scratch / "log").open("a") as log:
            self._process = psutil.Popen(
                command, cwd=self.folder, env=env, stdout=log, stderr=subprocess.STDOUT
            )
        for url in ("/health", f"{self.address}/_stcore/health"):
            wait_for(self.api, url, self._process)

    def stop(self):
        """Kill the app, as a power cut would."""
        with suppress(psutil.NoSuchProcess):
            family = [self._process, *self._process.children(recursive=True)]
            for process in family:
                process.kill()
            psutil.wait_procs(family[:1], timeout=30)

    def restart(self, **settings):
        self.stop()
        self.start(**settings)

    def headers(self, username, password=PASSWORD):
        """For a call to the API as this user."""
        answer = self.api.post("/auth/login", data={"username": username, "password": password})
        return {"Authorization": f"Bearer {answer.raise_for_status().json()['access_token']}"}

    def add(self, path, /, **body):
        return self.api.post(path, json=body).raise_for_status().json()

    def read(self, path):
        return self.api.get(path).raise_for_status().json()


def launch_options():
    """The whole browser has the same engine, but draws its own toolbar for every test, though nobody sees it."""
    program = shutil.which("chromium-headless-shell") or pytest.fail("chromium-headless-shell is not on PATH")
    return {"executable_path": program, "args": FLAGS}


@contextmanager
def chromium():
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        register_selector(playwright)
        browser = playwright.chromium.launch(**launch_options())
        yield browser
        browser.close()


def new_page(browser, viewport=DESKTOP):
    """A tab with cookies of its own. `page.context.new_page()` gives one that shares them.

    Its locators wait until Streamlit has redrawn the page: see `harness.reruns`.
    """
    context = browser.new_context(viewport=viewport)
    context.set_default_timeout(TIMEOUT_MS)
    wait_out_reruns(context)
    return context.new_page()


def sign_in(page, username="ann"):
    """Fill in the sign-in form that the page shows, and wait until it has gone."""
    page.get_by_label("Username").fill(username)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    button(page, "Sign in").click()
    expect(page.get_by_text(f"Signed in as {username}")).to_be_attached()


def button(page, name):
    return page.get_by_role("button", name=name)


def choose(page, picker, name):
    picker.click()
    page.get_by_role("option", name=name, exact=True).click()
