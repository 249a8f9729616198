"""Takes the project's name out of a request, and groups the rest into phrases."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from crewline.agents.designer.lexicon import Term, is_russian, terms_of
from crewline.agents.shared.spec import names

LIST_CONNECTORS = ("and", "or", "comma")
_STOP = Term("", 0, 0, {"connector": "stop", "mark": ""})
_FILLER_ROLES = ("filler", "generic", "log", "self", "modal", "only", "nothing_else")
_CONTENT_ROLES = ("entity", "kind", "feature", "provided", "other_software")


@dataclass
class Phrase:
    """The terms between two connectors, such as "product reviews" in "orders and product reviews, but no tags".

    `connector` is the one just before it. `governed_by` is the one that opened its list: in "with A, B and C"
    that is "with" for all three. `brackets` is the bracketed text after it, and `verb` the verb before it.
    """

    connector: str
    governed_by: str
    negated: bool = False
    start: int = 0
    terms: list[Term] = field(default_factory=list)
    brackets: Term | None = None
    verb: Term | None = None
    # It has the subject of the clause before it, as in "... and belongs to a class".
    continues: bool = False

    @property
    def content(self) -> list[Term]:
        """The terms that ask for something."""
        return [x for x in self.terms if not x.has(*_FILLER_ROLES) or x.has(*_CONTENT_ROLES)]

    @property
    def is_statement(self) -> bool:
        """Whether it says what someone does, as in "members can swap rooms" and "staff fix machines"."""
        first, *rest = self.content
        has_modal = rest and any(
            x.has("modal") and first.start < x.start < rest[-1].start for x in self.terms
        )
        has_subject = first.table and names.is_plural(first.text) and not first.has("domain")
        return bool(has_modal or (has_subject and not all(x.table and x.is_many for x in rest)))

    @property
    def is_each(self) -> bool:
        return any(term.has("each") for term in self.terms[:2])

    @property
    def russian(self) -> bool:
        return any(is_russian(term.text) for term in self.terms)

    @property
    def head(self) -> Term:
        """The main noun: last in English, first in Russian."""
        return self.content[0 if self.russian else -1]

    @property
    def end(self) -> int:
        return (self.brackets or self.terms[-1]).end


def take_name(request: str, kinds: tuple[str, ...]) -> tuple[str, list[Term]]:
    """The name that the request gives, if any, and its other terms."""
    terms = terms_of(request, 0, kinds)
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
        listing |= term.has("quoted") or term.connector in ("with", "without", "no", "keep", "colon")
    return "", _unquoted(terms)


def phrases_of(terms: list[Term]) -> list[Phrase]:
    phrases = [Phrase("start", "start")]
    negation = ""
    terms = [*terms, _STOP]
    for index, term in enumerate(terms):
        last, following = phrases[-1], terms[index + 1 : index + 2] or [_STOP]
        if _is_a_noun(term, last, following[0]):
            term = replace(
                term, roles={x: term.roles[x] for x in ("entity", "thing", "shape") if x in term.roles}
            )
        if term.has("brackets") and last.content and not last.brackets:
            last.brackets = term
        elif term.connector == "unneeded":
            negation = _negate_preceding(phrases)
            phrases.append(Phrase("but", "with", bool(negation), term.end))
        elif term.has("verb") and _is_a_subject(last) and not following[0].connector:
            phrases.append(Phrase("does", "does", False, term.start, verb=term))
        elif term.connector:
            negation = _negation_after(term.connector, negation, last, terms[index + 1 :])
            phrases.append(_next_phrase(last, term.connector, bool(negation), term.start))
        else:
            if last.brackets:
                phrases.append(last := replace(last, connector="and", terms=[], brackets=None))
            last.terms.append(term)
    return [phrase for phrase in phrases if phrase.content]


def _is_a_noun(term: Term, phrase: Phrase, following: Term) -> bool:
    """Whether a word that mostly asks for nothing names records here: "loan applications", "guests and tables"."""
    if not term.has("generic", "filler", "log", "connector") or term.has("mark"):
        return False
    before = phrase.content[-1:]
    if term.has("log"):
        return bool(before) and not before[0].table and not before[0].has("kind", "domain")
    many = names.is_plural(term.text) and not term.has("idle_plural")
    if following.has("brackets") and not term.connector:
        return many or (not before and phrase.governed_by != "start")
    if term.has("generic") and (
        phrase.is_each or (term.roles.get("shape") == "event" and before and following.has("generic"))
    ):
        return not any(x.has("kind") for x in before) and not term.has("filler")
    if term.roles.get("shape") == "item" and following.has("kind", "shape"):
        return True  # As in "a tool library".
    if not following.connector or (term.connector and not term.table):
        return False
    if many:
        return (
            bool(before or term.table)
            or phrase.governed_by == "keep"
            or following.connector in (*LIST_CONNECTORS, "stop")
        )
    is_listed = phrase.governed_by in ("with", "has") and following.connector in (
        *LIST_CONNECTORS,
        "stop",
        "but",
        "without",
    )
    return term.has("generic") and not term.has("filler") and is_listed and not before


def _is_a_subject(phrase: Phrase) -> bool:
    """Whether a verb may follow: after "customers" and "each customer", but not after "customer"."""
    if not phrase.content or phrase.negated or phrase.head.roles.get("shape") != "person":
        return False
    return (
        phrase.head.is_many
        or phrase.is_each
        or any(x.has("modal") or x.text in ("a", "A") for x in phrase.terms)
    )


def _next_phrase(last: Phrase, connector: str, negated: bool, start: int) -> Phrase:
    if connector == "to" and last.connector in ("keep", "belongs") and not last.content:
        return replace(last, terms=[])
    if connector in LIST_CONNECTORS:
        # An empty phrase hands on its connector: in "with: A" and "; and A", A opens the list.
        return (
            Phrase(connector, last.governed_by, negated, start)
            if last.content
            else replace(last, negated=negated, terms=[])
        )
    governs_as = {"stop": "start", "but": "with", "without": "with", "no": "with", "colon": "with"}
    keeps = connector == "colon" and last.governed_by == "keep" and not last.content
    continues = (
        connector in ("has", "belongs")
        and last.connector in LIST_CONNECTORS
        and not (last.content or last.is_each)
    )
    return Phrase(
        connector,
        "keep" if keeps else governs_as.get(connector, connector),
        negated,
        start,
        continues=continues,
    )


def _negation_after(connector: str, negation: str, last: Phrase, rest: list[Term]) -> str:
    """Which of "without" and "no" covers the next phrase. "No" stops at a comma, unless "or" follows."""
    if connector in ("without", "no"):
        return connector
    if connector == "comma" and negation == "no":
        ahead = (term.connector for term in rest)
        return negation if next((x for x in ahead if x not in (None, "comma")), None) == "or" else ""
    if connector in LIST_CONNECTORS or (
        not last.content and last.connector in ("without", "no") and connector != "stop"
    ):
        return negation
    return ""


def _negate_preceding(phrases: list[Phrase]) -> str:
    """Read "A and B are not needed". With nothing before it, it denies what follows, as in Russian."""
    if not phrases[-1].content:
        return "without"
    for phrase in reversed(phrases):
        phrase.negated = True
        if phrase.connector not in ("and", "or"):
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
