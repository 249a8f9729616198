import asyncio
import os
import signal
import urllib.request
from collections import Counter, defaultdict
from contextlib import suppress
from http.client import HTTPException

import pytest
from prometheus_client.openmetrics import parser

from harness.stacks import PUPPETS, eventually, free_port, is_gone

AGENT = """
import os
from prometheus_client import Counter, Gauge, Histogram
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext
agent = Agent("{name}")
Counter("mails", "Mails sent.", ["service"]).labels('a "quoted"\\n Почта').inc(3)
{metrics}
class Nothing(BaseModel): pass
@agent.skill()
async def pid(params: Nothing, ctx: SkillContext) -> int:
    return os.getpid()
"""
OWN_METRICS = {
    "first": 'Histogram("letters", "Sizes.").observe(5); Gauge("boxes", "Boxes.").set(1)',
    "second": 'Gauge("letters_count", "Letters.").set(7); Counter("boxes", "Boxes.").inc(2)',
}


def fetch(url, accept="text/plain"):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, headers={"Accept": accept}), timeout=30) as page:
        return page.read().decode()


def scrape(url):
    """By the OpenMetrics parser, which refuses a repeated family, a clash of names and a broken histogram."""
    families = parser.text_string_to_metric_families(fetch(url, "application/openmetrics-text"))
    return [sample for family in families for sample in family.samples]


def by_service(samples, name):
    totals = defaultdict(float)
    for sample in samples:
        if sample.name == name:
            totals[sample.labels["service"]] += sample.value
    return totals


@pytest.mark.wide
async def test_one_page_has_every_started_agent_and_outlasts_a_frozen_or_dead_one(new_stack):
    entries = "".join(f'[agents.{name}]\nmodule = "{name}.py:agent"\n' for name in OWN_METRICS)
    stack = new_stack(entries, http_proxy=f"http://127.0.0.1:{free_port()}", no_proxy="", NO_PROXY="")
    async with stack.client() as client:
        pids = {}
        for name, metrics in OWN_METRICS.items():
            (stack.home / f"{name}.py").write_text(AGENT.format(name=name, metrics=metrics))
            pids[name] = await client.call(f"{name}/pid")
    url = stack.info["metrics_url"]

    samples = scrape(url)
    assert {sample.labels["service"] for sample in samples} == {"orchestrator", "first", "second"}
    assert by_service(samples, "crewline_process_up") == {"first": 1, "second": 1}
    assert by_service(samples, "crewline_skill_attempts_total") == {"first": 1, "second": 1}
    assert by_service(samples, "crewline_runs_active").keys() == {"orchestrator"}
    assert [(x.labels, x.value) for x in samples if x.name == "mails_total"] == [
        ({"service": name, "exported_service": 'a "quoted"\n Почта'}, 3) for name in pids
    ]
    assert by_service(samples, "letters_count") == by_service(samples, "boxes") == {"first": 1}
    assert not [sample for sample in samples if sample.name.endswith("_created")]
    headers = Counter(tuple(x.split()[1:3]) for x in fetch(url).splitlines() if x.startswith("#"))
    assert set(headers.values()) == {1}
    assert {x.name for x in scrape(f"{url}?name[]=mails_total")} == {"mails_total"}

    os.kill(pids["first"], signal.SIGSTOP)
    try:
        samples = scrape(url)
    finally:
        os.kill(pids["first"], signal.SIGKILL)
    assert by_service(samples, "crewline_process_up") == {"first": 0, "second": 1}
    assert by_service(samples, "mails_total") == {"second": 3}

    await eventually(lambda: is_gone(pids["first"]))
    assert by_service(scrape(url), "crewline_process_up") == {"first": 0, "second": 1}
    assert stack.agent_pids() == {pids["second"]}


@pytest.mark.wide
async def test_a_stack_that_is_only_scraped_leaves(new_stack):
    stack = new_stack(PUPPETS, CREWLINE_IDLE_SECONDS="2")
    async with stack.client() as client:
        await client.call("a/do")
        info = stack.info
    answered = 0
    async with asyncio.timeout(60):
        while not is_gone(info["pid"]):
            with suppress(OSError, HTTPException):
                answered += 'crewline_process_up{service="a"} 1.0' in fetch(info["metrics_url"])
            await asyncio.sleep(0.1)
    assert answered
