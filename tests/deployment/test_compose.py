import json
import re
import socket
import ssl
from dataclasses import replace

import httpx
import pytest
from ruamel.yaml import YAML

from crewline.config.configuration import plugin_agents
from deployment import compose
from deployment.operating import Operator, example, faults
from harness.stacks import ROOT

pytestmark = pytest.mark.wide

AGENTS = sorted(plugin_agents())


@pytest.fixture(scope="module")
def services():
    return compose.read()["services"]


def test_it_has_every_agent_and_the_services_around_them(services):
    assert set(services) == {
        *AGENTS,
        "orchestrator",
        "gateway",
        "secrets",
        "postgres",
        "jaeger",
        "prometheus",
        "grafana",
    }
    for name, service in services.items():
        assert re.fullmatch(r"([a-z]+/)?[a-z]+:v?\d+\.\d+[\w.-]*", service["image"]), name
        assert "CREWLINE_PERSONAL" not in service.get("environment", {})
        if name != "secrets":
            assert service["restart"] == "unless-stopped" and service["healthcheck"]["test"], name
        for mount in service.get("volumes", []):
            assert mount["type"] == "volume" or (mount["read_only"] and (ROOT / mount["source"]).exists()), (
                mount
            )


def test_the_image_is_never_pulled_and_a_renewal_does_not_build_it_again(services):
    assert {x["pull_policy"] for x in services.values() if x["image"].startswith("crewline:")} == {"never"}
    assert services["secrets"]["build"]


def test_grafana_keeps_the_provisioning_folders_of_its_image(services):
    targets = {x["target"] for x in services["grafana"]["volumes"] if x["target"].startswith("/etc")}
    assert targets == {f"/etc/grafana/provisioning/{name}" for name in ("dashboards", "datasources")}


def test_ports_are_published_on_loopback_only(services):
    ports = {
        (x["host_ip"], x["published"]) for service in services.values() for x in service.get("ports", [])
    }
    assert ports == {("127.0.0.1", port) for port in ("7420", "7422", "16686", "9090", "3000")}


def test_a_service_mounts_no_other_services_volume_and_only_the_orchestrator_reaches_the_database(services):
    mounted = [
        mount["source"]
        for name, service in services.items()
        for mount in service.get("volumes", [])
        if name != "secrets" and mount["type"] == "volume" and "source" in mount
    ]
    assert len(mounted) == len(set(mounted)) and "secrets" not in mounted
    (database,) = services["postgres"]["networks"]
    assert {x for x in services if database in services[x].get("networks", {})} == {
        "orchestrator",
        "postgres",
    }


def test_no_agent_reaches_the_gateway_which_takes_no_client_certificate(services):
    (network,) = services["gateway"]["networks"]
    members = {x for x in services if network in services[x].get("networks", {})}
    assert members == {"gateway", "orchestrator", "prometheus", "jaeger"}
    assert not [name for name in services["gateway"]["environment"] if "TOKEN" in name]


def in_postgres(postgres, beginning, **options):
    """Runs the manual's `docker compose exec` line that begins so."""
    line = re.search(rf"exec -T postgres ({beginning}[^<>\n]*)", example("sh", "umask 077"))[1]
    return postgres.run(*line.split(), **options).stdout


