"""Listing a snapshot's files, downloading some of them, and seeing what each step changed."""

from datetime import timedelta

import grpc
import pytest

from crewline.v1.workspace_pb2 import DownloadRequest, ListFilesRequest
from harness.databases import execute
from harness.stacks import step


async def upload(client, folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)
    return (await client.upload(folder)).snapshot_id


def sizes(reply):
    """Each path with its size in the base and in the snapshot."""
    return [
        (
            x.file.path or x.base.path,
            *(getattr(x, y).size if x.HasField(y) else None for y in ("base", "file")),
        )
        for x in reply.files
    ]


async def test_files_are_listed_in_pages_by_prefix_or_as_changes(client, raw, tmp_path):
    old = await upload(client, tmp_path / "old", {"a/same": "1", "a/changed": "1", "gone": "123"})
    new = await upload(client, tmp_path / "new", {"a/same": "1", "a/changed": "12", "b": ""})

    def listed(snapshot_id, **fields):
        return raw("ListFiles", ListFilesRequest(snapshot_id=snapshot_id, **fields))

    assert sizes(listed(new)) == [("a/changed", None, 2), ("a/same", None, 1), ("b", None, 0)]
    first = listed(new, base_snapshot_id=old, page_size=2)
    last = listed(new, base_snapshot_id=old, page_size=2, page_token=first.next_page_token)
    assert (sizes(first), first.total) == ([("a/changed", 1, 2), ("b", None, 0)], 3)
    assert (sizes(last), last.total, last.next_page_token) == ([("gone", 3, None)], 3, "")
    assert sizes(listed("", base_snapshot_id=old, prefix="a/s")) == [("a/same", 1, None)]
    folder, file = listed(new, by_folder=True).files
    assert (folder.folder, folder.file_count, file.file.path) == ("a/", 2, "b")
    assert sizes(listed(new, by_folder=True, prefix="a/")) == sizes(listed(new))[:2]
    assert listed("").total == listed(new, base_snapshot_id=new).total == 0
    with pytest.raises(grpc.RpcError, match="there is no snapshot 'f00'"):
        listed(new, base_snapshot_id="f00")
    with pytest.raises(grpc.RpcError, match="page_token: is not one"):
        listed(new, page_token="-1")


async def test_a_download_sends_only_the_named_files_or_nothing(client, raw, tmp_path):
    snapshot = await upload(client, tmp_path, {"a": "1", "b": "2", "c": "3"})
    sent = raw("Download", DownloadRequest(snapshot_id=snapshot, paths=["c", "a", "c"]))
    assert [(x.chunk.path, x.chunk.data) for x in sent] == [("a", b"1"), ("c", b"3")]
    with pytest.raises(grpc.RpcError, match=r"NOT_FOUND(.|\n)*has no file 'd'"):
        next(raw("Download", DownloadRequest(snapshot_id=snapshot, paths=["a", "d"])))


async def test_what_each_step_changed_can_be_read_after_a_rollback_and_a_prune(own_stack, tmp_path):
    stack = own_stack()
    steps = {
        "one": step(["write", "a", "1"], ["call", "b/do", [["write", "b", "2"]]]),
        "idle": step(needs="one"),
        "each": step(["write", "${{ item }}", "3"], for_each=["c", "d"], needs="idle"),
        "clear": step(*(["delete", x] for x in "abcd"), needs="each"),
        "bad": step(["write", "e", "4"], ["fail_keeping_files"], needs="clear"),
    }

    async def names(snapshot_id):
        if not snapshot_id:
            return ""
        folder = tmp_path / f"download-{len(list(tmp_path.iterdir()))}"
        await client.download(snapshot_id, folder)
        return "".join(sorted(x.name for x in folder.iterdir()))

    async with stack.client() as client:
        run = await client.run(stack.job(steps))
        assert execute(stack, "UPDATE crewline_blobs SET used_at = used_at - 3600")
        await client.prune(timedelta(days=1))
        assert {x.id: (await names(x.start_snapshot_id), await names(x.snapshot_id)) for x in run.steps} == {
            "one": ("", "ab"),
            "one/do": ("a", "ab"),
            "idle": ("", ""),
            "each": ("ab", "abcd"),
            "each[0]": ("ab", "abc"),
            "each[1]": ("ab", "abd"),
            "clear": ("abcd", ""),
            "bad": ("", "e"),
        }
