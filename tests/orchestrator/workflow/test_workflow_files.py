import pytest

from crewline.client import Job, errors
from crewline.orchestrator.workflow.registry import read_workflow

GOOD = """\
name: привет
inputs:
  file: {type: string}
  note: {type: string, default: null}
steps:
  review:
    skill: a/code-review
    with:
      file: ${{ inputs.file }}
  report:
    needs: [review]
    skill: a/do
    timeout: 1m30s
    with:
      value: [no, 2024-01-02, "${{ inputs.note }}", "файл ${{ steps.review.result.file }}"]
output: ${{ steps.report.result }}
"""


async def run_text(client, tmp_path, data):
    (tmp_path / "w.yaml").write_bytes(data)
    return await client.run(Job(tmp_path / "w.yaml", {"file": "x"}))


@pytest.mark.parametrize(
    "data", [GOOD.encode(), GOOD.replace("\n", "\r\n").encode("utf-8-sig"), GOOD.rstrip().encode()]
)
async def test_a_file_as_people_save_it_gives_the_same_result(client, tmp_path, data):
    assert (await run_text(client, tmp_path, data)).result == ["no", "2024-01-02", None, "файл x"]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        (
            "    skill: a/code-review",
            "    skill: a/code-review\n    needs: report",
            8,
            "review -> report -> review",
        ),
        ("a/code-review", "aa/code-review", 7, "unknown agent 'aa'; did you mean 'a'?"),
        ("a/code-review", "a/code-reveiw", 7, "did you mean 'a/code-review'?"),
        ("a/code-review", "review", 7, "must be written as agent/skill"),
        ("needs:", "need:", 11, "unknown key; did you mean 'needs'?"),
        ("[review]", "[reveiw]", 11, "unknown step 'reveiw'; did you mean 'review'?"),
        ("[review]", "[]", 15, "add it to `needs`"),
        ("inputs.file", "inputs.fiel", 9, "unknown input 'fiel'; did you mean 'file'?"),
        ("inputs.file", "input.file", 9, "did you mean 'inputs'?"),
        ("inputs.file", "item", 9, "only within a step that has `for_each`"),
        ("inputs.file", "lenght(inputs.file)", 9, "did you mean 'length'?"),
        ("inputs.file", "inputs.file > 3", 9, "write numbers as `3`"),
        ("inputs.file }}", "inputs.file", 9, "no closing }}"),
        ("result.file", "result.fiel", 15, "has no 'fiel'; did you mean 'file'?"),
        ("review.result.file", "review.file", 15, "write steps.review.result.file"),
        ("  report:", "  review:", 10, "duplicate key 'review', first on line 6"),
        ("      file: ${{ inputs.file }}", "      strict: true", 8, "file: required"),
        ("      file: $", "      depth: deep\n      file: $", 9, "depth: must be of type integer"),
        (
            "      file: $",
            "      depth: a ${{ inputs.file }}\n      file: $",
            9,
            "depth: must be of type integer",
        ),
        ("output:", "---\noutput:", 16, "expected a single document"),
        ("1m30s", "soon", 13, "write a time such as"),
        ("    timeout: 1m30s", "    if: inputs.file", 13, "must be true, false or one ${{ expression }}"),
        ("    timeout: 1m30s", "\ttimeout: 1m30s", 13, "not valid YAML"),
        ("{type: string}", "{type: strnig}", 3, "did you mean 'string'?"),
        ("default: null", "default: 3", 4, "must be of type string"),
    ],
)
async def test_a_fault_is_refused_with_its_file_and_line(client, tmp_path, old, new, line, words):
    with pytest.raises(errors.FileInvalid) as caught:
        await run_text(client, tmp_path, GOOD.replace(old, new, 1).encode())
    assert any(
        x.startswith(f"{tmp_path}/w.yaml:{line}: ") and words in x for x in caught.value.message.splitlines()
    )


def test_a_second_document_is_named_even_after_plain_text():
    with pytest.raises(errors.FileInvalid, match=r"w.yaml:2: .*expected a single document"):
        read_workflow("My workflow\n---\nname: a\n", "w.yaml")


async def test_faults_of_several_kinds_are_reported_together(client, tmp_path):
    text = GOOD.replace("inputs.file", "inputs.x").replace("a/do", "a/nope").replace("timeout:", "timeuot:")
    with pytest.raises(errors.FileInvalid) as caught:
        await run_text(client, tmp_path, text.encode())
    assert [violation.field.rpartition(":")[2] for violation in caught.value.violations] == ["9", "12", "13"]


async def test_another_encoding_is_refused_by_name(client, tmp_path):
    with pytest.raises(errors.FileInvalid, match="not UTF-8"):
        await run_text(client, tmp_path, GOOD.encode("cp1251"))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("name: x\nsteps:\n" + "".join(f" s{n}: 1\n" for n in range(10_001)), "step count"),
        ("name: x\noutput: &a [*a]", "JSON depth"),
        ("name: x\noutput: " + "[" * 5000, "JSON depth"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "YAML value count",
        ),
        ("#" * 3_000_000, "YAML size"),
    ],
    ids=["steps", "loop", "deep", "aliases", "size"],
)
def test_a_file_past_a_limit_is_refused_by_its_name(text, limit):
    with pytest.raises(errors.LimitExceeded, match=limit):
        read_workflow(text, "w.yaml")
