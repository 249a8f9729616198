"""Labels as they are typed in the search box: order=42 customer=Ann Lee note="a b=c"."""

from __future__ import annotations

import re

from crewline.protocol.errors import ParameterInvalid

_MAX_CHARACTERS = 2000
# A value runs up to the next key. In double quotes it is exact, and a quote within it is doubled.
_PAIR = re.compile(r'([^\s=]++)\s*+=\s*+(?:"((?:[^"]|"")*+)"|(.*?))(?:,?\s++(?=[^\s=]++\s*+=)|\Z)', re.DOTALL)


def parse_labels(text: str) -> dict[str, str]:
    if len(text) > _MAX_CHARACTERS:
        raise ParameterInvalid(f"a search by label is at most {_MAX_CHARACTERS:,} characters")
    labels: dict[str, str] = {}
    position = 0
    while position < len(text):
        if not (found := _PAIR.match(text, position)):
            raise ParameterInvalid("write a label as KEY=VALUE, such as order=42")
        if found[1] in labels:
            raise ParameterInvalid(
                f"a run has one value for the label {found[1]!r}; search for one at a time"
            )
        labels[found[1]] = found[3] if found[2] is None else found[2].replace('""', '"')
        position = found.end()
    return labels


def format_label(key: str, value: str) -> str:
    is_plain = value == value.strip() and not {"=", '"'} & set(value)
    return f"{key}={value}" if is_plain else '{}="{}"'.format(key, value.replace('"', '""'))
