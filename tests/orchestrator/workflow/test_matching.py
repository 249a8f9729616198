import asyncio

import pytest

from crewline.orchestrator.workflow.matching import Target, is_certain, match, workflow_target
from crewline.orchestrator.workflow.registry import WorkflowRegistry


def target(name, description, /, *examples, required=(), **properties):
    return Target(name, description, examples, {"properties": properties, "required": list(required)})


TEXT = {"type": "string"}
TARGETS = [
    target("greeter/greet", "Say hello to a person.", required=["name"], name=TEXT),
    target(
        "reviewer/code-review", "Review a file.", required=["file"], file=TEXT, strict={"type": "boolean"}
    ),
    target("tester/test", "Install a project and run its tests."),
    target(
        "cluster/scale",
        "Set the number of replicas.",
        required=["count"],
        count={"type": "integer"},
        zone={"enum": ["east", "west"]},
    ),
    target("release", "Ship a version.", "Release {version} to {where}", "Выпусти {version} на {where}"),
    target("mail/send", "Send mail.", required=["body"], body=TEXT),
    target("sms/send", "Send a text.", required=["body"], body=TEXT),
]


def read(sentence, tmp_path):
    create = asyncio.run(WorkflowRegistry(tmp_path).get("create")).workflow
    return match(sentence, [*TARGETS, workflow_target("create", create)])


@pytest.mark.parametrize(
    ("sentence", "name", "parameters"),
    [
        ("Please greet Ada Lovelace.", "greeter/greet", {"name": "Ada Lovelace"}),
        ("say hello to Ada", "greeter/greet", {"name": "Ada"}),
        ('greet name="not me"', "greeter/greet", {"name": "not me"}),
        (
            "review the code in src/app.py, strict",
            "reviewer/code-review",
            {"file": "src/app.py", "strict": "true"},
        ),
        ("review file main.py", "reviewer/code-review", {"file": "main.py"}),
        ("run the tests", "tester/test", {}),
        ("scale to 3 replicas in west", "cluster/scale", {"count": "3", "zone": "west"}),
        ("release 1.2 to the moon!", "release", {"version": "1.2", "where": "the moon"}),
        ("выпусти 2.0 на «стенд»", "release", {"version": "2.0", "where": "стенд"}),
        ('send mail "see you at 5"', "mail/send", {"body": "see you at 5"}),
        ("Create a shop with tests", "create", {"request": "Create a shop with tests"}),
        ("Создать проект CRM без товаров", "create", {"request": "Создать проект CRM без товаров"}),
    ],
)
def test_a_clear_sentence_gives_its_target_and_parameters(tmp_path, sentence, name, parameters):
    readings = read(sentence, tmp_path)
    assert (is_certain(readings), readings[0].target.name, readings[0].parameters) == (True, name, parameters)


@pytest.mark.parametrize(
    "sentence",
    [
        'send "hi"',
        "do not run the tests",
        "don't greet Ada",
        "don't create a CRM",
        "run the tests on staging",
        "greet Ada and delete the database",
        "scale to 3 or 4",
        "greet name Ada name Grace",
        "greet name=Ada name=Grace",
        "greet name Ada name=Grace",
        "greet Ada loud=false loud",
        "what is the weather",
        "delete the CRM's customers, products, orders and bookings",
    ],
)
def test_a_sentence_with_a_doubt_is_not_certain(tmp_path, sentence):
    assert not is_certain(read(sentence, tmp_path))
