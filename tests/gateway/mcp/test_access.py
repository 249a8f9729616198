"""Who may use /mcp, and what it costs those who do not."""

import subprocess
import sys

import pytest

from harness.assistants import over_http

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"accept": "application/json, text/event-stream"}


async def test_it_acts_with_its_callers_token_and_role(gateway, client):
    async with over_http(gateway, token=gateway.token("run")) as assistant:
        run_id = (await assistant.call("a_do", script=[["approve", "Go?"]]))["run_id"]
    assert (await client.get(run_id)).started_by == "run"
    async with over_http(gateway, token=gateway.token("approve")) as assistant:
        for reply in (await assistant.call("a_do"), await assistant.call("cancel_run", run_id=run_id)):
            assert reply["error"]["code"] == "PERMISSION_DENIED"
        assert (await assistant.call("get_run", run_id=run_id))["state"] == "PAUSED"


async def test_the_gateways_guards_hold(gateway, http):
    async def status(client, **headers):
        return (await client.post("/mcp", json=LIST, headers=ACCEPT | headers)).status_code

    async with gateway.http("") as nobody, gateway.http("wrong") as stranger, gateway.signed_in() as browser:
        assert [await status(x) for x in (http, nobody, stranger, browser)] == [200, 401, 401, 401]
    assert await status(http, origin="https://other.example") == 403
    assert await status(http, host="other.example") == 403
    assert (await http.get("/mcp")).status_code == 405
    headers = ACCEPT | {"content-type": "application/json"}
    assert (await http.post("/mcp", content=b"{", headers=headers)).status_code == 400
    assert (await http.post("/mcp", content=b" " * (16 * 2**20 + 1), headers=headers)).status_code == 413


@pytest.mark.wide
def test_the_sdk_is_not_imported_by_the_command_line_or_the_gateway():
    program = (
        "import sys, crewline.cli._app as cli, crewline.gateway.server; cli.build_app(); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "crewline.gateway.mcp" in (names := set(loaded.stdout.split())) and not names & {
        "mcp",
        "mcp_types",
    }
