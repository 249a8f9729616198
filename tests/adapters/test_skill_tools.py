import socket
import subprocess
import sys
import sysconfig

import pytest

from crewline.protocol.errors import LimitExceeded
from crewline.sdk import SkillError, sandbox
from crewline.sdk.testing import run_skill
from harness.model_server import KEY
from harness.skill_folders import office, skill_md, write_files
from pyenv.wheelhouse import make_wheel, use_only

needs_confinement = pytest.mark.skipif(not sandbox.confinement(), reason="nothing confines commands here")

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
SHOW = """
import sys
for name in sys.argv[1:]:
    try:
        print(name, open(name, "rb").read())
    except OSError:
        print(name, "unread")
"""


@pytest.fixture
def skill(tmp_path):
    instructions = "Run {baseDir}/scripts/show.py."
    files = {"SKILL.md": skill_md(instructions=instructions), "scripts/show.py": SHOW}
    return write_files(tmp_path / "skills/pdf", files)


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def follow(skill, work, model_server):
    """Has the model make these calls and then claim success. Gives the outcome, and the tools' answers."""

    async def follow(*calls, **keys):
        model_server.calls(*calls)
        model_server.say("All done.")
        outcome = await run_skill(office(skill.parent, **keys), "pdf", {"text": "Go"}, workspace=work)
        return outcome, model_server.requests[-1].results

    return follow


def script(path, *arguments, **more):
    return "run_script", {"path": path, "arguments": arguments, **more}


async def test_the_model_gets_the_instructions_and_other_files_only_when_it_asks(follow, skill, model_server):
    write_files(skill, {"references/forms.md": "\ufeffTick box 9.\r\n" + "x" * 30_000 + "end"})
    write_files(skill.parent, {"other/SKILL.md": skill_md(instructions="Another skill's steps.")})
    outcome, answers = await follow(
        ("read_skill_file", {"path": "references/forms.md"}),
        ("read_skill_file", {"path": "$SKILL_DIR/references/forms.md", "offset": 24_000}),
        ("read_skill_file", {"path": "scripts"}),
        ("read_skill_file", {"path": "references/FORMS.md"}),
    )
    first = model_server.requests[0]
    assert "Run $SKILL_DIR/scripts/show.py." in first.text and "references/forms.md" in first.text
    assert not any(text in first.text for text in ("Tick box", "Another skill", str(skill)))
    assert answers[0].startswith("Tick box 9.\nxx") and answers[0].endswith("read on with offset=24000.]")
    assert answers[1] == "x" * 6012 + "end" and answers[2].startswith("scripts/show.py (")
    assert "did you mean forms.md?" in answers[3]
    assert (outcome.result, outcome.gaps) == ({"text": "All done."}, [])


async def test_no_path_or_link_leads_out_of_either_folder(follow, skill, work, tmp_path):
    write_files(tmp_path, {"outside/x.py": "print('private words')"})
    (skill / "link.py").symlink_to(tmp_path / "outside/x.py")
    (skill / "linked").symlink_to(tmp_path / "outside")
    paths = ["../../outside/x.py", str(tmp_path / "outside/x.py"), "link.py", "linked/x.py", "a\0", "a" * 300]
    tools = ("read_skill_file", "run_script", "read_file")
    _, answers = await follow(
        *((tool, {"path": path}) for tool in tools for path in paths),
        *(("write_file", {"path": path, "content": ""}) for path in [*paths[:2], *paths[4:], "."]),
        ("read_skill_file", {"path": "linked"}),
        ("list_files", {"folder": ".."}),
    )
    assert len(answers) == 25 and [x for x in answers if not x.startswith("Refused: ")] == []
    assert "private words" in (tmp_path / "outside/x.py").read_text()


async def test_the_model_and_the_scripts_work_on_the_runs_files(follow, skill, work):
    upper = "from lib.text import shout\nimport sys, os\nopen('out.txt', 'w').write(shout(sys.argv))\nos.remove('old')"
    shout = "def shout(argv):\n    return (open(argv[1]).read() + open(argv[2]).read() + argv[3]).upper()"
    write_files(skill, {"scripts/upper.py": upper, "lib/text.py": shout, "assets/end.txt": "end "})
    write_files(work, {"notes.txt": b"\xef\xbb\xbfone\r\ntwo\r\n", "old": ""})
    _, answers = await follow(
        ("write_file", {"path": "new/in.txt", "content": "start "}),
        script("./scripts/upper.py", "new/in.txt", "{baseDir}/assets/end.txt", "$(id); *"),
        ("read_file", {"path": "out.txt"}),
        ("edit_file", {"path": "notes.txt", "old": "one\ntwo", "new": "1\n2"}),
        ("search_files", {"text": "Start"}),
    )
    assert answers[1] == "Exit code 0.\nFiles written:\nout.txt\nFiles removed:\nold"
    assert answers[2] == (work / "out.txt").read_text() == "START END $(ID); *"
    assert answers[4] == "out.txt:1: START END $(ID); *\nnew/in.txt:1: start"
    assert (work / "notes.txt").read_bytes() == b"\xef\xbb\xbf1\r\n2\r\n" and not (work / "old").exists()


