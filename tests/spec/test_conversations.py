"""Which tables are conversations, and on what."""

import pytest

from crewline.agents.designer.interpretation import from_request
from crewline.agents.shared.spec import parse_spec, tables_of
from crewline.protocol.errors import FileInvalid

OTHERS = "".join(f"  {x}: {{fields: {{name: string}}}}\n" for x in ("task", "customer", "user", "order"))


def conversations(spec):
    return {
        x.key: [link.attribute for link in x.conversation.parents] for x in tables_of(spec) if x.conversation
    }


def spec_with(entity):
    return parse_spec(f"name: A\nentities:\n{OTHERS}  {entity}", "spec.yaml")


@pytest.mark.parametrize(
    ("entity", "parents"),
    [
        (
            "comment: {fields: {task: {to: task}, author: {to: user}, customer: {to: customer}, body: text}}",
            ["task"],
        ),
        ("TaskNotes: {fields: {task: {to: task}, what: string}}", ["task"]),
        ("task_response: {fields: {task: {to: task}, details: text}}", ["task"]),
        ("note: {fields: {customer: {to: customer}, body: text}}", ["customer"]),
        ("Комментарий: {fields: {задача: {to: task}, текст: text}}", ["zadacha"]),
        (
            "reply: {fields: {task: {to: task}, order: {to: order}, to: {to: reply}, body: text}}",
            ["task", "order"],
        ),
        ("log: {conversation: true, fields: {user: {to: user}, entry: string}}", ["user"]),
        ("comment: {conversation: false, fields: {task: {to: task}, body: text}}", None),
        ("delivery_note: {fields: {order: {to: order}, body: text}}", None),
        ("message: {fields: {sender: {to: user}, recipient: {to: user}, body: text}}", None),
        ("comment: {fields: {task: {to: task}, body: {type: text, secret: true}}}", None),
        ("comment: {fields: {body: text}}", None),
    ],
)
def test_a_table_is_a_conversation_by_its_name_and_fields(entity, parents):
    assert next(iter(conversations(spec_with(entity)).values()), None) == parents


def test_a_conversation_on_nothing_is_refused():
    with pytest.raises(FileInvalid, match="needs a text field, and a reference"):
        spec_with("log: {conversation: true, fields: {entry: text}}")


@pytest.mark.parametrize(
    ("request_", "found"),
    [
        ("a helpdesk", {"reply": ["ticket"]}),
        ("a blog", {"comment": ["post"]}),
        ("tickets with comments", {"comment": ["ticket"]}),
        ("support tickets with messages", {"comment": ["ticket"]}),
        ("orders with comments", {"comment": ["order"]}),
        ("заказы с комментариями", {"comment": ["order"]}),
        ("zeppelins with comments (author, text)", {"comment": ["zeppelin"]}),
        ("Track incidents with replies", {"reply": ["incident"]}),
        ("a shop with comments on products", {"comment": ["product"]}),
        ("a CRM with comments", {"comment": ["customer"]}),
        ("a task tracker with notes", {"note": ["task"]}),
    ],
)
def test_a_request_for_comments_gives_a_conversation(request_, found):
    assert conversations(from_request(request_, "")[0]) == found
