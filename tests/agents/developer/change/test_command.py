import re
import shlex

import pytest

from harness.apps import api_of, succeed
from harness.folders import contents

pytestmark = [pytest.mark.wide, pytest.mark.timeout(900)]


def edit(file, old, new):
    assert old.encode() in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


def printed(done, start):
    """The arguments of a command that was suggested."""
    return shlex.split(re.findall(rf"crewline ({start} .*)", done.stderr)[-1])


def test_the_crm_is_changed_twice_and_keeps_its_data_and_hand_edits(stack, tmp_path, app_python):
    crm = tmp_path / "my crm"
    app, spec = crm / "solution/mvp", crm / "design/spec.yaml"
    stack.cli("create", "Create a CRM with customers, products and orders", "--out", crm, "--yes")
    assert "nothing to change" in stack.cli("change", crm).stderr
    with api_of(app_python, app) as api:
        customer = api.post("/customers", json={"name": "Ромашка", "phone": "555", "notes": "Old"}).json()
        product = api.post("/products", json={"name": "Tea", "price": "2.50"}).json()
        lines = [{"product_id": product["id"], "quantity": 3}]
        order = api.post("/orders", json={"customer_id": customer["id"], "order_lines": lines}).json()
    model, method = (
        app / "backend/models/customers.py",
        "\n    def shout(self) -> str:\n        return self.name.upper()\n",
    )
    model.write_bytes((model.read_text() + method).replace("\n", "\r\n").encode())
    edit(spec, "entities:\n", "# Agreed with sales\nentities:\n")
    edit(crm / "README.md", "You need", "Ask in the office first. You need")
    (crm / "design/ROADMAP.md").unlink()
    (app / "NOTES.txt").write_text("Mine")
    # Of the app's own tests these are the ones that run its migrations. The rest would triple the time.
    edit(
        app / "pyproject.toml",
        'testpaths = ["tests"]',
        'testpaths = ["tests/test_service.py", "tests/test_mine.py"]',
    )

    before = contents(crm)
    refusal = stack.cli("change", crm, "make it pop", "--yes", code=2).stderr
    assert refusal.index("add suppliers") < refusal.index("needs a model")
    (broken := app / "tests/test_mine.py").write_text("def test_broken(:\n")
    assert "test_mine.py" in stack.cli("change", crm, "add suppliers", "--yes", code=1).stderr
    broken.unlink()
    first = stack.cli("change", crm, "add suppliers and add a birthday to customers", code=5)
    assert contents(crm) == before
    shown = first.stderr
    assert "needs a model" not in shown
    assert shown.index("+++ design/spec.yaml") < shown.index("steps.add_column") < shown.index("Other files")
    assert (
        "class Supplier" not in shown
        and "+class Supplier" in stack.cli(*printed(first, "change")[:-1], "--full", code=5).stderr
    )
    assert stack.json(*printed(first, "change"))["applied"]
    assert (app / "app.db").read_bytes() == before[app / "app.db"]

    edit(
        spec, "phone: {type: string, max_length: 40}\n      address", "phone: {max_length: 60}\n      address"
    )
    edit(model, "sa.String(40))", "sa.String(40))  # With the area code")
    sentence, before = "rename customers to clients; remove notes from clients", contents(crm)
    conflict = stack.cli("change", crm, sentence, "--yes", code=1).stderr
    assert re.search(r"models/customers.py:\d+\n", conflict) and "--take FILE" in conflict
    second = stack.cli("change", crm, sentence, "--yes", "--take", model, code=5)
    assert "the column clients.notes, with all its values" in second.stderr
    stack.cli(*printed(second, "change"), "--yes", code=5)
    assert contents(crm) == before
    stack.cli(*printed(second, "runs approve"), "--detach")
    (late := app / "migrations/versions/late.py").write_text("revision = 'x'\ndown_revision = '0002'\n")
    assert "late.py is not as the run saw it" in stack.cli(*printed(second, "change"), "--yes", code=2).stderr
    late.unlink()
    stack.cli(*printed(second, "change"), "--yes")

    with api_of(app_python, app) as api:
        client, kept = api.get(f"/clients/{customer['id']}").json(), api.get(f"/orders/{order['id']}").json()
        assert api.post("/suppliers", json={"name": "Leaf"}).status_code == 201
    assert (client["name"], client["phone"], client["birthday"]) == (
        "Ромашка",
        "555",
        None,
    ) and "notes" not in client
    assert (kept["client_id"], kept["total"], len(kept["order_lines"])) == (customer["id"], "7.50", 1)
    assert not model.exists() and model.with_stem("clients").read_bytes().endswith(
        method.replace("\n", "\r\n").encode()
    )
    assert "# Agreed with sales" in spec.read_text() and (app / "NOTES.txt").read_text() == "Mine"
    assert all(x in (crm / "README.md").read_text() for x in ("Ask in the office first.", "Suppliers"))
    assert "/clients" in (crm / "docs/API.md").read_text() and not (crm / "design/ROADMAP.md").exists()
    succeed(app_python, app, "-m", "ruff", "check", ".")
    succeed(app_python, app, "-m", "ruff", "format", "--check", "migrations")
