import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crewline.agents.designer.interpretation import from_request
from crewline.agents.shared.spec import catalogue, dump_spec, parse_spec
from crewline.protocol.errors import ParameterInvalid

CRM = "customer product order order_line"


def fields(request, entity):
    return {
        key: field.to or field.type for key, field in from_request(request)[0].entities[entity].fields.items()
    }


@pytest.mark.parametrize(
    ("request_", "entities"),
    [
        ("Create a CRM with customers, products and orders", CRM),
        ("create a crm with customers products and orders", CRM),
        ("Создать проект CRM", CRM),
        ("Создай CRM с клиентами, товарами и заказами, но без оплаты", CRM),
        ("A CRM for my dental clinic, using PostgreSQL", CRM),
        ("A CRM with no chat or billing", CRM),
        ("A CRM with login, search and Excel export", CRM),
        ("A CRM without products", "customer order"),
        ("CRM без товаров", "customer order"),
        ("A CRM, I don't need products", "customer order"),
        ("A CRM that does not have products", "customer order"),
        ("A CRM; products are not needed", "customer order"),
        ("CRM, товары не нужны", "customer order"),
        ("A CRM with everything except orders", "customer product"),
        ("A CRM without products and orders", "customer"),
        ("A CRM with only customers", "customer"),
        ("A CRM with no products, and invoices", "customer order invoice"),
        ("A CRM with contacts, companies and deals", "contact company deal"),
        ("A CRM with customers and boats", "customer boat"),
        ("A CRM (customers, deals)", "customer deal"),
        ("An app to track zeppelins (name) and their pilots", "zeppelin pilot"),
        ("Нужен склад: товары и поставщики", "product supplier stock_movement"),
        ("A shop with warehouses and products", "warehouse product order customer order_line"),
        ("A library with books and members", "book member loan"),
        ("A library for my school without members", "author book"),
        ("A booking system for boats", "customer booking boat"),
        ("Система бронирования переговорных для офиса", "customer booking room"),
        ("An online store that sells shoes", "customer category product order order_line"),
        ("An app with managers (name) and tools (name, manager)", "manager tool"),
    ],
)
def test_a_request_that_can_be_met_has_no_gaps(request_, entities):
    spec, report = from_request(request_)
    assert set(spec.entities) == set(entities.split())
    assert report.not_built == []


@pytest.mark.parametrize("kind", catalogue.kinds())
def test_every_word_for_a_kind_finds_it(kind):
    entry = catalogue.kinds()[kind]
    assert {from_request(word)[0].type for word in entry.words + entry.ambiguous} == {kind}


@pytest.mark.parametrize(
    ("request_", "gaps"),
    [
        ("A CRM with Stripe billing", ["Stripe billing"]),
        ("A CRM with Stripe payments", ["Stripe payments"]),
        ("A CRM with login, email and a React mobile app", ["email", "React mobile app"]),
        ("A CRM with heatmaps", ["heatmaps"]),
        ("A CRM. We need low stock alerts.", ["low stock alerts"]),
        ("CRM для учета клиентов и геймификация", ["геймификация"]),
        ("A CRM. Notify my team.", ["Notify my team"]),
        ("A CRM with analytics", ["analytics"]),
        ("A CRM that sends emails to customers", ["sends emails to customers"]),
        ("A CRM where customers can book", ["customers can book"]),
        ("A CRM where only admins can delete customers", ["admins can delete customers"]),
        ("A CRM with no duplicate customers", ["no duplicate customers"]),
        ("A scalable multi-tenant CRM in Django", ["scalable", "multi-tenant", "Django"]),
        ("A CRM without Streamlit", ["leaving out Streamlit"]),
        ("A CRM with login (Google, GitHub)", ["Google", "GitHub"]),
        ("A CRM with customers (name, password: text)", ["password"]),
        ("CRM с выгрузкой в Excel и рассылкой", ["рассылкой"]),
    ],
)
def test_a_feature_is_a_gap_and_never_a_table(request_, gaps):
    spec, report = from_request(request_)
    assert set(spec.entities) == set(CRM.split())
    assert [line.partition(":")[0] for line in report.not_built] == gaps


