"""Every schema that the crew sends reaches each provider's current models whole."""

import json
from importlib.resources import files
from typing import Any

import pytest
from pydantic import BaseModel
from pydantic_ai.models import known_model_names

from crewline.agents.designer.proposal import Proposal
from crewline.agents.developer.feature._tools import Tools
from crewline.agents.projector import drafting
from crewline.model._remarks import _Answer
from harness.model_formats import obeying
from harness.model_skill import asking, attempt
from harness.stacks import until

MARINA = json.loads((files("crewline.agents.designer") / "templates/example.json").read_text())
SONNET = "anthropic:claude-sonnet-5-6"
BEDROCK = "bedrock:us.anthropic.claude-sonnet-5-6"
# pydantic-ai warns of models that are to be retired.
pytestmark = pytest.mark.filterwarnings("ignore::pydantic_ai.exceptions.DeprecatedModelWarning")


class Stock(BaseModel):
    """What is on the shelves."""

    counts: dict[str, int]
    notes: dict[str, Any]


STOCK = {"counts": {"nuts": 3}, "notes": {"nuts": {"shelf": 2}}}
ANSWERS = [
    (Proposal, MARINA),
    (drafting.Proposal, {"workflow": "name: x", "not_planned": ["y"]}),
    (_Answer, {"remarks": [{"file": "a.py", "line": 1, "text": "Odd."}]}),
    (Stock, STOCK),
]
ARGUMENTS = {
    "list_files": {"folder": "src"},
    "read_file": {"path": "a.py", "first_line": 2},
    "search": {"text": "x", "folder": "src"},
    "write_file": {"path": "a.py", "content": "x"},
    "edit_file": {"path": "a.py", "old": "x", "new": "y"},
    "delete_file": {"path": "a.py"},
    "restock": {"counts": {"nuts": 3}, "why": "low"},
}


def restock(counts: dict[str, int], why: str) -> str:
    """Order more."""


def named(provider, as_provider=None):
    models = [x.partition(":")[2] for x in known_model_names() if x.startswith(f"{provider}:")]
    assert models
    return [f"{as_provider or provider}:{x}" for x in models]


QUICK = [SONNET, BEDROCK, "openai:gpt-6.1-sol", "openai:claude-sonnet-5-6", "ollama:qwen3"]
ALL = [
    *named("anthropic"),
    *named("openai"),
    *named("openai", "openai-responses"),
    # As a proxy such as LiteLLM serves them.
    *named("anthropic", "openai"),
    # One region of each model.
    *{x.rpartition(".")[2]: x for x in named("bedrock")}.values(),
]


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(x, marks=pytest.mark.wide) for x in ALL if x not in QUICK)]
)
async def test_a_model_that_obeys_the_schemas_it_is_sent_can_give_every_answer(model_server, use, name):
    use(name)
    for _, value in ANSWERS:
        model_server.answer(value, obey=True)
    model_server.answer(STOCK, obey=True)
    tools = [*Tools(None, None, None).functions, restock]

    async def work(chat, ctx):
        answers = [await chat.ask("plain", "Be exact.", "Go", output=output) for output, _ in ANSWERS]
        answers.append(await chat.ask("tools", "Be exact.", "Go", output=Stock, tools=tools))
        return [answer.model_dump(exclude_unset=True) for answer in answers]

    assert (await attempt(work)).result == [*(value for _, value in ANSWERS), STOCK]
    sent = model_server.requests[-1].schemas
    assert {tool: obeying(sent[tool], arguments) for tool, arguments in ARGUMENTS.items()} == ARGUMENTS
    if name.startswith("openai:gpt"):
        assert [x.path for x in model_server.requests[-2:]] == ["/v1/chat/completions", "/v1/responses"]
    if "claude" in name:
        assert all("final_result" in request.tools for request in model_server.requests)


@pytest.mark.parametrize("name", [SONNET, BEDROCK])
async def test_a_model_that_cannot_be_forced_is_not_and_may_answer_in_text(model_server, use, name):
    use(name)
    model_server.say(f"```json\n{json.dumps(STOCK)}\n```", thinking="Hmm.")
    assert (await attempt(asking(Stock))).result == STOCK
    [request] = model_server.requests
    assert not request.forces_tool and "What is on the shelves." in json.dumps(request.body)


async def test_prose_in_place_of_an_answer_is_corrected(model_server, use):
    use(SONNET)
    model_server.say("There are three nuts.")
    model_server.answer(STOCK)
    assert (await attempt(asking(Stock))).result == STOCK


@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("anthropic:claude-next", "Thinking may not be enabled when tool_choice forces tool use."),
        ("openai:reasoner", "reasoner does not support this tool_choice"),
        ("openai-responses:local", "tool_choice 'required' is incompatible with thinking enabled"),
        (
            "bedrock:us.anthropic.claude-next",
            "This model doesn't support the toolConfig.toolChoice.any field.",
        ),
    ],
)
async def test_a_refusal_of_a_forced_tool_is_followed_by_requests_without_one(
    model_server, use, name, refusal
):
    use(name)
    model_server.raw({"message": refusal, "error": {"message": refusal}}, status=400)
    model_server.call("restock", **ARGUMENTS["restock"])
    model_server.answer(STOCK)
    outcome = await attempt(asking(Stock, tools=[restock]))
    assert (outcome.result, outcome.tokens_used) == (STOCK, 240)
    assert [request.forces_tool for request in model_server.requests] == [True, False, False]


@pytest.mark.parametrize("name", [SONNET, BEDROCK, "openai:local", "openai-responses:local"])
async def test_a_text_that_a_filter_stopped_halfway_is_no_answer(model_server, use, name):
    use(name)
    model_server.say("Dear Ada, the", finish="content_filter")
    assert (await attempt(asking())).result["code"] == "MODEL_DECLINED"


@pytest.mark.wide
async def test_create_gets_its_design_from_a_current_claude(model_server, use, new_stack):
    use(SONNET)
    model_server.answer(MARINA, obey=True, thinking="Hmm.")
    stack = new_stack("")
    run_id = stack.json("create", "frobnicate the marina", "--yes", "--detach")["run_id"]
    async with stack.client() as client:
        await until(client, run_id, "skill_completed", "design")
        await client.cancel(run_id)
    design = stack.json("runs", "show", run_id)["steps"][0]["result"]
    assert (design["model"], design["entities"]) == (SONNET, list(MARINA["entities"]))
