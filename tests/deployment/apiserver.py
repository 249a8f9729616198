"""A real kube-apiserver and its etcd, on loopback. With no node, it admits objects and runs none."""

import json
import secrets
import subprocess
import time
from contextlib import ExitStack, contextmanager

from cryptography.hazmat.primitives import serialization

from crewline.deployment.certificates import new_key
from harness.stacks import free_port


@contextmanager
def serving(folder):
    """Gives a function that runs kubectl against it."""
    store, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    (folder / "accounts.key").write_bytes(new_key().private_bytes(*form, serialization.NoEncryption()))
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "certs/apiserver.crt"}
    configuration = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(configuration))
    lines = [
        f"etcd --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store} "
        f"--listen-peer-urls {peer}",
        f"kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 "
        f"--secure-port {port} --cert-dir certs --token-auth-file tokens.csv --endpoint-reconciler-type none "
        "--service-cluster-ip-range 10.96.0.0/16 --service-account-issuer test "
        "--service-account-key-file accounts.key --service-account-signing-key-file accounts.key",
    ]

    def kubectl(*arguments, stdin=""):
        line = ["kubectl", "--kubeconfig=kubeconfig", "--cache-dir=cache", *arguments]
        return subprocess.run(line, cwd=folder, input=stdin, capture_output=True, text=True)

    with ExitStack() as stack:
        log, servers = stack.enter_context((folder / "log").open("w")), []
        for line in lines:
            servers.append(
                stack.enter_context(subprocess.Popen(line.split(), cwd=folder, stdout=log, stderr=log))
            )
            stack.callback(servers[-1].kill)
        deadline = time.monotonic() + 180
        while kubectl("get", "--raw=/readyz").returncode:
            assert time.monotonic() < deadline and all(x.poll() is None for x in servers), (
                folder / "log"
            ).read_text()
            time.sleep(0.5)
        yield kubectl
