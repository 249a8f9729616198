"""Edits exported files, has LibreOffice save them, and imports them. It needs `soffice` on PATH."""

import csv
import io
import shutil
import subprocess

import pytest

from crewline.agents.shared.spec import parse_spec

SHOP = parse_spec(
    """
name: Shop
entities:
  customer:
    fields:
      name: {required: true}
      email: {type: email, unique: true}
      phone: string
      postcode: string
      joined: date
      credit: money
      state: {choices: [open, on_hold], required: true, default: open}
      boss: {to: customer}
      pin: {secret: true}
  product:
    fields:
      name: {required: true}
      price: {type: money, required: true}
  sale:
    fields:
      customer: {to: customer, required: true}
      product: {to: product, required: true}
      price: {type: money, copy_from: product.price}
      tax: {compute: price * 0.2}
      state: {choices: [new, done], required: true, default: new, transitions: {new: [done]}}
  sample:
    primary_key: [code]
    fields:
      code: {required: true}
      line: string
      story: text
      whole: integer
      real: float
      fine: {type: money, places: 3}
      twice: {compute: fine * 2}
      flag: {type: boolean, nullable: true}
      day: date
      moment: datetime
      local: {type: datetime, timezone: false}
      clock: time
      token: uuid
      data: json
      size: {choices: ["01", "1.50", "true"]}
      product: {to: product}
""",
    "spec.yaml",
)

_LOCALE = """<?xml version="1.0" encoding="UTF-8"?>
<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Setup/L10N">
<prop oor:name="ooSetupSystemLocale" oor:op="fuse"><value>{}</value></prop></item>
</oor:items>
"""


def saved_by_libreoffice(folder, locale, files, to, *options):
    """Open the files, given by name, and save each in the format `to`. The profile stays in `folder`."""
    program = shutil.which("soffice") or pytest.fail("soffice is not on PATH")
    (folder / "profile/user").mkdir(parents=True, exist_ok=True)
    (folder / "profile/user/registrymodifications.xcu").write_text(_LOCALE.format(locale))
    for name, data in files.items():
        (folder / name).write_bytes(data)
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [program, profile, "--headless", *options, "--convert-to", to, "--outdir", "saved", *files]
    subprocess.run(command, cwd=folder, check=True, capture_output=True, timeout=300)
    suffix = to.partition(":")[0]
    return [(folder / "saved" / name).with_suffix(f".{suffix}").read_bytes() for name in files]


def export(api, path):
    """A table's rows, each by heading."""
    text = api.get(f"{path}/export.csv").raise_for_status().content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text, newline="")))


def as_file(rows):
    file = io.StringIO()
    writer = csv.DictWriter(file, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return file.getvalue()


def preview(api, path, file, **options):
    return api.post(f"{path}/import/preview", content=file, params=options).raise_for_status().json()


def apply(api, path, file, **options):
    """Preview the file and confirm it. Gives the preview."""
    shown = preview(api, path, file, **options)
    assert shown["problems"] == []
    done = api.post(f"{path}/import", content=file, params=options | {"confirm": shown["confirm"]})
    assert done.status_code == 200, done.text
    assert (done.json()["imported"], done.json()["changed"]) == (shown["added"], shown["changed"])
    return shown


def edits(shown):
    return [(x["line"], *y.values()) for x in shown["changes"] for y in x["edits"]]


def problems(shown):
    return [(x["line"], x["column"]) for x in shown["problems"]]
