"""Signing in and out, and what other sites' pages can and cannot do."""

import httpx
import pytest
from playwright.async_api import expect

from crewline.gateway import sign_ins
from harness.browser import PHONE
from harness.gateways import Gateway, hidden_fields
from harness.stacks import until


async def is_signed_in(http):
    return (await http.get("/runs", follow_redirects=False)).status_code == 200


async def test_a_stranger_signs_in_and_comes_to_the_page_that_they_asked_for(gateway):
    async with gateway.http("", follow_redirects=True) as http:
        form = await http.get("/runs?label=a%3Db+c")
        assert form.url.path == "/sign-in"
        shown = await http.post(form.url, data={"token": f" {gateway.token('read')}\n"})

    assert str(shown.url) == f"{gateway.url}/runs?label=a%3Db+c"
    cookie = shown.history[0].headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=lax" in cookie
    assert gateway.token("read") not in cookie + shown.text


@pytest.mark.parametrize("token", ["", "wrong", "sécret", "a\nb", "x" * 5000])
async def test_a_wrong_token_never_falls_back_to_the_homes(gateway, token):
    gateway.token()
    async with gateway.http("") as http:
        refusal = await http.post("/sign-in", data={"token": token})

    assert refusal.status_code == 401 and "That token is wrong" in refusal.text
    assert "set-cookie" not in refusal.headers


@pytest.mark.parametrize(
    "target", ["//example.test", "/\\example.test", "https://example.test", "/\t/example.test"]
)
async def test_signing_in_never_leads_to_another_site(gateway, target):
    async with gateway.http("") as http:
        response = await http.post("/sign-in", params={"next": target}, data={"token": gateway.token()})

    assert response.headers["location"] == "/"


async def test_a_link_works_once(gateway):
    link = await gateway.link()
    async with gateway.http("") as first, gateway.http("") as second:
        await second.head(link)
        await first.get(link)
        refusal = await second.get(link)

        assert await is_signed_in(first) and not await is_signed_in(second)
        assert refusal.status_code == 401 and "has been used" in refusal.text
        assert (await first.post("/sign-in/links")).status_code == 401


async def test_signing_out_ends_the_sign_in_on_the_server(gateway):
    async with gateway.signed_in() as http, gateway.http("", cookies=httpx.Cookies(http.cookies)) as copy:
        assert await is_signed_in(copy)
        await http.post("/sign-out", data=hidden_fields((await http.get("/runs")).text))

        assert not await is_signed_in(copy)


async def test_a_removed_token_ends_its_sign_ins_for_good(gateway, stack):
    name, token = gateway.new_token("read")
    tokens = (stack.home / "tokens.toml").read_text()
    async with gateway.signed_in(token) as first, gateway.signed_in(token) as second:
        stack.cli("token", "remove", name)
        assert not await is_signed_in(first)

        (stack.home / "tokens.toml").write_text(tokens)
        assert not await is_signed_in(second)


@pytest.mark.parametrize(
    ("headers", "fields"),
    [
        ({}, {"_csrf": ""}),
        ({}, {"_csrf": "é"}),
        ({"origin": "http://example.test"}, {}),
        ({"origin": "http://127.0.0.1:1"}, {}),
        ({"origin": "null"}, {}),
        ({"sec-fetch-site": "same-site"}, {}),
        ({"sec-fetch-site": "cross-site"}, {}),
    ],
)
async def test_a_form_from_elsewhere_is_refused(gateway, headers, fields):
    async with gateway.signed_in() as http:
        own = hidden_fields((await http.get("/runs")).text)
        refusal = await http.post("/sign-out", data=own | fields, headers=headers)

        assert refusal.status_code == 403 and await is_signed_in(http)


async def test_only_its_own_host_names_are_answered(gateway, http):
    hosts = [
        "localhost:1",
        "[::1]:1",
        "example.test",
        "127.0.0.1.example.test",
        "",
        "[",
        "localhost.example.test",
    ]
    statuses = [(await http.get("/runs", headers={"host": host})).status_code for host in hosts]

    assert statuses == [200, 200, 403, 403, 403, 403, 403]


async def test_behind_a_proxy_the_cookie_is_for_https_alone(stack):
    proxied = {"host": "crew.example.test", "origin": "https://crew.example.test"}
    with Gateway(stack, CREWLINE_CONSOLE_URL="https://Crew.example.test:443/") as gateway:
        async with gateway.http("") as http:
            response = await http.post("/sign-in", data={"token": gateway.token()}, headers=proxied)

    assert response.headers["set-cookie"].startswith("__Host-crewline=")
    assert "Secure" in response.headers["set-cookie"]


async def test_a_large_body_is_refused(gateway):
    async with gateway.http("") as http:
        assert (await http.post("/sign-in", data={"token": "x" * 100_000})).status_code == 413


def test_sign_ins_expire_and_one_token_cannot_push_out_anothers(monkeypatch):
    browsers = sign_ins.SignIns().browsers
    other = browsers.add("other")
    keys = [browsers.add("busy") for _ in range(sign_ins.MAX_PER_TOKEN + 1)]
    assert browsers.find(other) and browsers.find(keys[1]) and not browsers.find(keys[0])

    later = sign_ins.time.time() + sign_ins.SIGN_IN_SECONDS
    monkeypatch.setattr(sign_ins.time, "time", lambda: later)
    assert not browsers.find(other)


@pytest.mark.wide
async def test_an_open_page_asks_to_sign_in_once_its_token_is_removed(gateway, stack, browser):
    name, token = gateway.new_token("read")
    page = await browser.open(gateway, "/runs", token="", viewport=PHONE)
    await browser.check(page)
    await page.get_by_label("Token").fill(token)
    await page.get_by_role("button", name="Sign in").click()
    await expect(page.get_by_role("heading", name="Runs", exact=True)).to_be_visible()
    assert await page.evaluate("document.cookie") == ""
    await browser.check(page)

    stack.cli("token", "remove", name)

    await expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


@pytest.mark.wide
async def test_what_was_typed_outlasts_a_new_sign_in(gateway, stack, client, browser):
    run = await client.run(stack.job({"gate": {"approval": "Ship it?"}}))
    page = await browser.open(gateway, f"/inbox/{run.run_id}?step=gate")
    await page.get_by_label("Comment").fill("Checked by phone")

    await page.context.clear_cookies()
    await expect(page.get_by_text("You have been signed out")).to_be_visible()
    await page.context.request.get(await gateway.link(), max_redirects=0)
    await expect(page.get_by_text("You have been signed out")).to_be_hidden()
    await page.get_by_role("button", name="Approve").click()

    assert "Checked by phone" in (await until(client, run.run_id, "approval_resolved")).message
