"""Python projects of any layout, and environments for them. docs/crew/tester.md says what is read and cached.

    project = await load_project(ctx, "path/in/workspace")
    project.folder, project.name, project.python, project.is_package
    project.runtime, project.declared    # Declared: .requirement, .file, .kind, .name

    async with suite_environment(ctx, project) as (environment, suite):
        await environment.run(suite.command, cwd=suite.folder, env=suite.env)

    async with runtime_environment(ctx, project) as environment:
        environment.distributions()      # Distribution: .name, .version, .modules, .requires

    wheel = await build_wheel(ctx, project, out) if project.is_package else None
    python = await install_release(ctx, project, lasting_folder, wheel)
    await lock(ctx, project.folder)

    async with script_environment(ctx, ScriptNeeds.of(source)) as (python, folders):   # PEP 723
        await ctx.run([python, script], read=folders)

`find_project` and `read_project` are the half of `load_project` that runs no code. The project's code may
write the workspace; `async with restored(ctx.workspace)` undoes that. Failures are SkillErrors:
ENVIRONMENT_BROKEN (with `details["conflict"]`, the resolver's explanation, if requirements contradict each
other), INDEX_UNREACHABLE, UNSUPPORTED_PROJECT, FILE_NOT_FOUND, FILE_INVALID and PARAMETER_INVALID.

One rule keeps projects apart. A command that may write the shared package cache, or that knows the
index's credentials, never runs code from a project or from a package.
"""

from ._build import build_wheel, load_project
from ._environment import Distribution, Environment
from ._files import table
from ._installs import install_release, prepare_suite, runtime_environment, suite_environment
from ._layouts import find_project, read_project
from ._listings import Declared, Listing
from ._lock import lock
from ._project import Project
from ._pythons import Python
from ._scripts import ScriptNeeds, script_environment
from ._settings import coverage_settings, pytest_settings
from ._sources import imports_of, parse_source, python_files
from ._suite import Suite, load_suite
from ._trees import restored

__all__ = [
    "Declared",
    "Distribution",
    "Environment",
    "Listing",
    "Project",
    "Python",
    "ScriptNeeds",
    "Suite",
    "build_wheel",
    "coverage_settings",
    "find_project",
    "imports_of",
    "install_release",
    "load_project",
    "load_suite",
    "lock",
    "parse_source",
    "prepare_suite",
    "pytest_settings",
    "python_files",
    "read_project",
    "restored",
    "runtime_environment",
    "script_environment",
    "suite_environment",
    "table",
]
