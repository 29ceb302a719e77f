import os
import stat

import pytest

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.store.repository import Repository
from tests.store.logs import answer, create, opened, read, sql


@pytest.fixture
async def stored(path):
    async with opened(path) as repository:
        return await create(repository, log.prompt("audit"), *(answer(f"{n} " * 200) for n in range(100)))


def files_beside(path):
    return {each.name: each.read_bytes() for each in path.parent.iterdir() if each.is_file()}


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def foreign(journal_mode):
    def make(path):
        path.unlink()
        sql(path, f"PRAGMA journal_mode={journal_mode}")
        sql(path, "CREATE TABLE sessions (name)")

    return make


SPOILED = {
    "foreign": (foreign("DELETE"), "another program's"),
    "foreign, in WAL mode": (foreign("WAL"), "another program's"),
    "another id": (lambda path: sql(path, "PRAGMA application_id = 7"), "another program's"),
    "newer": (lambda path: sql(path, "PRAGMA user_version = 99"), "newer locac"),
    "text": (lambda path: path.write_text("notes\n" * 100), "not a database"),
    "one byte": (lambda path: path.write_text("x"), "not a database"),
    "header": (lambda path: overwrite(path, 0, b"\xff" * 32), "not a database"),
    "schema": (lambda path: overwrite(path, 100, b"\xff" * 500), "damaged"),
    "cut short": (lambda path: os.truncate(path, 20_000), "damaged"),
    "read-only": (lambda path: path.chmod(0o400), "read-only"),
}


@pytest.mark.parametrize("kind", SPOILED)
async def test_an_unusable_database_is_refused_untouched(stored, path, kind):
    spoil, message = SPOILED[kind]
    spoil(path)
    before = files_beside(path)
    with pytest.raises(LocacError, match=message) as refusal:
        await Repository.open(path)
    assert str(path) in str(refusal.value)
    assert files_beside(path) == before


async def test_a_store_with_damaged_pages_takes_no_write_but_gives_what_it_can(stored, path):
    page = path.read_bytes().index(b'"text":"50 50') // 4096
    overwrite(path, page * 4096, b"\xff" * 4096)
    before = files_beside(path)
    async with opened(path) as repository:
        assert await repository.sessions() == [stored]
        with pytest.raises(LocacError, match="is damaged"):
            await read(repository, stored)
        with pytest.raises(LocacError, match="is damaged"):
            await create(repository, log.prompt("new"))
    assert files_beside(path) == before


@pytest.mark.parametrize("content", ["{torn", "7", '[{"kind": "text"}]'])
async def test_a_damaged_row_is_named_as_damage(stored, path, content):
    sql(path, "UPDATE entries SET content = ? WHERE seq = 5", content)
    async with opened(path) as repository:
        with pytest.raises(LocacError, match="damaged"):
            await read(repository, stored)


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
async def test_what_is_not_a_file_is_refused(tmp_path, make):
    make(tmp_path / "db")
    with pytest.raises(LocacError, match="is not a file"):
        await Repository.open(tmp_path / "db")


async def test_everything_is_private_whatever_the_umask(tmp_path):
    umask = os.umask(0)
    try:
        async with opened(tmp_path / "odd ?#% name" / "deep" / "sessions.db") as repository:
            lock = await repository.hold((await create(repository, log.prompt("audit"))).id)
            modes = [(each.is_dir(), stat.S_IMODE(each.stat().st_mode)) for each in tmp_path.rglob("*")]
            lock.close()
    finally:
        os.umask(umask)
    assert sorted(modes) == [(False, 0o600)] * 4 + [(True, 0o700)] * 3


async def test_an_id_is_found_by_any_unique_start(repository):
    first, _ = await create(repository, id="abc1"), await create(repository, id="abd2")
    assert await repository.resolve(" ABC ") == first
    with pytest.raises(LocacError, match="ambiguous: it fits abd2, abc1"):
        await repository.resolve("ab")
    for unknown in ("", "%", "a_c", "abc12", "\udce9", "' OR 1 --"):
        with pytest.raises(LocacError, match="No session has the id"):
            await repository.resolve(unknown)
