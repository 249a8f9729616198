"""Which of a workspace's files may be sent to a model."""

from __future__ import annotations

import os
import re
from pathlib import Path

from crewline.files.ignores import Ignores, is_ignored, read_ignores
from crewline.findings import File, Unreadable, is_project
from crewline.protocol.masking import holds_secret

_PRIVATE = re.compile(
    r"(^|/)("
    r"\.(env|envrc|flaskenv)([._-][^/~]*)?|[^/]*\.env(\.(?!pyi?$)[^/]*)?|\.dev\.vars"
    r"|[._]netrc|\.(npmrc|pypirc|pgpass|my\.cnf|s3cfg|boto|htpasswd|git-credentials|dockercfg|\w*_history)"
    r"|\.(git|hg|svn|ssh|aws|azure|gnupg|kube|docker|secrets?)/.*"
    r"|id_(rsa|dsa|ecdsa|ed25519)|kubeconfig|credentials"
    r"|\.?(secrets?|credentials|client_secret|service[_-]account)([._-][^/]*)?\.(json|ya?ml|toml|ini|cfg|conf|txt)"
    r"|[^/]*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate)"
    r")(~|\.(bak|old|orig|backup))?$|(^|/)\.envs/",
    re.IGNORECASE,
)
_HAS_SECRET = "a file with a secret in it"


class Disclosure:
    """Decides which files of one workspace may be sent to a model.

    Its methods read files, so call them in a thread. Make it before anything edits the workspace: it keeps the
    .gitignore rules as they were then. With `gitignore=False` those rules do not count.
    """

    def __init__(self, workspace: Path, *, gitignore: bool = True) -> None:
        self._root = workspace.resolve()
        files = self._root.rglob(".gitignore") if gitignore else ()
        self._rules = {file.parent: read_ignores(file.parent, file.name) for file in files}

    def refusal(self, path: str | Path) -> str | None:
        """Why this file may not be sent, in words that follow its name and "is"; or None if it may.

        `path` is relative to the workspace, or absolute. A link is judged by its name and by what it leads to.
        """
        if reason := self.refusal_by_name(path):
            return reason
        real = Path(os.path.realpath(self._root / path))
        if not os.path.isfile(real):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
            return "not a file"
        return self._by_content(real)

    def privacy(self, path: str | Path) -> str | None:
        """The part of `refusal` that keeps a file from a program whose output goes to a model.

        Such a program may read a file that is only binary or too large to send.
        """
        return self.refusal_by_name(path) or (_HAS_SECRET if self.refusal(path) == _HAS_SECRET else None)

    def refusal_by_name(self, path: str | Path) -> str | None:
        """The part of `refusal` that reads no file: for listings, and for a file that is yet to be written."""
        if "\0" in str(path):
            return "not a file"
        named, real = Path(os.path.normpath(self._root / path)), Path(os.path.realpath(self._root / path))
        if not real.is_relative_to(self._root):
            return "outside the workspace"
        for file in (x for x in {named, real} if x.is_relative_to(self._root)):
            if _PRIVATE.search(file.relative_to(self._root).as_posix()):
                return "of a kind that holds credentials"
            if self._is_ignored(file):
                return "ignored by .gitignore"
        return None

    def _is_ignored(self, file: Path) -> bool:
        rules: Ignores = []
        item = self._root
        for part in file.relative_to(self._root).parts:
            rules += self._rules.get(item, [])
            item /= part
            if is_ignored(item, item != file or os.path.isdir(item), rules):  # noqa: PTH112
                return True
        return False

    def _by_content(self, path: Path) -> str | None:
        from crewline.findings.secrets import secrets_in

        file = File.at(self._root, path)
        try:
            if not file.is_text:
                return "not text"
            # What counts as a secret depends on the file's role, and that on which project a scan starts from.
            projects = (x for x in path.parents if x.is_relative_to(self._root))
            views = {
                File.at(self._root, path, project) for project in (self._root, *filter(is_project, projects))
            }
            found = any(map(secrets_in, views)) or holds_secret(file.text())
            return _HAS_SECRET if found else None
        except Unreadable as cause:
            return str(cause)
