"""What is slow to build is built once in a test session, whichever xdist workers ask for it."""

import json
import os

from filelock import FileLock


def session_folder(tmp_path_factory, name):
    """The same folder for every worker."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    folder.mkdir(exist_ok=True)
    return folder


def once(record, build):
    """What `build` returns, which is kept as JSON in the file `record`. Other workers wait for the first."""
    with FileLock(f"{record}.lock"):
        if not record.exists():
            record.write_text(json.dumps(build()))
        return json.loads(record.read_text())
