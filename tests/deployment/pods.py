"""Turns rendered manifests into containers, as a kubelet would."""

import base64
import shutil
import subprocess
import tempfile
from pathlib import Path

from ruamel.yaml import YAML

from crewline.deployment import probe
from deployment.containers import Container


def render(folder):
    done = subprocess.run(["kubectl", "kustomize", folder], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return {(x["kind"], x["metadata"]["name"]): x for x in YAML(typ="safe").load_all(done.stdout)}


def named(objects, *kinds):
    return {name: body for (kind, name), body in objects.items() if kind in kinds}


def replicas(objects, name, workload):
    scalers = [x["spec"] for x in named(objects, "HorizontalPodAutoscaler").values()]
    least = [x["minReplicas"] for x in scalers if x["scaleTargetRef"]["name"] == name]
    return least[0] if least else workload["spec"].get("replicas", 1)


class Pod:
    def __init__(self, objects, workload, images, network):
        self._objects, self._images, self._network = objects, images, network
        template = workload["spec"]["template"]
        self._pod, labels = template["spec"], template["metadata"]["labels"]
        services = named(objects, "Service").items()
        (self.name,) = (name for name, x in services if x["spec"]["selector"].items() <= labels.items())
        claims = [x["metadata"] for x in workload["spec"].get("volumeClaimTemplates", [])]
        self._volumes = {x["name"]: self._volume(x) for x in [*self._pod["volumes"], *claims]}
        (self.spec,) = self._pod["containers"]
        self.container = network.join(self._container(self.spec))

    def start(self):
        for spec in self._pod.get("initContainers", []):
            self._container(spec).run()
        self._network.start(self.container)

    def passes(self, name):
        check = self.spec[name]
        if "exec" in check:
            return self.container.run(*check["exec"]["command"], code=None).returncode == 0
        address = f"{self.container.address}:{check['grpc']['port']}"
        return probe.fault(address, check["grpc"].get("service", "")) is None

    def wait(self):
        self.container.wait_until(lambda: self.passes("readinessProbe"))

    def _container(self, spec):
        image, security = self._images[spec["image"].partition(":")[0]], self._pod["securityContext"]
        env = {}
        for source in spec.get("envFrom", []):
            ((key, reference),) = source.items()
            env |= self._data("Secret" if key == "secretRef" else "ConfigMap", reference)
        for x in spec.get("env", []):
            reference = x.get("valueFrom", {}).get("secretKeyRef")
            env[x["name"]] = self._data("Secret", reference)[reference["key"]] if reference else x["value"]
        return Container(
            self.name,
            image,
            [*spec.get("command", image.entrypoint), *spec.get("args", [])],
            env=env,
            mounts={
                x["mountPath"]: (self._volumes[x["name"]], x.get("readOnly")) for x in spec["volumeMounts"]
            },
            user=f"{security['runAsUser']}:{security['runAsGroup']}",
            groups=[security["fsGroup"]],
            read_only=spec["securityContext"]["readOnlyRootFilesystem"],
        )

    def _data(self, kind, reference):
        key = (kind, reference.get("secretName") or reference["name"])
        data = {} if reference.get("optional") and key not in self._objects else self._objects[key]["data"]
        return {k: base64.b64decode(v).decode() if kind == "Secret" else v for k, v in data.items()}

    def _volume(self, volume):
        """Everything in it belongs to root and the pod's fsGroup, and a key is a link to its file."""
        folder = Path(tempfile.mkdtemp(dir=self._network.folder))
        shutil.chown(folder, 0, self._pod["securityContext"]["fsGroup"])
        folder.chmod(0o2777)
        for key, kind in (("secret", "Secret"), ("configMap", "ConfigMap")):
            for name, text in (self._data(kind, volume[key]) if key in volume else {}).items():
                (folder / "..data").mkdir(exist_ok=True)
                (folder / "..data" / name).write_text(text)
                (folder / "..data" / name).chmod(volume[key].get("defaultMode", 0o644))
                (folder / name).symlink_to(f"..data/{name}")
        return folder
