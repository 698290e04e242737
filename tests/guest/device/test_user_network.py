# SPDX-License-Identifier: GPL-2.0-or-later
"""The card as an ordinary NIC, behind QEMU's user-mode network."""

import hashlib
import random
import threading
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer

from rdma_uet.fabric import launch
from rdma_uet.fabric.config import Config

CONTENT = random.Random(1).randbytes(2 << 20)

# The addresses that QEMU gives the guest, and the host's loopback interface.
GUEST, HOST = "10.0.2.15", "10.0.2.2"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write(CONTENT)

    def log_message(self, *_arguments: object, **_options: object) -> None:
        """Keep the tally's output clean."""


class UserNetwork(unittest.TestCase):
    def test_dhcp_lease_and_http_fetch(self) -> None:
        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        program = f"""
            udhcpc -i $FABRIC_NETDEV -n -q >&2
            ip -4 -brief address show dev $FABRIC_NETDEV
            curl --silent --show-error --fail http://{HOST}:{server.server_port}/ | sha256sum
        """
        fabric = Config(nics=("rdma-uet",), wire="user", timeout=120)
        (node,) = launch.capture(fabric, ["bash", "-e", "-o", "pipefail", "-c", program])
        self.assertEqual(node.status, 0, node.stderr)
        self.assertIn(f"{GUEST}/24", node.stdout)
        self.assertIn(hashlib.sha256(CONTENT).hexdigest(), node.stdout)
