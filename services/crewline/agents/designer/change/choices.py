"""Reads lists of choices, and adds and removes the values of a choice field."""

import re

from crewline.agents.designer import inline
from crewline.agents.designer.change import naming, wording
from crewline.agents.designer.change.draft import AlreadyDone, SpecDraft, Unclear
from crewline.agents.designer.lexicon import roles_of
from crewline.agents.designer.nouns import title
from crewline.agents.shared.spec import names

_CHOICE_WORDS = re.compile(r"(?i)\b(?:choices?|values?|options?|значени\w+|вариант\w*)\b")
# "Refunded" and "оплачен" say what state a thing is in.
_STATE = re.compile(r"""(?i)\w{2,}ed|\w+(?:[её]н|ан|ят|ыт)|["'«“].+["'»”]""")
_NOT_A_STATE = ("changed", "updated", "reason", "history", "причина", "причину")
_WITH_VALUES = re.compile(
    r"(?i),?\s(?:with(?: the)? (?:values|choices|options)|со значениями|that can be):?\s"
)
_COLON = re.compile(r"(?P<head>[^:()]+):\s?(?P<values>[^:()]+?)(?P<place>\s(?:to|for|on|в|к)\s[^:(),]+)?")
_AFTER_THE_TABLE = re.compile(r"(?i)(?P<field>[^:(),]+)\sto\s(?P<table>[^:(),]+?)\s?(?P<values>\([^()]+\))")
_VALUES = re.compile(r"(?i)\s?[/|]\s?|,\s?(?:(?:and|or|и|или)\s)?|\s(?:and|or|и|или)\s")


def bracketed(draft: SpecDraft, said: str) -> str:
    """Write "a tier: gold, silver or bronze" as "a tier (gold|silver|bronze)", so that it is not read as a list."""
    if (late := _AFTER_THE_TABLE.fullmatch(said)) and naming.find_entity(draft, late["table"]):
        return f"{late['field']} {late['values']} to {late['table']}"
    said, is_said_outright = _WITH_VALUES.subn(": ", re.sub(r"\s[-–—]\s(?=.*\sor\s)", ": ", said))
    if not (found := _COLON.fullmatch(said)):
        return said
    head, listed, place = found["head"], found["values"], found["place"] or ""
    if place and not naming.find_entity(draft, place.split(maxsplit=1)[1]):
        listed, place = listed + place, ""
    values = _VALUES.split(listed)
    first = inline.read_fields(f"x: {values[0]}")[0]
    has_or = re.search(r"(?i)\s(?:or|или)\s|[/|]", listed)
    if len(values) < 2 or (not has_or and not is_said_outright and first and first[0].rules):
        return said
    for entity, rest in naming.splits(draft, f"fields {head}" if head.startswith("to ") else head):
        if re.fullmatch(r"(?i)(?:\w+\s){0,2}(?:fields|columns|поля)", rest):
            return f"{listed} to {entity}"
        head, place = rest, place or f" to {entity}"
        break
    # "An address: street, city, zip" lists fields, and so does "details: fax, mobile".
    is_fields = sum(inline.guess_type(x) not in (None, "boolean") for x in values if x) * 2 >= len(values)
    if not (has_or or is_said_outright) and (is_fields or names.is_plural(head)):
        raise Unclear(
            f'for a choice, write "{naming.bare(head)} ({"|".join(values)})"; for fields, name only those'
        )
    return f"{head} ({'|'.join(values)}){place}"


def find(draft: SpecDraft, said: str) -> tuple[str, str, list[str]] | None:
    """Read "refunded to the order status" and "status refunded to orders": the entity, field and values."""
    said, is_said_outright = _CHOICE_WORDS.subn("", said)
    said = " ".join(said.split())
    readings = []
    for place in re.finditer(r"(?i)\s(?:to|from|в|из|к)\s", said):
        readings += [(*x, said[: place.start()], True) for x in naming.splits(draft, said[place.end() :])]
    for entity, rest in naming.splits(draft, said):
        words = naming.DETERMINERS.sub("", rest).split()
        if len(words) > 1 and not re.search("[:(]", rest):
            readings += [
                (entity, words[0], " ".join(words[1:]), False),
                (entity, words[-1], " ".join(words[:-1]), False),
            ]
    for entity, field, values, is_clear in readings:
        if (name := naming.find_field(draft, entity, field)) and (
            known := draft.fields(entity)[name].choices
        ):
            listed = naming.LIST.split(re.sub(r"(?i)\sas(?: an?)?(?: new)?$", "", values))
            found = [wording.check(naming.bare(x), x) for x in listed]
            is_state = all(_STATE.fullmatch(x) or x in known for x in listed) and values not in _NOT_A_STATE
            if all(found) and (is_clear or is_said_outright or is_state):
                return entity, name, found
            # "A delivery status" and "a status date" are fields. "A draft status" could be either.
            if not (
                values in _NOT_A_STATE
                or roles_of(values).keys() & {"entity", "thing", "feature", "field", "provided"}
            ):
                raise Unclear(
                    f'for a choice, write "{values} to the {entity} {name}"; '
                    f'for a field, give its type, as in "{values} {name}: string"'
                )
    return None


def add(draft: SpecDraft, entity: str, name: str, values: list[str]) -> None:
    settings = draft.settings(entity, name)
    known = [x.lower() for x in settings["choices"]]
    if not (values := [x for x in values if x.lower() not in known]):
        raise AlreadyDone(f"{name} has that choice already")
    settings["choices"] = [*settings["choices"], *values]
    draft.report.built.append(f"{title(entity)}: {name} may be {' or '.join(values)}")
    if moves := settings.get("transitions"):
        for start in settings["choices"][: -len(values)]:
            moves[start] = [*moves.get(start, ()), *values]
        draft.report.assumed.append(f"any other {name} may move to {' or '.join(values)}; see `transitions`")


def remove(draft: SpecDraft, entity: str, name: str, values: list[str]) -> None:
    settings = draft.settings(entity, name)
    if unknown := [x for x in values if x not in settings["choices"]]:
        raise Unclear(f"{name} has no choice {unknown[0]!r}, only {', '.join(settings['choices'])}")
    settings["choices"] = [x for x in settings["choices"] if x not in values]
    if moves := settings.get("transitions"):
        settings["transitions"] = {
            a: [x for x in b if x not in values] for a, b in moves.items() if a not in values
        }
    draft.report.built.append(f"{title(entity)}: {name} may no longer be {' or '.join(values)}")
