"""The state of reading one request, and the ways in which a phrase is put on record."""

from __future__ import annotations

from dataclasses import dataclass

from crewline.agents.designer import nouns
from crewline.agents.designer.lexicon import Term, terms_of
from crewline.agents.designer.phrases import Phrase, phrases_of
from crewline.agents.designer.wishes import TableWish, Wishes
from crewline.agents.shared.spec import names

NO_SUCH_FEATURE = "Crewline does not build this"
NOT_UNDERSTOOD = "not understood"


class OtherSoftware(Exception):
    """The request is for a program that is not tables behind pages."""


@dataclass
class Reading:
    request: str
    wishes: Wishes
    ahead: list[Phrase]
    # No phrase has been read yet.
    opening: bool = True
    # The request opened with something unknown, as in "a banner for my shop".
    opened_strangely: bool = False
    # The table of the last phrase, and the one whose fields or links are being listed.
    previous: str | None = None
    owner: str | None = None
    # In "a recipe app with cooks", the cooks belong to the app and not to a recipe.
    owner_names_the_app: bool = False

    def said(self, phrase: Phrase) -> str:
        return " ".join(self.request[phrase.content[0].start : phrase.content[-1].end].split())

    def add_table(self, key: str, said: str) -> str:
        self.wishes.tables.setdefault(key, TableWish())
        self.previous = key
        if said.isascii() and names.table_name(said) != names.table_name(key):
            self.wishes.report.assumed.append(f"{said}: read as {nouns.title(key)}")
        return key

    def provided(self, said: str) -> None:
        self.wishes.report.built.append(f"{said}: part of every app")

    def setting(self, said: str) -> None:
        if self.opening and said.isascii():
            self.wishes.setting = said
        self.wishes.report.assumed.append(f"{said}: read as who or what the app is for; it changes no table")

    def not_built(self, said: str, reason: str) -> None:
        self.wishes.report.not_built.append(f"{' '.join(said.split())}: {reason}")

    def gap(self, phrase: Phrase, reason: str, start: int | None = None) -> None:
        """Report a phrase together with those that complete it, as "to customers" does "send mail"."""
        end = phrase.end
        while not self.opening and self.ahead and self.ahead[0].joint in ("to", "for", "that"):
            if self.ahead[0].brackets or self.ahead[0].negated:
                break
            end = self.ahead.pop(0).end
        self.not_built(self.request[phrase.content[0].start if start is None else start : end], reason)
        self.previous = None

    def open_brackets(self, phrase: Phrase) -> None:
        """Read the brackets in "a CRM (customers, orders)" as a list."""
        if phrase.brackets:
            opener = Term("(", phrase.brackets.start, phrase.brackets.start + 1, {"connector": "with"})
            self.ahead[:0] = phrases_of([opener, *terms_of(phrase.brackets.roles["brackets"], opener.end)])
