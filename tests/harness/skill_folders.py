"""Folders of Agent Skills, and what their tools told the scripted model."""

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


def tool_results(request):
    """Each tool's answer in a request, in any of the formats."""
    found = []
    for message in request.body.get("messages") or request.body["input"]:
        if message.get("role") == "tool":
            found.append(message["content"])
        elif message.get("type") == "function_call_output":
            found.append(message["output"])
        elif isinstance(message.get("content"), list):
            results = (x["content"] for x in message["content"] if x["type"] == "tool_result")
            found += [x if isinstance(x, str) else x[0]["text"] for x in results]
    return found
