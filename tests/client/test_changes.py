import pytest

from crewline.client._changes import changes_since
from crewline.protocol.errors import ParameterInvalid
from harness.repositories import commit, git
from pyenv.wheelhouse import write_files

TEXT = "".join(f"line {number}\n" for number in range(1, 11))
ODD = 'sub/é "a"\tb c.py'


def test_commits_edits_new_files_and_renames_count_and_nothing_else(tmp_path):
    names = [ODD, "sub/a b.py", "sub/old.py", "sub/gone.py", "sub/same.py", "sub/crlf.py", "other.py"]
    commit(
        tmp_path, {name: TEXT.replace("line", f"{name!a} line") for name in names} | {".gitignore": "*.log"}
    )
    git(tmp_path, "branch", "work")
    commit(tmp_path, {"sub/same.py": "changed on main after the branch left it"})
    git(tmp_path, "checkout", "work")

    def edit(name, old, new):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(old, new))

    edit(ODD, b"line 2\n", b"two\n++ b/sub/same.py\n@@ -1 +9 @@\n")
    commit(tmp_path, {"other.py": ""})
    edit(ODD, b"line 9\n", b"nine\n")
    edit("sub/a b.py", b"'sub/a b.py' line 5\n", b"")
    edit("sub/crlf.py", b"\n", b"\r\n")
    edit("sub/same.py", b"", b"")
    git(tmp_path, "mv", "sub/old.py", "sub/moved.py")
    (tmp_path / "sub/gone.py").unlink()
    write_files(tmp_path, {"sub/new/file.py": "", "sub/ignored.log": ""})
    index = (tmp_path / ".git/index").read_bytes()
    assert changes_since("main", tmp_path / "sub").below(tmp_path / "sub") == {
        "changed": {ODD[4:]: [[2, 4], [11, 11]], "a b.py": [[5, 4]], "moved.py": [], "new/file.py": None},
        "removed": ["gone.py", "old.py"],
    }
    assert (tmp_path / ".git/index").read_bytes() == index


def test_a_submodule_is_compared_with_its_recorded_commit(tmp_path):
    commit(tmp_path / "lib", {"a.py": TEXT, "b.py": TEXT})
    commit(tmp_path, {"main.py": ""})
    write_files(tmp_path, {"lib/a.py": TEXT + "more\n"})
    commit(tmp_path / "new", {"c.py": ""})
    assert changes_since("HEAD", tmp_path).below(tmp_path)["changed"] == {"lib/a.py": [[11, 11]], "new": None}


def test_no_program_that_the_repository_names_is_run(tmp_path):
    commit(tmp_path, {"a.py": TEXT, ".gitattributes": "* filter=a=b diff=c"})
    for key in ("filter.a=b.clean", "filter.a=b.process", "diff.c.textconv", "diff.external"):
        git(tmp_path, "config", key, "touch ran; cat")
    git(tmp_path, "config", "filter.a=b.required", "true")
    write_files(tmp_path, {"a.py": "first\n" + TEXT})
    assert changes_since("HEAD", tmp_path).changed == {tmp_path / "a.py": [(1, 1)]}
    assert not (tmp_path / "ran").exists()


def test_a_wrong_revision_or_folder_is_named(tmp_path):
    with pytest.raises(ParameterInvalid, match="is not in a git repository"):
        changes_since("main", tmp_path)
    commit(tmp_path, {"a.py": ""})
    for revision in ("mian", "", "HEAD~1", "main..HEAD", "^main", "--output=x", "HEAD:a.py"):
        with pytest.raises(ParameterInvalid, match="has no revision"):
            changes_since(revision, tmp_path)
