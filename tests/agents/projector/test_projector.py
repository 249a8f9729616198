import pytest

from crewline.agents.projector import agent
from crewline.agents.projector.estimate import estimate
from crewline.agents.projector.schedule import phases, sprints
from crewline.agents.shared.spec import catalogue, tables_of
from crewline.protocol.errors import ParameterInvalid
from crewline.sdk.testing import run_skill


async def plan(workspace, **params):
    outcome = await run_skill(
        agent, "plan", {"name": "X", "project_type": "CRM"} | params, workspace=workspace
    )
    return outcome.result, (workspace / "design/ROADMAP.md").read_text()


async def test_the_crm_matches_a_count_by_the_method(tmp_path):
    result, roadmap = await plan(tmp_path)
    # Three files, four tables of five transactions, and the overview.
    assert result["function_points"] == 3 * 7 + 4 * 5 * 4 + 5
    assert [result[f"{case}_days"] for case in ("optimistic", "realistic", "pessimistic")] == [27, 53, 106]
    assert result["size_class"] == "medium"
    assert "106 points × 4 hours = 424 hours" in roadmap
    assert all((tmp_path / path).is_file() for path in result["files"])


async def test_the_spec_is_counted_when_there_is_one(tmp_path):
    (tmp_path / "design").mkdir()
    (tmp_path / "design/spec.yaml").write_text("{name: X, entities: {boat: {fields: {name: text}}}}")
    result, roadmap = await plan(tmp_path, project_type="custom")
    assert (result["function_points"], result["size_class"]) == (32, "small")
    assert "Boats" in roadmap


async def test_team_and_mode_change_the_roadmap(tmp_path):
    _, alone = await plan(tmp_path)
    result, together = await plan(tmp_path, team_size=3)
    _, waterfall = await plan(tmp_path, mode="waterfall")
    assert result["realistic_days"] == 22
    assert [text.count("| Sprint ") for text in (alone, together, waterfall)] == [6, 3, 0]
    assert "| Requirements (15%) | 1 to 8 |" in waterfall


@pytest.mark.parametrize("team_size", [1, 4, 1000])
@pytest.mark.parametrize("schedule", [sprints, phases])
@pytest.mark.parametrize("kind", ["crm", "booking", "library", "school", "visitors"])
def test_stages_fill_the_realistic_days(kind, schedule, team_size):
    counted = estimate(tables_of(catalogue.usual_spec(kind)), team_size)
    days = {day for stage in schedule(counted) for day in range(stage.first_day, stage.last_day + 1)}
    assert days == set(range(1, counted.realistic_days + 1))


@pytest.mark.parametrize(
    ("params", "message"), [({"project_type": "crn"}, "did you mean 'crm'"), ({"team_size": 0}, "team_size")]
)
async def test_bad_parameters_are_named(tmp_path, params, message):
    with pytest.raises(ParameterInvalid, match=message):
        await plan(tmp_path, **params)
