from contextlib import closing

import pytest

from deployment import images as builder
from deployment.containers import Network


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    return {"crewline": builder.build(folder / "crewline"), "postgres": builder.postgres(folder / "postgres")}


@pytest.fixture
def network(tmp_path):
    with closing(Network(tmp_path)) as network:
        yield network
