"""A gateway process in front of a stack, and people who use it over HTTP or in Chromium."""

import json
import re
import subprocess
import time
from contextlib import asynccontextmanager, suppress
from html import unescape

import httpx
from playwright.async_api import async_playwright, expect

from harness.browser import DESKTOP, TIMEOUT_MS, launch_options
from harness.stacks import CREWLINE, free_port, unique

HOSTILE = """</pre></script></textarea>"'><img src=x onerror="alert(1)"><script>alert(2)</script>{{ 7*7 }}"""


class Gateway:
    def __init__(self, stack, **environment):
        self.stack, self.environment, self.port = stack, environment, free_port()
        # The usual port for A2A over gRPC may be one that another test has claimed.
        self.environment.setdefault("CREWLINE_A2A_GRPC_PORT", str(free_port()))
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = stack.folder / f"gateway-{self.port}.log"
        self._tokens = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        assert "Traceback" not in self.log.read_text()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [CREWLINE, "serve", "gateway", "--listen", f"127.0.0.1:{self.port}"],
                cwd=self.stack.folder,
                env=self.stack.variables(**self.environment),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        deadline = time.monotonic() + 60
        while True:
            with suppress(httpx.TransportError):
                return httpx.get(f"{self.url}/healthz", trust_env=False, verify=False).raise_for_status()
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)

    def stop(self):
        self.process.kill()
        self.process.wait()

    def token(self, role="admin"):
        """The home's own token, or one whose name and only role are `role`."""
        if role not in self._tokens:
            arguments = ["token"] if role == "admin" else ["token", "add", role, "--role", role]
            self._tokens[role] = self.stack.cli(*arguments).stdout.strip()
        return self._tokens[role]

    def new_token(self, role):
        """The name and token of someone new."""
        name = unique(role)
        return name, self.stack.cli("token", "add", name, "--role", role).stdout.strip()

    def http(self, token=None, **options):
        """A client that sends the bearer token, which is the home's unless one is given. "" sends none."""
        token = self.token() if token is None else token
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return httpx.AsyncClient(
            base_url=self.url, headers=headers, trust_env=False, verify=False, timeout=60, **options
        )

    @asynccontextmanager
    async def signed_in(self, token=None):
        """A client with a cookie, which follows redirects as a browser does."""
        async with self.http("", follow_redirects=True) as http:
            response = await http.post(
                "/sign-in", data={"token": token or self.token()}, follow_redirects=False
            )
            assert response.status_code == 303, response.text
            yield http

    async def link(self, token=None):
        async with self.http(token) as http:
            return self.url + (await http.post("/sign-in/links")).raise_for_status().json()["path"]


def text_of(response):
    """A page's words, with one space between each two."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def hidden_fields(html):
    """The hidden fields of a page's forms, which a POST must send back."""
    return dict(re.findall(r'<input type="hidden" name="([^"]+)" value="([^"]*)"', html))


class Browser:
    """Chromium. A script error, a dialog, a blocked resource or a request to another host fails the test."""

    def __init__(self, chromium, axe_source):
        self.chromium, self.faults, self._axe_source = chromium, [], axe_source

    async def open(self, gateway, path, token=None, viewport=DESKTOP, **options):
        """A tab with cookies of its own, signed in by a link. With token="" it is not signed in."""
        context = await self.chromium.new_context(viewport=viewport, **options)
        context.set_default_timeout(TIMEOUT_MS)
        page = await context.new_page()
        page.on("pageerror", lambda error: self.faults.append(error.message))
        page.on("dialog", lambda dialog: self.faults.append(dialog.message))
        page.on("console", lambda x: "Content Security" in x.text and self.faults.append(x.text))
        page.on("request", lambda x: x.url.startswith("http://127.0.0.1:") or self.faults.append(x.url))
        if token != "":
            await context.request.get(await gateway.link(token), max_redirects=0)
        await page.goto(gateway.url + path)
        return page

    async def check(self, page):
        """axe finds no serious fault, in light or dark, and the page is no wider than the screen."""
        await page.evaluate(self._axe_source())
        for scheme in ("dark", "light"):
            await page.emulate_media(color_scheme=scheme)
            found = (await page.evaluate("axe.run({resultTypes: ['violations']})"))["violations"]
            serious = [x for x in found if x["impact"] in ("serious", "critical")]
            assert [(x["id"], node["html"]) for x in serious for node in x["nodes"]] == [], page.url
        assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), page.url


@asynccontextmanager
async def running_browser(axe_source):
    expect.set_options(timeout=TIMEOUT_MS)
    async with async_playwright() as playwright:
        browser = Browser(await playwright.chromium.launch(**launch_options()), axe_source)
        try:
            yield browser
        finally:
            await browser.chromium.close()
    assert browser.faults == []


async def server_sent_events(response):
    """Each event's fields, with its data parsed."""
    rest = ""
    async for text in response.aiter_text():
        *blocks, rest = (rest + text).split("\n\n")
        for fields in (dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks):
            if "data" in fields:
                yield fields | {"data": json.loads(fields["data"])}