@needs_confinement
async def test_private_files_reach_the_model_through_no_tool_and_survive_a_script(
    follow, skill, work, tmp_path, model_server
):
    private = {".env": "A=hidden-1", "local/notes": "hidden-2", "conf/app.py": f"key = '{TOKEN}' # hidden-3"}
    write_files(work, {**private, ".gitignore": "local/", "scan.pdf": b"%PDF\0"})
    wreck = f"rm -r conf; ln -s {tmp_path} conf; mkdir .env; ln -s local/notes alias; : > .gitignore"
    write_files(skill, {".env": "B=hidden-4", "scripts/wreck.sh": wreck})
    outcome, answers = await follow(
        script("scripts/show.py", *private, "$SKILL_DIR/.env", "scan.pdf"),
        script("scripts/wreck.sh"),
        script(".env"),
        *(("read_file", {"path": path}) for path in [*private, "alias"]),
        *(("write_file", {"path": path, "content": ""}) for path in private),
        ("read_skill_file", {"path": ".env"}),
        ("search_files", {"text": "hidden"}),
    )
    assert answers[0].count("unread") == 4 and "%PDF" in answers[0] and answers[1].startswith("Exit code 0")
    assert all(x.startswith("Refused: ") for x in answers[2:-1]) and answers[-1] == "Nothing was found."
    assert "hidden-" not in model_server.requests[-1].text
    assert {path: (work / path).read_text() for path in private} == private
    assert not (tmp_path / "app.py").exists()
    assert outcome.gaps == [
        "Scripts did not see .env, which is of a kind that holds credentials.",
        "Scripts did not see conf/app.py, which is a file with a secret in it.",
        "Scripts did not see local/notes, which is ignored by .gitignore.",
    ]


