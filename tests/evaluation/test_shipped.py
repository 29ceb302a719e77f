"""Fetches every shipped pair from the real registries. `.ci/corpus` runs it."""

import asyncio
import os
import re
from pathlib import Path

import pytest

from locac_tui.evaluation.corpus import SIDES, shipped_corpus, spans_of
from locac_tui.evaluation.releases import Releases

FOLDER = os.environ.get("LOCAC_TEST_CORPUS", "")
# How pip and npm reach their registries here. Each test starts with a cleared environment.
CLIENTS = {
    name: value
    for name, value in os.environ.items()
    if re.fullmatch(
        r"HOME|XDG_CONFIG_\w+|(PIP|NPM|NODE|SSL)_\w+|\w+_PROXY|\w+_CA_BUNDLE", name, re.IGNORECASE
    )
}


@pytest.mark.skipif(not FOLDER, reason="it needs the registries: run `bash .ci/corpus FOLDER`")
@pytest.mark.timeout(900)
@pytest.mark.parametrize("ecosystem", ["PyPI", "npm", "large"])
async def test_every_pair_fetches_and_its_labelled_lines_exist(ecosystem, monkeypatch):
    for name, value in CLIENTS.items():
        monkeypatch.setenv(name, value)
    corpus = shipped_corpus((ecosystem,))
    # The large cases share their releases, and each takes much memory.
    turns = asyncio.Semaphore(1 if ecosystem == "large" else 4)
    releases = Releases(Path(FOLDER), corpus.folder, ())

    async def check(pair):
        async with turns:
            both = {side: await releases.files(pair, side) for side in SIDES}
        labelled = {}
        for side, files in both.items():
            labelled[side] = [
                b"\n".join(files[span.path].split(b"\n")[span.start_line - 1 : span.end_line]).strip()
                for span in spans_of(pair.locations, side)
            ]
            assert labelled[side] and all(labelled[side]), pair.id
            for secret in (pair.advisory, *pair.aliases):
                assert not [path for path, data in files.items() if secret.encode() in data], pair.id
        assert labelled["vulnerable"] != labelled["fixed"], pair.id

    assert [
        each for each in await asyncio.gather(*map(check, corpus.cases), return_exceptions=True) if each
    ] == []
