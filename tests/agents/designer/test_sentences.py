"""Requests as people type them. The expected tables are model-labelled."""

import pytest

from crewline.agents.designer.interpretation import from_request
from crewline.protocol.errors import ParameterInvalid


def facts(spec):
    """Each table, each "table.field:type", and each link as "table>other" or, to many, "table>>other"."""
    found = set(spec.entities)
    for key, entity in spec.entities.items():
        for name, field in entity.fields.items():
            link = f">{field.to}" if field.to else f">>{field.many}" if field.many else ""
            found.add(key + (link or f".{name}:{field.type}"))
    return found


# A request, the facts that its app has, and after "-" those that it must not have.
RIGHT = {
    # A compound is not read by one of its words.
    "Track loan applications: bank, amount, status (new, granted, refused)": (
        "loan_application.bank:string loan_application.amount:decimal loan_application.status:choice -loan -book"
    ),
    "a guest book with names and messages": "guest_book.name:string guest_book.message:text -book -guest",
    "Журнал для автошколы: ученики и преподаватели": "student>instructor -magazine",
    "bike repair shop": "repair>customer -order",
    "job application tracker: company, role, date applied": "job_application.date_applied:date -job",
    "event tickets with seat, price and buyer name": "event_ticket.price:decimal -ticket",
    "a tool library where members borrow tools": "loan>tool loan>member -book",
    "invoices with line items": "line_item>invoice -order",
    "lab samples and test results": "test_result>sample test_result.value:float",
    "drivers and deliveries": "delivery>driver -order",
    "cars, customers and test drives": "test_drive>car test_drive>customer",
    "a recipe manager with ingredients and tags": "recipe>>tag ingredient>recipe",
    # Links that are stated.
    "Track boats. Customers rent a boat (hourly or daily)": "rental>boat rental>customer rental.type:choice",
    "Track vans and drivers. Each van is assigned to one driver.": "van>driver -driver>van",
    "Track orchards and trees. Each tree is in one orchard.": "tree>orchard -field",
    "Each project has several tasks and each task is assigned to an employee": "task>project task>employee",
    "each student has many grades and belongs to a class": "grade>student student>class",
    "cars (make, model) and drivers (name); a car can be driven by many drivers": "car>>driver",
    "Track schools and their teachers": "teacher>school -student",
    "Log fuel purchases for each vehicle": "fuel_purchase>vehicle fuel_purchase.amount:decimal",
    # Links that the kind of app or the tables' shapes give.
    "school app with students, teachers, classes and grades": "grade>student class>teacher enrollment>class",
    "students, teachers, classes and grades": "grade>student class>teacher",
    "a salon with clients and stylists": "appointment>client appointment>stylist -service",
    "a garage with customers and jobs": "work_order>vehicle vehicle>customer -job",
    "a cleaning business with customers and jobs": "job>customer -work_order",
    "I manage a few rental properties, need tenants and leases": "lease>tenant lease>property",
    "booking system for my salon": "appointment>stylist -resource",
    "a booking system for tennis courts": "booking>tennis_court -resource",
    "beekeeping: hives, inspections, harvests": "inspection>hive harvest>hive",
    "a boat app with customers and rentals": "rental>boat rental>customer -boat>customer",
    "invoices for my freelance clients": "invoice>customer",
    "I'm a personal trainer. I need clients, sessions and payments": "session>customer payment>customer -trainer",
    "a library for our school with books, students and loans": "loan>student -member",
    "a gym with members, trainers and training sessions": "training_session>member training_session>trainer",
    "an expense tracker with categories and receipts": "receipt>expense",
    "choir with singers, rehearsals and concerts": "rehearsal>>singer",
    "car wash with customers, vehicles and washes": "wash>vehicle -car",
    "склад запчастей с поставщиками": "stock_movement>product -part",
    # Fields without brackets.
    "wine: name, vintage, bottles in stock": "wine.vintage:integer wine.bottles_in_stock:integer",
    "Track contracts, with start and end dates and value": "contract.start_date:date contract.end_date:date",
    "expense claims for staff, with amount, date and whether it was approved": (
        "expense_claim.approved:boolean expense_claim>employee -employee.amount:decimal"
    ),
    "Track laptops and who they're assigned to": "laptop.assigned_to:string",
    "tenants with a name and a tier: gold, silver or bronze": "tenant.tier:choice",
    "Boats:\n- name\n- length\n- owner\nOwners:\n- name\n- phone": "boat>owner boat.length:float owner.phone:string",
    "florist: orders, customers, delivery address": "order>customer -florist",
    "a stock app with expiry dates": "product.expiry_date:date",
    "modules (title, kind: required|optional)": "module.kind:choice",
}


@pytest.mark.parametrize("request_", RIGHT)
def test_a_request_gives_its_app_with_no_gap_and_so_does_its_bracket_form(request_):
    spec, report = from_request(request_)
    wanted = RIGHT[request_].split()
    assert {x for x in wanted if x[0] != "-"} <= facts(spec)
    assert not {x[1:] for x in wanted if x[0] == "-"} & facts(spec)
    assert report.not_built == []
    assert from_request(report.understood)[0] == spec


@pytest.mark.parametrize(
    ("request_", "gap"),
    [
        ("I want to keep track of my houseplants", "houseplants: only name, notes"),
        ("customers, appointments and heatmaps", "heatmaps: only name, notes"),
        ("Track kayaks and trips", "kayaks: only name, notes"),
        ("we rent out kayaks, need to see who has what", "Crewline does not build this"),
        (
            "HR app: employees, departments, salaries",
            "salaries: a field of departments (decimal), by a guess",
        ),
        ("Track loans", "loans: only date, notes"),
        ("Track designs and clients", "designs: only name, notes"),
        ("Учёт сделок и заявок", "tickets: not linked"),
        ("boats (name), cars (name)", 'as in "each car belongs to one boat"'),
        ("pawn shop", "pawn shop: read as any other shop"),
        ("a seed library", "seed library: read as any other library"),
        ("Track machines. Technicians fix machines", "Technicians fix machines: not understood"),
        ("members can borrow 3 books", "3 books: the number is not checked"),
        ("a CRM with custmers and ordres", 'custmers: not understood; did you mean "customers"?'),
        ("a CRM with custmers and ordres", 'ordres: not understood; did you mean "orders"?'),
        ("a resturant with guests and bookings", 'did you mean "restaurant"?'),
        ("ein CRM mit Kunden und Bestellungen", "seems to be in German"),
    ],
)
def test_what_may_be_wrong_is_a_gap(request_, gap):
    assert gap in "\n".join(from_request(request_)[1].not_built)


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ("une application pour ma boulangerie", "in French"),
        ("sistema para gestionar clientes y pedidos de mi tienda", "in Spanish"),
        ("додаток для обліку клієнтів та замовлень", "in Ukrainian"),
        ("客户管理系统", "in another language"),
        ("inventroy system", 'did you mean "inventory"?'),
    ],
)
def test_a_refusal_names_its_cause(request_, cause):
    with pytest.raises(ParameterInvalid) as caught:
        from_request(request_)
    assert cause in caught.value.message


def test_names_in_another_language_are_no_gap():
    spec, report = from_request('an app called "Die Bäckerei und das Café" with Kunden (Name, Straße, Größe)')
    assert report.not_built == [] and len(spec.entities["kunden"].fields) == 3
