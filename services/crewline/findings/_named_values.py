"""Finds the literals that a file gives to names such as `password` and `API_KEY`, defaults included."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .bindings import bindings, outcomes, reads_variable

_ENDING = (
    r"(?i:passw(?:or)?d|passphrase|[_.-]pass|[_.-]pwd|secret|token"
    r"|(?:api|access|secret|private|signing|encryption|fernet)[_-]?key)"
)
SECRET_NAME = re.compile(_ENDING)
_ENDS_IN_SECRET_NAME = re.compile(rf"{_ENDING}$")
# What stands between a name and its value.
_OPERATORS = (
    r"""["']?\]?\)?[ \t]{0,40}(?:(?P<fallback>\|\||\?\?|or\b|\|\s{0,9}default\()"""
    r"""|:[ \t]*(?:str|bytes|SecretStr|Final(?:\[str\])?)[ \t]*=|==|=>|[:?]=|[:=]|(?<=["']),)[ \t]{0,40}"""
)
_ASSIGNED = re.compile(_ENDING + _OPERATORS)
_QUOTED = re.compile(r"""\(?\s{0,80}[bru]?(["'])((?:(?!\1)\S){3,500})\1(?![ \t]*[+%.]|["'])""")
_BARE = re.compile(r"""()([^\s"'#]\S{2,499})[ \t]*(?:#.*|\\)?$""", re.MULTILINE)
# ${NAME:-default}, as shells and Compose have it.
_EXPANSION = re.compile(r"""\$\{(\w{1,80}):?[-=]["']?([^\s"'${}]{1,500})["']?\}""")
_DOCKER_ENV = re.compile(r"""(?m)^ENV[ \t]+(\w+)[ \t]+["']?([^\s"']+)["']?[ \t]*$""")
# In these, a value needs no quotes.
_SETTINGS = re.compile(
    r"\.(ya?ml|ini|cfg|conf|properties|sh|env)$|^\.(env|flaskenv|npmrc|pypirc)|^(credentials|Dockerfile|Makefile)"
)
# Only a lookup's second argument is a value, as in os.getenv("PASSWORD", "...").
_LOOKUP = re.compile(r"""(?i)(env\w*|env\w*\.(get|setdefault|fetch|str)|config)\(\s*["']\w*$""")


@dataclass(frozen=True)
class NamedValue:
    name: str
    value: str
    # Python's parser gives a line, and a search of the text an offset.
    line: int = 0
    offset: int = 0
    # It is used when a variable is not set.
    is_default: bool = False
    # It is a program's setting, and not a label or a message that happens to have such a name.
    is_setting: bool = False
    for_development: bool = False


def in_python(tree: ast.Module) -> Iterator[NamedValue]:
    constants = {
        node.targets[0].id: node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    for binding in bindings(tree):
        if not _ENDS_IN_SECRET_NAME.search(name := binding.name):
            continue
        is_default = reads_variable(binding.value)
        is_setting = is_default or name.isupper() or not isinstance(binding.node, ast.Dict)
        for node in outcomes(binding.value):
            literal = constants.get(node.id) if is_default and isinstance(node, ast.Name) else node
            if isinstance(literal, ast.Constant) and isinstance(value := literal.value, str | bytes):
                text = value if isinstance(value, str) else value.decode("latin-1")
                yield NamedValue(
                    name, text, literal.lineno, 0, is_default, is_setting, binding.for_development
                )


def in_text(text: str, file_name: str) -> Iterator[NamedValue]:
    is_settings = bool(_SETTINGS.search(file_name))
    for match in _ASSIGNED.finditer(text):
        value = _QUOTED.match(text, match.end()) or (is_settings and _BARE.match(text, match.end()))
        before = text[max(0, match.start() - 200) : match.start()]
        is_lookup = match[0].rstrip().endswith(",")
        if value and (not is_lookup or _LOOKUP.search(before)) and not re.search(r"\$\{\w*$", before):
            name = re.split(r"[^\w.-]", before)[-1] + re.split(r"[^\w.-]", match[0])[0]
            is_default = name.rpartition(".")[2].isupper() and (is_lookup or bool(match["fallback"]))
            yield NamedValue(name, value[2], 0, value.start(2), is_default, is_settings and name.isupper())
    for match in _EXPANSION.finditer(text):
        given_to = re.split(r"[^\w.-]", text[max(0, match.start() - 200) : match.start()].rstrip(" :=\"'"))[
            -1
        ]
        for name in filter(_ENDS_IN_SECRET_NAME.search, (given_to, match[1])):
            yield NamedValue(name, match[2], 0, match.start(2), is_default=True, is_setting=True)
    for match in _DOCKER_ENV.finditer(text) if "Dockerfile" in file_name else ():
        if _ENDS_IN_SECRET_NAME.search(match[1]):
            yield NamedValue(match[1], match[2], 0, match.start(2), is_setting=True)
