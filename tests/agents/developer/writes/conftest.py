import sqlite3
from contextlib import closing

import httpx
import pytest
import sqlalchemy as sa

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import parse_spec
from harness.apps import api_of
from harness.postgres import new_database

SPEC = """
name: Shop
entities:
  customer:
    fields:
      name: {required: true, max_length: 20}
      email: {type: email, unique: true, label: E-mail address}
      pin: {secret: true, label: PIN}
      settings: json
      boss: {to: customer}
  courier: {fields: {name: {required: true}}}
  tag: {fields: {name: {required: true}}}
  order:
    fields:
      customer: {to: customer, required: true, on_delete: cascade}
      courier: {to: courier, on_delete: set_null}
      status: {choices: [new, paid, done], required: true, default: new, transitions: {new: [paid, done], paid: [done]}}
      notes: text
      placed: {type: date, label: Day of order}
      due: date
      tags: {many: tag, label: Stickers}
    rules: [{ordered: [placed, due]}]
  item:
    part_of: order
    fields:
      order: {to: order, required: true, on_delete: cascade}
      what: {required: true}
      price: {type: money, min: 0}
  remark: {fields: {order: {to: order, required: true, on_delete: cascade}, body: text}}
  sign_out: {fields: {name: string}}
  history_entry: {fields: {sign_out: {to: sign_out}}}
"""
# Made by another program: it gives out the keys of deleted rows again, and has a check of its own.
ADOPTED = """
CREATE TABLE customers (
  id INTEGER PRIMARY KEY, name TEXT CHECK (name != 'Nobody'), email TEXT UNIQUE, pin, settings,
  boss_id INTEGER REFERENCES customers
);
CREATE TABLE couriers (id INTEGER PRIMARY KEY, name);
CREATE TABLE orders (
  id INTEGER PRIMARY KEY, customer_id INTEGER REFERENCES customers ON DELETE CASCADE,
  courier_id INTEGER REFERENCES couriers ON DELETE SET NULL, status, notes, placed, due
);
CREATE TABLE items (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders ON DELETE CASCADE, what, price);
"""


class Shop:
    """The running app, as an admin and as the editor `clerk`, and its database as another program has it."""

    def __init__(self, api, clerk, url, kind):
        self.api, self.clerk, self.kind = api, clerk, kind
        self._engine = sa.create_engine(
            url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool
        )

    def sql(self, statement):
        with self._engine.begin() as connection:
            result = connection.exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def add(self, path, **body):
        """The new record's URL, and the record."""
        response = self.api.post(path, json=body)
        assert response.status_code == 201, response.text
        return f"{path}/{response.json()['_key']}", response.json()

    def order(self, **body):
        customer = self.add("/customers", name="Ann")[1]
        items = [{"what": "Tea", "price": "2.5"}, {"what": "Jam"}]
        return self.add("/orders", **{"customer_id": customer["id"], "items": items} | body)

    def read(self, url):
        return self.api.get(url).raise_for_status().json()

    def past(self, url):
        """Each entry's action, and its changes as (label, before, after). The newest comes first."""
        entries = self.read(f"/_history{url}")["items"]
        return [(x["action"], [(y["label"], y["before"], y["after"]) for y in x["changes"]]) for x in entries]


@pytest.fixture(scope="session")
def shop_folder(tmp_path_factory):
    write_project(parse_spec(SPEC, "spec.yaml"), folder := tmp_path_factory.mktemp("shop"))
    return folder


@pytest.fixture(scope="session", params=["sqlite", "postgresql", "adopted"])
def shop(request, app_python, shop_folder, tmp_path_factory):
    file = tmp_path_factory.mktemp("data") / "shop.db"
    url = f"sqlite:///{file}"
    if request.param == "postgresql":
        url = new_database(request.getfixturevalue("postgres_server"), "LOCALE 'C' TEMPLATE template0")
    elif request.param == "adopted":
        with closing(sqlite3.connect(file)) as connection:
            connection.executescript(ADOPTED)
    with api_of(app_python, shop_folder, DATABASE_URL=url) as api:
        user = {"username": "clerk", "password": "for this test", "role": "editor"}
        api.post("/auth/users", json=user).raise_for_status()
        headers = {"Authorization": "Bearer " + api.post("/auth/login", data=user).json()["access_token"]}
        with httpx.Client(base_url=api.base_url, headers=headers, trust_env=False, timeout=120) as clerk:
            yield Shop(api, clerk, url, request.param)
