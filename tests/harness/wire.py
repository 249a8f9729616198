"""The WebSocket between a page and Streamlit, which a test can slow down or cut."""

import time

from harness.browser import TIMEOUT_MS


class Wire:
    """Make it before the page is opened."""

    def __init__(self, page):
        self.held, self.held_replies = [], []
        self._page, self._holding, self._holding_replies = page, False, False
        page.route_web_socket("**/stream", self._relay)

    def _relay(self, socket):
        self._socket, self._server = socket, socket.connect_to_server()
        socket.on_message(lambda x: self.held.append(x) if self._holding else self._server.send(x))
        self._server.on_message(
            lambda x: self.held_replies.append(x) if self._holding_replies else socket.send(x)
        )

    def hold(self):
        """Keep back what the page sends. The page does not notice."""
        self._holding = True

    def wait_for_messages(self, count):
        self._wait_for(self.held, count)

    def _wait_for(self, messages, count):
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while len(messages) < count:
            assert time.monotonic() < deadline, f"only {len(messages)} messages were sent"
            self._page.wait_for_timeout(20)

    def release(self, count=None):
        """Pass on the first `count` messages, or all and those that follow."""
        for message in self.held[:count]:
            self._server.send(message)
        del self.held[:count]
        self._holding = count is not None

    def hold_replies(self):
        """Keep back what Streamlit sends, so that the page stays in mid-run."""
        self._holding_replies = True

    def release_replies_until(self, condition):
        """Pass on one reply at a time, and let the page draw it, until the condition holds."""
        while not condition():
            self._wait_for(self.held_replies, 1)
            self._socket.send(self.held_replies.pop(0))
            self._page.evaluate("new Promise(x => requestAnimationFrame(() => requestAnimationFrame(x)))")

    def release_replies(self):
        while self.held_replies:
            self._socket.send(self.held_replies.pop(0))
        self._holding_replies = False

    def cut(self):
        """Lose what was kept back, and let the page connect again."""
        self.held, self._holding = [], False
        self._socket.close()
