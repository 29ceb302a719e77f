import pytest

from locac_tui.store.repository import Repository
from tests.transfer.sessions import Store


@pytest.fixture
async def here(tmp_path):
    repository = await Repository.open(tmp_path / "here" / "sessions.db")
    yield Store(repository, tmp_path)
    await repository.aclose()


@pytest.fixture
async def there(tmp_path):
    repository = await Repository.open(tmp_path / "there" / "sessions.db")
    yield Store(repository, tmp_path)
    await repository.aclose()
