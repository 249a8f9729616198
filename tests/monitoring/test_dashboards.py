"""A real Prometheus watches a stack at work, and is asked what the dashboards and alerts ask."""

import asyncio
import math
import re
import time
from contextlib import ExitStack

import httpx
import pytest

from crewline.client import Client
from harness.prometheus import DASHBOARDS, prometheus, promtool, rules
from harness.series import Series
from harness.stacks import PUPPET, ROOT, eventually, free_port, step, until

pytestmark = pytest.mark.wide

TEXT = "Lovelace"
AGENTS = f"""
[agents.a]
module = "{PUPPET}:a"

[agents.lost]
address = "127.0.0.1:{{nowhere}}"

[agents.remote]
concurrency = 1
{{remote}}
"""


def about(value):
    """`increase` extrapolates by up to a scrape, and here there are only a few."""
    return pytest.approx(value, rel=0.25)


async def test_a_local_stack_is_one_target(new_stack, tmp_path):
    stack = new_stack(AGENTS.format(nowhere=free_port(), remote=f'module = "{PUPPET}:remote"'))
    port, metrics = free_port(), free_port()
    with (
        prometheus(tmp_path, "prometheus.local.yml", {"127.0.0.1:9464": [metrics]}) as server,
        stack.command("up", "--port", port, "--metrics-port", metrics) as up,
    ):
        assert "listening" in up.stdout.readline()
        await watch(stack, server, [port], [metrics])


async def test_replicas_an_agent_and_the_gateway_are_each_a_target(new_stack, postgres_url, tmp_path):
    agents = AGENTS.format(nowhere=free_port(), remote=f'address = "127.0.0.1:{free_port()}"')
    shared = {"CREWLINE_DATABASE_URL": postgres_url, "CREWLINE_TOKEN": "the token of both replicas"}
    stack, second = new_stack(agents, **shared), new_stack(agents, **shared)
    ports, metrics = [free_port(), free_port()], [free_port() for _ in range(4)]
    gateway = f"127.0.0.1:{free_port()}"
    commands = [
        stack.command(
            "serve", "orchestrator", "--listen", f"127.0.0.1:{ports[0]}", "--metrics-port", metrics[0]
        ),
        second.command(
            "serve", "orchestrator", "--listen", f"127.0.0.1:{ports[1]}", "--metrics-port", metrics[1]
        ),
        stack.command(
            "serve", "agent", "remote", "--module", f"{PUPPET}:remote", "--metrics-port", metrics[2]
        ),
        stack.command("serve", "gateway", "--listen", gateway, "--metrics-port", metrics[3]),
    ]
    with ExitStack() as running:
        targets = {"orchestrator": metrics[:2], "remote": [metrics[2]], "gateway": [metrics[3]]}
        server = running.enter_context(prometheus(tmp_path, "prometheus.yml", targets))
        for process in [running.enter_context(command) for command in commands]:
            assert "listening" in process.stdout.readline()
        httpx.get(f"http://{gateway}/sign-in", trust_env=False, timeout=60).raise_for_status()
        await watch(stack, server, ports, metrics, has_gateway=True)


async def watch(stack, server, ports, metrics_ports, has_gateway=False):
    await eventually(server.is_ready)
    await scrapes(server, 1, len(metrics_ports))
    run_ids = await work(stack, *(f"127.0.0.1:{port}" for port in (ports[0], ports[-1])))
    moment = await scrapes(server, 5, len(metrics_ports))

    shown = {}
    for name, dashboard in DASHBOARDS.items():
        for variable in dashboard["templating"]["list"]:
            assert variable["type"] == "datasource" or {"remote", "tester"} <= set(server.variable(variable))
        shown[name] = {}
        for panel in dashboard["panels"]:
            queries = server.panel(panel, moment, agent="remote")
            assert all(x and all(map(math.isfinite, x.values())) for x in queries), (name, panel["title"])
            values = {legend: value for query in queries for legend, value in query.items()}
            shown[name][panel["title"]] = values.get(panel["title"], values)
    check_values(len(ports), has_gateway, **shown)

    pages = [Series(f"http://127.0.0.1:{port}/metrics").text for port in metrics_ports]
    for page in pages:
        promtool("check", "metrics", input=page)
    if has_gateway:
        check_names(server, pages)
    labels = repr(server.get("series", **{"match[]": '{job="crewline"}'}))
    assert not [text for text in (TEXT, *run_ids) if text in labels]


