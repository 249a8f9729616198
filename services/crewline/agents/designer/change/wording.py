"""Checks that the words which become a name are only a name, so that no request hides in one."""

import re

from crewline.agents.designer.change.draft import Unclear

MAX_WORDS = 4

# Each of these says something about a thing, and is not part of what it is called.
_GRAMMAR = re.compile(
    r"an?|the|this|that|these|those|it|its|they|them|their|each|every|all|any|some|both|more|many|several|multiple"
    r"|two|three|four|five|only|also|too|just|again|everywhere|instead|please|etc|and|or|but|not|never|if|unless"
    r"|when|whether|which|who|whose|where|so|because|than|then|be|are|was|were|can|cannot|should|must|will|need"
    r"|have|\w+n['’]t|with|without|except|between|like|called|named|linked|related|attached|connected|belong\w*"
    r"|calculated|computed|automatic\w*|auto-?\w+ed|hidden|read-?only|defaults|defaulting"
    r"|и|или|но|а|не|без|кроме|если|когда|чтобы|котор\w+|только|кажд\w+|несколько|вместо|автоматическ\w+"
)
# A name may end in one of these, as "paid by" and "signed up" do, or begin with one, as "on hold" does.
_AT_AN_END = re.compile(r"to|for|from|at|on|by|as|is|has|no|before|after|until|up|для|от|до|к|по|с|со")
_AMOUNT = re.compile(r"(?:default|min\w*|max\w*|over|under|above|below|up to|at least|at most|from)\s.*\d.*")


def check(name: str, said: str = "") -> str:
    """Returns `name`, or raises Unclear. Whatever `said` has in quotes is a name."""
    if re.search(rf"""["'«“‘`]{re.escape(name)}["'»”’`]""", said):
        return name
    words = name.lower().split()
    suspect = [x for x in words if _GRAMMAR.fullmatch(x) or re.search("[=<>*+,:;]", x)]
    suspect += [x for x in words[1:-1] if _AT_AN_END.fullmatch(x) or x.isdigit()]
    if suspect or len(words) > MAX_WORDS or _AMOUNT.fullmatch(name.lower()):
        word = f"{suspect[0]!r} in " if suspect and len(words) > 1 else ""
        raise Unclear(f"{word}{name!r} is not understood; if that is all one name, put it in quotes")
    return name
