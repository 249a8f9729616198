from crewline.agents import reviewer
from crewline.sdk import SkillError
from crewline.sdk.testing import run_skill
from harness.model_server import NAME

CLEAN = {"issues": [], "summary": "clean"}


def remark(file, line, text="This is odd."):
    return {"file": file, "line": line, "text": text}


async def test_a_remark_must_point_at_a_line_that_was_sent(model_server, tmp_path):
    (tmp_path / "a.py").write_bytes(b"x = 1\r\ny = 2\r\n")
    (tmp_path / "keys.py").write_text("PASSWORD = 'hunter2abc'\n")
    (tmp_path / "local.py").write_text("private = 1\n")
    (tmp_path / ".gitignore").write_text("local.py\n")
    given = [
        remark("a.py", 2, "Odd\x1b[2J\nindeed."),
        remark("a.py", 3),
        remark("a.py", 0),
        remark("keys.py", 1),
    ]
    model_server.answer({"remarks": given})
    model_server.answer({"remarks": given})
    outcome = await run_skill(reviewer.agent, "remark", workspace=tmp_path)

    assert outcome.result == {
        "model": NAME,
        "files": ["a.py"],
        "remarks": [remark("a.py", 2, "Odd [2J indeed.")],
    }
    assert model_server.requests[0].last == "=== a.py ===\n1 x = 1\n2 y = 2\n"
    assert "a.py:3, a.py:0, keys.py:1" in model_server.requests[1].last
    secret, ignored, stray = outcome.gaps
    assert "keys.py" in secret and "local.py" in ignored and "3 remarks" in stray


async def test_what_is_sent_is_bounded_and_the_rest_is_a_gap(model_server, tmp_path):
    for name in ("a.py", "b.py"):
        (tmp_path / name).write_text("value = 1\n" * 20_000)
    model_server.answer({"remarks": []})
    outcome = await run_skill(reviewer.agent, "remark", workspace=tmp_path)
    sent = model_server.requests[0].last
    assert 59_000 < len(sent) <= 60_000
    assert f"a.py after line {sent.splitlines()[-1].split()[0]}, b.py" in outcome.gaps[0]


async def test_remarks_and_their_failure_change_nothing_that_was_measured(model_server, tmp_path):
    (tmp_path / "a.py").write_text('"""A."""\n')

    def review(answer, **more):
        calls = {"security/scan": CLEAN, "reviewer/remark": answer}
        parameters = {"file": ".", "strict": True, **more}
        return run_skill(reviewer.agent, "code-review", parameters, workspace=tmp_path, calls=calls)

    made = {"model": NAME, "files": ["a.py"], "remarks": [remark("a.py", 1, "Critical!")]}
    plain = await review(made, remarks=False)
    assert "remarks" not in plain.result and plain.gaps == []
    remarked = (await review(made)).result
    assert remarked == plain.result | {"remarks": made, "run_summary": remarked["run_summary"]}
    assert remarked["run_summary"][-2:] == plain.result["run_summary"][-2:]
    failed = await review(SkillError("MODEL_KEY_REFUSED", "no"))
    assert (failed.result, failed.gaps) == (
        plain.result,
        ["The model made no remarks: MODEL_KEY_REFUSED: no"],
    )


async def test_remarks_beyond_the_twentieth_are_a_gap(model_server, tmp_path):
    (tmp_path / "a.py").write_text("x = 1\n")
    model_server.answer({"remarks": [remark("a.py", 1)] * 23})
    outcome = await run_skill(reviewer.agent, "remark", workspace=tmp_path)
    assert len(outcome.result["remarks"]) == 20 and "3 remarks" in outcome.gaps[0]
