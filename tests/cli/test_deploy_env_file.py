import pytest

from pyenv.wheelhouse import write_files


@pytest.mark.wide
@pytest.mark.parametrize(("ignored", "said"), [(".env", True), ("", False)])
def test_deploy_says_that_an_ignored_env_file_stays_behind(stack, tmp_path, ignored, said):
    files = {".env": "DATABASE_URL=postgresql:///shop", ".gitignore": ignored, "requirements.txt": ""}
    done = stack.cli("deploy", write_files(tmp_path, files), "--name", "shop", code=2)
    assert (".env is not deployed" in done.stderr) is said
