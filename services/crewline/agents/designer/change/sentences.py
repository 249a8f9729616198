"""Reads a sentence about a change, clause by clause, and makes each edit in a draft of the spec."""

import re
from collections.abc import Callable, Iterator

from pydantic import ValidationError

from crewline.agents.designer import inline
from crewline.agents.designer.change import additions, choices, naming, renames
from crewline.agents.designer.change.draft import Draft, Unclear
from crewline.agents.designer.nouns import title
from crewline.agents.designer.reading import NO_SUCH_FEATURE, OtherSoftware
from crewline.agents.shared.spec import Spec, catalogue
from crewline.agents.shared.spec.checks import problems
from crewline.agents.shared.spec.fields import APPLIES_TO
from crewline.agents.shared.spec.words import first_fault

EXAMPLES = (
    "add suppliers",
    "add boats (name, length: float, customer)",
    "add a birthday to customers",
    "add refunded to the order status",
    "remove notes from orders",
    "rename customers to clients",
    "rename phone to mobile in customers",
    "make the customer phone required",
    "link products to suppliers",
)

_VERBS = {
    "add": r"add|create|include|добав(?:ь|ьте|ить|им)|созда(?:й|йте|ть)",
    "remove": r"remove|delete|drop|get rid of|убер(?:и|ите)|убрать|удал(?:и|ите|ить)",
    "rename": r"rename|переимен(?:уй|уйте|овать)",
    "change": r"change|измен(?:и|ите|ить)|помен(?:яй|ять)",
    "make": r"make|сдела(?:й|йте|ть)",
    "link": r"link|connect|assign|свяжи(?:те)?|связать|привяжи(?:те)?|привязать",
}
_POLITE = (
    r"(?:please|also|then|now|can you|could you|let's|(?:i|we)(?: want| need|'d like| would like) to"
    r"|пожалуйста|также|затем|потом|надо|нужно|хочу)"
)
_VERB = re.compile(rf"(?i)(?:{_POLITE},?\s+)*(?:{'|'.join(f'(?P<{x}>{y})' for x, y in _VERBS.items())})\s+")
_BREAK = re.compile(
    r"(?i)(?:(?P<stop>\s*(?:[;!?\n]|\.(?=\s|$))\s*)|,?\s+(?:and|but|и|а)\s+|,\s*)(?![^()]*\))"
)
_HAS = re.compile(
    r"(?i)(.+?)\s+(?:(?:should|must|can|now|also)\s+)*(?:ha(?:ve|s)|needs?|есть|имеют|нуж\w+)\s+(.+)"
)
_WANTED = re.compile(r"(?i)(?:(?:i|we)\s+(?:also\s+)?(?:need|want)|нуж(?:ен|н[аоы]))\s+(.+)")
_LISTED = re.compile(
    r"(?i)\s(?:with(?: the)? (?:values|choices|options)|со значениями):?\s(.+?)(?=\s(?:to|в|к)\s|$)"
)
_QUALITIES = {
    r"optional|not required|необязательн\w+": ("required", False),
    r"not unique|non-unique|неуникальн\w+": ("unique", False),
    r"required|mandatory|обязательн\w+": ("required", True),
    r"unique|уникальн\w+": ("unique", True),
}


def apply_sentence(draft: Draft, sentence: str) -> Draft:
    """The draft after each clause that can be done. The others are reported as not built."""
    known: set[object] = set(draft.entities)
    for verb, rest, said in _clauses(sentence):
        attempt = draft.copy()
        try:
            _ACTIONS[verb](attempt, rest)
            for at, fault in problems(Spec.model_validate(attempt.data)):
                raise Unclear(f"{'.'.join(map(str, at[1::2]))}: {fault}")
        except Unclear as error:
            draft.report.not_built.append(f"{said}: {error}")
        except OtherSoftware:
            draft.report.not_built.append(f"{said}: {NO_SUCH_FEATURE}")
        except ValidationError as error:
            draft.report.not_built.append(f"{said}: {first_fault(error)}")
        else:
            draft = attempt
    links = {key: {x.to or x.many for x in draft.fields(key).values()} - {None} for key in draft.entities}
    linked = known.union(*links.values(), (at[1] for at in draft.renamed))
    if alone := [title(key) for key, targets in links.items() if not targets and key not in linked]:
        draft.report.assumed.append(f"{', '.join(alone)}: not linked to any other table")
    return draft


def _clauses(sentence: str) -> Iterator[tuple[str, str, str]]:
    """Each clause's verb, its other words, and its whole text."""
    # On a long run of spaces, the search for breaks would take time by the cube of its length.
    sentence = re.sub(r"\s+", lambda x: "\n" if "\n" in x[0] else " ", sentence)
    cuts = [x for x in _BREAK.finditer(sentence) if x["stop"] or _VERB.match(sentence, x.end())]
    for start, end in zip([0, *(x.end() for x in cuts)], [*(x.start() for x in cuts), None], strict=True):
        said = " ".join(re.sub(r"(?i),?\s*\b(?:please|пожалуйста)$", "", sentence[start:end]).split())
        if verb := _VERB.match(said):
            yield verb.lastgroup or "", said[verb.end() :], said
        elif said:
            yield "", said, said


