"""Builds the repository's Go, TypeScript and Java programs, in a copy that one test session shares.

    @pytest.fixture(scope="session")
    def agents(tmp_path_factory):
        tools = Toolchains(tmp_path_factory)
        return tools.go("examples/go-agent"), tools.node("examples/node-agent", "dist/agent.js")

Each call returns the command that runs the program, as a list. A build happens once, however many xdist workers
ask for it, and writes nothing in the checkout. Mark the test `wide`.

Go: the folder is a `main` package that passes gofmt and `go vet`, and imports the stubs as
`crewlinev1 "crewline/gen/crewline/v1"`. For users, its go.mod has `require crewline v0.0.0` and
`replace crewline => ../../clients/go`, and they run `go generate` in clients/go first. Here it is built in GOPATH
mode against Debian's libraries, which needs no module proxy.

TypeScript: the folder has a package.json with a `build` script and the dependency
`"crewline": "file:../../clients/node"`, a lock file, and a copy of clients/node/.npmrc. It imports the stubs from
"crewline/v1": ts-proto's, for @grpc/grpc-js, with bigint for 64-bit fields. Users run `npm ci && npm run build` in
clients/node and then in the folder, and so does this.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from harness.building import once, session_folder
from harness.stacks import ROOT

BUILT = shutil.ignore_patterns("node_modules", "dist", "gen", "target", "__pycache__")


class Toolchains:
    def __init__(self, tmp_path_factory):
        self.folder = session_folder(tmp_path_factory, "toolchains")
        self.environment = os.environ | {
            "PATH": f"{os.environ['PATH']}:{Path(sys.executable).parent}",
            "GO111MODULE": "off",
            "GOPATH": f"{self.folder}/gopath:/usr/share/gocode",
        }
        self._once("proto", lambda: shutil.copy(ROOT / "buf.yaml", self.folder))

    def go(self, folder):
        self._once("clients/go", self._go_library)
        program = self.folder / "bin" / folder.replace("/", "-")

        def build():
            self._check_go(folder, ".")
            self.run(folder, "go", "build", "-o", program, ".")

        self._once(folder, build)
        return [str(program)]

    def node(self, folder, script):
        for package in ("clients/node", folder):
            self._once(package, lambda package=package: self._npm(package))
        return ["node", str(self.folder / folder / script)]

    def java(self, main_class):
        """A class of clients/java, which Maven builds offline against Debian's libraries."""
        libraries = f"{self.folder}/clients/java/target/dependency/*:{self.folder}/clients/java/target/*"
        self._once("clients/java", lambda: self._java(libraries))
        classes = self.folder / "clients/java/checked"
        return ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{classes}:{libraries}", main_class]

    def run(self, folder, *command):
        """Runs a tool in the copy of `folder`, and returns its stdout."""
        done = subprocess.run(
            command,
            cwd=self.folder / folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"{command} failed in {folder}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def _once(self, folder, build):
        def copy_and_build():
            shutil.copytree(ROOT / folder, self.folder / folder, ignore=BUILT, dirs_exist_ok=True)
            build()

        once(self.folder / f"{folder.replace('/', '-')}.built", copy_and_build)

    def _go_library(self):
        self.run("clients/go", "go", "generate")
        shutil.copytree(self.folder / "clients/go", self.folder / "gopath/src/crewline", dirs_exist_ok=True)
        self._check_go("gopath/src/crewline", "./...")

    def _check_go(self, folder, packages):
        assert self.run(folder, "gofmt", "-d", *(self.folder / folder).glob("*.go")) == ""
        self.run(folder, "go", "vet", packages)

    def _java(self, libraries):
        self.run(
            "clients/java", "mvn", "-B", "-q", "-o", "-Dmaven.repo.local=/usr/share/maven-repo", "package"
        )
        ours = [
            x for part in ("src", "example") for x in (self.folder / "clients/java" / part).rglob("*.java")
        ]
        # `path` is about the manifests of Debian's jars.
        self.run(
            "clients/java", "javac", "-Xlint:all,-path", "-Werror", "-cp", libraries, "-d", "checked", *ours
        )

    def _npm(self, folder):
        self.run(folder, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
        self.run(folder, "npm", "run", "build")
