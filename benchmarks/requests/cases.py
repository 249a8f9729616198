"""The requests, and their checks. No check is in a folder that Crewline is given while the model works."""

import re
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from crewline.agents.shared.spec import read_spec

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Case:
    # "designs", "plans", or the project that the request changes.
    group: str
    name: str
    request: str
    check: str
    # A right answer: a spec's entities, a plan's steps, or the arguments of Developer's tools.
    reference: object


def load():
    files = sorted((HERE / "cases").glob("*.yaml"))
    return [Case(x.stem, name, **case) for x in files for name, case in YAML(typ="safe").load(x).items()]


def design_passes(case, folder):
    """The model names the entities, so a check finds each by a part of its name, and the shortest wins."""
    entities = read_spec(folder).entities

    def name(part):
        return min((x for x in entities if re.search(rf"(^|[\W_]){part}", x, re.IGNORECASE)), key=len)

    def entity(part):
        return entities[name(part)]

    def refers(source, target):
        return any(field.to == name(target) for field in entity(source).fields.values())

    def has(part, *types):
        return any(field.type in types for field in entity(part).fields.values())

    return _holds(case.check, entity=entity, refers=refers, has=has)


def plan_passes(case, run):
    steps = {x["id"]: x for x in run.get("steps", []) if not x["parent_id"]}

    def step(skill):
        return {f"{x['agent']}/{x['skill']}": x for x in steps.values()}[skill]

    def before(later):
        return {x for need in later["needs"] for x in (need, *before(steps[need]))}

    def follows(later, earlier):
        return step(earlier)["id"] in before(step(later))

    return run.get("state") == "COMPLETED" and _holds(case.check, run=run, step=step, follows=follows)


def _holds(check, **names):
    try:
        exec(check, names)
    except (AssertionError, KeyError, ValueError):
        return False
    return True
