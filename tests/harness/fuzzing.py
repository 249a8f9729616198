"""What the properties in tests/fuzz share. `scripts/fuzz` sets FUZZ_SEED for their long form."""

import os

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

_SEED = os.environ.get("FUZZ_SEED")


def fuzz(examples, *strategies):
    """The long form tries twenty times as many examples."""
    options = settings(
        max_examples=examples * (20 if _SEED else 1),
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: seed(int(_SEED or 0))(options(given(*strategies)(test)))


def soup(pieces, most=12, between=""):
    """A text of a language's own pieces in any order, with a little noise."""
    piece = st.one_of(*[st.sampled_from(pieces)] * 2, st.sampled_from(pieces).map(str), st.text(max_size=3))
    return st.lists(piece, max_size=most).map(between.join)
