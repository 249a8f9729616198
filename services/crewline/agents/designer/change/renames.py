"""Reads "A to B", and renames the project, an entity or a field."""

import re

from crewline.agents.designer.change import naming, wording
from crewline.agents.designer.change.draft import SpecDraft, Unclear
from crewline.agents.designer.nouns import title
from crewline.agents.shared.spec import names


def rename(draft: SpecDraft, said: str) -> None:
    if len(parts := naming.LIST.split(said)) > 1:
        for part in parts:
            rename(draft, part)
        return
    fault = Unclear('say it as "rename customers to clients"')
    for gap in reversed(list(re.finditer(r"(?i)\s(?:to|as|into|в|на)\s", said))):
        old, new = said[: gap.start()], said[gap.end() :]
        if re.fullmatch(
            r"(?i)app|project|application|приложение|проект", naming.bare(old)
        ) and not naming.find_entity(draft, old):
            draft.data["name"] = naming.bare(new)
            draft.report.built.append(f"the project is called {draft.data['name']}")
            return
        if entity := naming.find_entity(draft, old):
            _rename_entity(draft, entity, _key(names.singular(wording.check(naming.bare(new), new))))
            return
        if place := re.fullmatch(r"(?i)(.+?)(\s(?:in|on|for|of|в|у|для)\s(.+))", new):
            old, new = (old + place[2], place[1]) if naming.find_entity(draft, place[3]) else (old, new)
        try:
            entity, name = naming.locate(draft, old)[0]
        except Unclear as error:
            fault = error
            continue
        if (new := _key(wording.check(naming.bare(new), new))) in draft.fields(entity):
            raise Unclear(f"{title(entity)} have a field {new} already")
        draft.rename_field(entity, name, new)
        draft.report.built.append(f"{title(entity)}: {name} is now {new}, with its values")
        return
    raise fault


def _rename_entity(draft: SpecDraft, old: str, new: str) -> None:
    if new in draft.entities:
        raise Unclear(f"the app has {title(new)} already")
    draft.rename_entity(old, new)
    draft.report.built.append(f"{title(old)} are now {title(new)}, with their rows")
    for entity in draft.entities:
        fields = draft.fields(entity)
        if old in fields and fields[old].to == new and new not in fields:
            draft.rename_field(entity, old, new)
            draft.report.assumed.append(f"{title(entity)}: the reference {old} is now {new} too")


def _key(name: str) -> str:
    if not names.identifier(name):
        raise Unclear("the new name needs a letter or a digit")
    return "_".join(name.lower().split()) if name.isascii() else name
