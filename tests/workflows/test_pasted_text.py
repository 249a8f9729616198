import pytest

from harness.stacks import Stack

CLEAN = """\
name: test
steps:
  one:
    skill: a/do
    with:
      value:
        count: 5
        names:
          - Ann
          - Bob
        pair: {a: 1, b: "x: y"}
        text: Ann
output: ${{ steps.one.result }}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("name: test", "name:\xa0test", 1, "no-break space (U+00A0)"),
        ("steps:", "steps:\xa0", 2, "no-break space"),
        ("steps:", "\u200bsteps:", 2, "zero width space"),
        ("  one:", "\xa0\xa0one:", 3, "no-break space"),
        ("    skill", "\tskill", 4, "a tab"),
        ("a/do", "“a/do”", 4, "curly quote"),
        ("count: 5", "count:\u202f5", 7, "narrow no-break space"),
        ("count: 5", "count: 5\xa0", 7, "no-break space"),
        ("count: 5", "count: 5\xa0# five", 7, "no-break space"),
        ("count: 5", "count\ufeff: 5", 7, "U+FEFF"),
        ("- Bob", "-\xa0Bob", 10, "no-break space"),
        ("a: 1", "a:\xa01", 11, "no-break space"),
        ('"x: y"', "“x: y”", 11, "curly quote"),
        ("        text", "      \u3000\u3000text", 12, "ideographic space"),
        ("text: Ann", "text:\xa0Ann", 12, "no-break space"),
        ("text: Ann", "text: ‘Ann’s’", 12, "curly quote"),
        ("text: Ann", 'text: "Ann”', 12, "curly quote"),
        ("text: Ann", 'text: “Ann"', 12, "curly quote"),
        ("text: Ann", "text: Ann\tLee", 12, "a tab"),
        ("a: 1", "a: [“x, y”]", 11, "curly quote"),
    ],
)
async def test_a_pasted_character_is_named_with_its_line(flow, old, new, line, words):
    refusal = await flow.refusal(CLEAN.replace(old, new))
    assert refusal.startswith(f"{line}: ")
    assert words in refusal


@pytest.mark.parametrize(
    ("typed", "value"),
    [
        ("10\xa0km", "10\xa0km"),
        ('"\xa0“Ann”"', "\xa0“Ann”"),
        ("“Hi” she said “bye”", "“Hi” she said “bye”"),
        ("“Ann” isn’t here", "“Ann” isn’t here"),
        ("Ann  # “a”\xa0", "Ann"),
        ("|\n          \xa0a:\xa0b", "\xa0a:\xa0b\n"),
        ("👩\u200d💻", "👩\u200d💻"),
    ],
)
async def test_such_characters_within_text_are_kept(flow, typed, value):
    assert (await flow.result(CLEAN.replace("text: Ann", f"text: {typed}")))["text"] == value


async def test_a_harmless_one_is_not_blamed_for_another_fault(flow):
    text = CLEAN.replace("count: 5", "count: 5 # note:\xa0five").replace("text: Ann", "text: a: b")
    assert await flow.refusal(text) == "12: not valid YAML: mapping values are not allowed here"


def test_a_params_file_and_the_configuration_name_the_character(tmp_path, stack):
    (tmp_path / "p.json").write_text('{\n"é": 1, "value":\xa01}')
    refusal = stack.cli("call", "a/do", "--params", tmp_path / "p.json", code=2).stderr
    assert "line 2" in refusal
    assert "no-break space" in refusal
    refusal = Stack(tmp_path, '[agents.x]\nmodule = "x.py:agent”\n').cli("agents", "list", code=2).stderr
    assert "line 2" in refusal
    assert "curly quote" in refusal
