"""Folders of Agent Skills."""

import textwrap

from crewline.adapters import make_agent
from crewline.config.configuration import AgentEntry


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else textwrap.dedent(content).encode()
        (folder / name).write_bytes(data)
    return folder


def skill_md(description="Does a thing.", instructions="Follow these steps."):
    return f"---\nname: any\ndescription: {description}\n---\n{instructions}\n"


def office(folder, **keys):
    return make_agent("office", AgentEntry(skills=str(folder), **keys))
