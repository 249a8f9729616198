"""The images: Crewline's by the Dockerfile's own instructions, and PostgreSQL's from this machine's programs."""

import json
import re
import shutil
import string
import subprocess
from dataclasses import replace
from pathlib import Path

import pathspec

from deployment.containers import Container, Image
from harness.stacks import ROOT

# What the official image's entry point does. The server listens on the container's address in place of all.
_POSTGRES_ENTRYPOINT = """
if [ ! -e "$PGDATA/PG_VERSION" ]; then
    initdb --username "$POSTGRES_USER" --pwfile "$POSTGRES_PASSWORD_FILE" --encoding UTF8 --no-sync
    echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec "$@" -h 0.0.0.0
"""


def instructions():
    text = re.sub(r"(?m)^#.*", "", (ROOT / "Dockerfile").read_text()).replace("\\\n", "")
    return [line.split(" ", 1) for line in text.splitlines() if line]


def context(files):
    """Those that .dockerignore lets through. Its patterns start at the root, and the last that matches wins."""
    lines = [x for x in (ROOT / ".dockerignore").read_text().splitlines() if not x.startswith("#")]
    rules = [(x[0] == "!", pathspec.GitIgnoreSpec.from_lines([f"/{x.removeprefix('!')}"])) for x in lines]
    return [x for x in files if next((kept for kept, rule in rules[::-1] if rule.match_file(x)), True)]


def build(root):
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    files = context(subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1])
    image = Image.debian(root)
    for word, rest in instructions():
        if word == "RUN" and (packages := re.search(r"apt-get install ([^&]+)", rest)):
            names = [name for name in packages[1].split() if not name.startswith("-")]
            subprocess.run(["dpkg", "--status", *names], check=True, stdout=subprocess.DEVNULL)
        elif word == "RUN":
            Container("build", image, ["sh", "-c", rest], read_only=False, capable=True).run()
        elif word == "COPY":
            _copy(files, *rest.split(), folder=root / image.cwd[1:])
        elif word == "ENV":
            image.env |= dict(x.split("=") for x in string.Template(rest).substitute(image.env).split())
        elif word == "WORKDIR":
            image.cwd = rest
            (root / rest[1:]).mkdir(parents=True, exist_ok=True)
        elif word == "USER":
            image.user = rest
        elif word == "ENTRYPOINT":
            image.entrypoint = json.loads(rest)
        else:
            assert word in ("FROM", "EXPOSE")
    return image


def _copy(files, source, target, folder):
    chosen = [Path(file) for file in files if Path(file).is_relative_to(source)]
    assert chosen, f".dockerignore leaves out {source}"
    for file in chosen:
        copy = folder / target / file.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / file, copy)


def postgres(root):
    image = Image.debian(root)
    with (root / "etc/passwd").open("a") as users:
        users.write("postgres:x:999:999::/var/lib/postgresql:/bin/sh\n")
    for path in ("var/lib/postgresql/data", "var/run/postgresql"):
        (root / path).mkdir(parents=True)
        shutil.chown(root / path, 999, 999)
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    env = {"PATH": f"{programs}:/usr/bin", "PGDATA": "/var/lib/postgresql/data"}
    return replace(image, env=env, entrypoint=["sh", "-ec", _POSTGRES_ENTRYPOINT, "entrypoint"])
