"""A TCP proxy on loopback, whose connections a test can break."""

import asyncio


class Link:
    def __init__(self, address):
        self.connections = set()
        self._port = int(address.rpartition(":")[2])
        self._stranded = []
        self._dialling = set()

    async def __aenter__(self):
        self._server = await asyncio.get_running_loop().create_server(lambda: _Near(self), "127.0.0.1", 0)
        self.address = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await asyncio.gather(*self._dialling)
        self.cut()
        for transport in self._stranded:
            transport.abort()
        await asyncio.sleep(0)

    def mute(self):
        """Lose what the server sends on the open connections. It still gets their requests."""
        for near in self.connections:
            near.far.other = None

    def cut(self):
        for near in list(self.connections):
            near.transport.abort()

    def strand(self):
        """Cut the clients off and tell the server nothing, as a failed router does."""
        self.mute()
        for near in self.connections:
            self._stranded.append(near.far.transport)
            near.other = None
        self.cut()

    def accept(self, near):
        task = asyncio.create_task(self._dial(near))
        self._dialling.add(task)
        task.add_done_callback(self._dialling.discard)

    async def _dial(self, near):
        try:
            await asyncio.get_running_loop().create_connection(lambda: near.far, "127.0.0.1", self._port)
        except OSError:
            near.transport.abort()
            return
        if near.transport.is_closing():
            near.far.transport.abort()
            return
        near.other = near.far
        near.data_received(near.early)
        self.connections.add(near)


class _End(asyncio.Protocol):
    def __init__(self, other=None):
        self.other = other

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        if self.other and not self.other.transport.is_closing():
            self.other.transport.write(data)

    def connection_lost(self, error):
        if self.other:
            self.other.transport.close()


class _Near(_End):
    """The client's end."""

    def __init__(self, link):
        super().__init__()
        self.far = _End(self)
        self.early = b""
        self._link = link

    def connection_made(self, transport):
        super().connection_made(transport)
        self._link.accept(self)

    def data_received(self, data):
        if self.other is None:
            self.early += data
        super().data_received(data)

    def connection_lost(self, error):
        self._link.connections.discard(self)
        super().connection_lost(error)
