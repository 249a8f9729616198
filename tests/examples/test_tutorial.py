"""The tutorial, followed block by block, with its answer given in a browser."""

import json
import os

import pytest
from playwright.sync_api import expect

from harness.browser import chromium
from harness.manual import blocks, follow, script

pytestmark = pytest.mark.wide

KEEP_THE_CONSOLE = 'crewline console --json > ../console.json\necho "$RUN" > ../run\ntrap - EXIT\n'
COME_BACK = 'cd trip\nexport CREWLINE_HOME="$PWD/.crewline"\nRUN=$(cat ../run)\n'


def test_a_run_outlives_its_orchestrator_is_answered_undone_and_retried(tmp_path):
    commands = "".join(map(script, blocks("start/tutorial.md")))
    before, after = commands.split("crewline console\n")
    printed = follow(before + KEEP_THE_CONSOLE, tmp_path, dict(os.environ))
    try:
        assert "exit code 5" in printed and "fare asks: What does the flight cost?" in printed
        with chromium() as browser:
            page = browser.new_page()
            page.goto(json.loads((tmp_path / "console.json").read_text())["login_url"])
            page.get_by_role("link", name="Inbox").click()
            page.get_by_role("link", name="What does the flight cost?").click()
            page.get_by_label("Your answer").fill("900")
            page.get_by_role("button", name="Send answer").click()
            expect(page.get_by_text("You answered")).to_be_visible()
        printed = follow(COME_BACK + after, tmp_path, dict(os.environ))
    finally:
        follow(COME_BACK, tmp_path, dict(os.environ))
    assert "the card was declined" in printed and "hotel:undo" in printed
