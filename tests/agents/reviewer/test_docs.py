import pytest

README = """\
# Título & more
[ok](docs/a%20b.md#use-it-1) [self](#título--more) [web](https://example.com/x) [folder](docs/)
[gone](gone.md) and ![picture](/img/gone.png)
[anchor](<docs/a b.md#nope>) `[code](code.md)` [note][^1] [out](../../other) [host](../../issues)

```
[fenced](fenced.md)
```
<p>
<img src="logo.png"></p>

| a |
|---|
| [cell](cell.md) |

[^1]: Word
"""


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
async def test_broken_links_are_found_on_their_lines(run, encoding, ending):
    page = README.replace("\n", ending).encode(encoding)
    outcome = await run("doc-check", {"README.md": page, "docs/a b.md": "# Use it\n## Use `it`\n"})
    assert [(x["line"], x["rule"], x["message"].split("`")[1]) for x in outcome.result["issues"]] == [
        (3, "docs/broken-link", "gone.md"),
        (3, "docs/broken-link", "/img/gone.png"),
        (10, "docs/broken-link", "logo.png"),
        (14, "docs/broken-link", "cell.md"),
        (4, "docs/broken-anchor", "docs/a b.md"),
        (4, "docs/outside-link", "../../other"),
    ]


async def test_a_built_sites_addresses_and_restructured_text_are_understood(run):
    rst = """\
        `here <README.rst>`_, `gone <gone.rst>`_, :class:`x <a.B>` and `named <other_>`_.

        .. image:: logo.png

        Example::

            `code <code.rst>`_
        """
    site = {
        "mkdocs.yml": "",
        "docs/a.md": "[b](../b/) [b](b.html) [c](../c/) [d](a/label)",
        "docs/b.md": "(a/label)=",
        "site/astro.config.mjs": "",
        "site/src/a.md": "[b](/installation)",
        "app/templates/help.md": "[b](../api/)",
    }
    outcome = await run("doc-check", {"README.rst": rst, **site})
    assert [(x["file"], x["line"], x["message"].split("`")[1]) for x in outcome.result["issues"]] == [
        ("README.rst", 1, "gone.rst"),
        ("README.rst", 3, "logo.png"),
        ("docs/a.md", 1, "../c/"),
    ]


async def test_only_public_names_need_docstrings(run):
    api = '''
        class Shape:
            """A shape."""
            def area(self): ...
            def _cache(self): ...
            @area.setter
            def area(self, value): ...
        class Square(Shape):
            def area(self): ...
        def _private(): ...
        '''
    outcome = await run(
        "doc-check",
        {
            "pkg/__init__.py": "from ._core import exported\n",
            "pkg/_core.py": "def exported(): ...\ndef internal(): ...\n",
            "pkg/api.py": api,
            "pkg/listed.py": "__all__ = ['chosen']\nasync def chosen(): ...\ndef other(): ...\n",
            "pkg/broken.py": "def f(:\n",
            "tests/test_api.py": "def test_it(): ...\n",
        },
    )
    names = {issue["message"].split("`")[1] for issue in outcome.result["issues"]}
    assert names == {"exported", "Shape.area", "Square", "chosen"}
    assert len(outcome.gaps) == 1 and "docstrings: pkg/broken.py" in outcome.gaps[0]
