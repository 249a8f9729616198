import os
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hypothesis import strategies as st

from crewline.files import folders
from crewline.files.writing import FolderWriter
from crewline.protocol import snapshots
from crewline.protocol.errors import FileConflict, ParameterInvalid
from crewline.protocol.snapshots import Entry
from crewline.v1.values_pb2 import FileChunk
from harness.fuzzing import fuzz

PARTS = st.sampled_from([*"aaabb", "..", "..", ".", "", "secret", "\0", "\\", " ", "é" * 128, "x" * 255])
PLAIN = st.sampled_from(["a", "b", "a/b", "a/b/a"])
PATHS = PLAIN | st.lists(PARTS, min_size=1, max_size=3).map(lambda parts: "/".join(parts).lstrip("/"))
TARGETS = PATHS | st.sampled_from(["..", "../secret", "../..", "a/../..", "a/" * 2100 + "a"])
CHUNKS = st.builds(
    FileChunk,
    path=PATHS,
    data=st.just(b"data"),
    more=st.booleans(),
    deleted=st.booleans(),
    link_target=st.just("") | TARGETS,
)


@contextmanager
def guarded_folder():
    """An empty folder, deep enough in another that whatever leaves it is seen and harms nothing."""
    with tempfile.TemporaryDirectory() as name:
        top = Path(name).resolve()
        root = top / "1/2/3/4/5/6/root"
        root.mkdir(parents=True)
        secret = root.with_name("secret")
        secret.write_text("kept")
        yield root
        assert secret.read_text() == "kept"
        for path in top.rglob("*"):
            if root in path.parents:
                assert Path(os.path.realpath(path)).is_relative_to(root), path
            else:
                assert path in (root, secret, *root.parents)


@fuzz(50, st.lists(CHUNKS, max_size=6))
def test_no_stream_of_chunks_reaches_outside_its_folder(chunks):
    with guarded_folder() as root:
        writer = FolderWriter(root)
        for chunk in chunks:
            with suppress(ParameterInvalid, FileConflict):
                writer.write(chunk)


@fuzz(50, st.dictionaries(PATHS, st.just("") | TARGETS, max_size=5))
def test_a_snapshot_that_is_accepted_can_be_written_and_reads_back_the_same(wanted):
    files = {}
    for path, target in wanted.items():
        with suppress(ParameterInvalid, FileConflict):
            snapshots.check_path(path, target)
            files = snapshots.apply(files, {path: Entry(size=0 if target else 4, link_target=target)})
    with guarded_folder() as root:
        writer = FolderWriter(root)
        for path, entry in files.items():
            writer.write(FileChunk(path=path, data=b"data", link_target=entry.link_target))
        found = [str(x.relative_to(root)) for x in root.rglob("*") if x.is_symlink() or x.is_file()]
        assert {path: folders.inspect(root, path) for path in found} == files


@pytest.mark.parametrize(
    "chunks",
    [
        [FileChunk(path="a", deleted=True, more=True), FileChunk(path="a", link_target="../secret")],
        [FileChunk(path="", data=b"data")],
        [FileChunk(path="a", link_target="a"), FileChunk(path="a/b", data=b"data")],
        [FileChunk(path="a", data=b"data"), FileChunk(path="a/b", data=b"data")],
        [FileChunk(path="a", link_target="a/" * 2100 + "a")],
    ],
    ids=["link in a later chunk", "no path", "loop of links", "file as folder", "long target"],
)
def test_a_stream_that_cannot_be_written_is_refused(chunks):
    with guarded_folder() as root:
        writer = FolderWriter(root)
        for chunk in chunks[:-1]:
            writer.write(chunk)
        with pytest.raises((ParameterInvalid, FileConflict)):
            writer.write(chunks[-1])
