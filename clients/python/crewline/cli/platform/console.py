"""`crewline console`."""

from typing import Annotated

import typer

from crewline.cli._command import AsJson, command, group
from crewline.cli.output.terminal import has_person, note, print_json, say

app = group()


@app.command()
@command
async def console(
    port: Annotated[
        int | None,
        typer.Option(
            min=1, max=65535, help="The gateway's port. By default its last one, or else a free one."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Open the web console, signed in. This starts a gateway in the background if none is running."""
    from crewline.config.settings import Settings
    from crewline.gateway.process.discovery import hook_variables
    from crewline.gateway.process.links import new_link

    settings = Settings.load()
    gateway, login_url = await new_link(settings, port)
    for name in sorted(hook_variables(settings) - gateway.hook_digests.keys()):
        note(f"The gateway does not have {name}, so the hook that names it refuses every delivery.")
    if as_json:
        print_json({"url": gateway.url, "login_url": login_url})
        return
    say(f"The console is at {gateway.url}\nThis link signs you in once, within 10 minutes: {login_url}")
    if has_person() and not _open_browser(login_url):
        note("No browser was opened. Copy the link into one.")


def _open_browser(url: str) -> bool:
    import os
    import sys
    import webbrowser

    # With no display, as over SSH, a text browser would take the terminal and use the link up.
    has_display = sys.platform == "darwin" or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    return has_display and webbrowser.open(url)