def _add(draft: Draft, said: str) -> None:
    # "A to customers and B to orders" is two additions, and "A and B to orders" is one.
    said = _LISTED.sub(lambda found: f" ({'|'.join(naming.LIST.split(found[1]))})", said)
    start = 0
    for gap in naming.LIST.finditer(said):
        part = said[start : gap.start()]
        if any(
            part.startswith(rest) and len(part.split()) - len(rest.split()) > 1
            for _, rest in naming.splits(draft, part)
        ):
            following = said[gap.end() :]
            if naming.find_entity(draft, following):
                rest = next(naming.splits(draft, part))[1]
                said = f"{said[: gap.end()]}{rest} to {following}"
            additions.add(draft, part)
            start = gap.end()
    additions.add(draft, said[start:])


def _state(draft: Draft, said: str) -> None:
    """A clause with no verb of change, such as "customers have a birthday"."""
    if wanted := _WANTED.fullmatch(said):
        _add(draft, wanted[1])
    elif (has := _HAS.fullmatch(said)) and (entity := naming.find_entity(draft, has[1].removeprefix("у "))):
        if re.match(r"(?i)(?:no|not|не)\b", has[2]):
            raise Unclear("not understood")
        additions.add_fields(draft, entity, has[2])
    elif quality := re.fullmatch(r"(?i)(.+?)\s+(?:is|are|(?:should|must) be)\s+(.+)", said):
        _make(draft, f"{quality[1]} {quality[2]}")
    else:
        raise Unclear("not understood")


def _remove(draft: Draft, said: str) -> None:
    if entity := naming.find_entity(draft, said):
        if len(draft.entities) == 1:
            raise Unclear("the app would have no table left")
        draft.report.built.append(f"{title(entity)}: removed")
        for key in list(draft.entities):
            entry = catalogue.entries().get(naming.meaning(key) or "")
            is_part = entry and naming.meaning(entity) in entry.part_of
            if is_part and key in draft.entities and any(x.to == entity for x in draft.fields(key).values()):
                draft.report.assumed.append(f"{title(key)}: removed too, because they need {title(entity)}")
                draft.remove_entity(key)
        draft.remove_entity(entity)
        return
    try:
        fields = naming.locate(draft, said)
    except Unclear:
        if choice := choices.find(draft, said):
            choices.remove(draft, *choice)
        elif len(parts := naming.LIST.split(said)) > 1:
            for part in parts:
                _remove(draft, part)
        else:
            raise
        return
    for entity, name in fields:
        draft.report.built.append(f"{title(entity)}: {name} is removed")
        if name in draft.entities.get(entity, {}).get("fields", ()):
            draft.remove_field(entity, name)


def _make(draft: Draft, said: str) -> None:
    wanted: dict[str, object] = {}
    for pattern, (key, value) in _QUALITIES.items():
        said, count = re.subn(rf"(?i)(?:\s(?:and|и))?\s(?:{pattern})\b", "", said)
        wanted |= {key: value} if count else {}
    if not wanted and (typed := re.fullmatch(r"(?i)(.+?)\s+(?:an?\s+)?(\w+)(?:\s+field)?", said)):
        found, _ = inline.read_fields(f"x: {typed[2]}")
        said, wanted = typed[1], found[0].rules if found else {}
    if not wanted:
        raise Unclear(
            "a field can be made required, optional, unique or of a type; for the rest edit the spec"
        )
    for entity, name in naming.locate(draft, said):
        field = draft.fields(entity)[name]
        if all(getattr(field, key) == value for key, value in wanted.items()):
            raise Unclear(f"{name} is so already")
        settings = draft.settings(entity, name)
        if "type" in wanted:
            for key in [x for x in settings if wanted["type"] not in APPLIES_TO.get(x, [wanted["type"]])]:
                del settings[key]
        for key, setting in wanted.items():
            settings.pop(key, None) if setting is False else settings.update({key: setting})
        words = [x if isinstance(x, str) else f"{'' if x else 'not '}{key}" for key, x in wanted.items()]
        draft.report.built.append(f"{title(entity)}: {name} is {' and '.join(words)}")


def _change(draft: Draft, said: str) -> None:
    """Only "the price to float". "The price to cost" could be a rename or a new value."""
    found = re.fullmatch(r"(?i)(?:the type of\s|тип\s)?(.+)\s(?:to|into|на)(?:\sbe)?\s(.+)", said)
    _make(draft, f"{found[1]} {found[2]}" if found else said)


def _link(draft: Draft, said: str) -> None:
    sides = re.split(r"(?i)\s(?:to|with|and|с|со|к|и)\s", said)
    found = [entity for x in sides if (entity := naming.find_entity(draft, x))]
    if len(sides) != 2 or len(found) != 2:
        raise Unclear(f"name two tables of the app; {naming.tables(draft)}")
    additions.link(draft, *found)


_ACTIONS: dict[str, Callable[[Draft, str], None]] = {
    "add": _add,
    "remove": _remove,
    "rename": renames.rename,
    "change": _change,
    "make": _make,
    "link": _link,
    "": _state,
}
