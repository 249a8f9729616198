import subprocess
import sys
import tomllib

import pytest

from crewline.agents.developer import agent
from crewline.agents.developer.project import render, write_project
from crewline.agents.shared.spec import Entity, FieldSpec, Rule, catalogue, dump_spec, parse_spec
from crewline.protocol.errors import FileInvalid, ParameterInvalid
from crewline.sdk.testing import run_skill
from harness.apps import AWKWARD


@pytest.mark.parametrize("spec", [catalogue.usual_spec("crm"), AWKWARD], ids=["crm", "awkward"])
def test_the_code_is_ruff_clean_and_leaves_no_cache(tmp_path, spec):
    paths = write_project(spec, tmp_path)
    assert {x.relative_to(tmp_path).as_posix() for x in tmp_path.rglob("*") if x.is_file()} == set(paths)
    for check in (["check"], ["format", "--check"]):
        subprocess.run([sys.executable, "-m", "ruff", *check], cwd=tmp_path, check=True)


def test_a_spec_that_went_through_its_file_gives_the_same_app():
    assert render(parse_spec(dump_spec(AWKWARD), "spec.yaml")) == render(AWKWARD)


def test_a_users_text_stays_text_in_the_projects_settings():
    assert tomllib.loads(render(AWKWARD)["pyproject.toml"])["project"]["description"] == AWKWARD.description


async def test_without_a_spec_it_says_what_to_run(tmp_path):
    with pytest.raises(ParameterInvalid, match=r"no design/spec\.yaml"):
        await run_skill(agent, "develop", {}, workspace=tmp_path)


def test_the_awkward_spec_uses_every_key():
    entities = AWKWARD.entities.values()
    fields = [field for entity in entities for field in entity.fields.values()]
    rules = [rule for entity in entities for rule in entity.rules]
    for kind, parts in ((Entity, entities), (FieldSpec, fields), (Rule, rules)):
        assert {key for part in parts for key in part.model_fields_set} == kind.model_fields.keys()


def test_a_table_cannot_take_the_name_of_one_of_the_apps_own():
    with pytest.raises(FileInvalid, match="for the app's own tables"):
        parse_spec("name: A\nentities: {a: {table: _Crewline_users, fields: {b: text}}}", "spec.yaml")
