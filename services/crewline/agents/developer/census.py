"""Counts what a written app holds, by reading its source."""

import ast
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, Field

_METHODS = ("get", "post", "put", "patch", "delete")
_NO_PAGE = "pages/__init__.py"
_FOR_EACH_TABLE = ("backend/routing.py", "backend/spreadsheets/routes.py")


class Route(BaseModel):
    method: str = Field(description="The HTTP method, in capitals")
    path: str = Field(description="The path, with {key} for a record's key")
    status: int = Field(description="The status of a success")
    summary: str = Field(description="What the route does")


class Census(BaseModel):
    tables: int = Field(description="Tables in the models")
    endpoints: int = Field(description="Routes of the API, /health included")
    pages: int = Field(description="Streamlit pages, the overview included")
    lines_of_code: int = Field(description="Lines of Python that are not blank, tests included")
    routes: list[Route] = Field(description="Each endpoint")


def take_census(folder: Path, paths: list[str]) -> Census:
    sources = {path: (folder / path).read_text(encoding="utf-8") for path in paths if path.endswith(".py")}
    backend = {path: ast.parse(text) for path, text in sources.items() if path.startswith("backend/")}
    routes: list[Route] = []
    for path, module in backend.items():
        if prefix := _argument_of(module, "TableApi", "path"):
            routes += (route for x in _FOR_EACH_TABLE for route in _routes(backend[x], prefix))
        elif path not in _FOR_EACH_TABLE:
            routes += _routes(module, _argument_of(module, "APIRouter", "prefix"))
    return Census(
        tables=sum(
            path.startswith("backend/models/") and "__tablename__" in sources[path] for path in backend
        ),
        endpoints=len(routes),
        pages=sum(path == "app.py" or path.startswith("pages/") for path in sources.keys() - {_NO_PAGE}),
        lines_of_code=sum(bool(line.strip()) for text in sources.values() for line in text.split("\n")),
        routes=routes,
    )


def _routes(module: ast.Module, prefix: str) -> Iterator[Route]:
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef)]
    for node in (*functions, *(inner for function in functions for inner in function.body)):
        match node:
            case ast.FunctionDef(decorator_list=[ast.Call(func=ast.Attribute(attr=method)) as call]) if (
                method in _METHODS
            ):
                yield Route(
                    method=method.upper(),
                    path=prefix + ast.literal_eval(call.args[0]).replace(":path}", "}"),
                    status=int(_argument(call, "status_code", "200")),
                    summary=(ast.get_docstring(node) or "").partition("\n")[0],
                )


def _argument_of(module: ast.Module, called: str, name: str) -> str:
    for node in module.body:
        match node:
            case ast.Assign(value=ast.Call(func=ast.Name(function)) as call) if function == called:
                return _argument(call, name, "")
    return ""


def _argument(call: ast.Call, name: str, default: str) -> str:
    return next((str(ast.literal_eval(x.value)) for x in call.keywords if x.arg == name), default)
