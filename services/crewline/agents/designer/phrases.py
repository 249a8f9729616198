"""Takes the project's name out of a request, and groups the rest into phrases."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from crewline.agents.designer.lexicon import Term, terms_of
from crewline.agents.shared.spec import names

_LISTING = ("and", "or", "comma")
_IDLE = ("filler", "generic", "modal", "only", "nothing_else")
_MEANINGFUL = ("entity", "thing", "kind", "feature", "provided", "other_software")


@dataclass
class Phrase:
    """The terms between two connectors.

    `joint` is the connector before it. `link` is the one that governs it: in "with A, B and C" that is
    "with" for all three. `brackets` is the bracketed text after it.
    """

    joint: str
    link: str
    negated: bool = False
    start: int = 0
    terms: list[Term] = field(default_factory=list)
    brackets: Term | None = None

    @property
    def content(self) -> list[Term]:
        """The terms that ask for something."""
        return [x for x in self.terms if not x.has(*_IDLE) or x.has(*_MEANINGFUL)]

    @property
    def is_statement(self) -> bool:
        """Whether it says what someone can do, as in "members can book rooms"."""
        content = self.content
        return any(x.has("modal") and content[0].start < x.start < content[-1].start for x in self.terms)

    @property
    def russian(self) -> bool:
        return any(term.russian for term in self.terms)

    @property
    def head(self) -> Term:
        """The main noun: last in English, first in Russian."""
        return self.content[0 if self.russian else -1]

    @property
    def end(self) -> int:
        return (self.brackets or self.terms[-1]).end


def take_name(request: str) -> tuple[str, list[Term]]:
    """The name that the request gives, if any, and its other terms."""
    terms = terms_of(request)
    listing = False
    for index, term in enumerate(terms):
        rest = terms[index + 1 :]
        if term.has("naming") and (count := _name_length(rest)):
            name = rest[0].roles.get("quoted", request[rest[0].start : rest[count - 1].end])
            return name.strip(), _unquoted(terms[:index] + rest[count:])
        if term.has("quoted") and not listing and (index or rest):
            others = _unquoted(terms[:index] + rest)
            if any(other.has("kind", "entity", "thing", "brackets") for other in others):
                return term.roles["quoted"].strip(), others
        listing = (
            listing
            or term.has("quoted")
            or term.roles.get("connector") in ("with", "without", "no", "keep", "colon")
        )
    return "", _unquoted(terms)


def phrases_of(terms: list[Term]) -> list[Phrase]:
    phrases = [Phrase("start", "start")]
    denial = ""
    terms = [*terms, Term("", 0, 0, {"connector": "stop"})]
    for index, term in enumerate(terms):
        last = phrases[-1]
        joint = term.roles.get("connector")
        if _is_an_item(last, term):
            last.terms[-1] = replace(last.terms[-1], roles={})
        if term.has("brackets") and last.content and not last.brackets:
            last.brackets = term
        elif joint == "unneeded":
            denial = _deny_backwards(phrases)
            phrases.append(Phrase("but", "with", bool(denial), term.end))
        elif joint:
            denial = _denial_after(joint, denial, last, terms[index + 1 :])
            phrases.append(_next_phrase(last, joint, bool(denial), term.start))
        else:
            if last.brackets:
                phrases.append(last := replace(last, joint="and", terms=[], brackets=None))
            last.terms.append(term)
    return [phrase for phrase in phrases if phrase.content]


def _is_an_item(phrase: Phrase, following: Term) -> bool:
    """Whether a word such as "tables" or "managers" stands alone in a list, and so asks for something."""
    if not phrase.terms or not phrase.terms[-1].has("generic") or phrase.content:
        return False
    if following.has("brackets"):
        return phrase.link != "start" or names.is_plural(phrase.terms[-1].text)
    ends = following.roles.get("connector") in (*_LISTING, "stop", "but", "without")
    return ends and phrase.link in ("with", "keep", "has")


def _next_phrase(last: Phrase, joint: str, negated: bool, start: int) -> Phrase:
    if joint == "to" and last.joint == "keep" and not last.content:
        return replace(last, terms=[])
    if joint in _LISTING:
        # An empty phrase hands on its joint: in "with: A" and "; and A", A opens the list.
        kept = joint if last.content else last.joint
        return Phrase(kept, last.link, negated, start)
    link = {"stop": "start", "but": "with", "without": "with", "no": "with", "colon": "with"}.get(
        joint, joint
    )
    return Phrase("with" if joint == "colon" else joint, link, negated, start)


def _denial_after(joint: str, denial: str, last: Phrase, rest: list[Term]) -> str:
    """Which of "without" and "no" covers the next phrase. "No" stops at a comma, unless "or" follows."""
    if joint in ("without", "no"):
        return joint
    if joint == "comma" and denial == "no":
        ahead = (term.roles.get("connector") for term in rest)
        return denial if next((x for x in ahead if x not in (None, "comma")), None) == "or" else ""
    if joint in _LISTING or (not last.content and last.joint in ("without", "no") and joint != "stop"):
        return denial
    return ""


def _deny_backwards(phrases: list[Phrase]) -> str:
    """Read "A and B are not needed". With nothing before it, it denies what follows, as in Russian."""
    if not phrases[-1].content:
        return "without"
    for phrase in reversed(phrases):
        phrase.negated = True
        if phrase.joint not in ("and", "or"):
            break
    return ""


def _name_length(terms: list[Term]) -> int:
    """How many terms make up a name: up to a connector, but for one inside "Salt and Pepper"."""
    if terms and terms[0].has("quoted"):
        return 1
    for index, term in enumerate(terms):
        inside = term.text in ("and", "of", "&", "и") and any(
            x.text[0].isupper() for x in terms[index + 1 :][:1]
        )
        if term.has("brackets") or (term.has("connector") and not (inside or term.text.istitle())):
            return index
    return len(terms)


def _unquoted(terms: list[Term]) -> list[Term]:
    """Quotes that hold no name are read as if they were not there."""
    return [
        inner
        for term in terms
        for inner in (terms_of(term.roles["quoted"], term.start + 1) if term.has("quoted") else [term])
    ]