@pytest.mark.timeout(900)
def test_its_services_create_the_crm_and_a_backup_brings_the_run_back(images, network, tmp_path):
    override, volumes = tmp_path / "override.yml", tmp_path / "volumes"
    volumes.mkdir()
    own = ROOT / "k8s/examples/own-agent"
    agents = tmp_path / "crewline.toml"
    agents.write_text((ROOT / "k8s/base/crewline.toml").read_text() + (own / "shouter.toml").read_text())
    addition = example("yaml", "# docker-compose.override.yml").replace("./crewline.toml", str(agents))
    override.write_text(addition.replace("./shouter.py", str(own / "shouter/shouter.py")))
    services = compose.read(override)["services"]
    crew = {
        name: network.join(compose.container(name, service, images[image], volumes))
        for name, service in services.items()
        if (image := service["image"].partition(":")[0]) in images
    }
    secrets, postgres = crew.pop("secrets"), crew.pop("postgres")
    network.address_for("jaeger")

    def start(*containers):
        for container in containers:
            network.start(container)
        for container in containers:
            check = services[container.name]["healthcheck"]["test"][1:]
            container.wait_until(lambda: container.run(*check, code=None).returncode == 0)  # noqa: B023

    secrets.run()
    assert b"Nothing had to change" in secrets.run().stdout
    start(postgres)
    start(*crew.values())
    operator = Operator(images["crewline"], network, volumes / "secrets/client")

    run = operator.create_the_crm()
    assert operator.json("call", "shouter/shout", "-p", "text=hi")["result"] == {"text": "HI"}
    operator.find_in_the_console(crew["gateway"], run["run_id"])
    check_the_links(operator, secrets, postgres, crew)
    (job,) = YAML(typ="safe").load(ROOT / "monitoring/prometheus.yml")["scrape_configs"]
    (targets,) = job["dns_sd_configs"]
    assert set(targets["names"]) == {*AGENTS, "orchestrator", "gateway"}
    for name in targets["names"]:
        page = httpx.get(f"http://{crew[name].address}:{targets['port']}/metrics", trust_env=False)
        assert "crewline_" in page.text

    before = served_certificate(crew["orchestrator"], volumes / "secrets/client")
    replace(secrets, command=[*secrets.command, "--renew"]).run()
    renewed = (volumes / "orchestrator-secrets/tls.crt").read_text()
    assert before != renewed == served_certificate(crew["orchestrator"], volumes / "secrets/client")

    orchestrator = crew["orchestrator"]
    under_way = start_tests_that_try_testers_keys(operator)
    dump = in_postgres(postgres, "pg_dump")
    assert operator.json("runs", "show", under_way)["state"] == "RUNNING"
    orchestrator.terminate()
    assert orchestrator.process.wait(60) == 0
    for command in ("dropdb", "createdb"):
        in_postgres(postgres, command)
    in_postgres(postgres, "pg_restore", stdin=dump)
    start(orchestrator)
    assert operator.json("runs", "show", run["run_id"])["result"] == run["result"]
    operator.find_in_the_console(crew["gateway"], run["run_id"])
    operator.json("runs", "files", run["run_id"], "--out", "again")
    lock = "solution/mvp/uv.lock"
    assert (operator.folder / "again" / lock).read_bytes() == (operator.folder / "crm" / lock).read_bytes()
    operator.container.run("crewline", "runs", "watch", under_way)
    assert operator.json("runs", "show", under_way)["result"]["tests_passed"] == 2
    assert {name: faults(x) for name, x in crew.items() if faults(x)} == {}


def start_tests_that_try_testers_keys(operator):
    """They pass if the sandbox refuses, and last long enough for a backup to catch their run open."""
    (operator.folder / "nosy").mkdir()
    (operator.folder / "nosy/requirements.txt").write_text("pytest\n")
    (operator.folder / "nosy/nosy.py").write_text(
        "import time\n\ntime.sleep(4)\nFOLDER = '/run/secrets/crewline'\n"
    )
    (operator.folder / "nosy/test_keys.py").write_text(
        "import nosy, pytest\n\n"
        "@pytest.mark.parametrize('name', ['tls.key', 'token'])\n"
        "def test_refused(name):\n"
        "    with pytest.raises(PermissionError):\n"
        "        open(f'{nosy.FOLDER}/{name}')\n"
    )
    return operator.json("call", "tester/test", "--files", "nosy", "--detach")["run_id"]


def check_the_links(operator, secrets, postgres, crew):
    query = (
        "SELECT DISTINCT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE client_addr IS NOT NULL"
    )
    assert postgres.run("psql", "--username=crewline", "-Atc", query).stdout == b"t\n"
    plain = postgres.run("psql", "-w", "host=postgres user=crewline sslmode=disable", code=2)
    assert b"no pg_hba.conf entry" in plain.stderr

    # The right token is no use without a client's certificate, or with an agent's.
    operator.json("runs", "list", code=4, CREWLINE_TLS_CERT="", CREWLINE_TLS_KEY="")
    token = (operator.container.mounts["/secrets/client"][0] / "token").read_text()
    crew["tester"].run(
        "crewline", "runs", "list", code=4, CREWLINE_ADDRESS="orchestrator:7420", CREWLINE_TOKEN=token
    )

    adding = [*secrets.image.entrypoint, "token", "add", "viewer", "--role", "read", "--json"]
    viewer = json.loads(replace(secrets, command=adding).run().stdout)["token"]
    assert operator.json("runs", "list", CREWLINE_TOKEN=viewer)["runs"]
    refusal = operator.json("call", "shouter/shout", "-p", "text=hi", code=2, CREWLINE_TOKEN=viewer)
    assert refusal["error"]["code"] == "PERMISSION_DENIED"


def served_certificate(orchestrator, client):
    """As a client sees it that comes through the published port."""
    context = ssl.create_default_context(cafile=client / "ca.crt")
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    context.load_cert_chain(client / "tls.crt", client / "tls.key")
    context.set_alpn_protocols(["h2"])
    with (
        socket.create_connection((orchestrator.address, 7420)) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as link,
    ):
        return ssl.DER_cert_to_PEM_cert(link.getpeercert(True))
