"""Asks a language model from a skill, under the run's token budget. See docs/guides/models.md.

    if model.name():                                  # "provider:name", or None; cheap
        async with model.session(ctx) as chat:
            value = await chat.ask("outline", instructions, prompt, output=Outline, tools=[read], check=check)

`Chat.ask` describes its arguments. A tool or a check raises `Retry(message)` to have the model try again.
A failure is a `ModelError`: let it pass, and the engine retries those that are retryable.

Each response is saved in a checkpoint of the library's own. After a crash, a pause or a retry the skill starts
again, its tools run again, and the responses to the same requests are replayed for nothing. An error of the
skill's that is not retryable and leaves the block discards the block's responses, so that `runs retry` asks anew;
those that an approval rests on stay. So raise "the model's work was no good" inside the block, and give a nested
call that judges that work a `key` which depends on the work.

`Disclosure(ctx.workspace)` says which files may be sent. pydantic-ai is imported when the first session opens.
"""

from ._disclosure import Disclosure
from ._errors import ModelError, Retry
from ._options import Sampling
from ._remarks import Remark, Remarks, remark_on, remarks_from
from ._session import Chat, name, session

__all__ = [
    "Chat",
    "Disclosure",
    "ModelError",
    "Remark",
    "Remarks",
    "Retry",
    "Sampling",
    "name",
    "remark_on",
    "remarks_from",
    "session",
]
