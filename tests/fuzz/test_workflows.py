import json

import pytest
from hypothesis import strategies as st

from crewline.config import durations, yamlfile
from crewline.orchestrator.workflow.registry import read_workflow
from crewline.protocol.errors import LimitExceeded, ParameterInvalid
from harness.fuzzing import fuzz, soup

VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=6,
)
YAML = [
    *"[]{},:-?|>#'\"\\\t\n ",
    *(
        "&x ",
        "*x",
        "<<: ",
        "!!int ",
        "!!float ",
        "!!bool ",
        "!!null ",
        "!!set ",
        "! ",
        "!<",
        "%",
        "0x",
        "0o",
        "_",
        "1",
    ),
    *(
        ".inf",
        ".",
        "\n---\n",
        "%YAML 1.3\n---\n",
        "%YAML 1.1\n---\n",
        '"\\U',
        "FFFFFFFF",
        "${{ a }}",
        "a: ",
        "''",
    ),
    *("\n    needs: ", "\n    with: ", "\n    retry: ", "\n    timeout: ", "\n    undo: ", "\ninputs: "),
]


@fuzz(30, VALUES)
def test_json_read_as_yaml_is_the_same_value(value):
    assert json.dumps(yamlfile.load(json.dumps(value), "my.yaml").data) == json.dumps(value)


@pytest.mark.filterwarnings("ignore::ruamel.yaml.error.YAMLWarning")
@fuzz(
    60, st.sampled_from(["", "name: w\nsteps:\n  one:\n    skill: a/do\n    with:\n      x: "]), soup(YAML, 6)
)
def test_any_text_is_a_workflow_or_is_refused_with_its_name(start, rest):
    try:
        assert read_workflow(start + rest, "my.yaml").checked().steps
    except (ParameterInvalid, LimitExceeded) as error:
        assert "my.yaml" in error.message


@fuzz(
    30,
    st.lists(st.tuples(st.integers(0, 400), st.sampled_from(["ms", "s", "m", "h", "d"])), min_size=1),
    st.sampled_from(["", " "]),
)
def test_a_duration_is_the_sum_of_its_parts_or_too_long(parts, space):
    total = (
        sum(n * {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}[x] for n, x in parts)
        / 1000
    )
    text = space.join(f"{n}{space}{unit}" for n, unit in parts)
    if total > durations.MAX_SECONDS:
        with pytest.raises(ValueError, match="at most 365d"):
            durations.seconds(text)
    else:
        assert durations.seconds(text) == pytest.approx(total)


@pytest.mark.parametrize(
    "text",
    [
        "a: !!int",
        "a: !!float ''",
        'a: "\\UFFFFFFFF"',
        'a: "\\U00110000"',
        "%YAML 1.3\n---\na: 1",
        "\n---\n%YAML 1.3\n---\n",
    ],
)
def test_what_the_yaml_parser_trips_on_is_refused_with_a_line(text):
    with pytest.raises(ParameterInvalid, match=r"^my\.yaml:\d: "):
        yamlfile.load(text, "my.yaml")
