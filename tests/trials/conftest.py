from contextlib import AsyncExitStack

import pytest

from tests.trials.support import run_function, take, write


@pytest.fixture
def project(tmp_path):
    return write(tmp_path / "project", {"heldout.csv": "input,expected\nzebra,ZEBRA\n"})


@pytest.fixture
async def runner(project):
    """Writes files into the project, and gives a function that makes one run."""
    async with AsyncExitStack() as exits:

        async def start(files=None, side="dev", **config):
            write(project, files or {})
            return await exits.enter_async_context(run_function(project, take(project, **config), side))

        yield start
