"""Changes a project's spec as a sentence asks.

`sentences` cuts it into clauses and applies each to a `SpecDraft`, and `patching` writes the result into the file.
"""
