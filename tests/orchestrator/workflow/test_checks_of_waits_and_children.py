import pytest

from crewline.orchestrator.workflow import times
from crewline.orchestrator.workflow.registry import WorkflowRegistry, read_workflow
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.secrets import RunSecrets
from crewline.orchestrator.workflow.skills import AgentInfo, Crew, SkillInfo
from crewline.protocol.errors import FileInvalid

TAKES = Schema({"type": "object", "properties": {"password": {"writeOnly": True}}})
GIVES = Schema({"type": "object", "properties": {"ok": {}, "notes": {}}, "additionalProperties": False})
CREW = Crew({"a": AgentInfo("a", "", {"a/do": SkillInfo("a/do", "", TAKES, GIVES, ())}), "down": None})
SHIPPING = """\
name: shipping
inputs: {order: {type: string}, key: {type: string, default: null}}
steps: {send: {skill: a/do, with: {password: "${{ inputs.key }}"}}}
output: {parcel: "${{ steps.send.result.notes }}"}
"""
CHILDREN = {"shipping": read_workflow(SHIPPING, "shipping.yaml").workflow}
GOOD = """\
name: order
inputs: {order: {type: string}, key: {type: string, default: null}}
labels: {order: "${{ inputs.order }}"}
limit: {key: "${{ context.shop }}", runs: 1, rate: 100/1m}
schedule: {cron: "0 2 * * *", with: {order: all, key: null}}
on_failure: pause
steps:
  paid: {wait_for: payment, schema: {properties: {amount: {type: number}}}, timeout: 6h}
  discount: {needs: paid, ask: "Off ${{ steps.paid.result.amount }}?", schema: {type: number}}
  check: {approval: Ship it?, timeout: 1d}
  cool: {sleep: 10m}
  later: {sleep_until: 2030-01-31T09:00:00+01:00}
  ship: {workflow: shipping, with: {order: "${{ inputs.order }}", key: "${{ inputs.key }}"}}
  draft:
    skill: a/do
    with: {notes: "${{ previous.notes }}", round: "${{ index }}"}
    repeat: {until: "${{ steps.draft.result.ok }}", max: 3}
  tell: {for_each: [a, b], skill: down/send, with: {to: "${{ inputs.order }}"}, keep_going: true}
  naps: {for_each: [1, 2], sleep: "${{ item }}s"}
output: ["${{ steps.tell.failures[*].error.code }}", "${{ steps.ship.result.parcel }}"]
"""


def faults(text):
    with pytest.raises(FileInvalid) as refusal:
        read_workflow(text, "w.yaml").checked(CREW, CHILDREN, ["shipping"])
    return [(violation.field, violation.description) for violation in refusal.value.violations]


def test_a_workflow_with_every_kind_of_step_passes():
    steps = read_workflow(GOOD, "w.yaml").checked(CREW, CHILDREN).steps
    assert {x.action for x in steps.values()} == {
        "signal",
        "question",
        "approval",
        "sleep",
        "workflow",
        "skill",
    }


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("{sleep: 10m}", "{optional: true}", 11, "cool.skill: required, unless the step has `workflow`"),
        ("timeout: 1d", "with: {a: 1}", 10, "check.skill: required"),
        ("sleep: 10m", "sleep: 10m, skill: a/do", 11, "a step does one thing, and this one has `sleep`"),
        ("sleep: 10m", "sleep: 10m, timeout: 1s", 11, "timeout: does nothing for `sleep`"),
        ("sleep: 10m", "sleep: 10m, with: {}", 11, "it goes with `skill` or `workflow`"),
        ("sleep: 10m", "skill: a/do, schema: {}", 11, "it goes with `wait_for` or `ask`"),
        ("sleep: 10m", "sleep: 10m, keep_going: true", 11, "does nothing without `for_each`"),
        ("sleep: 10m", "sleep: 10m, approval_timeout: 1s", 11, "does nothing without `approval`"),
        ("timeout: 1d", "timeout: 1d, approval_timeout: 1s", 10, "a gate has one time-out"),
        ("timeout: 1d", "timeout: ", 10, "has no value"),
        ("sleep: 10m", "sleep: ", 11, "has no value"),
        ("wait_for: payment", "wait_for: ''", 8, "has no value"),
        ("sleep: 10m", "sleep: soon", 11, "write a time such as"),
        ("sleep: 10m", "sleep: -1", 11, "write a time such as"),
        ("09:00:00+01:00", "09:00:00", 12, "the time has no zone"),
        ("2030-01-31T", "2030-02-31T", 12, "write a date and a time with its zone"),
        ("${{ item }}s", "${{ itme }}s", 19, "did you mean 'item'?"),
        (", max: 3", "", 17, "a loop needs a bound"),
        ("max: 3", "max: 3, untill: x", 17, "did you mean 'until'?"),
        ('"${{ steps.draft.result.ok }}"', "steps.draft.result.ok", 17, "must be one ${{ expression }}"),
        ("result.ok", "result.okay", 17, "has no 'okay'; did you mean 'ok'?"),
        ("previous.notes", "previous.note", 16, "did you mean 'notes'?"),
        ('"${{ previous.notes }}"', '"Mind ${{ previous.notes }}"', 16, "is null in the first round"),
        ("${{ index }}", "${{ item }}", 16, "only within a step that has `for_each`"),
        ("${{ item }}s", "${{ previous }}", 19, "only within a step that has `repeat`"),
        ("keep_going: true", "keep_going: true, repeat: {until: '${{ index }}', max: 1}", 18, "not go with"),
        (", keep_going: true", "", 20, "only a step with `keep_going` has `failures`"),
        ("error.code", "error.cod", 20, "did you mean 'code'?"),
        ("schema: {type: number}", "schema: {type: numbr}", 9, "did you mean 'number'?"),
        ("schema: {type: number}", "schema: {$ref: '#/nowhere'}", 9, "which is not within it"),
        ("schema: {type: number}", "schema: {const: '${{ inputs.order }}'}", 9, "never evaluated"),
        pytest.param("schema: {type: number}", f"schema: {{const: {'x' * 70_000}}}", 9, "64 KiB", id="large"),
        ("result.amount", "result.amuont", 9, "did you mean 'amount'?"),
        ('{order: "${{ inputs.order }}"}', '{order: "${{ run.id }}"}', 3, "only `inputs` and `context`"),
        ('{order: "${{ inputs.order }}"}', '{order: "k${{ inputs.key }}"}', 3, "reads a secret input"),
        ("context.shop", "steps.paid.result", 4, "only `inputs` and `context`"),
        (", runs: 1, rate: 100/1m", "", 4, "limits nothing"),
        ("100/1m", "fast", 4, "write a rate such as"),
        ("order: all, ", "", 5, "schedule.with.order: required"),
        ("order: all", "order: '${{ run.id }}'", 5, "never evaluated"),
        (
            "workflow: shipping",
            "workflow: shiping",
            13,
            "unknown workflow 'shiping'; did you mean 'shipping'?",
        ),
        ('order: "${{ inputs.order }}", key', "order: 5, key", 13, "(an input of shipping)"),
        ('order: "${{ inputs.order }}", key', "key", 13, "with.order: required"),
        ("result.parcel", "result.parcels", 20, "did you mean 'parcel'?"),
    ],
)
def test_a_mistake_is_reported_once_with_its_line(old, new, line, words):
    assert GOOD.count(old) == 1
    [(place, text)] = faults(GOOD.replace(old, new))
    assert place == f"w.yaml:{line}"
    assert words in text


