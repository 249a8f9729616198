"""A workspace's files are not hashed again while they are unchanged, and no change may hide behind that."""

import os

from crewline.files.writing import FolderWriter
from crewline.protocol import bundles, snapshots
from crewline.sdk._scan import Scanner
from crewline.v1.values_pb2 import FileChunk


def test_a_change_right_after_a_download_is_found_though_it_keeps_the_size_and_the_times(tmp_path):
    chunks = [FileChunk(path=f"{n % 7}/{n}", data=b"old") for n in range(1200)]
    messages, writer = list(bundles.pack(chunks)), FolderWriter(tmp_path, ignore_umask=True)
    for chunk in (chunk for message in messages for chunk in bundles.unpack(message)):
        writer.write(chunk)
    assert len(messages) == 3 and list(writer.written) == [chunk.path for chunk in chunks]

    edited = [chunks[n].path for n in (-1, 0, 600)]
    for file in map(tmp_path.joinpath, edited):
        before = file.stat()
        file.write_bytes(b"new")
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / chunks[1].path).chmod(0o755)
    (tmp_path / chunks[2].path).replace(tmp_path / chunks[3].path)
    scanner = Scanner()
    scanner.learn(writer.written, writer.stamps)
    found, _ = scanner.scan(tmp_path)
    assert snapshots.diff(writer.written, found).keys() == {*edited, chunks[1].path, chunks[2].path}
    assert found == Scanner().scan(tmp_path)[0]
