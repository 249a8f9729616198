import textwrap

import pytest

from crewline.client import Job, errors


class Flow:
    """Runs a workflow that is written as a person would write it."""

    def __init__(self, client, file):
        self.client = client
        self.file = file

    def job(self, text, parameters=None, **options):
        self.file.write_text(textwrap.dedent(text).lstrip("\n"))
        return Job(self.file, parameters or {}, **options)

    async def run(self, text, parameters=None, **options):
        return await self.client.run(self.job(text, parameters, **options))

    async def result(self, text, parameters=None, **options):
        return (await self.run(text, parameters, **options)).result

    async def refusal(self, text):
        """The first fault, as "LINE: words"."""
        with pytest.raises(errors.FileInvalid) as caught:
            await self.client.plan(self.job(text))
        return str(caught.value.violations[0]).removeprefix(f"{self.file}:")

    async def failure(self, text, parameters=None, **options):
        run = await self.run(text, parameters, **options)
        assert (run.state, run.error.code) == ("FAILED", "EXPRESSION_FAILED")
        return run.error.message


@pytest.fixture
def flow(client, tmp_path):
    return Flow(client, tmp_path / "flow.yaml")
