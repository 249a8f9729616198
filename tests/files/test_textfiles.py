import codecs
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from crewline.config.settings import read_token
from crewline.files import textfiles
from crewline.protocol.errors import FileInvalid
from crewline.protocol.limits import PAYLOAD

FORMS = [
    (b"", "utf-8"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
]


def test_a_file_for_crewline_that_is_not_utf_8_is_refused_by_its_line(tmp_path):
    (tmp_path / "a").write_bytes(b"name: a\ntitle: caf\xe9\n")
    with pytest.raises(FileInvalid, match=r"^spec\.yaml:2: this is not UTF-8"):
        textfiles.read(tmp_path / "a", PAYLOAD, "spec.yaml")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_another_tools_file_is_read_however_it_was_saved(mark, encoding, ending):
    assert textfiles.decode(mark + f"да{ending}b".encode(encoding)) == "да\nb"


@given(st.sampled_from([mark for mark, _ in FORMS]), st.binary(max_size=12))
def test_any_bytes_give_text_that_can_be_sent(mark, data):
    assert not re.search("[\r\ud800-\udfff]", textfiles.decode(mark + data))


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_an_edit_keeps_the_encoding_and_the_line_ends(mark, encoding, ending):
    file = textfiles.Editable.of(mark + f"да{ending}b{ending}".encode(encoding))
    assert file.text == "да\nb\n"
    assert file.replaced_by("нет\nb\n") == mark + f"нет{ending}b{ending}".encode(encoding)


@given(st.sampled_from([mark for mark, _ in FORMS]), st.binary(max_size=12))
@example(b"", b"\0\0\0\0\0")
@example(codecs.BOM_UTF16_LE, b"a")
@example(codecs.BOM_UTF16_LE, b"\xd8\xd8a\0")
@example(codecs.BOM_UTF16_LE, b"a\0\xff")
@example(b"", codecs.BOM_UTF32_BE + b"\0\0\0a")
def test_any_bytes_can_be_opened_and_written_back(mark, data):
    file = textfiles.Editable.of(mark + data)
    assert file.encode(file.content) == mark + data


@pytest.mark.parametrize(("mark", "encoding"), FORMS)
def test_a_token_is_read_however_the_shell_saved_it(tmp_path, mark, encoding):
    (tmp_path / "token").write_bytes(mark + "secret\r\n".encode(encoding))
    assert read_token(tmp_path / "token") == "secret"
