"""Run a command beside a name server on 127.0.0.1, for a network namespace with nothing else in it.

Usage: name_server.py '{"name": ["address", ...]}' COMMAND...
"""

import json
import socket
import socketserver
import struct
import subprocess
import sys
import threading

ADDRESSES = json.loads(sys.argv[1])
ANSWER, NO_SUCH_NAME = 0x8180, 0x8183


class Resolver(socketserver.BaseRequestHandler):
    def handle(self):
        query, link = self.request
        end = query.index(0, 12)
        addresses = ADDRESSES.get(query[13:end].decode(), [])
        header = query[:2] + struct.pack(
            "!5H", ANSWER if addresses else NO_SUCH_NAME, 1, len(addresses), 0, 0
        )
        records = [struct.pack("!3HIH", 0xC00C, 1, 1, 60, 4) + socket.inet_aton(x) for x in addresses]
        link.sendto(header + query[12 : end + 5] + b"".join(records), self.client_address)


threading.Thread(
    target=socketserver.UDPServer(("127.0.0.1", 53), Resolver).serve_forever, daemon=True
).start()
sys.exit(subprocess.call(sys.argv[2:]))
