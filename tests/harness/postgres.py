"""A real PostgreSQL on loopback, which a test may stop and start."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

from harness.stacks import free_port

# PostgreSQL refuses to run as root.
USER = "postgres" if os.geteuid() == 0 else None


class Postgres:
    def __init__(self, folder, standby_of=None):
        self._folder = folder
        self._port = free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.url = f"postgresql://postgres@{self.address}"
        if standby_of:
            self._run("pg_basebackup", "-D", "data", "-d", standby_of.url, "-R", "-c", "fast", "--no-sync")
        else:
            self._run("initdb", "-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder}"
        self._run("pg_ctl", "-D", "data", "-l", "log", "-o", options, "-w", "start")

    def crash(self):
        self._run("pg_ctl", "-D", "data", "-m", "immediate", "stop")

    def promote(self):
        self._run("pg_ctl", "-D", "data", "-w", "promote")

    def _run(self, program, *arguments):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        # subprocess's own `user` forks without exec at first, which gRPC's threads in this process do not survive.
        as_user = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--init-groups"] if USER else []
        command = [*as_user, programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)


@contextmanager
def running_postgres(standby_of=None):
    with tempfile.TemporaryDirectory() as folder:
        if USER:
            shutil.chown(folder, USER)
        server = Postgres(folder, standby_of)
        server.start()
        try:
            yield server
        finally:
            if Path(folder, "data/postmaster.pid").exists():
                server.crash()


def new_database(server_url, options=""):
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{server_url}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} {options}")
    return f"{server_url}/{name}"
