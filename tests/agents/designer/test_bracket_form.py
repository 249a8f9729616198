import pytest

from crewline.agents.designer.interpretation import from_request
from crewline.agents.shared.spec import catalogue


@pytest.mark.parametrize(
    "request_",
    [
        *(kind.words[0] for kind in catalogue.kinds().values()),
        "A CRM without products",
        "A shop with orders (customer, total: money required), products (name)",
        "A CRM for my gym with members and classes",
        "zeppelins with comments",
        'Магазин «Ро"машка» с клиентами (имя, телефон) и тракторами (марка, статус: новый|старый)',
        "check-ins (code unique required, board (bed and breakfast, half board), photo: text)",
    ],
)
def test_the_form_gives_the_same_spec_and_the_same_form(request_):
    spec, report = from_request(request_)
    again, second = from_request(report.understood)
    assert (again, second.understood, second.not_built) == (spec, report.understood, [])


def test_the_form_shows_types_and_links():
    assert from_request("Track vans: plate, bought on, price. Each van has one driver")[1].understood == (
        'app called "Vans" with exactly:\n'
        "  vans (plate, bought on: date, price: money, driver: drivers),\n"
        "  drivers (name, email: email, phone, notes: text)"
    )


def test_an_edited_form_is_built_as_it_stands():
    form = from_request("a CRM")[1].understood
    kept = [line for line in form.splitlines() if "order lines" not in line]
    edited = (
        "\r\n".join(kept).replace("customer: customers, ", "") + "\r\n  clients (name, tier: a|b), suppliers"
    )
    spec, report = from_request(edited)
    assert list(spec.entities) == ["customer", "product", "order", "client", "supplier"]
    assert "customer" not in spec.entities["order"].fields
    assert spec.entities["order"].fields["status"].transitions
    assert report.not_built == []


@pytest.mark.parametrize(
    ("added", "gap"),
    [
        ("boats (name, owner: skippers)", "skippers"),
        ("and send reminders", "send reminders"),
        ("boats (name, length", "boats"),
        ("(name)", "(name)"),
    ],
)
def test_an_edit_that_is_not_understood_is_a_gap(added, gap):
    _, report = from_request(f"app with exactly: cars (name), {added}")
    assert gap in "\n".join(report.not_built)
