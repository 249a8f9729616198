import json
from importlib.resources import files

import pytest

from crewline.agents.designer import agent
from crewline.agents.shared.spec import read_spec
from crewline.sdk import SkillError
from crewline.sdk.testing import run_skill
from harness.model_server import NAME

# So the example in the model's instructions is known to pass the checks.
MARINA = json.loads((files("crewline.agents.designer") / "templates/example.json").read_text())
ASTRAY = MARINA | {"entities": {"rental": MARINA["entities"]["rental"]}}


def design(request, workspace=None, **more):
    return run_skill(agent, "design", {"request": request, **more}, workspace=workspace)


async def test_the_specs_checks_are_fed_back_and_the_report_names_the_model(model_server, tmp_path):
    model_server.answer(ASTRAY)
    model_server.answer(MARINA)
    outcome = await design("somewhere to note who took which dinghy", tmp_path, name="Harbour")

    assert "entities.rental.fields.boat" in model_server.requests[1].last
    spec = read_spec(tmp_path)
    assert (spec.name, list(spec.entities)) == ("Harbour", ["boat", "rental"])
    assert outcome.result["built"][0] == "Boats: name, daily rate"
    assert outcome.result["model"] == NAME and NAME in outcome.result["assumed"][0]
    assert NAME in (tmp_path / "design/ARCHITECTURE.md").read_text()
    assert outcome.gaps == MARINA["not_built"]


@pytest.mark.parametrize(
    ("admitted", "gaps"),
    [([], ["SMS reminders: Crewline does not build this"]), (["SMS reminder: no"], ["SMS reminder: no"])],
)
async def test_a_feature_that_no_app_has_is_a_gap_whatever_the_model_says(model_server, admitted, gaps):
    model_server.answer(MARINA | {"not_built": admitted})
    assert (await design("A booking system for boats, with SMS reminders")).gaps == gaps


async def test_the_catalogue_stands_in_with_a_gap_or_else_the_models_error_stands(model_server):
    for _ in range(8):
        model_server.answer(ASTRAY)
    outcome = await design("Create a CRM")
    assert "customer" in outcome.result["entities"] and "model" not in outcome.result
    assert "the catalogue's was used" in outcome.gaps[0]
    with pytest.raises(SkillError, match="unknown entity 'boat'") as raised:
        await design("frobnicate")
    assert (raised.value.code, len(model_server.requests)) == ("MODEL_OUTPUT_INVALID", 8)


@pytest.mark.parametrize(("status", "code"), [(401, "MODEL_KEY_REFUSED"), (429, "MODEL_RATE_LIMITED")])
async def test_a_providers_failure_is_no_reason_to_fall_back(model_server, status, code):
    model_server.fail(status, headers={"Retry-After": "600"})
    with pytest.raises(SkillError) as raised:
        await design("Create a CRM")
    assert raised.value.code == code


async def test_the_model_may_refuse_other_software(model_server):
    model_server.answer(MARINA | {"entities": {}, "not_built": ["a game: it keeps no records"]})
    with pytest.raises(SkillError, match="a game: it keeps no records"):
        await design("Write a chess game")


async def test_previews_and_spec_files_ask_no_model(model_server):
    for request, name in {"Create a CRM": "CRM", "I need a chess game": "Chess game", "?": "Project"}.items():
        preview = (await run_skill(agent, "interpret", {"request": request})).result
        assert preview["name"] == name and "once the run starts" in preview["built"][0]
    outcome = await design("", spec="{name: A, entities: {boat: {fields: {name: string}}}}")
    assert (outcome.result["entities"], model_server.requests) == (["boat"], [])
