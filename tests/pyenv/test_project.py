import pytest

from crewline import pyenv
from crewline.sdk import SkillError


def wanted(folder, *optional):
    project = pyenv.read_project(folder)
    return project.package_request(
        project.named("runtime") + project.named("group", "dev") + project.named("extra", "", *optional)
    )


def test_groups_and_extras_are_followed(project):
    more = """
        [project.optional-dependencies]
        Test = ["Project0[fast]", "in-extra"]
        fast = ["project0[test]", "speed>=2"]
        docs = ["unwanted"]
        [dependency-groups]
        dev = [{include-group = "lint"}, "in-dev"]
        lint = ["linter"]
        other = ["unwanted"]
    """
    folder = project("base[x]", "old; python_version < '3'", more=more)
    assert wanted(folder).requirements == ("base[x]", "in-dev", "linter")
    assert wanted(folder, "test").requirements == ("base[x]", "in-dev", "in-extra", "linter", "speed>=2")


def test_a_file_saved_on_windows_reads_the_same(project):
    folder = project("alpha")
    file = folder / "pyproject.toml"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert wanted(folder).requirements == ("alpha",)


@pytest.mark.parametrize(
    ("dependency", "more", "code", "cause"),
    [
        ("a", "[tool.uv.sources]\nA = {path = '../a'}", "UNSUPPORTED_PROJECT", "local path"),
        ("a", "[tool.uv.sources]\nA = {index = 'own'}", "UNSUPPORTED_PROJECT", "tool.uv.sources"),
        ("a @ file:///a", "", "UNSUPPORTED_PROJECT", "local path"),
        ("a", "requires-python = '<3'", "ENVIRONMENT_BROKEN", "needs Python <3"),
        ("a", "requires-python = 'new'", "ENVIRONMENT_BROKEN", "Python versions are not valid"),
        ("a", "[oops", "ENVIRONMENT_BROKEN", "not valid TOML"),
        ("a", "[dependency-groups]\ndev = [{include-group = 'dev'}]", "ENVIRONMENT_BROKEN", "itself"),
        ("a", "[dependency-groups]\ndev = [{include-group = 'x'}]", "ENVIRONMENT_BROKEN", "missing"),
        ("--index-url=x", "", "ENVIRONMENT_BROKEN", "not valid"),
        ("a @ https://a.invalid/a.whl\n-e.", "", "ENVIRONMENT_BROKEN", "requirement"),
        ("a @ https://a.invalid/a.whl\x1b", "", "ENVIRONMENT_BROKEN", "control character"),
        ("a @ https://a.invalid/${UV_INDEX}", "", "ENVIRONMENT_BROKEN", r"has a \$"),
    ],
)
def test_what_cannot_be_installed_rightly_is_refused_with_its_cause(project, dependency, more, code, cause):
    with pytest.raises(SkillError, match=cause) as caught:
        wanted(project(dependency, more=more))
    assert caught.value.code == code


def test_a_lock_file_cannot_pass_options_to_uv(project):
    lock = '[[package]]\nname = "a"\nversion = "1\\n-e ."\nsource = {registry = "x"}'
    with pytest.raises(SkillError, match=r"uv\.lock is not valid"):
        wanted(project("a", files={"uv.lock": lock}))
