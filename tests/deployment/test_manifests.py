import json
import shutil

import pytest

from crewline.config.configuration import load_agents, plugin_agents
from crewline.config.settings import Settings
from crewline.deployment.secrets import provide
from deployment import apiserver, compose, pods
from deployment.operating import example
from harness.stacks import ROOT

pytestmark = pytest.mark.wide

K8S = ROOT / "k8s"
OVERLAYS = sorted([*K8S.glob("overlays/*"), *K8S.glob("examples/*")])
AGENTS = set(plugin_agents())
# Only a stand-in for the Prometheus Operator's definition: it lets any fields through.
SERVICE_MONITORS = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@pytest.fixture(scope="module", params=OVERLAYS, ids=lambda path: path.name)
def objects(request):
    return pods.render(request.param)


def test_an_api_server_accepts_every_overlay_and_warns_only_of_a_spoilt_one(tmp_path):
    mine = shutil.copytree(K8S, tmp_path / "k8s") / "mine"
    mine.mkdir()
    (mine / "kustomization.yaml").write_text(example("yaml", "namespace: crewline"))
    provide(tmp_path / "secrets")
    with apiserver.serving(tmp_path) as kubectl:
        kubectl("apply", "-f", K8S / "base/namespace.yaml").check_returncode()
        kubectl("apply", "-f", "-", stdin=SERVICE_MONITORS).check_returncode()
        kubectl("wait", "--for=condition=Established", "crd", "--all").check_returncode()
        for folder in [*OVERLAYS, mine, tmp_path / "secrets"]:
            done = kubectl("apply", "--namespace=crewline", "--dry-run=server", "-k", folder)
            assert (done.returncode, done.stderr) == (0, ""), folder
            assert done.stdout.count("(server dry run)") == len(pods.render(folder))

        template = tmp_path / "k8s/templates/service/deployment.yaml"
        template.write_text(template.read_text().replace("Escalation: false", "Escalation: true"))
        warnings = kubectl("apply", "--dry-run=server", "-k", mine).stderr
        assert 'would violate PodSecurity "restricted:latest": allowPrivilegeEscalation' in warnings


def test_each_service_has_only_its_own_identity_and_time_to_drain(objects):
    deployments = pods.named(objects, "Deployment")
    assert set(deployments) - {"shouter"} == {*AGENTS, "orchestrator", "gateway"}
    assert not pods.named(objects, "Secret") and "CREWLINE_PERSONAL" not in json.dumps([*objects.values()])
    for name, deployment in deployments.items():
        pod = deployment["spec"]["template"]["spec"]
        secrets = {x["secret"]["secretName"] for x in pod["volumes"] if "secret" in x}
        extra = {"orchestrator": "crewline-database", "gateway": "crewline-hooks"}.get(name)
        assert secrets - {extra} == {f"{name}-identity"}
        assert pod["automountServiceAccountToken"] is False
        assert pod["terminationGracePeriodSeconds"] > 2 * Settings().drain_seconds
        assert (objects["Service", name]["spec"].get("clusterIP") == "None") == (extra is None)
        assert objects["PodDisruptionBudget", name]["spec"]["selector"] == deployment["spec"]["selector"]
        if name == "gateway" or any("persistentVolumeClaim" in x for x in pod["volumes"]):
            assert pods.replicas(objects, name, deployment) == 1
            assert ("HorizontalPodAutoscaler", name) not in objects


def test_the_policies_open_only_the_links_that_are_used(objects):
    workloads = pods.named(objects, "Deployment", "StatefulSet")
    labels = {name: x["spec"]["template"]["metadata"]["labels"] for name, x in workloads.items()}
    policies = [x["spec"] for x in pods.named(objects, "NetworkPolicy").values()]
    assert {"podSelector": {}, "policyTypes": ["Ingress", "Egress"]} in policies

    def selects(selector, name):
        return selector.get("matchLabels", {}).items() <= labels[name].items()

    def rules(name, direction):
        return [rule for x in policies if selects(x["podSelector"], name) for rule in x.get(direction, [])]

    def ports(name, direction, key, other):
        return {
            port["port"]
            for rule in rules(name, direction)
            for peer in rule.get(key, [{"podSelector": {}}])
            if set(peer) == {"podSelector"} and selects(peer["podSelector"], other)
            for port in rule["ports"]
        }

    links = {
        (a, b, port)
        for a in labels
        for b in labels
        for port in ports(a, "egress", "to", b) & ports(b, "ingress", "from", a)
    }
    called = set(labels) - {"orchestrator", "gateway"}
    assert links == {("gateway", "orchestrator", 7420)} | {
        ("orchestrator", name, 5432 if name == "postgres" else 7420) for name in called
    }
    leaving = {name for name in labels if "ipBlock" in json.dumps(rules(name, "egress"))}
    assert leaving == AGENTS - {"monitor"}


def test_only_the_agents_that_use_a_model_get_its_key(tmp_path):
    users = {name for name, entry in load_agents(tmp_path).items() if entry.model != "off"}
    deployments = pods.named(pods.render(K8S / "overlays/production"), "Deployment")
    assert {name for name, x in deployments.items() if "crewline-model" in json.dumps(x)} == users

    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / "model.env").write_text("SOME_API_KEY=key\n")
    services = compose.read(folder=tmp_path)["services"]
    assert {name for name, x in services.items() if "SOME_API_KEY" in x.get("environment", {})} == users


def test_only_the_gateway_gets_the_hooks_secrets(tmp_path):
    deployments = pods.named(pods.render(K8S / "overlays/production"), "Deployment")
    assert {name for name, x in deployments.items() if "crewline-hooks" in json.dumps(x)} == {"gateway"}

    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    (tmp_path / "hooks.env").write_text("PAID_SECRET=secret\n")
    services = compose.read(folder=tmp_path)["services"]
    assert {name for name, x in services.items() if "PAID_SECRET" in x.get("environment", {})} == {"gateway"}


def test_the_service_monitor_gives_every_service_the_job_that_the_alerts_select():
    objects = pods.render(K8S / "examples/own-agent")
    monitor = objects["ServiceMonitor", "crewline"]["spec"]
    for service in pods.named(objects, "Service").values():
        labels = service["metadata"]["labels"]
        assert monitor["selector"]["matchLabels"].items() <= labels.items()
        assert labels[monitor["jobLabel"]] == "crewline"
        assert monitor["endpoints"][0]["port"] in [x["name"] for x in service["spec"]["ports"]]
