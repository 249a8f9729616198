import json

import pytest

from crewline.agents.designer.change.skills import revised
from crewline.agents.shared.spec import dump_spec, parse_spec
from crewline.protocol.errors import ParameterInvalid

SPEC = """\
# Ours
name: Shop
entities:
    # People
    customer:
        display: name
        fields:
            name: {required: true}   # in full
            phone:
            notes: text
            # How we reach them
            email:
                type: email
        rules:
        -   index: [phone, name]
        -   index: [email]

    # Things
    product:
        fields: {name: string, price: money}
    order:
        fields:
            customer: {to: customer}
            status: {choices: [new, paid], required: true, default: new, transitions: {new: [paid]}}
            notes: text
            total: {compute: sum(order_line.amount)}
    order_line:
        part_of: order
        fields:
            order: {to: order, required: true, on_delete: cascade}
            product: {to: product}
            price: {type: money, copy_from: product.price}
            amount: {compute: 2 * price}
# The end
"""
OLD = parse_spec(SPEC, "spec.yaml")


def changed(sentence, text=SPEC):
    text, report = revised(text, sentence, OLD)
    return parse_spec(text, "spec.yaml").entities, report


def fields(entities):
    return {f"{key}.{name}:{x.type}" for key, entity in entities.items() for name, x in entity.fields.items()}


SUPPLIERS = {
    "supplier.name:string",
    "supplier.email:email",
    "supplier.phone:string",
    "product.supplier:reference",
}


@pytest.mark.parametrize(
    ("sentence", "difference"),
    [
        ("add suppliers", SUPPLIERS),
        ("Пожалуйста, добавь поставщиков.", SUPPLIERS),
        ("add a birthday to customers", {"customer.birthday:date"}),
        ("clients have a birthday", {"customer.birthday:date"}),
        ("добавь клиентам дату рождения", {"customer.дата рождения:date"}),
        ("add a fee to orders and products", {"order.fee:decimal", "product.fee:decimal"}),
        ("add boats (length, customer)", {"boat.length:float", "boat.customer:reference"}),
        ("add a deposit to customers", {"customer.deposit:decimal"}),
        (
            "add inspections with a note, result and fee, linked to an order",
            {f"inspection.{x}" for x in ("note:text", "result:string", "fee:decimal", "order:reference")},
        ),
        ("add a zeppelins table", {"zeppelin.name:string", "zeppelin.notes:text"}),
        (
            "add replies to products",
            {
                "reply.product:reference",
                "reply.written_by:string",
                "reply.body:text",
                "reply.written_at:datetime",
            },
        ),
        ("add tags to products", {"tag.name:string", "product.tags:many"}),
        ('add a "VIP" flag to customers', {"customer.vip:boolean"}),
        ("add a status reason to orders", {"order.status_reason:string"}),
        ("add a tier with values gold and silver to customers", {"customer.tier:choice"}),
        ("добавь склады", {"warehouse.name:string", "warehouse.address:string"}),
        ("change the name of products to text", {"product.name:string", "product.name:text"}),
        ("link products to customers", {"product.customer:reference"}),
        ("remove notes from orders", {"order.notes:text"}),
        ("убери заметки из заказов", {"order.notes:text"}),
        (
            "drop the product's name and add size: integer to products",
            {"product.name:string", "product.size:integer"},
        ),
        ("remove amount", {"order_line.amount:decimal", "order.total:decimal"}),
        ("rename phone to mobile in customers", {"customer.phone:string", "customer.mobile:string"}),
    ],
)
def test_a_sentence_changes_just_what_it_names(sentence, difference):
    entities, report = changed(sentence)
    assert fields(entities) ^ fields(OLD.entities) == difference
    assert report.built and not report.not_built


def test_all_else_in_the_file_stays_as_it_was_typed():
    sentence = "remove notes and phone from customers; add a birthday to customers; rename products to goods"
    expected = SPEC
    for old, new in {
        "            phone:\n            notes: text\n": "",
        "type: email\n": "type: email\n            birthday: {type: date}\n",
        "        -   index: [phone, name]\n": "",
        "    product:\n        fields": "    good:\n        was: product\n        fields",
        "product: {to: product}": "good: {to: good, was: product}",
        "product.price": "good.price",
    }.items():
        expected = expected.replace(old, new)
    assert revised(SPEC, sentence, OLD)[0] == expected