async def scrapes(server, count, targets):
    """Wait until every target has been scraped whole this many times more, and give a moment when all were up."""
    async with asyncio.timeout(90):
        since = time.time()
        while True:
            await asyncio.sleep(0.25)
            now = time.time()
            recent = f"sum_over_time(up[{int((now - since) * 1000)}ms]) >= {count} and up == 1"
            whole = f"{recent} unless on () crewline_process_up == 0"
            # A scrape bears the time of its start, so the last second may yet change.
            if len(server.query(whole, time=now - 1)) == targets:
                return now - 1


async def work(stack, first, last):
    """Four runs complete, two fail and one is cancelled. One then waits for a person, one works and two queue."""

    def job(*script, on="remote", **keys):
        return stack.job({TEXT: step(*script, on=on, value=TEXT, **keys)})

    mend = step(["write", "fix", "x"], value={"action": "retry"})
    flaky = ["before_attempt", 2, [["fail", "FLAKY", True]]]
    async with Client(first) as one, Client(last) as other:
        ended = [
            await one.run(job(["spend", 700], ["progress", 50, TEXT])),
            await other.run(job(["spend", 300], ["sleep", 0.3])),
            await one.run(job(flaky, retry={"attempts": 2, "delay": "10ms"})),
            await one.run(job(["unless_file", "fix", [["fail", "MISSING"]]], recover=mend)),
            await other.run(job(["fail", f"not a code, {TEXT}"])),
            await one.run(job(on="lost", retry={"attempts": 1})),
        ]
        assert [run.state for run in ended] == ["COMPLETED"] * 4 + ["FAILED"] * 2
        asking = [await one.run(job(approval=f"Ask {TEXT}?")) for _ in range(2)]
        await one.cancel(asking[0].run_id)
        working = await one.start(job(["wait", "gate"]))
        await until(one, working.run_id, "skill_started")
        queued = [await one.start(job()) for _ in range(2)]
    return [run.run_id for run in (*ended, *asking, working, *queued)]


def check_values(replicas, has_gateway, overview, agent, runs):
    assert (overview["Services"]["orchestrator"], overview["Services"]["remote"]) == (replicas, 1)
    services = {"orchestrator", "remote", "a", *(["gateway"] if has_gateway else [])}
    assert overview["Services"].keys() == overview["Memory"].keys() == services
    # On a busy machine, a scrape just before may have missed its one second.
    overview["Alerts"].pop("CrewlineServiceDown", None)
    assert overview["Alerts"] == {"CrewlineAgentFailed": 1, "CrewlineApprovalsWaiting": 1}
    now = {
        "Orchestrators": replicas,
        "Agents active": 1,
        "Agents failed": 1,
        "Open runs": 4,
        "Steps queued": 2,
    }
    assert {title: overview[title] for title in now} == now
    assert overview["Approvals waiting"] == runs["Approvals waiting"] == runs["Paused"] == 1
    assert overview["Errors"]["lost AGENT_UNAVAILABLE"] == about(1)

    assert (agent["State"], agent["Under way"], agent["Queued"]) == (0, 1, 2)
    assert [agent["Completed"], agent["Retries"], agent["Tokens"]] == about([4, 1, 1000])
    assert agent["Errors by code"] == about({"FLAKY": 1, "MISSING": 1, "OTHER": 1})
    assert agent["Attempts"] == about({"do completed": 4, "do failed": 3})
    assert agent["Response time"]["do 95th percentile"] > 0.25
    assert sum(agent["Attempts by replica"].values()) == 1

    assert [runs["Completed"], runs["Failed"], runs["Cancelled"]] == about([4, 2, 1])
    assert runs["Tokens by agent"] == about({"remote": 1000}) and runs["Tokens"] == about(1000)
    assert runs["Token use"]["remote"] == about(1000)
    assert runs["Recoveries"] == about({"remote retry": 1})
    assert sum(runs["Open runs"].values()) == 4


def check_names(server, pages):
    """The manual's table has the metrics served and their labels, and alerts use no other."""
    served = {name for page in pages for name in re.findall(r"^# TYPE (crewline_\w+)", page, re.MULTILINE)}
    manual = (ROOT / "docs/operate/monitoring.md").read_text()
    assert set(re.findall(r"crewline_\w+", manual)) == served
    rows = re.findall(r"^\| `(crewline_\w+)` \|(.*?)\|", manual, re.MULTILINE)
    assert {name for name, _ in rows} == served
    for name, labels in rows:
        found = server.get("labels", **{"match[]": f'{{__name__=~"{name}(_count)?"}}'})
        assert set(found) == {"__name__", "job", "instance", "service", *re.findall(r"`(\w+)`", labels)}, name
    for rule in rules():
        for name in re.findall(r"crewline_\w+", rule["expr"]):
            assert server.get("series", **{"match[]": name}), rule["alert"]
