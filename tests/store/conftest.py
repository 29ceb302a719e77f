import pytest

from tests.store.logs import opened


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store" / "sessions.db"


@pytest.fixture
async def repository(path):
    async with opened(path) as repository:
        yield repository
