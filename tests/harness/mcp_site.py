"""The official SDK's server at /new, /old (a revision with sessions) and /sse, behind a front that can misbehave.

It serves on the two sockets whose descriptors are its arguments. A GET of /close closes the second. In its folder,
`effects` gets a line for each thing that a tool does and `keys` for each request's X-Key. `faults.json` lists the
answers to give in place of the next calls, and `always.json` holds one to give to every request.
"""

import asyncio
import json
import socket
import sys
from pathlib import Path

import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel
from starlette.responses import Response

server, both_began = MCPServer("shop"), asyncio.Barrier(2)


class Name(BaseModel):
    name: str


def note(name, text):
    with Path(name).open("a") as file:
        file.write(f"{text}\n")


def read(name):
    return json.loads(Path(name).read_text()) if Path(name).exists() else None


@server.tool()
def pay() -> str:
    note("effects", "pay")
    return "paid"


@server.tool()
def large() -> str:
    return "x" * 3_000_000


@server.tool()
async def greet(who: str, ctx: Context) -> str:
    note("effects", who)
    await both_began.wait()
    return (await ctx.elicit(f"Who is {who}?", Name)).data.name


streamable, sse = server.streamable_http_app(), server.sse_app()


async def front(scope, receive, send):
    path, headers = scope["path"], dict(scope["headers"])
    note("keys", f"{scope['server'][1]} {headers.get(b'x-key', b'').decode()}")
    unread = [await receive()]
    answer = read("always.json")
    if path == "/close":
        spare.servers[0].close()
        answer = {}
    elif path == "/old" and headers.get(b"mcp-method") == b"server/discover":
        answer = {"status_code": 400}
    elif b"tools/call" in unread[0].get("body", b"") and (faults := read("faults.json")):
        answer = faults.pop(0)
        Path("faults.json").write_text(json.dumps(faults))

    async def receive_again():
        return unread.pop() if unread else await receive()

    if answer is not None:
        await Response(**answer)(scope, receive_again, send)
    elif path in ("/new", "/old"):
        await streamable({**scope, "path": "/mcp"}, receive_again, send)
    else:
        await sse(scope, receive_again, send)


def web(**options):
    return uvicorn.Server(uvicorn.Config(front, lifespan="off", log_level="error", ws="none", **options))


main, spare = web(), web(headers=[("connection", "close")])


async def serve():
    async with server.session_manager.run():
        sockets = [[socket.socket(fileno=int(x))] for x in sys.argv[1:]]
        await asyncio.gather(main.serve(sockets[0]), spare.serve(sockets[1]))


asyncio.run(serve())
