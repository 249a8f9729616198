"""Where in its author's code an exception came from, and its traceback as text that can be shown."""

from __future__ import annotations

from collections.abc import Iterator
from traceback import TracebackException, walk_tb

from crewline.protocol import status
from crewline.protocol.errors import CrewlineError
from crewline.protocol.secret_texts import SecretTexts
from crewline.sdk._authorship import PLUMBING, AuthorsFiles

_MAX_PART_CHARACTERS = 2000


def locate(error: BaseException, authors: AuthorsFiles) -> str:
    """The file and line, as in "billing.py:12". It is empty if the author's code had no part in the exception."""
    found = ""
    for link in _causes(error):
        # The error of a nested call says where the called skill raised it.
        if isinstance(link, CrewlineError) and link.location:
            return link.location
        frames = [(frame.f_code.co_filename, line) for frame, line in walk_tb(link.__traceback__)]
        if own := [x for x in frames if x[0] in authors]:
            found = f"{own[-1][0]}:{own[-1][1]}"
            if own[-1] is frames[-1] and not isinstance(link, BaseExceptionGroup):
                break
    return found


def as_text(error: BaseException, secrets: SecretTexts, *, with_plumbing: bool = False) -> str:
    whole = TracebackException.from_exception(error, compact=True)
    waiting = [] if with_plumbing else [whole]
    while waiting:
        part = waiting.pop()
        part.stack[:] = [frame for frame in part.stack if not frame.filename.startswith(PLUMBING)]
        waiting += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    # Each frame and each message is shortened on its own, so that a long message leaves room for the frames.
    parts = (status.shortened(secrets.text(x), _MAX_PART_CHARACTERS) for x in whole.format())
    return status.shortened("".join(parts).rstrip(), status.MAX_TRACEBACK_CHARACTERS)


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The exception, and then what it wraps: a group's first member, or what it was raised `from`."""
    seen: set[int] = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        yield link
        link = link.exceptions[0] if isinstance(link, BaseExceptionGroup) else link.__cause__
