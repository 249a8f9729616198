import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from crewline.config.configuration import plugin_agents
from harness.prometheus import DASHBOARDS, MONITORING, promtool, read, rules
from harness.stacks import ROOT


@pytest.mark.wide
def test_promtool_accepts_the_files_and_passes_the_alerts_tests():
    promtool("check", "config", "prometheus.yml", "prometheus.local.yml", cwd=MONITORING)
    promtool("check", "rules", "--lint-fatal", "alerts.yml", cwd=MONITORING)
    promtool("test", "rules", "alerts.test.yml", cwd=MONITORING)


def test_every_alert_is_documented_and_tested_both_firing_and_quiet():
    names = {rule["alert"] for rule in rules()}
    checks = [check for test in read("alerts.test.yml")["tests"] for check in test["alert_rule_test"]]
    assert {check["alertname"] for check in checks if check["exp_alerts"]} == names
    assert {check["alertname"] for check in checks if not check["exp_alerts"]} == names
    assert set(re.findall(r"`(Crewline\w+)`", (ROOT / "docs/operate/monitoring.md").read_text())) == names


@pytest.mark.wide
def test_every_replica_of_every_service_is_found_by_its_name(tmp_path):
    addresses = {
        name: [f"127.0.1.{n}"] for n, name in enumerate(["orchestrator", "gateway", *plugin_agents()], 1)
    }
    addresses["orchestrator"].append("127.0.2.1")
    addresses["tester"] += ["127.0.2.2", "127.0.2.3"]
    (tmp_path / "resolv.conf").write_text("nameserver 127.0.0.1\n")
    alone = [
        "bwrap",
        "--unshare-all",
        "--uid",
        "0",
        "--cap-add",
        "CAP_NET_BIND_SERVICE",
        "--dev-bind",
        "/",
        "/",
    ]
    alone += ["--ro-bind", tmp_path / "resolv.conf", Path("/etc/resolv.conf").resolve()]
    named = [sys.executable, Path(__file__).with_name("name_server.py"), json.dumps(addresses)]
    discover = ["promtool", "check", "service-discovery", "--timeout=3s", "prometheus.yml", "crewline"]
    found = json.loads(subprocess.check_output([*alone, *named, *discover], cwd=MONITORING))
    assert sorted((x["labels"]["service"], x["labels"]["instance"]) for x in found) == sorted(
        (name, f"{address}:9464") for name in addresses for address in addresses[name]
    )


@pytest.mark.parametrize("name", ["overview", "agent", "runs"])
def test_a_dashboards_panels_are_explained_and_do_not_overlap(name):
    panels = DASHBOARDS[name]["panels"]
    assert len({panel["id"] for panel in panels}) == len({panel["title"] for panel in panels}) == len(panels)
    cells = []
    for panel in panels:
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"] == {"type": "prometheus", "uid": "${datasource}"}
        assert all(x["legendFormat"] and "vector(" not in x["expr"] for x in panel["targets"])
        x, y, width, height = (panel["gridPos"][key] for key in "xywh")
        cells += itertools.product(range(x, x + width), range(y, y + height))
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24)))


def test_grafana_knows_the_scrape_interval():
    (source,) = read("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    assert source["jsonData"]["timeInterval"] == read("prometheus.yml")["global"]["scrape_interval"]
