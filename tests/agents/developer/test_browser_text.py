"""Users' text stays text where Streamlit reads Markdown, as a real browser shows it."""

import json
import random

import pytest
from playwright.sync_api import expect

from harness.browser import sign_in
from harness.reruns import expect_none

pytestmark = pytest.mark.wide

PAGE = """
import json
from pathlib import Path

import streamlit as st

from frontend import layout
from frontend.text import plain, plain_label

with layout.page("texts", "Texts"), st.container(key="texts"):
    for number, text in enumerate(json.loads(Path("texts.json").read_text())):
        st.markdown(plain(text))
        st.markdown(f":red[{plain(text)}]")
        st.checkbox(plain_label(text), key=f"text-{number}")
"""
# Labels that a screen reader must get as they are.
ORDINARY = ["Price ($) *", "E-mail (work)", "Size [cm]", "#", "R&D, 50% < x", "order_no.", "Done?!", "~Date"]
TRICKY = [
    *(
        "# a #",
        "1. a",
        "2) a",
        "- a",
        "+ a",
        "> a",
        "---",
        "***",
        "___",
        "[a]: b",
        "![a](b)",
        "[^1]",
        "[x] a",
    ),
    *("<b>a</b>", "<http://a.example>", "&amp; &#35;", "a\\", "\\*", "$a$", "~a~", "_a_", "a_b_ _c", "a|b"),
    *(":red[a]", "::a", ":material/add:", "a@b.example", "a -- b", "<= -> <-", "(c)", "{a}", "`a`", "* a"),
]
PIECES = [*"\\*_`~$[]()<>&#!|:-+.{}=;", " ", " ", "a", "é", "1", "red", "amp"]


def test_text_is_shown_as_it_was_typed(site, page):
    seeded = random.Random(14)
    made_up = (" ".join("".join(seeded.choices(PIECES, k=7)).split()) for _ in range(120))
    texts = [*ORDINARY, *TRICKY, *made_up]
    (site.folder / "texts.json").write_text(json.dumps(texts))
    (site.folder / "pages/texts.py").write_text(PAGE)
    page.goto(f"{site.address}/texts")
    sign_in(page)
    shown = page.main_frame.locator(".st-key-texts [data-testid=stMarkdownContainer]")
    expect(shown).to_have_count(3 * len(texts))
    # Streamlit loads some of its Markdown plug-ins only when a text seems to need them.
    expect_none(page.locator(".st-key-texts [data-testid*=Skeleton]"))
    seen = [x.replace("\u2060", "").strip() for x in shown.all_inner_texts()]
    assert [(texts[n // 3], n % 3, x) for n, x in enumerate(seen) if x != texts[n // 3]] == []
    names = page.main_frame.get_by_role("checkbox").evaluate_all("boxes => boxes.map(x => x.ariaLabel)")
    assert names[: len(ORDINARY)] == ORDINARY
