"""An MCP server on standard input and output, written without the SDK so that it starts at once and can misbehave.

Its argument is the revision that it speaks. It works in its folder: `effects` gets a line for each thing that it does,
`tools.json` may list further tools, and a call that waits goes on once the file that it names exists.
"""

import base64
import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path

REVISION = sys.argv[1]
IS_NEW = REVISION >= "2026"
FORM = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
SUM = {
    "type": "object",
    "properties": {"sum": {"type": "integer"}},
    "required": ["sum"],
    "additionalProperties": False,
}
TOOLS = [
    {"name": "do", "description": "Follows a script.", "inputSchema": {"type": "object"}},
    {"name": "look", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}},
    {"name": "put", "inputSchema": {"type": "object"}, "annotations": {"idempotentHint": True}},
    {"name": "add", "inputSchema": {"type": "object"}, "outputSchema": SUM},
]
printing, answers = threading.Lock(), {}


def send(**message):
    with printing:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def note(text):
    with Path("effects").open("a") as file:
        file.write(f"{text}\n")


def times(text):
    return Path("effects").read_text().splitlines().count(text)


def text(value, **more):
    return {
        "content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}],
        **more,
    }


def question(message):
    return {"method": "elicitation/create", "params": {"message": message, "requestedSchema": FORM}}


def call(request_id, params):  # noqa: C901
    script, said = params["arguments"].get("script", []), []
    start = 0
    if state := params.get("requestState"):
        pid, start, said = json.loads(state)
        if pid != os.getpid():
            return send(id=request_id, error={"code": -32602, "message": "Invalid or expired requestState"})
        said.append(params["inputResponses"]["q"])
    for index, (action, *more) in list(enumerate(script))[start:]:
        match action:
            case "note":
                note(more[0])
            case "wait":
                while not Path(more[0]).exists():
                    time.sleep(0.01)
            case "die" if times(more[0]) <= more[1]:
                os._exit(3)
            case "fail" if times(more[0]) <= more[1]:
                return text("out of stock", isError=True)
            case "ask" if IS_NEW:
                state = json.dumps([os.getpid(), index + 1, said])
                return {
                    "resultType": "input_required",
                    "inputRequests": {"q": question(more[0])},
                    "requestState": state,
                }
            case "ask":
                answers[key := f"{request_id}-{index}"] = queue.Queue()
                send(id=key, **question(more[0]))
                try:
                    said.append(answers[key].get(timeout=more[1] if more[1:] else None))
                except queue.Empty:
                    send(method="notifications/cancelled", params={"requestId": key})
                    note("gave up")
                    return text("no answer", isError=True)
            case "progress":
                send(
                    method="notifications/progress",
                    params={"progressToken": params["_meta"]["progressToken"], **more[0]},
                )
            case "log":
                send(method="notifications/message", params={"level": more[0], "data": more[1]})
            case "print":
                print(more[0], flush=True)
            case "child":
                note(subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 60"]).pid)
            case "grow":
                TOOLS.append({"name": more[0], "inputSchema": {"type": "object"}})
                send(method="notifications/tools/list_changed")
            case "leak":
                send(method="notifications/message", params={"level": "info", "data": os.environ[more[0]]})
                return text(os.environ[more[0]], isError=more[1])
            case "environment":
                return text({**os.environ, "argument": sys.argv[-1]})
            case "return":
                return more[0]
            case "refuse" if not more[1:] or times(more[1]) <= more[2]:
                return send(id=request_id, error=more[0])
            case "large":
                return text("x" * 17 * 2**20)
            case "half an emoji":
                return text("\U0001f600 \\ud83d \ud83d")
    return text({"said": said, "pid": os.getpid(), **params})


def answer(request_id, method, params):
    capabilities = {"tools": {}, "logging": {}, "resources": {}}
    match method:
        case "server/discover" if IS_NEW:
            return {"supportedVersions": [REVISION], "capabilities": capabilities}
        case "initialize":
            info = {"name": "by hand", "version": "1"}
            return {"protocolVersion": REVISION, "capabilities": capabilities, "serverInfo": info}
        case "tools/list":
            tools = TOOLS + (json.loads(more.read_text()) if (more := Path("tools.json")).exists() else [])
            end = int(params.get("cursor", 0)) + 3
            return {"tools": tools[end - 3 : end]} | ({"nextCursor": str(end)} if end < len(tools) else {})
        case "tools/call":
            return call(request_id, params)
        case "resources/read" if params["uri"] == "notes://a/report.csv":
            return {"contents": [{"uri": params["uri"], "blob": base64.b64encode(b"a,b").decode()}]}
    return send(id=request_id, error={"code": -32601, "message": "Method not found"})


def serve(message):
    if result := answer(message["id"], message["method"], message.get("params", {})):
        new = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"} if IS_NEW else {}
        send(id=message["id"], result=new | result)


for line in sys.stdin:
    message = json.loads(line)
    if message.get("method") == "server/discover" and REVISION == "2024-11-05":
        sys.exit("unknown method")
    elif message.get("method") == "notifications/cancelled":
        note("cancelled")
    elif "method" not in message:
        answers[message["id"]].put(message.get("result"))
    elif "id" in message:
        threading.Thread(target=serve, args=(message,), daemon=True).start()
if "stubborn" in sys.argv:
    time.sleep(60)
