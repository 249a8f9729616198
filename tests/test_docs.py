"""The manual holds together, and names what the product has."""

import functools
import itertools
import re
from urllib.parse import unquote

import typer
from markdown_it import MarkdownIt

from crewline.cli._app import build_app
from crewline.config.settings import Settings
from harness.stacks import ROOT

MANUAL = sorted(ROOT.glob("docs/*/*.md"))
PAGES = [*MANUAL, *ROOT.glob("*.md"), *ROOT.glob("clients/*/README.md"), ROOT / "examples/README.md"]


@functools.cache
def read(page):
    """Its relative links, and its anchors as GitHub makes them."""
    tokens = MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))
    links, anchors = [], set()
    for before, token in itertools.pairwise(tokens):
        parts = token.children or ()
        links += [unquote(x.attrs[key]) for x in parts for key in ("href", "src") if key in x.attrs]
        if before.type == "heading_open":
            anchors.add(re.sub(r"[^\w -]", "", "".join(x.content for x in parts).lower()).replace(" ", "-"))
    return [link for link in links if "://" not in link], anchors


def resolves(page, link):
    name, _, anchor = link.partition("#")
    target = (page.parent / name).resolve() if name else page
    return target.exists() and (not anchor or anchor in read(target)[1])


def test_every_relative_link_and_anchor_resolves():
    assert [(page.name, link) for page in PAGES for link in read(page)[0] if not resolves(page, link)] == []


def test_the_readme_links_every_page():
    assert {str(page.relative_to(ROOT)) for page in MANUAL} - set(read(ROOT / "README.md")[0]) == set()


def test_every_setting_and_command_is_in_its_table():
    variables = {
        x.validation_alias or f"CREWLINE_{name.upper()}" for name, x in Settings.model_fields.items()
    }
    assert (
        variables - set(re.findall(r"`(\w+)`", (ROOT / "docs/reference/configuration.md").read_text("utf-8")))
        == set()
    )
    cells = re.findall(r"^\|(.*?)\|", (ROOT / "docs/reference/cli.md").read_text("utf-8"), re.MULTILINE)
    assert (
        set(typer.main.get_command(build_app()).commands) - set(re.findall(r"`(\w+)", "".join(cells)))
        == set()
    )
