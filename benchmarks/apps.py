"""Measures generated apps: requests to a CRM of 100,000 orders, and how tests grow with tables.

    PYTHONPATH=.:tests .venv/bin/python benchmarks/apps.py lists|imports|tables APP_PYTHON

APP_PYTHON is the `.venv/bin/python` of any generated app. Times are CPU seconds, so other load matters little.
"""

import os
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import httpx
import psutil
from benchmarks.speed.processes import cpu_seconds

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import Spec, catalogue
from harness.apps import api_of, succeed

ROWS = 100_000
FILL = f"""
CREATE TEMP TABLE n AS WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < {ROWS}) SELECT i FROM r;
INSERT INTO customers (name, email, address) SELECT 'Клиент ' || i, i || '@example.com', 'Street ' || i FROM n;
INSERT INTO products (name, price) SELECT 'Product ' || i, i / 100.0 FROM n WHERE i <= 1000;
INSERT INTO orders (customer_id, order_date, status) SELECT i, date('2030-01-01', (i % 700) || ' days'), 'new' FROM n;
INSERT INTO order_lines (order_id, product_id, quantity, unit_price)
SELECT i, i * k % 1000 + 1, i % 7 + 1, i * k % 1000 / 100.0 FROM n, (SELECT 1 k UNION SELECT 3);
"""
REQUESTS = [
    "/orders",
    "/orders?offset=99950",
    "/order-lines?limit=1000",
    "/customers?q=street 9999",
    "/customers?q=клиент 9999",
    "/orders?q=клиент 9999",
    "/customers?q=muller",
    "/customers?name__contains=клиент 9999",
    "/customers?q=кли&sort=_relevance",
    "/orders?sort=customer",
    "/orders?sort=-order_date",
    "/orders?sort=-total",
    "/overview",
    "/customers/export.csv",
    "/customers/export.xlsx",
]


def lists(python: str, folder: Path) -> None:
    write_project(catalogue.usual_spec("crm"), folder)
    with api_of(python, folder) as api:
        (server,) = psutil.Process().children()
        with closing(sqlite3.connect(folder / "app.db")) as connection:
            connection.executescript(FILL)

        api.get("/orders?limit=1")
        for url in REQUESTS:
            before = cpu_seconds(server)
            api.get(url, timeout=600).raise_for_status()
            print(f"{cpu_seconds(server) - before:6.2f} s  GET {url}", flush=True)


def imports(python: str, folder: Path) -> None:
    """Add customers, export them, and import the export as it is and with every row edited."""
    for count in (10_000, ROWS):
        write_project(catalogue.usual_spec("crm"), app := folder / str(count))
        with api_of(python, app) as api:
            rows = (f"Person {i},{i}@firm{i % 500}.example,030 {i},{i} Long Street\n" for i in range(count))
            _send(api, f"add {count}", "", ("name,email,phone,address\n" + "".join(rows)).encode())
            exported = api.get("/customers/export.csv").content
            _send(api, "preview of the untouched export", "/preview", exported)
            edited = exported.replace(b"Long Street", b"Short Road")
            confirm = _send(api, "preview with every row edited", "/preview", edited)["confirm"]
            _send(api, "its import", f"?confirm={confirm}", edited)


def _send(api: httpx.Client, name: str, ending: str, file: bytes) -> Any:
    (server,) = psutil.Process().children()
    before = cpu_seconds(server)
    answer = api.post(f"/customers/import{ending}", content=file, timeout=600).raise_for_status()
    print(f"{cpu_seconds(server) - before:6.2f} s  {name}", flush=True)
    return answer.json()


def tables(python: str, folder: Path) -> None:
    """Each table requires one halfway back, so references run several deep."""
    for count in (20, 200):
        entities = {}
        for n in range(count):
            parent = {"parent": {"to": f"thing {n // 2}", "required": True}} if n else {}
            entities[f"thing {n}"] = {"fields": {"name": {"required": True}, "price": "money", **parent}}
        start = sum(os.times()[:4])
        write_project(
            Spec.model_validate({"name": "Things", "entities": entities}), app := folder / str(count)
        )
        written = sum(os.times()[:4])
        succeed(python, app, "-m", "pytest", "-qq", "--tb=short")
        print(
            f"{count} tables: written in {written - start:.1f} s, tested in {sum(os.times()[:4]) - written:.1f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        {"lists": lists, "imports": imports, "tables": tables}[sys.argv[1]](
            str(Path(sys.argv[2]).absolute()), Path(name)
        )
