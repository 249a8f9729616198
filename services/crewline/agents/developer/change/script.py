"""Writes a planned migration as Python, and the steps that it calls."""

from collections.abc import Sequence

from crewline.agents.developer.change.history import Place
from crewline.agents.developer.change.layout import tidied
from crewline.agents.developer.change.pairing import Version
from crewline.agents.developer.change.plans import Plan
from crewline.agents.shared.spec import names
from crewline.agents.shared.spec.rendering import environment, quoted

_PACKAGE = "crewline.agents.developer"


def migration(
    place: Place, up: Plan, down: Plan, old: Version, new: Version, style: Sequence[str]
) -> tuple[str, str]:
    """The file's name and text."""
    first, *others = up.summary or ["update the constraints"]
    title = f"{first[0].upper()}{first[1:].partition(';')[0].partition(', set to')[0]}{', and more' * bool(others)}."
    imports = "\n".join(dict.fromkeys([*new.database.imports, *old.database.imports]))
    template = environment(_PACKAGE).get_template("change/migration.py.jinja")
    text = template.render(title=quoted(title)[1:-1], imports=imports, place=place, up=up, down=down)
    name = f"{place.revision}_{names.identifier(title)}.py"
    return name, tidied(text, style)


def steps() -> dict[str, str]:
    """The package migrations/steps, by path. Its templates are formatted as they stand."""
    templates = environment(_PACKAGE)
    found = (name for name in templates.list_templates() if name.startswith("change/steps/"))
    # Without the outer one, mypy would know the steps by two names.
    files = {"migrations/__init__.py": ""}
    for name in found:
        path = name.replace("change/", "migrations/").removesuffix(".jinja")
        files[path] = templates.get_template(name).render(own_prefix=names.OWN_PREFIX)
    return files
