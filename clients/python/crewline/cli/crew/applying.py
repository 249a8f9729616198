"""Shows what a run changed in a copy of a folder, and with consent makes those changes in the folder."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.cli._command import Exit
from crewline.cli._consent import YES, agrees
from crewline.cli.output.diffs import Change, Version, describe
from crewline.cli.output.terminal import ask, has_person, note
from crewline.protocol.errors import FileConflict

if TYPE_CHECKING:
    from crewline.client import Client, Run


async def offer(
    client: "Client",
    folder: Path,
    uploaded: str,
    run: "Run",
    *,
    yes: bool,
    first: Sequence[str] = (),
    watched: Sequence[str] = (),
    full: bool = False,
    again: str = "",
) -> Exit:
    """`uploaded` is the snapshot of `folder` that the run began with.

    The diff opens with the paths in `first`. What the patterns in `watched` match must be as the run saw it, like
    the files to change. `again` is a command that makes this offer once more; without one the diff is shown in full.
    """
    with tempfile.TemporaryDirectory() as staging:
        old, new = Path(staging, "old"), Path(staging, "new")
        if not (changes := await _fetch_changes(client, uploaded, run, old, new)):
            note("There is nothing to change.")
            return Exit.DONE
        if all(_read(folder, x.path) == x.after for x in changes):
            note(f"{folder} has these changes already.")
            return Exit.DONE
        short, whole = describe(changes, first)
        hidden = whole if again and not full and short != whole else ""
        note(f"{short if hidden else whole}\n")
        if not (yes or (has_person() and _accepts(folder, hidden))):
            _say_how_to_accept(folder, again, diff_was_cut=bool(hidden))
            return Exit.FAILED if has_person() else Exit.WAITING
        _apply(folder, old, new, changes, watched)
    note(f"Changed {len(changes)} {'file' if len(changes) == 1 else 'files'} in {folder}.")
    return Exit.DONE


async def apply(
    client: "Client", folder: Path, uploaded: str, run: "Run", watched: Sequence[str]
) -> list[Path]:
    """As `offer`, for a diff that has been accepted. Returns the paths that it changed."""
    with tempfile.TemporaryDirectory() as staging:
        old, new = Path(staging, "old"), Path(staging, "new")
        changes = await _fetch_changes(client, uploaded, run, old, new)
        if all(_read(folder, x.path) == x.after for x in changes):
            return []
        _apply(folder, old, new, changes, watched)
    return [x.path for x in changes]


async def diffs(client: "Client", uploaded: str, run: "Run", first: Sequence[str]) -> tuple[str, str]:
    """The run's diff, in short and in full. Both are empty if it changed nothing."""
    with tempfile.TemporaryDirectory() as staging:
        changes = await _fetch_changes(client, uploaded, run, Path(staging, "old"), Path(staging, "new"))
    return describe(changes, first)


async def _fetch_changes(client: "Client", uploaded: str, run: "Run", old: Path, new: Path) -> list[Change]:
    await client.download(uploaded, old)
    await client.download(run.snapshot_id, new)
    found = (Change(x, _read(old, x), _read(new, x)) for x in sorted(_paths(old) | _paths(new)))
    return [x for x in found if x.before != x.after]


def _apply(folder: Path, old: Path, new: Path, changes: list[Change], watched: Sequence[str]) -> None:
    paths = [x.path for x in changes]
    seen = {x.relative_to(root) for root in (folder, old) for glob in watched for x in root.glob(glob)}
    _refuse_clashes(folder, old, [*paths, *sorted(seen)])
    _replace_all(folder, old, new, paths)


def _say_how_to_accept(folder: Path, again: str, *, diff_was_cut: bool) -> None:
    advice = "" if again or has_person() else " Add --yes to make these changes."
    note(f"{folder} is unchanged.{advice}")
    if diff_was_cut:
        note(f"See every line:  {again} --full")
    if again:
        note(f"Make the changes: {again} --yes")


def _accepts(folder: Path, hidden: str) -> bool:
    question = f"Make these changes in {folder}?"
    if hidden:
        if (answer := ask(f"{question} [y/N, or d for the whole diff]")) != "d":
            return answer in YES
        note(f"{hidden}\n")
    return agrees(question)


def _paths(root: Path) -> set[Path]:
    return {x.relative_to(root) for x in root.rglob("*") if x.is_symlink() or not x.is_dir()}


def _read(root: Path, path: Path) -> Version | None:
    """The file or link at this very path. None for a folder, and for a path that passes through a link."""
    file = root / path
    if any((root / parent).is_symlink() for parent in path.parents[:-1]):
        return None
    if file.is_symlink():
        return Version(os.fsencode(file.readlink()), "link")
    if not file.is_file():
        return None
    return Version(file.read_bytes(), "program" if file.stat().st_mode & 0o100 else "file")


def _refuse_clashes(folder: Path, old: Path, paths: list[Path]) -> None:
    for path in paths:
        unseen = (x for x in (path, *_in_the_way(folder, path)) if _read(folder, x) != _read(old, x))
        if clash := next(unseen, None):
            raise FileConflict(
                f"{folder / clash} is not as the run saw it, so nothing was changed",
                suggested_fix="If you edited it meanwhile, run the command again. If git ignores it, move it.",
            )


def _in_the_way(folder: Path, path: Path) -> list[Path]:
    """What a file at `path` would displace: a file or link in place of one of its folders, or a folder's files."""
    if above := [x for x in path.parents[:-1] if _read(folder, x)]:
        return above
    is_folder = (folder / path).is_dir() and not (folder / path).is_symlink()
    return [path / x for x in _paths(folder / path)] if is_folder else []


def _replace_all(folder: Path, old: Path, new: Path, paths: list[Path]) -> None:
    """Half a change is worse than none, so a failure puts back what has been written."""
    modes = {
        x: (folder / x).stat().st_mode for x in paths if (was := _read(folder, x)) and was.kind != "link"
    }
    try:
        _make_like(new, folder, paths, modes)
    except BaseException:
        _make_like(old, folder, [x for x in paths if _read(folder, x) != _read(old, x)], modes)
        raise


def _make_like(source: Path, folder: Path, paths: list[Path], modes: dict[Path, int]) -> None:
    """Removals come first, since a file may take the name of a folder, and a folder that of a file."""
    for path in (x for x in paths if not _read(source, x)):
        (folder / path).unlink()
        # Python would still import a package from its empty folder.
        with contextlib.suppress(OSError):
            for parent in path.parents[:-1]:
                (folder / parent).rmdir()
    for path in (x for x in paths if _read(source, x)):
        _write(source / path, folder / path, modes.get(path))


def _write(source: Path, target: Path, mode: int | None) -> None:
    """A file that had `mode` keeps it, apart from the right to execute, which those who may read it get or lose."""
    for original, parent in reversed(list(zip(source.parents, target.parents, strict=False))):
        if not parent.exists():
            parent.mkdir(original.stat().st_mode & 0o777)
    if target.is_dir() and not target.is_symlink():
        # Only empty folders are left in it, or else this fails.
        for inner, _, _ in os.walk(target, topdown=False):
            Path(inner).rmdir()
    with tempfile.TemporaryDirectory(prefix=".crewline-", dir=target.parent) as staging:
        staged = Path(shutil.copy(source, staging, follow_symlinks=False))
        if mode is not None and not staged.is_symlink():
            if (staged.stat().st_mode ^ mode) & 0o100:
                mode = mode & ~0o111 if mode & 0o100 else mode | (mode & 0o444) >> 2
            staged.chmod(mode)
        staged.replace(target)
