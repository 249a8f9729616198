import pytest

from crewline.gateway.console.rendering import duration, templates

SHOW = templates.from_string('{% import "parts.html" as ui %}{{ ui.value(content) }}')


def nested(depth, width):
    return dict.fromkeys(map(str, range(width)), nested(depth - 1, width)) if depth else "x" * 5000


@pytest.mark.parametrize(
    "content",
    [
        ["x" * 10**7],
        list(range(10**6)),
        [{"a": "x" * 1000}] * 10**5,
        nested(60, 200),
        {"k" * 10**7: nested(2, 200)},
    ],
    ids=["text", "list", "table", "deep", "key"],
)
def test_a_large_value_is_cut_and_says_so(content):
    html = SHOW.render(content=content)

    assert len(html) < 500_000 and " more" in html


def test_text_is_told_from_other_values():
    html = SHOW.render(content=["1", 1, "", None, "null", 10**30])

    assert html.count("<code>") == 4 and str(10**30) in html


def test_durations_round_up_into_the_next_unit():
    seconds = [0, 0.9996, 59.96, 3599.6, 86_400 * 3 + 7200]

    assert [duration(x) for x in seconds] == ["0 ms", "1.0 s", "1 min 0 s", "1 h 0 min", "3 d 2 h"]
