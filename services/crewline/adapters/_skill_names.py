"""Names for the skills that another program offers under names of its own."""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Collection

from anyascii import anyascii

from crewline.protocol.names import NAME


def skill_names(given: Collection[str], reserved: Collection[str] = ()) -> dict[str, str]:
    """A skill's name for each given one. It does not depend on their order, and one that is valid and free stays."""
    plain = {
        name: re.sub(r"[^A-Za-z0-9_-]", "_", anyascii(name)).replace("-", "_", name[0] == "-")
        for name in given
    }
    uses = Counter(plain.values())

    def choose(name: str) -> str:
        is_free = plain[name] not in reserved and (plain[name] == name or uses[plain[name]] == 1)
        if is_free and re.fullmatch(NAME, plain[name]):
            return plain[name]
        digest = hashlib.sha256(name.encode()).hexdigest()[:8]
        return f"{plain[name][:55].lstrip('-') or 'tool'}-{digest}"

    return {name: choose(name) for name in given}
