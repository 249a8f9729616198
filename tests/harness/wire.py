"""The WebSocket between a page and Streamlit, which a test can slow down or cut."""

import time

from harness.browser import TIMEOUT_MS


class Wire:
    """Make it before the page is opened."""

    def __init__(self, page):
        self.held = []
        self._page, self._holding = page, False
        page.route_web_socket("**/stream", self._relay)

    def _relay(self, socket):
        self._socket, self._server = socket, socket.connect_to_server()
        socket.on_message(lambda x: self.held.append(x) if self._holding else self._server.send(x))

    def hold(self):
        """Keep back what the page sends. The page does not notice."""
        self._holding = True

    def wait_for_messages(self, count):
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while len(self.held) < count:
            assert time.monotonic() < deadline, f"the page sent only {len(self.held)} messages"
            self._page.wait_for_timeout(20)

    def release(self, count=None):
        """Pass on the first `count` messages, or all and those that follow."""
        for message in self.held[:count]:
            self._server.send(message)
        del self.held[:count]
        self._holding = count is not None

    def cut(self):
        """Lose what was kept back, and let the page connect again."""
        self.held, self._holding = [], False
        self._socket.close()
