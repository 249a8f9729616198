"""Reads a Procfile, and fits its commands to an app that may listen only on this machine."""

from __future__ import annotations

import re
from dataclasses import dataclass

from crewline.protocol.errors import FileInvalid
from crewline.pyenv import Project

from ._advice import collect_static
from ._app import HOST

_PROCESS = re.compile(r"\s*([\w-]+)\s*:\s*(\S.*)")
# The release's environment is already on the PATH, and these tools are not in it.
_LAUNCHER = re.compile(r"\b(?:uv|poetry|pipenv|pdm) run(?: --(?:frozen|locked|no-sync|no-dev))* +(?!-)")
_TO_LOOPBACK = (
    (r"(?<![\w./])0\.0\.0\.0(?![\w./])|\[::\]|(?<=--host[ =])(::|'::'|\"::\")(?!\S)", HOST),
    (r"(\s(?:-b|--bind|--listen|--http|--http-socket|runserver)[ =][\"']?)[*0]?:", rf"\g<1>{HOST}:"),
    # These listen on every address unless they are told otherwise.
    (r"(?<![\w-])(waitress-serve|fastapi run)(?![^;&|]*--(host|listen))", rf"\1 --host={HOST}"),
    (r"(?<![\w-])(streamlit run)(?![^;&|]*--server\.address)", rf"\1 --server.address={HOST}"),
    # Some hosts expect a fixed port. Here it differs at each start.
    (rf"(\s(?:-b|--bind|--listen|--http|runserver)[ =]\"?{re.escape(HOST)}:)\d+(?![\d'])", r"\1$PORT"),
    (r"(\b(?:uvicorn|waitress-serve|fastapi run)\b[^;&|]*\s--port[ =])\d+\b", r"\1$PORT"),
)
# With $PORT set, gunicorn listens on every address. This wins over its settings file, also within a script.
_GUNICORN = 'export GUNICORN_CMD_ARGS="$GUNICORN_CMD_ARGS --bind=$HOST:$PORT"; '
_DEVELOPMENT_SERVER = re.compile(
    r"\brunserver|\bflask\b[^;&|]* run\b|\bfastapi dev\b|\s--(reload|debug)(?!\S)"
)


@dataclass(frozen=True)
class Procfile:
    """A project's Procfile, and the `start` and `release` commands that follow from it."""

    # Each process type's command, as it is written.
    commands: dict[str, str]
    unread_lines: list[int]
    # What a host's build does for a Django project, so that a Procfile need not say it.
    static_files: str

    @property
    def web(self) -> str:
        command = _LAUNCHER.sub("", self.commands.get("web", ""))
        for pattern, replacement in _TO_LOOPBACK:
            command = re.sub(pattern, replacement, command)
        return command

    @property
    def start(self) -> str:
        return self.web and _GUNICORN + self.web

    @property
    def release(self) -> str:
        own = _LAUNCHER.sub("", self.commands.get("release", ""))
        return " && ".join(filter(None, [self.static_files, own]))

    def gaps(self) -> list[str]:
        """What the Procfile asks for and a deploy does not do."""
        gaps = [
            f"Line {x} of the Procfile was not read: it is not `NAME: COMMAND`." for x in self.unread_lines
        ]
        if others := [name for name in self.commands if name not in ("web", "release")]:
            gaps.append(
                f"Not started from the Procfile: {', '.join(others)}. Only `web` and `release` are. To run "
                "another process beside the server, give a `start` such as 'rq worker & gunicorn ...'."
            )
        return gaps

    def notes(self, release: str) -> list[str]:
        """For the summary of a release that was started from it, after the command `release`."""
        notes = [f"Ran first: {release}"] if release else []
        notes.append(f"Started from the Procfile: {self.web}")
        if _DEVELOPMENT_SERVER.search(self.web):
            notes.append("That is a development server. Put one such as gunicorn in the Procfile instead.")
        return notes


def find_procfile(project: Project) -> str:
    """Its name, or nothing. Notepad adds the `.txt`."""
    return next(filter(project.files.has, ("Procfile", "procfile", "Procfile.txt")), "")


def read_procfile(project: Project, name: str) -> Procfile:
    commands: dict[str, str] = {}
    unread, continued = [], ""
    for number, text in enumerate([*project.files.text(name).split("\n"), ""], 1):
        line, continued = (continued + text.strip()).replace("\xa0", " "), ""
        if not line or line.startswith("#"):
            continue
        if line.endswith("\\"):
            continued = line[:-1]
        elif not (process := _PROCESS.fullmatch(line)):
            unread.append(number)
        elif commands.setdefault(process[1].lower(), process[2]) != process[2]:
            raise FileInvalid(
                f"{name}:{number}: `{process[1]}` has a second command",
                suggested_fix="Keep one, or join them with &&.",
            )
    collects = any("collectstatic" in command for command in commands.values())
    return Procfile(commands, unread, "" if collects else collect_static(project))
