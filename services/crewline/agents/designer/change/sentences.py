"""Reads a sentence about a change, clause by clause, and makes each edit in a draft of the spec."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from pydantic import ValidationError

from crewline.agents.designer import inline
from crewline.agents.designer.change import additions, choices, naming, renames
from crewline.agents.designer.change.draft import AlreadyDone, SpecDraft, Unclear
from crewline.agents.designer.nouns import title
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
    "track": r"(?:keep )?track(?: of)?",
    "remove": r"remove|delete|drop|get rid of|убер(?:и|ите)|убрать|удал(?:и|ите|ить)",
    "rename": r"rename|переимен(?:уй|уйте|овать)",
    "change": r"change|измен(?:и|ите|ить)|помен(?:яй|ять)",
    "make": r"make|сдела(?:й|йте|ть)",
    "link": r"link|connect|assign|свяжи(?:те)?|связать|привяжи(?:те)?|привязать",
}
_POLITE = (
    r"(?:please|also|then|now|can you|could you|let's|(?:i|we)(?: also)?(?: want| need|'d like| would like) to"
    r"|пожалуйста|также|затем|потом|надо|нужно|хочу)"
)
_VERB = re.compile(
    rf"(?i)(?:{_POLITE},?\s+)*(?:{'|'.join(f'(?P<{x}>{y})' for x, y in _VERBS.items())})\s+(?!and\b)"
)
_BREAK = re.compile(
    r"(?i)(?:(?P<stop>\s*(?:[;!?\n]|\.(?=\s|$))\s*)|,?\s+(?:and|but|и|а)\s+|,\s*)(?![^()]*\))"
)
_HAS = re.compile(
    r"(?i)(.+?)\s+(?:(?:should|must|can|now|also|needs? to)\s+)*(?:ha(?:ve|s)|needs?(?! to\b)|есть|имеют|нуж\w+)\s+(.+)"
)
_WANTED = re.compile(r"(?i)(?:(?:i|we)\s+(?:also\s+)?(?:need|want)|нуж(?:ен|н[аоы]))\s+(.+)")
_RULE_WORDS = {
    r"optional|not required|необязательн\w+": ("required", False),
    r"not unique|non-unique|неуникальн\w+": ("unique", False),
    r"required|mandatory|обязательн\w+": ("required", True),
    r"unique|уникальн\w+": ("unique", True),
}
_RULE_WORD = "|".join(_RULE_WORDS)
_DEMAND = re.compile(
    rf"(?i)(.+?)\s((?:{_RULE_WORD})(?:,?\s(?:(?:and|и)\s)?(?:{_RULE_WORD}))*)(?:,?\s(?:and|и)\s|,\s|$)"
)


def apply_sentence(draft: SpecDraft, sentence: str) -> tuple[SpecDraft, list[str]]:
    """The draft after each clause that can be done, and those clauses. The others are reported as not built."""
    known, done = set(draft.entities), []
    for verb, rest, said in _clauses(sentence):
        attempt = draft.copy()
        attempt.added = attempt.added if verb in ("make", "change") else []
        try:
            with attempt.unless_already_done():
                _ACTIONS[verb](attempt, rest)
            for fault in attempt.report.not_built[len(draft.report.not_built) :]:
                raise Unclear(fault)
            for at, fault in problems(Spec.model_validate(attempt.data)):
                raise Unclear(f"{'.'.join(map(str, at[1::2]))}: {fault}")
        except Unclear as error:
            draft.report.not_built.append(f"{said}: {error}")
        except ValidationError as error:
            draft.report.not_built.append(f"{said}: {first_fault(error)}")
        else:
            if attempt.data != draft.data:
                done.append(said)
            draft = attempt
    _report_new_tables(
        draft, [key for key in draft.entities if key not in known and ("entities", key) not in draft.renamed]
    )
    return draft, done


def _report_new_tables(draft: SpecDraft, keys: list[str]) -> None:
    links = {key: {x.to or x.many for x in draft.fields(key).values()} - {None} for key in draft.entities}
    draft.report.built[:0] = [
        f"{title(key)}: a new table with {', '.join(draft.fields(key))}" for key in keys
    ]
    if alone := [title(key) for key in keys if not links[key] and not any(key in x for x in links.values())]:
        draft.report.assumed.append(f"{', '.join(alone)}: not linked to any other table")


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


def _statement(draft: SpecDraft, said: str) -> None:
    """A clause with no verb of change, such as "customers have a birthday"."""
    if wanted := _WANTED.fullmatch(said):
        additions.add(draft, wanted[1])
    elif (has := _HAS.fullmatch(said)) and (entity := naming.find_entity(draft, has[1].removeprefix("у "))):
        if re.match(r"(?i)(?:no|not|не)\b", has[2]):
            raise Unclear("not understood")
        additions.add_fields(draft, entity, has[2])
        if "must" in said[: has.start(2)].lower().split():
            _make(draft, f"{has[2]} in {entity} required")
    elif statement := re.fullmatch(r"(?i)(.+?)\s+(?:is|are|(?:should|must) be)\s+(.+)", said):
        _make(draft, f"{statement[1]} {statement[2]}")
    else:
        raise Unclear("not understood")


def _remove(draft: SpecDraft, said: str) -> None:
    for part in naming.placed_parts(draft, said):
        _remove_part(draft, part)


def _remove_part(draft: SpecDraft, said: str) -> None:
    if entity := naming.find_entity(draft, said):
        if (
            re.match(r"(?i)(?:the\s)?(?:all|each|every|an?|new|вс[её]|нов)", said)
            and naming.bare(said) != said
        ):
            raise Unclear(
                f'records are deleted in the app; to remove their table, write "remove {title(entity)}"'
            )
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
        elif len(parts := naming.LIST.split(said)) > 1 and not naming.PREPOSITION.search(said):
            for part in parts:
                _remove_part(draft, part)
        else:
            raise
        return
    for entity, name in fields:
        draft.report.built.append(f"{title(entity)}: {name} is removed")
        if name in draft.entities.get(entity, {}).get("fields", ()):
            draft.remove_field(entity, name)


def _make(draft: SpecDraft, said: str) -> None:
    """Read "phone optional and email required in customers", and "the price a float"."""
    place = ""
    if (end := re.fullmatch(r"(?i)(.+)(\s(?:in|on|for|в|у|для)\s(.+))", said)) and naming.find_entity(
        draft, end[3]
    ):
        said, place = end[1], end[2]
    demands = []
    while found := _DEMAND.match(said):
        rule_words = re.findall(f"(?i){_RULE_WORD}", found[2])
        rules = dict(
            y for x in rule_words for pattern, y in _RULE_WORDS.items() if re.fullmatch(f"(?i){pattern}", x)
        )
        demands.append((found[1], rules))
        said = said[found.end() :]
    if said:
        typed = re.fullmatch(r"(?i)(.+?)\s+(?:an?\s+)?(?:long\s)?(\w+|yes/no)(?:\s+field)?", said)
        wishes = inline.read_fields(f"x: {typed[2]}")[0] if typed else []
        if not (typed and wishes and wishes[0].rules):
            raise Unclear(
                "a field can be made required, optional, unique or of a type; for the rest edit the spec"
            )
        demands.append((typed[1], wishes[0].rules))
    for fields, wanted in demands:
        for entity, name in naming.locate(draft, fields + place):
            with draft.unless_already_done():
                _set(draft, entity, name, wanted)


def _set(draft: SpecDraft, entity: str, name: str, wanted: Mapping[str, object]) -> None:
    if all(getattr(draft.fields(entity)[name], key) == value for key, value in wanted.items()):
        raise AlreadyDone(f"{title(entity)}: {name} is so already")
    settings = draft.settings(entity, name)
    if "type" in wanted:
        for key in [x for x in settings if wanted["type"] not in APPLIES_TO.get(x, [wanted["type"]])]:
            del settings[key]
    for key, setting in wanted.items():
        if setting is False:
            settings.pop(key, None)
        else:
            settings[key] = setting
    words = [x if isinstance(x, str) else f"{'' if x else 'not '}{key}" for key, x in wanted.items()]
    draft.report.built.append(f"{title(entity)}: {name} is {' and '.join(words)}")


def _change(draft: SpecDraft, said: str) -> None:
    """Only "the price to float". "The price to cost" could be a rename or a new value."""
    found = re.fullmatch(r"(?i)(?:the type of\s|тип\s)?(.+)\s(?:to|into|на)(?:\sbe)?\s(.+)", said)
    _make(draft, f"{found[1]} {found[2]}" if found else said)


def _link(draft: SpecDraft, said: str) -> None:
    sides = re.split(r"(?i)\s(?:to|with|and|с|со|к|и)\s", said)
    found = [entity for x in sides if (entity := naming.find_entity(draft, x))]
    if len(sides) != 2 or len(found) != 2:
        unknown = [x for x in sides if not naming.find_entity(draft, x)]
        raise Unclear(naming.no_table(draft, unknown[0]) if unknown else "name two tables of the app")
    additions.link(draft, *found)


_ACTIONS: dict[str, Callable[[SpecDraft, str], None]] = {
    "add": additions.add,
    "track": partial(additions.add, as_tables=True),
    "remove": _remove,
    "rename": renames.rename,
    "change": _change,
    "make": _make,
    "link": _link,
    "": _statement,
}
