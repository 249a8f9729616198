import ast
import keyword
import re
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pydantic import BaseModel

from crewline.agents.shared.spec import names
from crewline.agents.shared.spec.rendering import markdown, quoted

thorough = settings(max_examples=200)


@pytest.mark.parametrize(
    ("entity", "table", "model"),
    [
        ("customer", "customers", "Customer"),
        ("Categories", "categories", "Category"),
        ("OrderLine", "order_lines", "OrderLine"),
        ("status", "statuses", "Status"),
        ("Заказ клиента", "zakaz_klienta", "ZakazKlienta"),
        ("doc", "docs_records", "Doc"),
        ("page", "pages", "PageRecord"),
        ("3d model", "n3d_models", "N3dModel"),
    ],
)
def test_an_entity_gets_safe_names(entity, table, model):
    assert (names.table_name(entity), names.class_name(entity)) == (table, model)


@thorough
@given(st.text(min_size=1, max_size=80).filter(names.identifier) | st.sampled_from(keyword.kwlist))
def test_any_name_becomes_an_identifier(name):
    for safe in names.attribute(name), names.table_name(name), names.class_name(name):
        assert re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,62}", safe)
        assert not keyword.iskeyword(safe)


def test_no_field_hides_a_part_of_pydantic():
    assert not {names.attribute(name) for name in dir(BaseModel)} & set(dir(BaseModel))


@thorough
@given(st.text(st.characters(exclude_categories=("Cs",))))
def test_quoted_text_is_the_same_text_in_python_and_toml(text):
    assert ast.literal_eval(quoted(text)) == text
    assert tomllib.loads(f"a = {quoted(text)}")["a"] == text


@thorough
@given(st.text("ab1 _*`[]()<>#|&;!-+=.~\\", min_size=1).filter(str.strip))
def test_markdown_text_stays_text(text):
    _, inline, _ = MarkdownIt().parse(markdown(text))
    assert [(x.type, x.content) for x in inline.children] == [("text", " ".join(text.split()))]
