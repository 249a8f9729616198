import pytest

from harness.assistants import NEWEST, OLDER


@pytest.fixture(params=[NEWEST, OLDER])
def revision(request):
    return request.param
