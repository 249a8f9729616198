"""A real Prometheus on loopback with the files of monitoring/, and Grafana's way of asking it."""

import json
import re
import subprocess
from contextlib import contextmanager

import httpx
from ruamel.yaml import YAML

from harness.stacks import ROOT, free_port

MONITORING = ROOT / "monitoring"
DASHBOARDS = {x.stem: json.loads(x.read_text()) for x in sorted(MONITORING.glob("grafana/dashboards/*.json"))}
# What Grafana fills in for the last three hours, with a scrape every 15 s.
BUILT_IN = {"__range": "10800s", "__rate_interval": "1m0s", "__rate_interval_ms": "60000"}


def read(name):
    return YAML(typ="safe").load(MONITORING / name)


def rules(groups=None):
    return [rule for group in (groups or read("alerts.yml"))["groups"] for rule in group["rules"]]


def promtool(*arguments, **options):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def prometheus(folder, file, targets):
    """Scrape every second, and alert at once. `targets` has the ports that stand in for each name in the file."""
    configuration, alerts = read(file), read("alerts.yml")
    configuration["global"] |= {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (job,) = configuration["scrape_configs"]
    if job.pop("dns_sd_configs", None):
        job["static_configs"] = [{"targets": [x], "labels": {"__meta_dns_name": x}} for x in targets]
    for group in job["static_configs"]:
        group["targets"] = [f"127.0.0.1:{port}" for name in group["targets"] for port in targets[name]]
    for rule in rules(alerts):
        rule.pop("for", None)
    (folder / "prometheus.yml").write_text(json.dumps(configuration))
    (folder / "alerts.yml").write_text(json.dumps(alerts))
    address = f"127.0.0.1:{free_port()}"
    options = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    with (
        subprocess.Popen(["prometheus", *options, "--log.level=warn"], cwd=folder) as process,
        httpx.Client(base_url=f"http://{address}/api/v1", trust_env=False, timeout=30) as http,
    ):
        try:
            yield Prometheus(http)
        finally:
            process.kill()


class Prometheus:
    def __init__(self, http):
        self._http = http

    def get(self, path, **parameters):
        response = self._http.get(path, params=parameters)
        assert response.is_success, (parameters, response.text)
        return response.json()["data"]

    def is_ready(self):
        try:
            return self._http.get("query", params={"query": "1"}).is_success
        except httpx.TransportError:
            return False

    def query(self, expression, **parameters):
        found = self.get("query", query=expression, **parameters)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def panel(self, panel, time, **variables):
        """For each query of the panel, the value at this time under each legend."""
        shown = []
        for target in panel["targets"]:
            expression = re.sub(r"\$([a-z_]+)", lambda x: (BUILT_IN | variables)[x[1]], target["expr"])
            found = self.query(expression, time=time)
            legend = target["legendFormat"].replace("{{", "{").replace("}}", "}")
            shown.append({legend.format_map(labels): value for labels, value in found})
            assert len(shown[-1]) == len(found), f"{panel['title']} gives two series one legend"
        return shown

    def variable(self, variable):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()
        return self.get(f"label/{label}/values", **{"match[]": series})
