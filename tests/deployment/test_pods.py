"""The services, started from the rendered manifests and the Secrets that `crewline secrets` makes."""

import base64
import subprocess

import pytest

from crewline.protocol.configuration import built_in_agents
from deployment import pods
from deployment.operating import Operator, faults
from harness.stacks import CREWLINE, ROOT

pytestmark = [pytest.mark.wide, pytest.mark.timeout(900)]


@pytest.fixture
def secrets(tmp_path):
    subprocess.run([CREWLINE, "secrets", tmp_path / "secrets", "--agent", "shouter"], check=True)
    return tmp_path / "secrets"


@pytest.fixture
def dev(secrets):
    return pods.render(ROOT / "k8s/overlays/dev") | pods.render(secrets)


@pytest.fixture
def postgres(dev, images, network):
    pod = pods.Pod(dev, dev["StatefulSet", "postgres"], images, network)
    pod.start()
    pod.wait()
    return pod.container


def start(crew):
    for pod in crew:
        pod.start()
    for pod in crew:
        pod.wait()
        assert pod.passes("startupProbe") and pod.passes("livenessProbe")


def test_devs_orchestrator_uses_its_postgres(dev, postgres, secrets, images, network):
    crew = [pods.Pod(dev, dev["Deployment", name], images, network) for name in ("orchestrator", "monitor")]
    assert not crew[0].passes("livenessProbe")
    start(crew)
    run = Operator(images["crewline"], network, secrets / "client").json("call", "monitor/health-check")
    assert run["result"]["healthy"]
    assert run["run_id"].encode() in postgres.run("pg_dump", "--username=crewline").stdout


def test_production_with_an_agent_of_ones_own_creates_the_crm(postgres, secrets, images, network):
    # A managed database gives no superuser.
    setup = ["CREATE ROLE tenant LOGIN PASSWORD 'for-this-test'", "CREATE DATABASE runs OWNER tenant"]
    postgres.run("psql", "--username=crewline", *(f"--command={line}" for line in setup))
    database = {
        "url": b"postgresql://tenant:for-this-test@postgres/runs",
        "ca.crt": (secrets / "authority/ca.crt").read_bytes(),
    }
    objects = pods.render(ROOT / "k8s/examples/own-agent") | pods.render(secrets)
    objects["Secret", "crewline-database"] = {"data": {k: base64.b64encode(v) for k, v in database.items()}}
    crew = [
        pods.Pod(objects, workload, images, network)
        for name, workload in pods.named(objects, "Deployment").items()
        for _ in range(pods.replicas(objects, name, workload))
    ]
    orchestrators = [pod.container for pod in crew if pod.name == "orchestrator"]
    assert len(orchestrators) == 3
    start(crew)
    operator = Operator(images["crewline"], network, secrets / "client")

    agents = operator.json("agents", "list")["agents"]
    assert {x["name"] for x in agents if x["skills"]} == {*built_in_agents(), "shouter"}
    run = operator.create_the_crm()
    for leaving in orchestrators[:2]:
        leaving.terminate()
        assert leaving.process.wait(60) == 0
    assert operator.json("runs", "show", run["run_id"])["result"] == run["result"]
    assert operator.json("call", "shouter/shout", "-p", "text=hi")["result"] == {"text": "HI"}
    assert {pod.name: faults(pod.container) for pod in crew if faults(pod.container)} == {}
