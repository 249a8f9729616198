"""Reads a sentence as a workflow or a skill, with no model: by their names, descriptions and examples.

A reading is certain only when it accounts for every word, since a word that is passed over ("not", "staging")
may be the one that matters.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from crewline.orchestrator.workflow.definition import Workflow
from crewline.orchestrator.workflow.skills import SkillInfo
from crewline.protocol.payloads import JsonObject

_FILLERS = frozenset(
    {
        "a",
        "an",
        "the",
        "please",
        "to",
        "for",
        "of",
        "on",
        "in",
        "with",
        "and",
        "me",
        "my",
        "our",
        "this",
        "it",
    }
    | {"i", "we", "you", "can", "could", "would", "want", "need", "like", "run", "is", "as", "at", "from"}
    | {"пожалуйста", "для", "в", "на", "с", "и", "мне", "нам", "хочу", "нужно", "запусти", "запустить"}
)
_NEGATION = re.compile(r"(?i)(not|never|no|don['’]?t|stop|cancel|undo|не|нет|никогда|отмени\w*)")
_QUOTED = r"""(?:"[^"]*"|“[^“”]*”|«[^«»]*»|'[^']*'(?!\w))"""
_TOKEN = re.compile(rf"(?:(?P<key>\w+)=)?(?:(?P<quoted>{_QUOTED})|(?P<bare>\S+))")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_SLOT = re.compile(r"\{(\w+)\}")

# Stemming takes time by the square of a word's length.
_MAX_WORD_LENGTH = 100
_SCORE_BY_EXAMPLE = 100.0
_SCORE_BY_NAME = 3.0
_SCORE_BY_DESCRIPTION = 1.5
_MIN_LEAD_FACTOR = 1.3


@dataclass(frozen=True)
class Target:
    """A workflow or a skill that a sentence may ask for."""

    name: str
    description: str
    examples: Sequence[str]
    schema: JsonObject


@dataclass
class Reading:
    """One way to understand a sentence: a target, its parameters, and the words that were not used."""

    target: Target
    score: float = 0
    parameters: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Token:
    position: int
    text: str
    key: str
    quoted: bool


def workflow_target(name: str, workflow: Workflow) -> Target:
    return Target(name, workflow.description, workflow.examples, workflow.input_schema())


def skill_target(skill: SkillInfo) -> Target:
    return Target(skill.reference, skill.description.partition("\n")[0], (), skill.input.document)


def match(sentence: str, targets: Iterable[Target]) -> list[Reading]:
    """The likeliest readings, best first."""
    tokens = [_token(position, found) for position, found in enumerate(_TOKEN.finditer(sentence))]
    readings = [_by_example(sentence, target) or _by_words(sentence, tokens, target) for target in targets]
    return sorted((reading for reading in readings if reading.score), key=lambda reading: -reading.score)[:5]


def is_certain(readings: Sequence[Reading]) -> bool:
    if not readings or readings[0].unused or readings[0].score < _SCORE_BY_NAME:
        return False
    best = readings[0]
    return all(
        best.score >= other.score * (_MIN_LEAD_FACTOR if not other.unused else 1) for other in readings[1:]
    )


def _by_example(sentence: str, target: Target) -> Reading | None:
    for example in target.examples:
        parts = _SLOT.split(example.rstrip(".!?"))
        values = (
            _between(parts[::2], sentence.rstrip(".!?"))
            if parts[1:] and "".join(parts[::2]).strip()
            else None
        )
        if values:
            unquoted = [value[1:-1] if re.fullmatch(_QUOTED, value) else value for value in values]
            return Reading(target, _SCORE_BY_EXAMPLE, dict(zip(parts[1::2], unquoted, strict=True)))
    return None


def _between(literals: Sequence[str], sentence: str) -> list[str] | None:
    """What stands between the literals, if the sentence is made of them in order."""
    first, *middle, last = map(re.escape, literals)
    # Atomic groups, so that a sentence which does not fit is not tried in every possible way.
    found = re.fullmatch(
        first + "".join(f"(?>(.+?){x})" for x in middle) + f"(.+){last}", sentence, re.IGNORECASE
    )
    return list(found.groups()) if found and not _NEGATION.fullmatch(found[1].partition(" ")[0]) else None


