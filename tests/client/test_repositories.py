"""An upload from a git repository holds the files that git lists."""

import os
import shutil
import subprocess

import pytest

from crewline.client import errors

pytestmark = pytest.mark.wide


@pytest.fixture(autouse=True)
def global_excludes(tmp_path, monkeypatch):
    (tmp_path / "excludes").write_text(".env\n")
    (tmp_path / "gitconfig").write_text(
        f"[core]\nexcludesFile = {tmp_path}/excludes\n[user]\nname = t\nemail = t@example.com\n"
        '[protocol "file"]\nallow = always\n'
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


def git(folder, *arguments):
    subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)


def write(root, *paths, text=""):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def repository(root, *tracked, ignore="*_local.py\n"):
    write(root, *tracked)
    write(root, ".gitignore", text=ignore)
    for arguments in ("init", "add --force .", "commit -m first"):
        git(root, *arguments.split())
    return root


async def sent(client, folder):
    return sorted(set((await client.upload(folder)).paths) - {".gitignore"})


async def test_tracked_files_are_sent_though_ignored_and_excluded_ones_are_not(client, tmp_path):
    odd = ["? a\tb\n.py", "-é \\\"'.py", "env/pyvenv.cfg"]
    root = repository(tmp_path / "r", "app/test_local.py", "app/gone.py", *odd)
    write(root, ".env", "app/.env", "app/new.py", "app/my_local.py", "app/notes", "? new")
    write(root, "venv/pyvenv.cfg", "venv/lib/a.py", "app/__pycache__/a.pyc")
    write(root, ".git/info/exclude", text="notes\n")
    (root / "app/gone.py").unlink()
    assert await sent(client, root) == sorted([*odd, "? new", "app/new.py", "app/test_local.py"])
    assert await sent(client, root / "app") == ["new.py", "test_local.py"]


async def test_a_folder_that_its_repository_ignores_is_sent_under_the_other_rules(client, tmp_path):
    root = repository(tmp_path / "r", ignore="out/\n*.log\n")
    write(root, "out/app/a.py", "out/app/a.log", "out/app/.env")
    assert await sent(client, root / "out/app") == ["a.py"]


async def test_submodules_nested_repositories_and_worktrees_follow_their_own_lists(client, tmp_path):
    library = repository(tmp_path / "library", "test_local.py")
    root = repository(tmp_path / "all/r", "a_local.py")
    git(root, "submodule", "add", library, "sub")
    git(root, "commit", "-m", "second")
    repository(root / "nested", "b_local.py")
    write(root, "sub/.env", "sub/new.py", "nested/c_local.py")
    expected = [".gitmodules", "a_local.py", "nested/.gitignore", "nested/b_local.py", "sub/.gitignore"]
    expected += ["sub/new.py", "sub/test_local.py"]
    assert await sent(client, root) == expected
    assert await sent(client, tmp_path / "all") == sorted(f"r/{x}" for x in [".gitignore", *expected])
    git(root, "worktree", "add", tmp_path / "tree")
    write(tmp_path / "tree", ".env")
    assert await sent(client, tmp_path / "tree") == [".gitmodules", "a_local.py"]
    write(tmp_path / "tree", "sub/copied.py", "sub/.env")
    assert await sent(client, tmp_path / "tree") == [".gitmodules", "a_local.py", "sub/copied.py"]


async def test_what_the_index_names_is_not_read_through_a_link_or_from_beyond_a_sparse_checkout(
    client, tmp_path
):
    root = repository(tmp_path / "r", "in/a.py", "out/b.py", "in/moved/key", "in/file", "in/folder/c.py")
    git(root, "sparse-checkout", "set", "in")
    write(tmp_path, "private/key")
    for name in ("moved", "folder"):
        shutil.rmtree(root / "in" / name)
    (root / "in/moved").symlink_to(tmp_path / "private")
    (root / "in/file").unlink()
    write(root, "in/file/d.py", "in/folder")
    assert await sent(client, root) == ["in/a.py", "in/file/d.py", "in/folder"]
    assert (await client.upload(root)).left_out == ["in/moved"]


async def test_no_program_of_the_repository_runs_and_a_hooks_variables_are_not_followed(
    client, tmp_path, monkeypatch
):
    root, other = repository(tmp_path / "r", "a_local.py"), repository(tmp_path / "other", "b.py")
    write(root, ".git/hooks/post-index-change", text=f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    (hook := root / ".git/hooks/post-index-change").chmod(0o755)
    git(root, "config", "core.fsmonitor", hook)
    monkeypatch.setenv("GIT_INDEX_FILE", str(other / ".git/index"))
    assert await sent(client, root) == ["a_local.py"]
    assert not (tmp_path / "ran").exists()
    git(root, "ls-files", "--others")
    assert (tmp_path / "ran").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
async def test_another_users_repository_is_trusted_only_for_that_users_folder(client, tmp_path):
    root = repository(tmp_path / "r", "a_local.py")
    subprocess.run(["chown", "-R", "12345", root], check=True)
    assert await sent(client, root) == ["a_local.py"]
    write(root, "mine/a.py")
    with pytest.raises(errors.ConfigurationError, match=r"safe\.directory"):
        await client.upload(root / "mine")


async def test_a_repository_that_git_cannot_list_is_refused(client, tmp_path, monkeypatch):
    root = repository(tmp_path / "r", "a.py")
    write(root, ".git/index", text="damaged")
    with pytest.raises(errors.ConfigurationError, match="index"):
        await client.upload(root)
    write(tmp_path, "plain/a.py")
    monkeypatch.setenv("PATH", str(tmp_path / "nowhere"))
    with pytest.raises(errors.ConfigurationError, match="git could not be run"):
        await client.upload(root)
    assert await sent(client, tmp_path / "plain") == ["a.py"]
