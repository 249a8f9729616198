import subprocess
import sys

import pytest

SCRAPE = """
import asyncio, contextlib, http.client, sys
from crewline.config.settings import Settings
from crewline.server import serve

async def main():
    async with serve([], Settings(mesh_tls=True), token="a token", listen=sys.argv[1]) as listening:
        port = int(listening.metrics_url.rpartition(":")[2].removesuffix("/metrics"))
        for host in ("127.0.0.1", "::1"):
            with contextlib.suppress(ConnectionRefusedError):
                (link := http.client.HTTPConnection(host, port)).request("GET", "/metrics")
                assert b"python_info" in link.getresponse().read()
                print(host)

asyncio.run(main())
"""


@pytest.mark.wide
@pytest.mark.parametrize(
    ("listen", "reached"),
    [
        ("0.0.0.0:0", ["127.0.0.1", "::1"]),
        ("[::]:0", ["127.0.0.1", "::1"]),
        ("127.0.0.1:0", ["127.0.0.1"]),
        ("[::1]:0", ["::1"]),
    ],
)
def test_metrics_are_served_in_the_address_families_of_the_grpc_port(listen, reached):
    # In a network of its own, "every address" is only loopback.
    alone = ["bwrap", "--dev-bind", "/", "/", "--unshare-net"]
    done = subprocess.run([*alone, sys.executable, "-c", SCRAPE, listen], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (reached, "")
