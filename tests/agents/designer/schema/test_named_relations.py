import pytest

from crewline.protocol.errors import ParameterInvalid
from harness.schemas import read, settings, shape_of_spec

TABLES = """
CREATE TABLE users (id serial PRIMARY KEY);
CREATE TABLE categories (id serial PRIMARY KEY);
CREATE TABLE "SalesRegion" (region_code text PRIMARY KEY);
CREATE TABLE shop_carts (id uuid PRIMARY KEY);
"""
BEES = """
CREATE TABLE keepers (id serial PRIMARY KEY, name text NOT NULL);
CREATE TABLE hives (id serial PRIMARY KEY, keeper_id integer NOT NULL, parent_id integer);
CREATE TABLE hives_keepers (hive_id integer NOT NULL, keeper_id integer NOT NULL);
CREATE INDEX ON hives (keeper_id);
"""


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ("user_id bigint", "users"),
        ('"CategoryID" int', "categories"),
        ("categoryid int", "categories"),
        ("id_category int", "categories"),
        ("main_category_id int NOT NULL DEFAULT 0", "categories"),
        ("approved_by int", "users"),
        ("region_code varchar(9)", "SalesRegion"),
        ("cart_id uuid", "shop_carts"),
        ("parent_id int", "shop_orders"),
        ("user_id text", None),
        ("telegram_user_id bigint", None),
        ("user_id int, user_type text", None),
        ("user_id int REFERENCES elsewhere", None),
        ("user_count int", None),
        ("paid int", None),
    ],
)
def test_a_column_that_is_named_after_a_table_is_offered(columns, target):
    _, report = read(f"{TABLES} CREATE TABLE shop_orders (id serial PRIMARY KEY, {columns});", "PostgreSQL")
    name = "shop_orders." + columns.split()[0].strip('"')
    assert report.link_offers == ({name: target} if target else {})


def test_nothing_is_linked_until_the_user_agrees():
    spec, report = read(BEES, "PostgreSQL")
    assert not any(x.to for entity in spec.entities.values() for x in entity.fields.values())
    assert any("--link" in x and "hives.keeper_id to keepers" in x for x in report.assumed)
    assert report.not_built == []


def test_an_agreed_relation_is_a_reference_that_asks_nothing_of_the_database():
    spec, report = read(BEES, "PostgreSQL", links=["Hives.keeper_id"])
    expected = {"type": "reference", "to": "keepers", "required": True, "foreign_key": False}
    assert settings(spec, "hives", "keeper_id") == expected
    assert list(report.link_offers) == ["hives.parent_id", "hives_keepers.hive_id", "hives_keepers.keeper_id"]
    assert shape_of_spec(spec) == shape_of_spec(read(BEES, "PostgreSQL")[0])
    assert [x.index for x in spec.entities["hives"].rules] == [["keeper_id"]]


def test_a_table_of_two_agreed_relations_is_a_link():
    spec, report = read(BEES, "PostgreSQL", links=["all"])
    assert spec.entities["hives_keepers"].link and not report.link_offers


def test_a_relation_that_is_not_on_offer_is_refused():
    with pytest.raises(ParameterInvalid, match=r"did you mean 'hives\.keeper_id'"):
        read(BEES, "PostgreSQL", links=["hives.keper_id"])
