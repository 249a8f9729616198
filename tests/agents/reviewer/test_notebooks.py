import pytest

from crewline.agents import reviewer, security
from crewline.sdk.testing import run_skill
from pyenv.wheelhouse import write_files


@pytest.mark.parametrize(("agent", "skill"), [(reviewer.agent, "code-analysis"), (security.agent, "scan")])
async def test_a_notebook_of_the_projects_own_code_is_a_gap_and_an_example_is_not(agent, skill, tmp_path):
    files = {"app.py": "", "train.ipynb": "{}", "docs/tour.ipynb": "{}"}
    (gap,) = (await run_skill(agent, skill, workspace=write_files(tmp_path, files))).gaps
    assert gap.endswith(": train.ipynb (the code of a notebook is not read).")
