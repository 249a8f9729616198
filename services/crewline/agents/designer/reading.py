"""The state of reading one request, and the methods that record what a phrase turned out to be."""

from __future__ import annotations

from dataclasses import dataclass, field

from crewline.agents.designer import hints, nouns
from crewline.agents.designer.lexicon import Term, terms_of
from crewline.agents.designer.phrases import Phrase, phrases_of
from crewline.agents.designer.wishes import TableWish, Wishes
from crewline.agents.shared.spec import names

NO_SUCH_FEATURE = "Crewline does not build this"
NOT_UNDERSTOOD = "not understood"
READ_AS_AUDIENCE = "read as who or what the app is for"


class OtherSoftware(Exception):
    """The request is for a program that is not tables behind pages."""


@dataclass
class Reading:
    """One pass over a request: the phrases still `ahead`, what has been read, and the context for the next."""

    request: str
    wishes: Wishes
    terms: list[Term]
    ahead: list[Phrase]
    # No phrase has been read yet.
    opening: bool = True
    # The request opened with something unknown, as in "a banner for my shop".
    opened_with_unknown: bool = False
    # The table that was named last, and the one whose fields or links are being listed.
    previous: str | None = None
    owner: str | None = None
    # The sentence is about each record of a table, so its nouns are tables: "each tree is in an orchard".
    in_a_rule: bool = False
    # The trades that only say who the app is for.
    trades: list[str] = field(default_factory=list)
    # Words that may change what kind of app is meant. Each is a gap, unless the request lists its tables.
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def next_connector(self) -> str:
        return self.ahead[0].connector if self.ahead and not self.ahead[0].negated else "stop"

    def is_named(self, phrase: Phrase) -> bool:
        """Whether the phrase is about a table that was named before."""
        return nouns.key_for(self.said(phrase)) in self.wishes.tables or (
            len(phrase.content) == 1 and phrase.head.table in self.wishes.tables
        )

    def owns_next_list(self, phrase: Phrase) -> bool:
        """Whether the list that follows is about this phrase. In "claims for staff, with a date" it is not."""
        is_aside = self.owner and phrase.governed_by in ("for", "to", "belongs")
        return not is_aside or self.request[phrase.end :].startswith(" with ")

    @property
    def is_a_subject(self) -> bool:
        """Whether a verb follows the phrase that is being read."""
        return self.next_connector in ("has", "belongs", "does") and not self.ahead[0].continues

    def said(self, phrase: Phrase) -> str:
        """The phrase in the user's own words, without the fillers around it."""
        return " ".join(self.request[phrase.content[0].start : phrase.content[-1].end].split())

    def add_table(self, key: str, said: str) -> str:
        self.wishes.tables.setdefault(key, TableWish(said=said))
        self.previous = key
        if said.isascii() and names.table_name(said) != names.table_name(key):
            self.wishes.report.assumed.append(f"{said}: read as {nouns.title(key)}")
        return key

    def note_provided(self, said: str) -> None:
        """Record a wish, such as a login, that every generated app meets."""
        self.wishes.report.built.append(f"{said}: part of every app")

    def note_audience(self, said: str) -> None:
        """Record words that only say who or what the app is for."""
        if (self.opening or said in self.doubts) and said.isascii():
            self.wishes.audience = said
        self.wishes.report.assumed.append(f"{said}: {READ_AS_AUDIENCE}{hints.spelling(said)}")

    def not_built(self, said: str, reason: str) -> None:
        hint = "" if reason == NO_SUCH_FEATURE else hints.spelling(said)
        reason = reason.partition(";")[0] + hint if hint else reason
        self.wishes.report.not_built.append(f"{' '.join(said.split())}: {reason}")

    def gap(self, phrase: Phrase, reason: str, start: int | None = None) -> None:
        """Report a phrase together with those that complete it, as "to customers" does "send mail"."""
        end = phrase.end
        while (
            not self.opening and self.next_connector in ("to", "for", "that") and not self.ahead[0].brackets
        ):
            end = self.ahead.pop(0).end
        self.not_built(self.request[phrase.content[0].start if start is None else start : end], reason)
        self.previous = phrase.brackets = None

    def open_brackets(self, phrase: Phrase) -> None:
        """Read the brackets in "a CRM (customers, orders)" as a list."""
        if phrase.brackets:
            opener = Term("(", phrase.brackets.start, phrase.brackets.start + 1, {"connector": "with"})
            inside = terms_of(phrase.brackets.roles["brackets"], opener.end, self.wishes.vocabulary_kinds)
            self.ahead[:0] = phrases_of([opener, *inside])
            self.previous = None