def test_a_secret_may_not_reach_a_label_through_child_workflows():
    def read(text):
        return read_workflow("name: w\n" + text, "w.yaml")

    step = "steps: {s: {workflow: %s, with: {shown: '${{ inputs.shown }}', other: '${{ inputs.other }}'}}}"
    inputs = "inputs: {shown: {}, other: {}}\n"
    children = {
        "last": read(inputs + "labels: {x: '${{ inputs.shown }}'}\nsteps: {s: {sleep: 0}}").workflow,
        "middle": read(inputs + step % "last").workflow,
    }
    assert read("inputs: {shown: {}, other: {writeOnly: true}}\n" + step % "middle").checked(CREW, children)
    with pytest.raises(FileInvalid, match=r"w\.yaml:3: .* gives a secret input to a label of middle"):
        read("inputs: {shown: {writeOnly: true}, other: {}}\n" + step % "middle").checked(CREW, children)


def test_a_time_is_read_in_its_zone():
    assert times.instant("1970-01-01T02:00:00+01:00") == times.instant("1970-01-01 01:00Z") == 3600


def running(*names):
    return "name: w\nsteps:\n" + "".join(f"  run-{name}: {{workflow: {name}}}\n" for name in names)


async def children(home, text, **given):
    return await WorkflowRegistry(home).children_of(read_workflow(text, "w.yaml"), given)


async def test_children_are_found_through_each_other_and_given_texts_come_first(tmp_path):
    (tmp_path / "workflows").mkdir()
    for name in ("one", "shipping", "unused"):
        (tmp_path / f"workflows/{name}.yaml").write_text(SHIPPING)
    found = await children(tmp_path, running("one", "unknown"), one=running("shipping"))
    assert {name: file.workflow.name for name, file in found.items()} == {"one": "w", "shipping": "shipping"}


async def test_workflows_that_include_each_other_are_refused(tmp_path):
    with pytest.raises(FileInvalid, match=r"two\.yaml:4: .* in a cycle: one -> two -> one"):
        await children(tmp_path, running("one"), one=running("two"), two=running("end", "one"), end=SHIPPING)


async def test_nesting_is_counted_along_the_longest_way(tmp_path):
    chain = {f"n{depth}": running(f"n{depth + 1}") for depth in range(16)} | {"n16": SHIPPING}
    assert len(await children(tmp_path, running("n1"), **chain)) == 16
    with pytest.raises(FileInvalid, match=r"n15\.yaml:3: .* 16 workflows deep"):
        await children(tmp_path, running("n1", "n0"), **chain)


def test_an_input_is_secret_if_a_child_of_a_child_hands_it_to_a_secret_parameter():
    def passing_on(child, key):
        step = f"{{workflow: {child}, with: {{order: '${{{{ inputs.order }}}}', key: '{key}'}}}}"
        return read_workflow(
            f"name: w\ninputs: {{order: {{}}, key: {{}}}}\nsteps: {{s: {step}}}", "w"
        ).workflow

    known = CHILDREN | {"middle": passing_on("shipping", "${{ inputs.key }}")}
    inputs = {"order": "42", "key": "hunter2"}
    passed = RunSecrets(passing_on("middle", "${{ inputs.key }}"), inputs, CREW.input_schema, children=known)
    written = RunSecrets(passing_on("middle", "swordfish"), inputs, CREW.input_schema, children=known)
    assert (passed.texts, written.texts) == ({"hunter2"}, {"swordfish"})
