import pytest
from pydantic import BaseModel, SecretStr

from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.secrets import RunSecrets, Secrets, find

SECRET = {"writeOnly": True}
LOGIN = {"properties": {"user": {}, "password": {"format": "password"}}}


class Login(BaseModel):
    user: str
    password: SecretStr | None = None
    deputies: list["Login"] = []


@pytest.mark.parametrize(
    ("schema", "value", "masked"),
    [
        (LOGIN, {"user": "ada", "password": "hunter2"}, {"user": "ada", "password": "***"}),
        (LOGIN, {"user": "ada", "password": None}, {"user": "ada", "password": None}),
        ({"properties": {"password": {"type": "string"}}}, {"password": "plain"}, {"password": "plain"}),
        (
            Login.model_json_schema(),
            {"user": "ada", "deputies": [{"user": "bob", "password": "hunter2"}]},
            {"user": "ada", "deputies": [{"user": "bob", "password": "***"}]},
        ),
        (SECRET, {"A": "x", "B": [7, True, {"C": "y"}]}, {"A": "***", "B": ["***", "***", {"C": "***"}]}),
        ({"properties": {"a": {}}, "additionalProperties": SECRET}, {"a": 1, "b": 2}, {"a": 1, "b": "***"}),
        ({"patternProperties": {"^key": SECRET}}, {"a": 1, "key1": 2}, {"a": 1, "key1": "***"}),
        ({"prefixItems": [{}], "items": SECRET}, [1, 2, 3], [1, "***", "***"]),
        ({"if": {}, "then": {"allOf": [{"oneOf": [True, SECRET]}]}}, "x", "***"),
        ({"anyOf": [{"$ref": "#"}, LOGIN]}, {"password": "x"}, {"password": "***"}),
        ({"properties": {"a": {"$ref": "#/gone"}, "b": SECRET}}, {"a": 1, "c": 2}, {"a": "***", "c": 2}),
        (LOGIN, {"user": "not hunter2!", "password": "hunter2"}, {"user": "not ***!", "password": "***"}),
    ],
)
def test_a_value_is_masked_by_its_schema(schema, value, masked):
    assert Secrets().parameters(Schema(schema), value) == masked


def test_find_gives_texts_and_numbers():
    assert find(Schema(SECRET), {"a": "x", "b": [1234, True, None]}) == ["x", "1234"]


def test_a_secret_is_masked_within_text_and_a_short_one_only_as_a_word():
    secrets = Secrets(['say "hi"', "1234", "42", ""])
    assert secrets.text('{"a": "say \\"hi\\""} pin1234 42 420') == '{"a": "***"} pin*** *** 420'
    assert secrets.value([1234, 420, "postgresql://ada:hunter2@db/x"]) == [
        "***",
        420,
        "postgresql://ada:***@db/x",
    ]


def test_many_secrets_are_masked_as_few_are():
    secrets = Secrets(f"key-{n}" for n in range(1000))
    assert secrets.value(["a key-12, key-999.", "key-", 12]) == ["a ***, ***.", "key-", 12]


INPUTS = {"name": "ada", "key": "hunter2", "one": {"user": "bob", "password": "swordfish"}}
INPUTS["many"] = [{"user": "cy", "password": "letmein"}]
EVERYTHING = {"ada", "hunter2", "bob", "swordfish", "cy", "letmein"}


def hidden(step, schemas={"a/login": LOGIN, "a/open": {}}, declared={}):  # noqa: B006
    inputs = {name: declared.get(name, {}) for name in INPUTS}
    workflow = Workflow.model_validate(
        {"name": "w", "inputs": inputs, "steps": {"s": {"skill": "a/login", **step}}}
    )
    secrets = RunSecrets(workflow, INPUTS, lambda skill: Schema(schemas[skill]) if skill in schemas else None)
    found = {x for x in EVERYTHING if repr(x) not in repr(secrets.inputs())}
    assert found == {x for x in EVERYTHING if secrets.text(f"Use {x}?") == "Use ***?"}
    return found


@pytest.mark.parametrize(
    ("step", "secret"),
    [
        ({"with": {"user": "${{ inputs.name }}", "password": "${{ inputs.key }}"}}, {"hunter2"}),
        ({"with": {"password": "Bearer ${{ inputs.one.user }}"}}, {"bob"}),
        ({"with": {"password": "${{ inputs.key || inputs.name }}"}}, {"hunter2", "ada"}),
        ({"with": "${{ inputs.one }}"}, {"swordfish"}),
        ({"with": "${{ inputs.many[0] }}"}, {"cy", "letmein"}),
        ({"with": {"password": "${{ to_string(@) }}"}}, EVERYTHING),
        ({"for_each": "${{ inputs.many }}", "with": "${{ item }}"}, {"letmein"}),
        ({"for_each": "${{ inputs.many }}", "with": {"password": "${{ item.user }}"}}, {"cy"}),
        ({"for_each": ["x", "${{ inputs.key }}"], "with": {"password": "${{ item }}"}}, {"hunter2"}),
        ({"for_each": ["x${{ inputs.key }}"], "with": {"password": "${{ item }}"}}, {"hunter2"}),
        ({"undo": {"skill": "a/login", "with": {"password": "${{ inputs.key }}"}}}, {"hunter2"}),
        ({"skill": "a/open", "with": "${{ inputs }}"}, set()),
        ({"skill": "a/unknown", "with": {"x": "${{ inputs.name }}"}}, {"ada"}),
    ],
)
def test_an_input_is_secret_if_it_reaches_a_secret_parameter(step, secret):
    assert hidden(step) == secret


def test_an_input_is_secret_if_its_own_schema_says_so():
    assert hidden({}, declared={"key": SECRET, "many": {"items": LOGIN}}) == {"hunter2", "letmein"}
