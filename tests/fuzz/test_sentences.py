from contextlib import suppress

from hypothesis import strategies as st

from crewline.agents.designer.change.skills import revised
from crewline.agents.designer.interpretation import from_request
from crewline.agents.shared.spec import dump_spec, parse_spec
from crewline.orchestrator.workflow.matching import Target, is_certain, match
from crewline.protocol.errors import ParameterInvalid
from harness.fuzzing import fuzz, soup

SPEC = """\
# Ours
name: Shop
entities:
  customer:
    fields:
      name: {required: true}  # in full
      phone:
  product:
    fields: {name: string, price: money}
  order:
    fields:
      customer: {to: customer}
      status: {choices: [new, paid], default: new}
      notes: text
"""
OLD = parse_spec(SPEC, "spec.yaml")
NOUNS = [
    *[
        "customers",
        "customer",
        "orders",
        "order",
        "products",
        "suppliers",
        "boats",
        "name",
        "phone",
        "price",
        "status",
        "notes",
        "new",
        "paid",
        "id",
    ],
    *["клиентов", "заказы", "телефон", "class", "null", "1", "_", "ß", "İ", "名前", "a-b", "customer's"],
]
OTHERS = [
    *[
        "a",
        "the",
        "to",
        "from",
        "in",
        "of",
        "with",
        "and",
        "or",
        "no",
        "not",
        "without",
        "have",
        "is",
        "field",
        "table",
        "required",
        "unique",
        "float",
        "date",
        "и",
        "в",
        "к",
        "без",
    ],
    *["(", ")", "()", "(name)", ",", ".", ":", "|", "->", '"', "'", "#", "{", "*", "\n"],
    *("(name, size: x|y)", "(owner: customer)", "with values"),
]
PHRASES = st.sampled_from(NOUNS) | soup(NOUNS + OTHERS, 4, " ")
CHANGES = [
    *(
        "add {}",
        "add {} to {}",
        "add {} ({})",
        "add {} ({}: {})",
        "remove {}",
        "remove {} from {}",
        "{} have {}",
    ),
    *(
        "rename {} to {}",
        "rename {} to {} in {}",
        "make {} {}",
        "change {} to {}",
        "link {} to {}",
        "добавь {} в {}",
    ),
]
REQUESTS = [
    "{} with {}",
    "an app with {} ({}, {})",
    "an app with {} ({}: {})",
    "a CRM called {} without {}, {}",
]


def sentences(forms):
    clause = st.builds(str.format, st.sampled_from(forms), PHRASES, PHRASES, PHRASES)
    return st.lists(clause, min_size=1, max_size=2).map(" and ".join)


@fuzz(20, sentences(REQUESTS))
def test_a_request_is_refused_or_gives_a_spec_that_reads_back_and_spacing_changes_nothing(sentence):
    with suppress(ParameterInvalid):
        spec = from_request(sentence)[0]
        try:
            assert parse_spec(dump_spec(spec), "spec.yaml") == spec
            assert from_request(f"  {sentence}\n".replace(" ", "\N{NO-BREAK SPACE}"))[0] == spec
        except ParameterInvalid as error:
            raise AssertionError(error) from error


@fuzz(20, sentences(CHANGES))
def test_a_change_is_refused_or_gives_another_valid_spec_and_says_what_it_did(sentence):
    try:
        text, report = revised(SPEC, sentence, OLD)
    except ParameterInvalid as error:
        assert error.message.startswith("the sentence changes nothing")
        return
    parse_spec(text, "spec.yaml")
    assert text != SPEC and text.startswith("# Ours\n")
    assert report.built


GREET = {"properties": {"name": {"type": "string"}, "loud": {"type": "boolean"}}, "required": ["name"]}
TARGETS = [
    Target("greeter/greet", "Say hello to a person.", (), GREET),
    Target(
        "cluster/scale",
        "Set replicas.",
        (),
        {"properties": {"count": {"type": "integer"}}, "required": ["count"]},
    ),
    Target("release", "Ship a version.", ["Release {version} to {where}"], {}),
]
ASKED = soup(
    [
        *[
            "greet",
            "hello",
            "scale",
            "release",
            "to",
            "the",
            "name",
            "name=",
            "count=",
            "loud",
            "3",
            "Ann",
            '"',
            "'",
            "«",
            "»",
            "“",
            "”",
            "=",
            ".",
        ],
        '"a b"',
    ],
    5,
    " ",
)


@fuzz(60, ASKED, ASKED)
def test_a_certain_reading_drops_no_strange_word_and_invents_no_value(before, after):
    sentence = " ".join(f"{before} zorblat {after}".split())
    readings = match(sentence, TARGETS)
    for reading in readings:
        words = [word for value in reading.parameters.values() for word in value.split()]
        assert all(word in sentence or word == "true" for word in words)
    if is_certain(readings):
        assert "zorblat" in str(readings[0].parameters)


@fuzz(30, st.text(st.characters(exclude_characters='"', exclude_categories=["Cs"]), min_size=1))
def test_a_quoted_value_is_taken_as_it_is(value):
    assert match(f'greet name="{value}"', TARGETS)[0].parameters == {"name": value}


def test_the_longest_sentences_of_one_thing_are_read():
    assert match("greet " + "“ " * 100_000 + "y" * 100_000, TARGETS)[0].unused
    assert "hull" in revised(SPEC, "add boats (name," + "\n" * 3900 + "hull)", OLD)[0]
