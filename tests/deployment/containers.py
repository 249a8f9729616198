"""Containers with no engine: processes under their own user, in their own read-only root, on loopback addresses.

They share this machine's /usr, Python and network. Making them takes root.
"""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

_LINKED = ("bin", "sbin", "lib", "lib64")
_COPIED = "alternatives ld.so.cache login.defs nsswitch.conf pip.conf resolv.conf ssl/certs uv"
_PASSED = ("PIP_CERT", "PIP_INDEX_URL", "SSL_CERT_FILE", "UV_DEFAULT_INDEX", "CREWLINE_ADVISORY_URL")


@dataclass
class Image:
    root: Path
    env: dict
    user: str = "0:0"
    cwd: str = "/"
    entrypoint: list = field(default_factory=list)

    @classmethod
    def debian(cls, root):
        assert os.geteuid() == 0, "these tests need root, to run services as other users"
        (root / "etc/ssl").mkdir(parents=True)
        for name in _COPIED.split():
            if Path("/etc", name).exists():
                subprocess.run(["cp", "-a", f"/etc/{name}", root / "etc" / name], check=True)
        (root / "etc/passwd").write_text("root:x:0:0::/root:/bin/sh\n")
        # So that a name has the addresses of all its replicas.
        (root / "etc/host.conf").write_text("multi on\n")
        (root / "etc/group").write_text("root:x:0:\n")
        for name in _LINKED:
            (root / name).symlink_to(f"usr/{name}")
        (root / "tmp").mkdir()
        (root / "tmp").chmod(0o1777)
        path = f"{sys.base_prefix}/bin:/usr/sbin:/usr/bin"
        return cls(root, {"PATH": path} | {name: os.environ[name] for name in _PASSED if name in os.environ})


@dataclass
class Container:
    name: str
    image: Image
    command: list
    env: dict = field(default_factory=dict)
    mounts: dict = field(default_factory=dict)
    """For each path inside, its source and whether it is read-only."""
    user: str = ""
    groups: list = field(default_factory=list)
    cwd: str = ""
    read_only: bool = True
    capable: bool = False
    address: str = "127.0.0.1"
    process: subprocess.Popen | None = None
    log: Path | None = None

    def run(self, *command, code=0, stdin=b"", **env):
        """Like `docker exec`. With no command, runs the container's own to its end."""
        done = subprocess.run(
            self._line(command or self.command, env), input=stdin, capture_output=True, env={}
        )
        assert code is None or done.returncode == code, (done.stdout + done.stderr).decode()
        return done

    def start(self, log):
        self.log = log
        with log.open("ab") as output:
            line = self._line(self.command, {})
            self.process = subprocess.Popen(
                line, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env={}
            )

    def wait_until(self, ready):
        deadline = time.monotonic() + 240
        while not ready():
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.2)

    def terminate(self):
        (init,) = psutil.Process(self.process.pid).children()
        min(init.children(), key=psutil.Process.create_time).send_signal(signal.SIGTERM)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _line(self, command, env):
        uid, gid = (self.user or self.image.user).split(":")
        users = [line.split(":") for line in (self.image.root / "etc/passwd").read_text().splitlines()]
        home = next((user[5] for user in users if user[2] == uid), "/")
        # bubblewrap's own process has the id 1.
        env = {"HOME": home, "TINI_SUBREAPER": "1"} | self.image.env | self.env | env
        line = [shutil.which("bwrap"), "--unshare-pid", "--die-with-parent", "--ro-bind", "/usr", "/usr"]
        line += [word for name in _LINKED for word in ("--symlink", f"usr/{name}", f"/{name}")]
        line += ["--bind", self.image.root, "/image", "--proc", "/image/proc", "--dev", "/image/dev"]
        line += ["--perms", "1777", "--tmpfs", "/image/dev/shm"]
        shared = {path: (path, True) for path in ("/usr", "/sys", sys.base_prefix)}
        for target, (source, read_only) in sorted((shared | self.mounts).items()):
            # Left to itself, bubblewrap would make the parents private to root.
            line += ["--dir", Path(f"/image{target}").parent]
            line += ["--ro-bind" if read_only else "--bind", source, f"/image{target}"]
        line += ["--remount-ro", "/image"] if self.read_only else []
        # Under chroot the kernel refuses user namespaces, as a container's seccomp profile does.
        line += ["/usr/sbin/chroot", "/image", "/usr/bin/setpriv", f"--reuid={uid}", f"--regid={gid}"]
        line += ["--groups", ",".join(map(str, [gid, *self.groups])), "--no-new-privs"]
        line += [] if self.capable else ["--bounding-set=-all", "--inh-caps=-all"]
        line += ["/usr/bin/env", "-C", self.cwd or self.image.cwd, *(f"{k}={v}" for k, v in env.items())]
        words = [x.replace("127.0.0.1", self.address).replace("0.0.0.0", self.address) for x in command]
        return [*map(str, line), *words]


class Network:
    """Gives each container a loopback address of its own, and the others' names in its /etc/hosts."""

    def __init__(self, folder):
        self.folder = folder
        self.containers = []
        self._prefix = f"127.{random.SystemRandom().randint(1, 254)}.{os.getpid() % 256}"
        self._names = []
        self._hosts = folder / "hosts"

    def address_for(self, name):
        self._names.append(name)
        lines = [f"{self._prefix}.{number} {name}\n" for number, name in enumerate(self._names, 1)]
        self._hosts.write_text("".join(["127.0.0.1 localhost\n", *lines]))
        return f"{self._prefix}.{len(self._names)}"

    def join(self, container):
        mounts = container.mounts | {"/etc/hosts": (self._hosts, True)}
        self.containers.append(replace(container, address=self.address_for(container.name), mounts=mounts))
        return self.containers[-1]

    def start(self, container):
        container.start(self.folder / f"{container.name}-{container.address}.log")

    def close(self):
        for container in self.containers:
            if container.process:
                container.kill()
