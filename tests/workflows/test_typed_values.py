import pytest

from crewline.client import Job, errors
from harness.stacks import until

NUMBERS = [
    "2.10",
    "1e3",
    "0x1F",
    "0o17",
    "1_000",
    "+5",
    ".5",
    "1.0",
    "-0",
    "0.00001",
    "12345678901234567890123",
]
VERSIONS = """
    name: test
    inputs:
      one: {type: number, default: 1.10}
      all: {default: [{v: 3.10}]}
    steps:
      each: {skill: a/do, for_each: "${{ inputs.all }}", with: {value: "${{ inputs.one }}-${{ item.v }}"}}
    output: ${{ steps.each.result }}
"""


async def test_a_number_is_written_into_text_as_typed_and_is_a_number_elsewhere(flow):
    text = """
        name: test
        steps:
          each:
            skill: a/do
            timeout: 60.50
            for_each: [NUMBERS]
            with: {value: ["v${{ item }}", "${{ to_string(item) }}", "${{ sum([item]) }}"]}
          fixed: {skill: a/do, with: {value: {price: 2.10, pi: 3.141592653589793, tenth: 0.10000000000000001}}}
          declared: {skill: a/code-review, with: {file: x, depth: 08}}
    """
    run = await flow.run(text.replace("NUMBERS", ", ".join(NUMBERS)))
    values = [2.1, 1000, 31, 15, 1000, 5, 0.5, 1, 0, 0.00001, 12345678901234567890123]
    assert run.step("each").result == [[f"v{x}", x, y] for x, y in zip(NUMBERS, values, strict=True)]
    assert run.step("fixed").result == {"price": 2.1, "pi": 3.141592653589793, "tenth": 0.1}
    assert run.step("declared").result["depth"] == 8


async def test_defaults_and_parameters_keep_their_digits(flow, stack, tmp_path):
    assert await flow.result(VERSIONS) == ["1.10-3.10"]
    assert await flow.result(VERSIONS, {"one": 1.1}) == ["1.1-3.10"]
    assert await flow.result(VERSIONS, text_parameters={"one": "2.20", "all": '[{"v": 1e3}]'}) == ["2.20-1e3"]
    (tmp_path / "p.json").write_text('{"one": 5.50, "all": [{"v": 3.9}, {"v": 3.10}]}')
    assert stack.json("run", flow.file, "--params", tmp_path / "p.json")["result"] == [
        "5.50-3.9",
        "5.50-3.10",
    ]


@pytest.mark.wide
async def test_the_digits_outlast_a_restart(new_stack):
    stack = new_stack()
    (file := stack.folder / "flow.yaml").write_text("""
        name: test
        inputs: {one: {type: number}}
        steps:
          first:
            skill: a/do
            for_each: [2.10]
            approval: Build ${{ item }}?
            with: {value: v}
            undo: {skill: a/do, with: {script: [[note, "undo ${{ item }}"]]}}
          second:
            needs: first
            skill: a/do
            for_each: [3.10]
            with: {script: [[note, "${{ inputs.one }}-${{ item }}"]]}
          last: {needs: second, skill: a/do, with: {script: [[fail]]}}
    """)
    async with stack.client() as client:
        run = await client.start(Job(file, text_parameters={"one": "1.10"}))
        assert (await until(client, run.run_id, "approval_requested")).message == "Build 2.10?"
    stack.cli("down")
    stack.cli("runs", "approve", run.run_id, "first[0]", code=1)
    assert stack.labels(run.run_id) == ["1.10-3.10", "undo 2.10"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("steps: {x: {skill: a/do, for_each: [1, 007]}}", 'would become 7; write that, or "007"'),
        ("steps: {x: {skill: a/do, with: {value: {zip: 01890}}}}", "would become 1890"),
        ("steps: {x: {skill: a/do, with: {value: +4930123456}}}", "would become 4930123456"),
        ("steps: {x: {skill: a/code-review, with: {file: x, depth: 0644}}}", "would become 644"),
        ("steps: {x: {skill: a/code-review, with: {file: 2.10}}}", "put it in quotes"),
        ("steps: {x: {skill: a/do, with: {value: 0.1234567890123456789}}}", "would be rounded"),
        ("steps: {x: {skill: a/do, with: {value: 1e-400}}}", "would be rounded to 0.0"),
        ("steps: {x: {skill: a/do, with: {value: 12e3456}}}", "finite"),
        ("steps: {x: {skill: a/do, with: {value: .inf}}}", "finite"),
        ("steps: {x: {skill: a/do, for_each: [True], with: {value: 'a${{ item }}'}}}", "True is not text"),
        ("steps: {x: {skill: a/do, for_each: [{k: NULL}], approval: '${{ item.k }}?'}}", "NULL is not text"),
        ("inputs: {v: {type: string, enum: ['3.9', 3.10]}}", "put it in quotes"),
        ("inputs: {v: {enum: [007], default: null}}", "would become 7"),
        ("description:", "has no value"),
        ("steps: {x: {skill: a/do, for_each: }}", "has no value"),
        ("```", "remove the ```"),
        ("inputs: {v: {default: 007}}", "would become 7"),
        ("inputs: {v: {default: '${{ run.id }}'}}", "never evaluated"),
    ],
)
async def test_a_value_that_would_change_is_refused_with_its_line(flow, line, words):
    rest = "" if line.startswith("steps") else "steps: {x: {skill: a/do}}"
    refusal = await flow.refusal(f"name: test\n{line}\n{rest}")
    assert refusal.startswith("2: ")
    assert words in refusal


async def test_a_parameter_that_would_be_rounded_is_refused(flow):
    with pytest.raises(errors.ParameterInvalid, match=r"one: 0\.1234567890123456789 would be rounded"):
        await flow.run(VERSIONS, text_parameters={"one": "0.1234567890123456789"})


async def test_null_is_no_way_around_an_inputs_type(flow):
    text = """
        name: test
        inputs: {dry_run: {type: boolean, default: true}, note: {type: string, default: null}}
        steps: {publish: {skill: a/do, if: "${{ !inputs.dry_run }}"}}
        output: v${{ inputs.note || `2.10` }}
    """
    assert await flow.result(text, {"note": None}) == "v2.10"
    with pytest.raises(errors.ParameterInvalid, match="dry_run: must be of type boolean"):
        await flow.run(text, {"dry_run": None})


async def test_a_key_that_is_given_twice_is_refused(flow):
    with pytest.raises(errors.ParameterInvalid, match='duplicate key "v"'):
        await flow.run(VERSIONS, text_parameters={"all": '[{"v": 1, "v": 2}]'})


async def test_a_merged_key_keeps_its_digits_and_its_line(flow):
    text = """
        name: test
        steps:
          one: &common
            skill: a/do
            for_each: [2.10]
            with: {value: "v${{ item }}"}
          two: {<<: *common, needs: one}
        output: ${{ steps.two.result }}
    """
    assert await flow.result(text) == ["v2.10"]
    assert (await flow.refusal(text.replace("a/do", "a/od"))).startswith("4: ")
