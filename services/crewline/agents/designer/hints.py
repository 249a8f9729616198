"""Likely causes for words that were not understood: a slip in spelling, or another language."""

import difflib
import re

from crewline.agents.designer.lexicon import roles_of, stem, vocabulary, words_for
from crewline.agents.shared.spec import catalogue, names


def spelling(said: str) -> str:
    """The end of a gap's line, if an unknown word in `said` is one slip away from a known one."""
    for word in (x for x in re.findall(r"[^\W\d_]{5,}", said.lower()) if not roles_of(x)):
        known = {
            stem(x): x for x in words_for("entity", "thing", "kind", "field", "generic") if x[0] == word[0]
        }
        typed = stem(word)
        for close in difflib.get_close_matches(typed, known, cutoff=0.75):
            ratio = difflib.SequenceMatcher(None, typed, close).ratio()
            if sorted(close) == sorted(typed) or (ratio > 0.84 and abs(len(close) - len(typed)) < 2):
                meant = names.plural(known[close]) if names.is_plural(word) else known[close]
                return f'; did you mean "{meant.replace("_", " ")}"?'
    return ""


def language(request: str) -> str:
    """A gap's line, if the request seems to be in a language that is not read. Names may be in any."""
    words = re.findall(r"[^\W\d_]+", re.sub(r'\([^()]*\)|"[^"]*"|«[^«»]*»', "", request.lower()))
    unknown = [word for word in words if not roles_of(word)]
    common = {name: set(catalogue.split_words(x)) for name, x in vocabulary()["languages"].items()}
    count, name = max((sum(word in common[name] for word in unknown), name) for name in common)
    other_letters = sum(not re.fullmatch("[a-zа-яё]+", word) for word in unknown)
    if count + other_letters == 0 or len(unknown) <= len(words) / 2:
        return ""
    seems = f"to be in {name}" if count > 1 else "to be in another language"
    return f"the request seems {seems}; without a model, Crewline reads only English and Russian"
