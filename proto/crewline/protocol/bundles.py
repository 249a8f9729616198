"""Many file chunks in one message. A message costs far more than a small file's bytes do."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable, Iterator, Sequence

from crewline.protocol.limits import CHUNK_BYTES
from crewline.v1.values_pb2 import FileChunk

_MAX_CHUNKS = 500


def pack(chunks: Iterable[FileChunk]) -> Iterator[FileChunk]:
    packer = _Packer()
    for chunk in chunks:
        yield from packer.add(chunk)
    yield from packer.take()


async def pack_stream(chunks: AsyncIterable[FileChunk]) -> AsyncIterator[FileChunk]:
    packer = _Packer()
    async for chunk in chunks:
        for message in packer.add(chunk):
            yield message
    for message in packer.take():
        yield message


def unpack(message: FileChunk) -> Sequence[FileChunk]:
    return message.bundle or [message]


class _Packer:
    """Collects chunks until they are about as large as one full chunk."""

    def __init__(self) -> None:
        self._chunks: list[FileChunk] = []
        self._size = 0

    def add(self, chunk: FileChunk) -> list[FileChunk]:
        self._chunks.append(chunk)
        self._size += len(chunk.data) + len(chunk.path)
        return self.take() if self._size >= CHUNK_BYTES or len(self._chunks) >= _MAX_CHUNKS else []

    def take(self) -> list[FileChunk]:
        chunks, self._chunks, self._size = self._chunks, [], 0
        return [FileChunk(bundle=chunks)] if len(chunks) > 1 else chunks
