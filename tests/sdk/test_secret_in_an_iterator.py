from collections.abc import Iterable

import pytest
from pydantic import BaseModel, SecretStr, TypeAdapter

from crewline.protocol.errors import CrewlineError
from crewline.protocol.values import Output, encode_output


class Keys(BaseModel):
    keys: Iterable[SecretStr]


def test_a_secret_in_an_iterator_is_refused_by_name():
    with pytest.raises(CrewlineError, match=r"result\.rows.*asterisks"):
        encode_output({"rows": iter([{"key": SecretStr("s3cret")}])}, "result")
    with pytest.raises(CrewlineError, match=r"result\.keys.*asterisks"):
        Output(TypeAdapter(Keys)).write(Keys(keys=["s3cret"]), "result")


def test_an_iterator_without_secrets_is_sent_as_a_list():
    assert encode_output(iter(["a", "***"]), "result") == encode_output(["a", "***"], "result")