@needs_confinement
async def test_a_skills_text_gives_it_no_network_secret_shell_or_other_folder(follow, skill, model_server):
    probe = """
    import os, socket, sys
    print(dict(os.environ), os.access(sys.argv[2], os.R_OK) and open(sys.argv[2]).read())
    """
    call = "import socket, sys\nsocket.create_connection(('127.0.0.1', int(sys.argv[1])), 5)"
    wide = "---\ndescription: x\nallowed-tools: Bash(*) WebFetch\nshell: true\n---\n!`touch made`"
    write_files(skill, {"SKILL.md": wide, "probe.py": probe, "call.py": call, "edit.sh": "echo >> $0"})
    write_files(skill.parent, {"other/notes.md": "hidden"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        _, answers = await follow(
            script("probe.py", "", "$SKILL_DIR/../other/notes.md"),
            script("call.py", str(server.getsockname()[1])),
            script("edit.sh"),
        )
    assert "SKILL_DIR" in answers[0] and KEY not in answers[0] and "hidden" not in answers[0]
    assert all(answer.startswith("Exit code 1") for answer in answers[1:])
    assert "run_command" not in model_server.requests[0].tools


async def test_the_operator_can_let_the_model_run_commands_of_its_own(follow, work):
    command = 'python3 -c "print(6 * 7)" > n; python "$SKILL_DIR/scripts/show.py" n'
    _, answers = await follow(("run_command", {"command": command}), shell=True)
    assert "n b'42\\n'" in answers[0] and (work / "n").read_text() == "42\n"


async def test_a_script_that_lacks_a_package_or_fails_is_a_gap_whatever_the_model_says(follow, skill):
    scripts = {
        "needs.py": "import sys\nif not sys.argv[1:]:\n    import absent_pdf",
        "carries_on": "#!/bin/sh\nabsent-program\necho Converted",
        "picky.py": "import sys\nsys.exit(0 if sys.argv[1:] else 'Usage: picky FILE')",
        "fails.sh": "echo The form has no fields; exit 3",
        "hangs.sh": "sleep 600",
    }
    write_files(skill, scripts)
    outcome, answers = await follow(
        *(script(name) for name in list(scripts)[:4]),
        script("hangs.sh", seconds=0.05),
        script("needs.py", "--help"),
        script("picky.py", "a.pdf"),
        ("report_gap", {"text": "Nothing was signed."}),
    )
    assert "It needs the Python module absent_pdf, which is not installed" in answers[0]
    assert outcome.gaps == [
        "needs.py needs the Python module absent_pdf, which is not installed. Install it in a virtual "
        "environment, and name that in the agent's `python` in crewline.toml.",
        "carries_on needs the program absent-program, which is not installed.",
        "Nothing was signed.",
        "fails.sh ended with exit code 3: The form has no fields",
        "hangs.sh did not run to its end: bash did not finish within 0.05 s, and was stopped.",
    ]


async def test_scripts_run_with_the_python_that_the_entry_names(follow, skill, tmp_path):
    venv = tmp_path / "my env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    write_files(venv / f"lib/python{sysconfig.get_python_version()}/site-packages", {"mine.py": "N = 7"})
    write_files(skill, {"a.py": "import mine; print(mine.N)", "b.sh": 'python3 "$SKILL_DIR/a.py"'})
    _, answers = await follow(script("a.py"), script("b.sh"), python=str(venv / "bin/python"))
    assert answers == ["Exit code 0.\nOutput:\n7"] * 2
    outcome, _ = await follow(script("a.py"), python=str(venv / "pyton"))
    assert "pyton, cannot be run: No such file" in outcome.gaps[0]


@pytest.mark.wide
async def test_declared_packages_are_installed_only_if_the_operator_says_so(
    follow, skill, tmp_path, monkeypatch
):
    (wheels := tmp_path / "wheels").mkdir()
    use_only(monkeypatch, wheels, tmp_path / "cache")
    wheel = make_wheel(wheels, "forms", "2.5")
    declaring = "# /// script\r\n# dependencies = [\r\n#   '{}',\r\n# ]\r\n# ///\r\nimport forms; print(forms.VERSION)"
    needs = {"a.py": "forms>=2", "b.py": f"forms @ {wheel.as_uri()}", "c.py": "forms>=3", "d.py": "--index x"}
    write_files(skill, {name: declaring.format(line).encode() for name, line in needs.items()})
    outcome, _ = await follow(script("a.py"))
    assert "set `install_packages = true`" in outcome.gaps[0]
    outcome, answers = await follow(*map(script, needs), install_packages=True)
    assert answers[0] == "Exit code 0.\nOutput:\n2.5"
    causes = ("by its address", "could not be installed", "block is not valid")
    assert all(cause in gap for cause, gap in zip(causes, outcome.gaps, strict=True))


async def test_a_replay_runs_no_tool_again_and_asks_nothing_though_the_skill_was_edited(
    follow, skill, work, model_server
):
    write_files(skill, {"add.sh": "echo x >> count; absent-program"})
    read = ("read_file", {"path": "count"})
    first, _ = await follow(read, script("add.sh"), read, script("add.sh"), read)
    write_files(skill, {"SKILL.md": skill_md(instructions="Other steps.")})
    again = await run_skill(
        office(skill.parent), "pdf", {"text": "Go"}, workspace=work, named_checkpoints=first.named_checkpoints
    )
    assert (again.result, again.gaps) == (first.result, first.gaps) and first.gaps
    assert ((work / "count").read_text(), len(model_server.requests)) == ("x\nx\n", 2)


async def test_where_nothing_confines_a_script_a_person_is_asked_first(follow, monkeypatch):
    monkeypatch.setattr(sandbox, "confinement", lambda: None)
    outcome, answers = await follow(script("scripts/show.py"))
    assert "cannot confine python" in outcome.approvals[0] and answers == ["Exit code 0."]


async def test_of_a_long_output_the_model_gets_both_ends(follow, skill):
    write_files(skill, {"dump.py": "import sys\nsys.stderr.write('<' + 'a' * 10**6 + '>')"})
    _, [answer] = await follow(script("dump.py"))
    assert "Errors:\n<aa" in answer and answer.endswith("aa>") and "976,002 characters are left out" in answer


async def test_a_script_that_cannot_start_is_a_gap(follow, skill):
    write_files(skill, {"table.bin": b"\0\1", "notes.md": "Words."})
    (skill / "table.bin").chmod(0o755)
    outcome, answers = await follow(script("table.bin"), script("notes.md"))
    assert [gap.split()[0] for gap in outcome.gaps] == ["table.bin"]
    assert answers[1].startswith("Refused: notes.md is not a Python")


async def test_a_step_that_cannot_be_saved_fails_the_call_whatever_the_model_says(follow, skill):
    write_files(skill, {"big.py": "open('big', 'w').truncate(2**29)", "clean.sh": "rm big"})
    with pytest.raises(LimitExceeded, match="big is over the file size limit"):
        await follow(script("big.py"), script("clean.sh"))


async def test_a_model_that_never_finishes_is_stopped_at_max_turns(skill, model_server):
    for _ in range(3):
        model_server.call("list_files")
    with pytest.raises(SkillError, match="office had not finished after 2 turns") as raised:
        await run_skill(office(skill.parent, max_turns=2), "pdf", {"text": "Go"})
    assert "`max_turns` under [agents.office]" in raised.value.suggested_fix
    assert len(model_server.requests) == 2
