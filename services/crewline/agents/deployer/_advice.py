"""What to tell the owner of a project that does not say how it starts. It never names a development server."""

from __future__ import annotations

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from crewline.findings import is_test_file
from crewline.pyenv import Project
from crewline.sdk import SkillError

_ENTRIES = (
    "*.py",
    "*/__init__.py",
    "*/[aw]sgi.py",
    "*/main.py",
    "*/app.py",
    "src/*/__init__.py",
    "src/*/[aw]sgi.py",
    "src/*/main.py",
    "src/*/app.py",
)
_ASSIGNED = r"^(?P<name>\w+)\s*(?::.*)?=\s*(?:\w+\.)?"
# The surest sign first. Each gives the interface that the app has.
_APPS = (
    (_ASSIGNED + r"get_wsgi_application\(", "wsgi"),
    (_ASSIGNED + r"(?:FastAPI|Starlette|Litestar|Quart)\(", "asgi"),
    (_ASSIGNED + r"Flask\(", "wsgi"),
    (_ASSIGNED + r"(?:create|make|get)_app(?:lication)?\(", ""),
    (r"^def (?P<factory>(?:create|make)_app)\((?s:.*)\b(?:Flask|FastAPI)\(", ""),
    (r"^import streamlit\b", "streamlit"),
)
# By interface and package. The first is suggested to a project that has none of them.
_SERVERS = {
    "wsgi": {
        "gunicorn": "gunicorn --bind $HOST:$PORT {app}",
        "waitress": "waitress-serve --listen $HOST:$PORT {app}",
        "uwsgi": "uwsgi --master --die-on-term --http-socket $HOST:$PORT --module {app}",
    },
    "asgi": {
        "uvicorn": "uvicorn --host $HOST --port $PORT {app}",
        "hypercorn": "hypercorn --bind $HOST:$PORT {app}",
    },
    "streamlit": {
        "streamlit": "streamlit run {file} --server.headless true --server.address $HOST --server.port $PORT"
    },
}
_FACTORY_OPTIONS = {"waitress": "--call", "uvicorn": "--factory"}


@dataclass(frozen=True)
class _App:
    file: str
    # As `module:name`.
    target: str
    is_factory: bool
    interface: str


def how_to_start(project: Project, cause: str = "") -> SkillError:
    app, packages = _find_app(project), _packages(project)
    settings, advice = {"start": "python app.py --port $PORT"}, []
    if app:
        servers = _SERVERS[app.interface]
        server = next(filter(packages.__contains__, servers), next(iter(servers)))
        settings["start"] = _command(server, app)
        advice = [] if server in packages else [f"Add {server} to the project's dependencies too."]
    if release := _release(project, app, packages):
        settings["release"] = release
    file = "pyproject.toml" if project.files.has("pyproject.toml") else "a new pyproject.toml"
    options = " ".join(f"--{key} {shlex.quote(value)}" for key, value in settings.items())
    lines = [
        f"Add this to {file}{'' if app else ', with your own command'}:",
        "",
        "  [tool.crewline.deploy]",
        *(f"  {key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()),
        '  health = "/"   # a path that answers 2xx',
        "",
        f"Or pass it: {options} --health /",
        *advice,
        "The app must listen on 127.0.0.1, on the port in $PORT.",
        "To deploy with a command of your own, as for a library: --command 'twine upload \"$ARTIFACT\"'",
    ]
    message = f"The project does not say how it starts. {cause}".strip()
    return SkillError("START_MISSING", message, suggested_fix="\n".join(lines))


def collect_static(project: Project) -> str:
    """The command that gathers a Django project's static files, if it has a place for them."""
    settings = project.files.matching("settings.py", "*/settings*.py", "*/settings/*.py")
    if project.files.has("manage.py") and any(
        re.search(
            r"(?m)^\s*STATIC_ROOT\b|(django_heroku|django_on_heroku)\.settings\(", project.files.text(x)
        )
        for x in settings
    ):
        return "python manage.py collectstatic --noinput"
    return ""


def _packages(project: Project) -> set[str]:
    """Those that a release has, as far as the project's files tell."""
    names = {str(canonicalize_name(x.requirement.name)) for x in project.runtime}
    if any(x.requirement.name.lower() == "fastapi" and x.requirement.extras for x in project.runtime):
        names.add("uvicorn")
    return names


def _find_app(project: Project) -> _App | None:
    modules = {}
    for file in project.files.matching(*_ENTRIES)[:200]:
        module = file.removeprefix("src/" if project.is_package else "").removesuffix(".py")
        module = module.removesuffix("/__init__").replace("/", ".")
        if re.fullmatch(r"[\w.]+", module) and not is_test_file(Path(file)):
            modules[file] = module, project.files.text(file)[:100_000]
    either = "asgi" if _packages(project) & {"fastapi", "starlette", "litestar", "quart"} else "wsgi"
    for pattern, interface in _APPS:
        for file, (module, text) in modules.items():
            if found := re.search(pattern, text, re.MULTILINE):
                target = f"{module}:{found[1] if found.lastgroup else ''}"
                return _App(file, target, found.lastgroup == "factory", interface or either)
    return None


def _command(server: str, app: _App) -> str:
    target = app.target
    if app.is_factory:
        option = _FACTORY_OPTIONS.get(server)
        target = f"{option} {target}" if option else f'"{target}()"'
    return _SERVERS[app.interface][server].format(app=target, file=app.file)


def _release(project: Project, app: _App | None, packages: set[str]) -> str:
    """Without its migrations an app has no tables, and may still look healthy."""
    if app and "flask-migrate" in packages and project.files.has("migrations/env.py"):
        return f"flask --app {app.target} db upgrade"
    if project.files.has("manage.py") and "flask" not in packages:
        return " && ".join(filter(None, ["python manage.py migrate --noinput", collect_static(project)]))
    return "alembic upgrade head" if project.files.has("alembic.ini") else ""
