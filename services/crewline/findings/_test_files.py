"""The one rule for which of a project's files belong to its tests."""

import re
from pathlib import PurePath

_TEST = re.compile(r"(^|/)(tests/|(test_[^/]*|[^/]*_tests?|(run)?tests?|conftest)\.py$)|^(test|testing|t)/")


def is_test_file(path: PurePath) -> bool:
    """`path` is relative to the project's folder."""
    return bool(_TEST.search(path.as_posix()))
