"""Turns the services of docker-compose.yml, as Compose itself reads them, into containers."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from deployment.containers import Container
from harness.stacks import ROOT


def read(*overrides, folder=ROOT):
    files = [f"--file={file}" for file in (folder / "docker-compose.yml", *overrides)]
    done = subprocess.run(
        ["docker-compose", *files, "config", "--format=json"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def container(name, service, image, volumes):
    return Container(
        name,
        image,
        [*image.entrypoint, *service["command"]],
        env=service.get("environment", {}),
        mounts={x["target"]: (_source(x, image, volumes), x.get("read_only")) for x in service["volumes"]},
        user=service.get("user", ""),
        groups=service.get("group_add", []),
        cwd=service.get("working_dir", ""),
        read_only=service["read_only"],
        capable=service["cap_drop"] != ["ALL"],
    )


def _source(mount, image, volumes):
    if mount["type"] == "bind":
        return Path(mount["source"])
    folder = volumes / mount["source"] if "source" in mount else Path(tempfile.mkdtemp(dir=volumes), "volume")
    if not folder.exists():
        # A new volume takes the owner and mode of the image's folder at that path, if there is one.
        folder.mkdir(mode=0o755)
        if (model := image.root / mount["target"][1:]).exists():
            shutil.chown(folder, model.stat().st_uid, model.stat().st_gid)
            shutil.copymode(model, folder)
    return folder