@pytest.mark.parametrize(
    "text", [SPEC, dump_spec(OLD), json.dumps(OLD.model_dump(exclude_defaults=True), indent=2)]
)
def test_a_rename_reaches_every_mention_however_the_file_is_laid_out(text):
    entities, _ = changed(
        "rename order lines to positions, rename amount to sum total; rename orders to sales", text
    )
    assert entities["sale"].fields["total"].compute == "sum(position.sum_total)"
    assert (entities["position"].was, entities["position"].part_of) == ("order_line", "sale")
    assert entities["position"].fields["sum_total"].was == "amount"


def test_a_name_that_a_rename_frees_can_be_used_at_once():
    entities, _ = changed("rename products to boats; add products")
    assert (entities["boat"].was, entities["product"].was) == ("product", None)
    fields = changed("rename phone to mobile in customers; add a phone to customers")[0]["customer"].fields
    assert (fields["mobile"].was, fields["phone"].was) == ("phone", None)


def test_rules_and_choices_can_be_changed():
    entities, _ = changed("make the customer phone required and unique. Add refunded to the order status")
    assert entities["customer"].fields["phone"].required and entities["customer"].fields["phone"].unique
    assert entities["order"].fields["status"].transitions == {
        "new": ["paid", "refunded"],
        "paid": ["refunded"],
    }
    assert changed("remove paid from the order status")[0]["order"].fields["status"].choices == ["new"]


def test_a_new_type_drops_the_settings_of_the_old_one():
    text = SPEC.replace("phone:", "phone: {max_length: 9, label: Tel}")
    phone = changed("make the customer phone an integer", text)[0]["customer"].fields["phone"]
    assert (phone.type, phone.max_length, phone.label) == ("integer", None, "Tel")


def test_what_a_removal_takes_with_it_is_reported():
    entities, report = changed("remove orders")
    assert list(entities) == ["customer", "product"]
    assert "order lines: removed too, because they need orders" in report.assumed


@pytest.mark.parametrize("rest", ["add Stripe billing", "send reminders by email", "add a fee to boats"])
def test_a_half_read_sentence_changes_nothing(rest):
    with pytest.raises(ParameterInvalid, match="changes nothing"):
        changed(f"add a birthday to customers and {rest}")


@pytest.mark.parametrize(
    "sentence",
    [
        "customers need a tier: gold, silver or bronze",
        "customers need a tier - gold, silver or bronze",
        "add a tier (gold, silver, bronze) to customers",
        "add a tier to customers (gold, silver, bronze)",
    ],
)
def test_a_list_of_values_is_one_choice(sentence):
    entities, _ = changed(sentence)
    assert fields(entities) ^ fields(OLD.entities) == {"customer.tier:choice"}
    assert entities["customer"].fields["tier"].choices == ["gold", "silver", "bronze"]


@pytest.mark.parametrize(
    ("sentence", "reason"),
    [
        ("make it pop", "required, optional, unique"),
        ("don't remove orders", "not understood"),
        ("remove notes", "customers, orders all have this field"),
        ("remove nots from orders", "did you mean 'notes'"),
        ("add a birthday to people", "no table 'people'"),
        ("remove orders from customers", "customers have no field 'orders'"),
        ("add an export button to orders", "not read as a field"),
        ("add clients", "has customers already"),
        ("rename products to orders", "has orders already"),
        ('rename customers to "', "needs a letter or a digit"),
        ('rename the customer phone to ""', "needs a letter or a digit"),
        ("remove new from the order status", "default 'new'"),
        ("...", "changes nothing"),
    ],
)
def test_a_sentence_that_changes_nothing_says_why_and_what_would_work(sentence, reason):
    with pytest.raises(ParameterInvalid, match=reason) as caught:
        changed(sentence)
    assert "add suppliers" in caught.value.suggested_fix


def test_a_part_shared_through_an_anchor_is_not_changed_in_both_places():
    text = SPEC.replace("notes: text", "notes: &notes {type: text}", 1).replace(
        "notes: text", "notes: *notes"
    )
    assert "notes" in changed("remove notes from orders", text)[0]["customer"].fields
    entities, _ = changed("make the order notes required", text)
    assert [entities[x].fields["notes"].required for x in ("order", "customer")] == [True, False]
    with pytest.raises(ParameterInvalid, match="anchor"):
        changed("make the customer notes required", text)