@pytest.mark.parametrize(
    "request_",
    [
        "Make a chess game",
        "A chess game with a leaderboard and users",
        "A Python library for parsing dates",
        "A library for parsing dates",
        "библиотека для парсинга дат",
        "Телеграм-бот для записи клиентов",
        "A key-value store",
        "A stock ticker",
        "A banner for my shop",
        "A CRM without customers, products or orders",
        "!!! ???",
        "() with name",
        "track 😀",
    ],
)
def test_a_request_for_something_else_is_refused_with_what_would_work(request_):
    with pytest.raises(ParameterInvalid) as caught:
        from_request(request_)
    assert "helpdesk" in caught.value.suggested_fix


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("A CRM called Salt and Pepper with orders", "Salt and Pepper"),
        ('A CRM named "A (B), without C"', "A (B), without C"),
        ("Магазин «Ромашка» с отзывами", "Ромашка"),
        ("Блог под названием Мой дневник со статьями", "Мой дневник"),
        ("Create an Acme CRM", "Acme CRM"),
        ('A CRM with "customers"', "CRM"),
    ],
)
def test_the_name_is_taken_as_written(request_, name):
    assert from_request(request_)[0].name == name


def test_inline_fields_get_the_types_given_or_suggested():
    request = (
        "boats (name, length, seats int, status: free|rented, bought on, owner, fee: money), owners (name)"
    )
    assert fields(request, "boat") == {
        "name": "string",
        "length": "float",
        "seats": "integer",
        "status": "choice",
        "bought_on": "date",
        "owner": "owner",
        "fee": "decimal",
    }


def test_a_field_named_after_its_own_table_is_not_a_reference():
    assert fields("quotes (quote, year)", "quote") == {"quote": "string", "year": "integer"}


def test_russian_inline_fields():
    request = "учёт с тракторами (марка, год, цена)"
    assert fields(request, "тракторы") == {"марка": "string", "год": "integer", "цена": "decimal"}


def test_fields_and_links_in_prose():
    request = "Customers have a shoe size. Each customer has many boats."
    assert fields(request, "customer")["shoe_size"] == "string"
    assert fields(request, "boat")["customer"] == "customer"


def test_leaving_out_products_says_what_else_goes():
    _, report = from_request("A CRM without products")
    assert "order lines: left out too, because they need products" in report.assumed
    assert fields("A CRM without products", "order")["amount"] == "decimal"


def test_a_long_request_is_refused_by_the_limit():
    with pytest.raises(ParameterInvalid, match="4,000 characters"):
        from_request("a CRM " * 1000)


PIECES = st.sampled_from(
    [
        *[
            "CRM",
            "shop",
            "library",
            "booking",
            "customers",
            "order",
            "boats",
            "login",
            "email",
            "name",
            "tables",
            "only",
            "can",
            "called",
        ],
        *[
            "with",
            "and",
            "without",
            "no",
            "for",
            "to",
            "that",
            "have",
            "track",
            ",",
            ".",
            ":",
            "(",
            ")",
            '"',
            "клиентами",
            "без",
            "для",
            "не",
            "нужны",
        ],
        "(name, size: x|y)",
        "(id)",
        "(:, _)",
    ]
)


@pytest.mark.wide
@settings(max_examples=200)
@given(st.lists(PIECES, max_size=6), st.lists(PIECES | st.text(max_size=4), max_size=6))
def test_any_request_is_refused_or_gives_a_valid_spec_and_accounts_for_a_strange_word(before, after):
    try:
        spec, report = from_request(" ".join(["A CRM", *before, "zorblat", *after]))
    except ParameterInvalid:
        return
    assert parse_spec(dump_spec(spec), "spec.yaml") == spec
    assert "zorblat" in f"{spec.name} {report}".lower()
    assert from_request(report.understood)[0] == spec
