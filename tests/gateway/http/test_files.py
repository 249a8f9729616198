import io
import os
import random
import stat
import struct
import subprocess
import zipfile
from urllib.parse import quote

import pytest

from crewline.protocol import limits, snapshots

PROJECT = {"README.md": b"hello", "src/app.py": b"print()", "src/é.txt": b""}


def zip_of(files, *, system=3, modes=None, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            member = zipfile.ZipInfo(name)
            mode = (modes or {}).get(name, 0o40755 if member.is_dir() else 0o100644)
            member.create_system, member.external_attr = system, mode << 16
            archive.writestr(member, content, method)
    return data.getvalue()


def without_utf8_flag(data):
    """As Finder and Info-ZIP write names."""
    for mark in (b"PK\x03\x04\x14\x00", b"PK\x01\x02\x14\x03\x14\x00"):
        data = data.replace(mark + b"\x00\x08", mark + b"\x00\x00")
    return data


def claiming_size(data, size):
    """With this size for each file in the index."""
    first, *entries = data.split(b"PK\x01\x02")
    return b"PK\x01\x02".join([first, *(x[:20] + struct.pack("<I", size) + x[24:] for x in entries)])


def write(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return folder


async def stored(stack, folder):
    async with stack.client() as client:
        return (await client.upload(folder)).snapshot_id


async def uploaded(http, query="", **options):
    response = await http.post(f"/snapshots{query}", **options)
    assert response.status_code == 200, response.text
    return response.json()["snapshotId"]


async def contents(http, snapshot_id):
    archive = zipfile.ZipFile(io.BytesIO((await http.get(f"/snapshots/{snapshot_id}.zip")).content))
    return {name: archive.read(name) for name in archive.namelist()}


async def test_a_snapshot_comes_back_from_its_zip_with_its_modes_and_links(http, stack, tmp_path):
    noise = random.Random(1).randbytes(2 * limits.CHUNK_BYTES + 1)
    files = {
        "a/noise": noise,
        "a/run.sh": b"#!",
        "a/keys/key": b"k",
        "a/.DS_Store": b"",
        "a/b\\c é": b"x" * 99_999,
    }
    folder = write(tmp_path / "project", files)
    for path, mode in {"a/run.sh": 0o755, "a/keys/key": 0o600, "a/keys": 0o700}.items():
        (folder / path).chmod(mode)
    (folder / "a/link").symlink_to("keys/key")
    snapshot_id = await stored(stack, folder)
    data = (await http.get(f"/snapshots/{snapshot_id}.zip")).content
    archive = zipfile.ZipFile(io.BytesIO(data))
    assert {name: archive.read(name) for name in files} == files
    modes = [archive.getinfo(f"a/{x}").external_attr >> 16 for x in ("run.sh", "keys/key", "keys/", "link")]
    assert list(map(stat.filemode, modes)) == ["-rwxr-xr-x", "-rw-------", "drwx------", "lrwxrwxrwx"]
    assert await uploaded(http, content=data) == snapshot_id
    assert (await http.get(f"/snapshots/{snapshot_id}/files/a/noise")).content == noise
    assert (await http.get(f"/snapshots/{snapshot_id}/files/a/link", follow_redirects=True)).content == b"k"


@pytest.mark.parametrize("name", ["page.html", 'a"; b=.svg', "line\r\nset-cookie: a", "файл 100%?#.txt"])
async def test_a_file_is_an_attachment_whatever_its_name(gateway, stack, tmp_path, name):
    snapshot_id = await stored(stack, write(tmp_path, {f"docs/{name}": b"<script>", f"docs/{name}.bak": b""}))
    async with gateway.signed_in() as browser:
        response = await browser.get(f"/snapshots/{snapshot_id}/files/docs/{quote(name)}")
    assert (response.content, response.headers["content-length"]) == (b"<script>", "8")
    assert response.headers["content-type"] == "application/octet-stream"
    kind, ascii_name, full_name = response.headers["content-disposition"].split("; ")
    assert (kind, ascii_name.count('"'), full_name) == ("attachment", 2, f"filename*=UTF-8''{quote(name)}")


async def test_what_is_missing_or_not_the_callers_is_refused(gateway, http, stack, tmp_path):
    snapshot_id = await stored(stack, write(tmp_path, PROJECT))
    for path in ("none.zip", "none/files/a", f"{snapshot_id}/files/src", f"{snapshot_id}/files/READ"):
        assert (await http.get(f"/snapshots/{path}")).json()["code"] == "not_found"
    async with gateway.http("wrong") as stranger:
        for path in (".zip", "/files/README.md"):
            assert (await stranger.get(f"/snapshots/{snapshot_id}{path}")).status_code == 401


async def test_the_description_of_a_repository_is_not_downloaded(http):
    files = [("file", (snapshots.GIT_DESCRIPTION, b"v1")), ("file", ("a", b"1"))]
    snapshot_id = await uploaded(http, files=files)
    assert await contents(http, snapshot_id) == {"a": b"1"}
    assert (await http.get(f"/snapshots/{snapshot_id}/files/{snapshots.GIT_DESCRIPTION}")).status_code == 404


async def test_zips_as_people_make_them_give_the_same_snapshot_as_the_folder(http, stack, tmp_path):
    folder = write(tmp_path / "project", PROJECT)
    expected = await stored(stack, folder)
    finder = {f"project/{x.replace('é', 'e' + chr(0x301))}": content for x, content in PROJECT.items()}
    finder |= {"project/": b"", "project/.DS_Store": b"x", "__MACOSX/project/._README.md": b"x"}
    clutter = {
        ".git/HEAD": b"x",
        "src/__pycache__/a.pyc": b"x",
        "env/pyvenv.cfg": b"",
        "env/bin/python": b"/usr",
    }
    zips = {
        "finder": without_utf8_flag(zip_of(finder)),
        "powershell": zip_of({f"project/{x}".replace("/", "\\"): y for x, y in PROJECT.items()}, system=0),
        "tar": zip_of({"./": b"", **{f"./{x}": y for x, y in PROJECT.items()}}),
        "working copy": zip_of(PROJECT | clutter, modes={"env/bin/python": stat.S_IFLNK | 0o777}),
    }

    def git(*arguments):
        options = {"cwd": folder, "env": os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}}
        return subprocess.run(["git", *arguments], check=True, capture_output=True, **options).stdout

    git("init")
    git("add", ".")
    for prefix in ("", "project-1.0/"):
        zips[f"git {prefix}"] = git(
            "archive", "--format=zip", f"--prefix={prefix}", git("write-tree").strip()
        )
    assert {name: await uploaded(http, content=x) for name, x in zips.items()} == dict.fromkeys(
        zips, expected
    )
    assert await uploaded(http, files={"file": ("Project.ZIP", zips["finder"])}) == expected
    assert await uploaded(http, files=[("file", x) for x in PROJECT.items()]) == expected
    kept = await uploaded(http, "?keep_folder", content=zips["finder"])
    assert await contents(http, kept) == {f"project/{x}": y for x, y in PROJECT.items()}


BAD_ZIPS = {
    "'..' part": zip_of({"../a": b"", "../b": b""}),
    "must be relative": zip_of({"/etc/a": b""}),
    "path '../../a'": zip_of({"..\\..\\a": b""}, system=0),
    "stay inside": zip_of({"a": b"../outside"}, modes={"a": stat.S_IFLNK | 0o777}),
    "both a file and a folder": zip_of({"a": b".", "a/b": b""}, modes={"a": stat.S_IFLNK | 0o777}),
    "two files named 'a'": zip_of({"a": b"1", "./a": b"2"}),
    "file size limit": claiming_size(zip_of({"a": b"x"}), limits.FILE_SIZE.value + 1),
    "snapshot size limit": claiming_size(zip_of(dict.fromkeys("abcde", b"x")), limits.FILE_SIZE.value),
    "Bad CRC": claiming_size(zip_of({"a": b"x" * 5_000_000}), 10),
    "file count limit": b"PK\x01\x02" * 400_000 + b"PK\x05\x06" + struct.pack("<8xII2x", 1_600_000, 0),
    "Deflate": zip_of({"a": b"x"}, method=zipfile.ZIP_BZIP2),
    "encrypted": zip_of({"a": b"x"}).replace(b"\x14\x03\x14\x00\x00", b"\x14\x03\x14\x00\x01"),
    "code page": zip_of({"caf_": b""}, system=0).replace(b"caf_", b"caf\x82"),
    "cut short": zip_of(PROJECT)[:-30],
    "not a zip": b"",
    "no files": zip_of({"folder/": b""}),
}


@pytest.mark.parametrize("words", BAD_ZIPS)
async def test_a_bad_zip_is_refused_with_its_cause(http, words):
    response = await http.post("/snapshots", content=BAD_ZIPS[words])
    assert (response.status_code, words in response.json()["message"]) == (400, True), response.text


async def test_a_damaged_zip_never_causes_an_internal_error(http):
    chance, whole = random.Random(7), zip_of(PROJECT)
    for _ in range(150):
        data = bytearray(whole)
        data[chance.randrange(len(data))] = chance.choice([0, 0xFF, chance.randrange(256)])
        assert (await http.post("/snapshots", content=bytes(data))).status_code in (200, 400), data


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ([("file", ("a", b"1")), ("file", ("a", b"2"))], "two files are named 'a'"),
        ([("file", ("../a", b"1"))], "must be relative"),
        ([("file", (None, b"a.txt"))], "must have files"),
        ([("file", (str(n), b"")) for n in range(201)], "Too many files"),
    ],
)
async def test_a_bad_form_is_refused_with_its_cause(http, files, words):
    response = await http.post("/snapshots", files=files)
    assert (response.status_code, words in response.json()["message"]) == (400, True), response.text
