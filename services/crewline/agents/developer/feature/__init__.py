"""developer/implement: a model writes a described change, and Tester judges it. See docs/crew/features.md."""

from ._skill import implement, which_model

__all__ = ["implement", "which_model"]
