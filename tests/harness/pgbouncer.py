"""A real pgbouncer on loopback, in front of a test's database."""

import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from harness.postgres import USER
from harness.stacks import free_port


@contextmanager
def pooled(url, **options):
    """Gives the URL of the same database through the pooler."""
    server, port = urlsplit(url), free_port()
    settings = {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    lines = [
        "[databases]",
        f"* = host={server.hostname} port={server.port} user={server.username}",
        "[pgbouncer]",
        *(f"{name} = {value}" for name, value in (settings | options).items()),
    ]
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "pgbouncer.ini")).write_text("\n".join(lines))
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "--quiet", file]
        with subprocess.Popen([*command, *(["--user", USER] if USER else [])]) as process:
            try:
                while not _is_listening(port):
                    assert process.poll() is None
                    time.sleep(0.02)
                yield url.replace(f":{server.port}/", f":{port}/")
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
