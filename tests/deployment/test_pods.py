"""The services, started from the rendered manifests and the Secrets that `crewline secrets` makes."""

import base64
import subprocess

import pytest

from crewline.config.configuration import plugin_agents
from deployment import pods
from deployment.operating import Operator, example, faults
from harness.stacks import CREWLINE, ROOT

pytestmark = [pytest.mark.wide, pytest.mark.timeout(900)]

HOOK_SECRET = "known to the sender alone"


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


def test_dev_mends_diagnoses_and_deploys_a_project(dev, postgres, secrets, images, network):
    """These use the agents that `create` does not."""
    agents = ["deployer", "monitor", "optimizer", "recovery", "reviewer", "security", "tester"]
    names = ["orchestrator", *agents, "gateway"]
    crew = [pods.Pod(dev, dev["Deployment", name], images, network) for name in names]
    crew[1].container.env["CREWLINE_DEPLOY_COMMANDS"] = "true"
    assert not crew[0].passes("livenessProbe")
    start(crew)
    operator = Operator(images["crewline"], network, secrets / "client")
    project = operator.folder / "app"
    project.mkdir()
    (project / "requirements.txt").write_text("pytest\n")
    # The work is measured in CPU time, so that the profiler gets enough samples on a quick machine too.
    (project / "app.py").write_text(
        "import time, yaml\n\ndef total():\n    end = time.process_time() + 1.5\n"
        "    while time.process_time() < end:\n        sum(range(10**4))\n    return yaml\n"
    )
    (project / "test_app.py").write_text("import app\n\ndef test_total():\n    assert app.total()\n")

    operator.json("fix", "app", "--yes")
    assert "pyyaml" in (project / "requirements.txt").read_text().lower()
    # The gaps are that no advisory service is asked, and that the release has no address to check.
    diagnosis = operator.json("diagnose", "app", code=3)
    release = operator.json("deploy", "app", "--command", 'tar -tf "$ARTIFACT"', "--yes", code=3)
    # On a busy machine, the profiler may add that it fell behind.
    gaps = [gap for gap in diagnosis["gaps"] if not gap.startswith(("Waits were not measured", "About "))]
    assert (len(gaps), len(release["gaps"])) == (1, 2), (gaps, release["gaps"])
    assert {x["state"] for run in (diagnosis, release) for x in run["steps"]} == {"COMPLETED"}
    assert next(x for x in diagnosis["steps"] if x["agent"] == "optimizer")["result"]["lines"]
    assert "app.py" in release["result"]["output"]
    operator.find_in_the_console(crew[-1].container, release["run_id"])
    assert release["run_id"].encode() in postgres.run("pg_dump", "--username=crewline").stdout
    assert {pod.name: faults(pod.container) for pod in crew if faults(pod.container)} == {}


def add_the_manuals_hook(objects, secrets):
    """Its secret is a variable, and its token a file."""
    tokens = {"CREWLINE_TOKENS_FILE": secrets / "orchestrator/tokens.toml", "CREWLINE_HOME": secrets.parent}
    token = subprocess.check_output([CREWLINE, "token", "add", "paid", "--role", "run"], env=tokens)
    objects |= pods.render(secrets)
    hooks = {"PAID_SECRET": HOOK_SECRET.encode(), "paid.token": token}
    objects["Secret", "crewline-hooks"] = {"data": {k: base64.b64encode(v) for k, v in hooks.items()}}
    (files,) = (
        x for name, x in pods.named(objects, "ConfigMap").items() if name.startswith("crewline-agents")
    )
    files["data"]["hooks.toml"] = example("toml", "[hooks.paid]")
    workflow = "{name: ship, steps: {pack: {sleep: 1ms}}}"
    objects["ConfigMap", "crewline-workflows"] = {"data": {"ship.yaml": workflow}}


def test_production_with_an_agent_of_ones_own_creates_the_crm(postgres, secrets, images, network):
    # A managed database gives no superuser.
    setup = ["CREATE ROLE tenant LOGIN PASSWORD 'for-this-test'", "CREATE DATABASE runs OWNER tenant"]
    postgres.run("psql", "--username=crewline", *(f"--command={line}" for line in setup))
    database = {
        "url": b"postgresql://tenant:for-this-test@postgres/runs",
        "ca.crt": (secrets / "authority/ca.crt").read_bytes(),
    }
    objects = pods.render(ROOT / "k8s/examples/own-agent")
    objects["Secret", "crewline-database"] = {"data": {k: base64.b64encode(v) for k, v in database.items()}}
    add_the_manuals_hook(objects, secrets)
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
    assert {x["name"] for x in agents if x["skills"]} == {*plugin_agents(), "shouter"}
    run = operator.create_the_crm()
    for leaving in orchestrators[:2]:
        leaving.terminate()
        assert leaving.process.wait(60) == 0
    assert operator.json("runs", "show", run["run_id"])["result"] == run["result"]
    (gateway,) = (pod.container for pod in crew if pod.name == "gateway")
    operator.find_in_the_console(gateway, run["run_id"])
    with operator.https(gateway) as http:
        assert http.post("/hooks/paid", headers={"authorization": "Bearer wrong"}).status_code == 401
        delivery = http.post("/hooks/paid", headers={"authorization": f"Bearer {HOOK_SECRET}"})
    assert operator.json("runs", "show", delivery.json()["runId"])["started_by"] == "paid"
    assert operator.json("call", "shouter/shout", "-p", "text=hi")["result"] == {"text": "HI"}
    assert {pod.name: faults(pod.container) for pod in crew if faults(pod.container)} == {}
