"""LangGraph with its async SQLite checkpointer, writing each checkpoint before the next step starts."""

import operator
import uuid
from importlib.metadata import version
from typing import Annotated, Any, TypedDict

import uvloop
from benchmarks.peers.front import STEPS, Agent, serve
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send


class Text(TypedDict):
    text: str


class Texts(TypedDict):
    texts: list[str]
    results: Annotated[list[str], operator.add]


async def invoke(graph: Any, state: dict[str, Any]) -> dict[str, Any]:
    return await graph.ainvoke(state, {"configurable": {"thread_id": uuid.uuid4().hex}}, durability="sync")


async def main() -> None:
    agent = Agent()

    async def step(state: Text) -> Text:
        return {"text": await agent.rotate(state["text"])}

    async def branch(state: Text) -> dict[str, list[str]]:
        return {"results": [await agent.rotate(state["text"])]}

    async def spread(state: Texts) -> list[Send]:
        return [Send("branch", {"text": text}) for text in state["texts"]]

    in_line = StateGraph(Text).add_sequence([(f"s{n}", step) for n in range(STEPS)]).add_edge(START, "s0")
    abreast = StateGraph(Texts).add_node("branch", branch).add_conditional_edges(START, spread, ["branch"])
    async with AsyncSqliteSaver.from_conn_string("langgraph.db") as saver:
        chain_graph, fan_graph = in_line.compile(checkpointer=saver), abreast.compile(checkpointer=saver)

        async def chain(text: str) -> str:
            return (await invoke(chain_graph, {"text": text}))["text"]

        async def fan(texts: list[str]) -> list[str]:
            return (await invoke(fan_graph, {"texts": texts}))["results"]

        versions = ", ".join(f"{x} {version(x)}" for x in ("langgraph", "langgraph-checkpoint-sqlite"))
        await serve(versions, chain=chain, fan=fan)


uvloop.run(main())
