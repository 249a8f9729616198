"""Finds links to files and headings that do not exist. Nothing is fetched."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from crewline.findings import File, Finding, Scope, Severity, Unreadable, unchecked

from ._changes import Changes
from ._pages import Page, anchor_key, read_markdown, read_rst

_MARKDOWN = (".md", ".markdown")
# Another host's address, or one that a template fills in.
_NOT_LOCAL = re.compile(r"^([a-z][a-z\d+.-]*:|//)|\{[{%]|\$\{|\*", re.IGNORECASE)
# A README may link to its repository's other pages on GitHub or GitLab.
_ON_THE_HOST = re.compile(
    r"(\.\./){2,}(-|actions|issues|pulls?|wiki|releases|discussions|security|tree|blob)(/|$)"
)
# A link in a web app's template is an address of that app, and no file.
_SERVED_BY_AN_APP = re.compile(r"(^|/)templates/")
_SITE_FILES = (
    *("conf.py", "mkdocs.yml", "mkdocs.yaml", "_config.yml", "zensical.toml", "hugo.toml", "book.toml"),
    *("astro.config.mjs", "astro.config.ts", "docusaurus.config.js", "docusaurus.config.ts", ".vitepress"),
)
_LABEL = re.compile(r"^\((\S+)\)=$|^\.\. _(\S+):$", re.MULTILINE)
_SPHINX_PAGES = ("genindex", "py-modindex", "search")


def pages(scope: Scope) -> list[File]:
    return [x for x in scope.files if x.path.suffix.lower() in (*_MARKDOWN, ".rst") and x.role != "data"]


def find_broken_links(scope: Scope, changes: Changes | None = None) -> tuple[list[Finding], list[str]]:
    """The findings and the gaps. With `changes`, an unchanged page is checked only for its links to those."""
    checker, causes = _Checker(scope), {}
    found: list[Finding] = []
    targets = changes.targets(scope.workspace) if changes else None
    for file in pages(scope):
        only = None if changes and changes.covers(file.name) else targets
        try:
            links = checker.read(file.path).links
            found += filter(None, (checker.check(file, line, link, only) for line, link in links))
        except Unreadable as cause:
            causes[file.name] = str(cause)
    return found, unchecked("broken links", causes)


class _Checker:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.read = functools.cache(self._read)
        self._site = functools.cache(self._find_site)
        self._labels = functools.cache(self._find_labels)

    def check(self, file: File, line: int, link: str, only: set[Path] | None) -> Finding | None:
        if _NOT_LOCAL.search(unquote(link)) or _SERVED_BY_AN_APP.search(file.name):
            return None
        address, _, anchor = link.partition("#")
        name, anchor = unquote(address.partition("?")[0]), unquote(anchor)

        def finding(rule: str, severity: Severity, message: str, fix: str = "") -> Finding:
            return Finding(file=file.name, line=line, rule=rule, severity=severity, message=message, fix=fix)

        places = (
            [Path(os.path.normpath(x)) for x in self._candidates(file.path, name)] if name else [file.path]
        )
        if only is not None and only.isdisjoint(places):
            return None
        target = next(filter(self._exists, places), None)
        if not places or (not target and name.startswith("/") and self._site(file.path.parent)):
            return None
        if not target and not places[0].is_relative_to(self._scope.workspace):
            if _ON_THE_HOST.match(name):
                return None
            return finding("docs/outside-link", "info", f"Not checked, as it leaves the folder: `{name}`.")
        if not target:
            message = f"The link's target `{name}` does not exist."
            return finding("docs/broken-link", "medium", message, "Correct the path, or remove the link.")
        site = self._site(file.path.parent)
        if (
            anchor
            and not self._has_anchor(target, anchor)
            and not (site and anchor.lower() in self._labels(site))
        ):
            message = f"{f'`{name}`' if name else 'This page'} has no heading `#{anchor}`."
            return finding("docs/broken-anchor", "low", message, "Link to a heading that exists.")
        return None

    def _candidates(self, page: Path, name: str) -> Iterator[Path]:
        site = self._site(page.parent)
        if site and (Path(name).stem in _SPHINX_PAGES or name.lower() in self._labels(site)):
            return
        bases = [self._scope.project, self._scope.workspace] if name.startswith("/") else [page.parent]
        # A built site serves x.md as x/ or x.html, and its pages link to those.
        for base in [*bases, *([page.with_suffix(""), site] if site else [])]:
            yield base / name.lstrip("/")
            stem = re.sub(r"(/|\.html|/index\.html)$", "", name.lstrip("/"))
            yield from (base / f"{stem}{end}" for end in (".md", ".rst", "/index.md", "/index.rst") if site)

    def _find_site(self, folder: Path) -> Path | None:
        """The folder of the built site that its pages belong to."""
        for above in (folder, *folder.parents):
            if above == self._scope.workspace:
                break
            homes = (above, above.parent) if above.name in ("doc", "docs") else (above,)
            if above != self._scope.project and any((x / y).exists() for x in homes for y in _SITE_FILES):
                return above
            if above.name in ("doc", "docs") and (self._scope.project / "PKG-INFO").exists():
                # A source archive often has the pages without the builder's settings.
                return above
        return None

    def _find_labels(self, site: Path) -> set[str]:
        """In Sphinx, a Markdown link may name a label on any page."""
        labels: set[str] = set()
        for file in pages(Scope.of(self._scope.workspace, str(site))):
            with contextlib.suppress(Unreadable):
                labels.update((a or b).lower() for a, b in _LABEL.findall(file.text()))
        return labels

    def _exists(self, path: Path) -> bool:
        # Unlike Path.exists, this takes a name that is too long or holds a NUL.
        return os.path.lexists(path) and Path(os.path.realpath(path)).is_relative_to(self._scope.workspace)

    def _has_anchor(self, target: Path, anchor: str) -> bool:
        if target.suffix.lower() not in _MARKDOWN or not target.is_file() or re.match(r"L\d+(-|$)", anchor):
            return True
        anchors = self.read(target).anchors
        return anchors is None or anchor_key(anchor.removeprefix("user-content-")) in anchors

    @staticmethod
    def _read(path: Path) -> Page:
        text = File(path, path.name, "sample").text()
        return read_markdown(text) if path.suffix.lower() in _MARKDOWN else read_rst(text)