def _by_words(sentence: str, tokens: Sequence[_Token], target: Target) -> Reading:
    reading, properties = Reading(target), target.schema.get("properties", {})
    agent, _, own_name = target.name.rpartition("/")
    naming = _stems(own_name) | {_stem(example.partition(" ")[0]) for example in target.examples}
    describing = _stems(" ".join([agent, target.description, *(_SLOT.sub("", x) for x in target.examples)]))
    left: list[_Token] = []
    seen: set[str] = set()
    leading, named_first = True, False
    for token in _take_named_values(tokens, properties, naming, reading):
        stems = set() if token.quoted or token.key else _stems(token.text)
        if not (token.quoted or token.key) and token.text.lower() in _FILLERS:
            continue
        if stems and stems <= naming | describing and not _NEGATION.fullmatch(token.text):
            # The task is usually the first word that means anything.
            reading.score += sum(
                _SCORE_BY_NAME * (1 + leading) if stem in naming else _SCORE_BY_DESCRIPTION
                for stem in stems - seen
            )
            seen |= stems
            named_first |= leading and stems <= naming
        else:
            left.append(token)
        leading = False
    whole = next((key for key, item in properties.items() if _keyword(item, "format") == "sentence"), None)
    if whole and named_first:
        return Reading(target, reading.score, {whole: sentence})
    reading.unused = [token.text for token in _take_remaining_values(left, target.schema, reading)]
    return reading


def _take_named_values(
    tokens: Sequence[_Token], properties: JsonObject, naming: set[str], reading: Reading
) -> list[_Token]:
    """Take `key=value`, `key value`, a flag's name and an enum's member, once each. Returns the other tokens."""
    rest, waiting = [], list(reversed(tokens))
    while waiting:
        token = waiting.pop()
        word = "" if token.quoted or token.key or _stem(token.text) in naming else token.text.lower()
        choices = [key for key, item in properties.items() if word and word in (_keyword(item, "enum") or ())]
        unfilled = properties.keys() - reading.parameters.keys()
        if token.key in unfilled:
            reading.parameters[token.key] = token.text
        elif word in unfilled and _keyword(properties[word], "type") == "boolean":
            reading.parameters[word] = "true"
        elif len(choices) == 1 and choices[0] in unfilled:
            reading.parameters[choices[0]] = word
        elif (
            word in unfilled and word not in _FILLERS and waiting and waiting[-1].text.lower() not in _FILLERS
        ):
            reading.parameters[word] = waiting.pop().text
        else:
            rest.append(token)
    return rest


def _take_remaining_values(left: list[_Token], schema: JsonObject, reading: Reading) -> list[_Token]:
    """Give a lone number, and then a lone phrase, to the one required parameter that can take it."""

    def lone(*types: str) -> str | None:
        unfilled = [key for key in schema.get("required", ()) if key not in reading.parameters]
        fitting = [
            key for key in unfilled if _keyword(schema.get("properties", {}).get(key), "type") in types
        ]
        return fitting[0] if len(fitting) == 1 else None

    numbers = [token for token in left if not token.key and _NUMBER.fullmatch(token.text)]
    if len(numbers) == 1 and (key := lone("integer", "number")):
        reading.parameters[key] = numbers[0].text
        left = [token for token in left if token not in numbers]
    phrase = [token for token in left if token.quoted] or left
    adjacent = bool(phrase) and phrase[-1].position - phrase[0].position + 1 == len(phrase)
    plain = not any(token.key or (not token.quoted and _NEGATION.fullmatch(token.text)) for token in phrase)
    # Unquoted words are a value only when they could be a name: one word, or several with capitals.
    namelike = len(phrase) == 1 or all(token.text[:1].isupper() and not token.quoted for token in phrase)
    if adjacent and plain and namelike and (key := lone("string")):
        reading.parameters[key] = " ".join(token.text for token in phrase)
        left = [token for token in left if not phrase[0].position <= token.position <= phrase[-1].position]
    return left


def _keyword(schema: object, keyword: str) -> Any:
    return schema.get(keyword) if isinstance(schema, dict) else None


def _token(position: int, found: re.Match[str]) -> _Token:
    text = found["quoted"][1:-1] if found["quoted"] else found["bare"].rstrip(",.;:!?") or found["bare"]
    return _Token(position, text, found["key"] or "", bool(found["quoted"]))


def _stems(text: str) -> set[str]:
    return {_stem(word) for word in re.findall(r"[^\W_]+", text) if word.lower() not in _FILLERS}


@lru_cache(maxsize=10_000)
def _stem(word: str) -> str:
    if len(word) > _MAX_WORD_LENGTH:
        return word.lower()
    # Imported here because its thirty languages take 3 MB.
    import snowballstemmer

    return str(snowballstemmer.stemmer("english" if word.isascii() else "russian").stemWord(word.lower()))
