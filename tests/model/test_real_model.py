"""One path through a real model. It is far too small to say anything of quality, so only the wiring is judged."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
import uv

from harness.stacks import eventually, free_port, history

pytestmark = pytest.mark.wide

AGENT = """
from typing import Literal
from pydantic import BaseModel
from crewline import model
from crewline.sdk import Agent, SkillContext

agent = Agent("judge")

class Text(BaseModel):
    text: str

class Verdict(BaseModel):
    mood: Literal["glad", "sad"]

@agent.skill(files=False)
async def judge(params: Text, ctx: SkillContext) -> Verdict:
    "Name a text's mood."
    async with model.session(ctx) as chat:
        return await chat.ask("mood", "Name the mood.", params.text, output=Verdict, max_output_tokens=64)

@agent.skill(files=False, optional_context=["chat"])
async def talk(params: Text, ctx: SkillContext) -> str:
    "Say one sentence."
    settings = {"temperature": 0, "stop_sequences": ["."]}
    async with model.session(ctx) as chat:
        return await chat.ask(
            "talk", "Be brief.", params.text, output=str, stream=True, history="chat", settings=settings
        )
"""


@pytest.fixture
def weights(request):
    folder = request.config.cache.mkdir("smollm2")
    if not (folder / "model.gguf").exists():
        script = Path(__file__).with_name("to_gguf.py")
        command = [uv.find_uv_bin(), "run", "--python", sys.executable, "--script", script, folder / "draft"]
        subprocess.run(command, env=os.environ | {"HF_HOME": str(folder / "hub")}, check=True)
        (folder / "draft").rename(folder / "model.gguf")
        shutil.rmtree(folder / "hub")
    return folder / "model.gguf"


@pytest.fixture
async def llama(request):
    assert shutil.which("llama-server"), "llama-server is not on the PATH; .ci/run shows how to install it"
    port = str(free_port())
    options = ["--host", "127.0.0.1", "--port", port, "--offline", "--metrics", "--api-key", "local-key-3071"]
    command = ["llama-server", "-m", request.getfixturevalue("weights"), *options, "-c", "2048", "-t", "1"]
    with subprocess.Popen([*command, "--temp", "0"]) as server:

        def is_ready():
            assert server.poll() is None
            with suppress(httpx.TransportError):
                return httpx.get(f"http://127.0.0.1:{port}/health").is_success

        try:
            await eventually(is_ready)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


async def test_an_agent_gets_typed_and_streamed_answers_from_llama_cpp_and_pays_what_it_counted(
    llama, new_stack
):
    stack = new_stack(
        'agents.judge = { module = "judge.py:agent", model = "default" }',
        CREWLINE_MODEL="openai:smollm2",
        OPENAI_BASE_URL=f"{llama}/v1",
        OPENAI_API_KEY="local-key-3071",
    )
    (stack.home / "judge.py").write_text(AGENT)

    run = stack.json("call", "judge/judge", "-p", "text=What a fine day!")
    assert run["result"] in ({"mood": "glad"}, {"mood": "sad"})
    metrics = httpx.get(f"{llama}/metrics", headers={"Authorization": "Bearer local-key-3071"}).text
    counted = re.findall(r"(?m)^llamacpp:(?:prompt_tokens|tokens_predicted)_total (\d+)", metrics)
    assert run["tokens_used"] == sum(map(int, counted)) > 0

    stack.cli("sessions", "create", "ada")
    counts = []
    for text in ("What is a parcel?", "What is a letter?"):
        run = stack.json(
            "call", "judge/talk", "-p", f"text={text}", "--session", "ada", "--token-budget", 1000
        )
        async with stack.client() as client:
            pieces = await history(client, run["run_id"], "text_written")
            [used] = await history(client, run["run_id"], "tokens_used")
        assert len(pieces) > 1 and "".join(x.data["text"] for x in pieces) == run["result"]
        assert run["tokens_used"] < 200
        counts.append((used.data["input_tokens"], used.data["output_tokens"]))
    # The second request holds the first one and its answer.
    assert counts[1][0] > sum(counts[0])

    overlong = stack.json("call", "judge/judge", "-p", f"text={'so very long ' * 1500}", code=1)
    assert (overlong["error"]["code"], overlong["tokens_used"]) == ("MODEL_CONTEXT_TOO_LONG", 0)
    refused = stack.json("call", "judge/judge", "-p", "text=Hello", code=1, OPENAI_API_KEY="wrong-key-9")
    assert (refused["error"]["code"], refused["steps"][0]["attempts"]) == ("MODEL_KEY_REFUSED", 1)
