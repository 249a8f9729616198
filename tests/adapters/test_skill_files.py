import subprocess
import sys

import pytest

from crewline.protocol.errors import ConfigurationError, FileInvalid
from crewline.sdk.testing import run_skill
from harness.skill_folders import office, skill_md, write_files

CLEAN = "---\nname: pdf\ndescription: Fills in forms.\n---\nSteps.\n"


def described(folder):
    return {name: skill.description for name, skill in office(folder).skills.items()}


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("---", "--- \t"),
        "---\ndescription: Fills in forms.\n---",
        CLEAN.replace("Fills in", ">-\n  Fills\n  in"),
        CLEAN.replace("Fills in", "|\n  Fills\n\n  in"),
        CLEAN.replace("Fills in", "Fills\n  in"),
        CLEAN.replace("Fills in", "\n  Fills in"),
        CLEAN.replace("Fills in forms.", '"Fills in forms." # why: short'),
        CLEAN.replace("forms.", "forms. # why: short"),
        CLEAN.replace("name: pdf", "name: Another Name\nversion: 1.10\nallowed-tools: Bash(git:*) Read"),
        CLEAN.replace("name: pdf", "argument-hint: [file] [format]\nmetadata:\n  by: a team\nglobs: *.pdf"),
        CLEAN + "---\ndescription: A rule in the text.\n---\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text, tmp_path):
    assert described(write_files(tmp_path, {"pdf/SKILL.md": text.encode()})) == {"pdf": "Fills in forms."}


@pytest.mark.parametrize(
    "description",
    [
        'Use when: someone says "fill \\ it in"',
        "Triggers:\n  forms: all\n  scans",
        "Fixes issue #12 in C#",
        "`pdftk` --- for forms",
        "Füllt «Formulare» aus: 表 🙂",
    ],
)
def test_a_description_that_yaml_would_refuse_or_cut_is_read_whole(description, tmp_path):
    write_files(tmp_path, {"pdf/SKILL.md": skill_md(description).encode()})
    assert described(tmp_path) == {"pdf": " ".join(description.split())}


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (b"", ":1: it must start with a line of `---`"),
        (b"# PDF\n" + CLEAN.encode(), ":1: it must start"),
        ("\u200b".encode() + CLEAN.encode(), ":1: an invisible zero width space"),
        (b"\n---\ndescription: x\n", ":2: the front matter that starts here has no line of `---`"),
        (b"---\n---\n", ":1: the front matter has no `description`"),
        (b"---\n- a\n---\n", ":2: the front matter must be keys and values"),
        (b"---\nname: pdf\nDescripton: x\n---\n", ":3: unknown key 'Descripton'; did you mean 'description'"),
        (b"---\nname: pdf\ndescription:\n---\n", ":3: `description` must be text"),
        (b"---\nname: pdf\ndescription: [TODO]\n---\n", ":3: `description` must be text"),
        (b"---\ndescription: a: b\n  c\ndescription: d\n---\n", ":4: duplicate key 'description'"),
        (b'---\nname: pdf\ndescription: "Fills" forms\n---\n', ":3: not valid YAML"),
        (b"---\nname: pdf\ndescription: caf\xe9\n---\n", ":3: this is not UTF-8"),
        (CLEAN.encode("utf-16"), ":1: this is not UTF-8"),
        pytest.param(CLEAN.encode() + b"x" * 2**20, " is over the SKILL.md size limit", id="large"),
    ],
)
def test_a_bad_skill_is_listed_with_its_line_and_hides_no_other(text, fault, tmp_path):
    found = described(write_files(tmp_path, {"bad/SKILL.md": text, "pdf/SKILL.md": CLEAN}))
    assert found["bad"].startswith(f"Cannot be used: {tmp_path}/bad/SKILL.md{fault}")
    assert found["pdf"] == "Fills in forms."


async def test_calling_a_bad_skill_gives_its_fault_and_asks_no_model(tmp_path, model_server):
    write_files(tmp_path, {"bad/SKILL.md": "---\nname: bad\ndescription: 5\n---\n"})
    with pytest.raises(FileInvalid, match=r"bad/SKILL\.md:3: `description` must be text"):
        await run_skill(office(tmp_path), "bad", {"text": "Go"})
    assert model_server.requests == []


def test_skills_are_found_at_any_depth_and_once_each(tmp_path):
    places = ["a", ".curated/b", "plugins/x/skills/c", "a/parts/d", "Données 2.0", "node_modules/e", ".git/f"]
    root = write_files(tmp_path / "skills", {f"{place}/SKILL.md": CLEAN for place in places})
    write_files(tmp_path, {"skills/g/skill.md": CLEAN, "other/h/SKILL.md": CLEAN, "third/i/SKILL.md": CLEAN})
    links = {"0-alias": "a", "h": "../other/h", "up": "..", "loop": "loop", "a/out": "../../third"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    assert list(described(root)) == ["a", "b", "c", "d", "donnees-2-0", "g", "h"]
    assert list(described(root / "g")) == ["g"]


def test_a_shared_name_is_refused_and_each_of_its_skills_gets_a_longer_one(tmp_path):
    places = ["plugins/law/skills/review", "plugins/code/skills/review", "review", "law-review"]
    found = described(write_files(tmp_path, {f"{place}/SKILL.md": skill_md(place) for place in places}))
    refusal = found.pop("review")
    assert sorted(found.values()) == sorted(places) and found["law-review"] == "law-review"
    assert found["code-review"] == "plugins/code/skills/review"
    assert all(f"{tmp_path}/{place}/SKILL.md" in refusal for place in places[:3])
    assert all(name in refusal for name in found)


def test_a_skill_file_that_leads_out_or_lies_around_the_home_is_refused(tmp_path, monkeypatch):
    write_files(tmp_path, {"private.md": CLEAN, "skills/all/SKILL.md": CLEAN, "skills/link/x": ""})
    (tmp_path / "skills/link/SKILL.md").symlink_to(tmp_path / "private.md")
    home = write_files(tmp_path / "skills/all/home", {"apps/deployed/SKILL.md": CLEAN})
    monkeypatch.setenv("CREWLINE_HOME", str(home))
    found = described(tmp_path / "skills")
    assert list(found) == ["all", "link"]
    assert "outside the skill's folder" in found["link"] and "holds Crewline's home" in found["all"]


def test_a_missing_or_empty_folder_is_named(tmp_path):
    assert office(tmp_path).description == f"There is no SKILL.md in or below {tmp_path}."
    with pytest.raises(ConfigurationError, match="skils, which is not a folder"):
        office(tmp_path / "skils")


def test_listing_imports_no_model_library(tmp_path):
    write_files(tmp_path, {"pdf/SKILL.md": CLEAN})
    code = f"""
import sys
from crewline.adapters import make_agent
from crewline.config.configuration import AgentEntry
for keys in {{"skills": {str(tmp_path)!r}}}, {{"instructions": "Help."}}:
    print(*make_agent("x", AgentEntry(**keys)).skills)
print("pydantic_ai" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["pdf", "ask", "False"]
