"""A fixture for tests that need bubblewrap to work."""

import asyncio
import functools
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from locac_tui.sandbox.runner import Sandbox


@functools.cache
def _problem():
    # In a thread of its own, so as not to disturb the test's event loop.
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        return pool.submit(
            asyncio.run, Sandbox(Path(folder), private=[], toolchains=[]).unavailable()
        ).result()


@pytest.fixture
def needs_sandbox():
    """Skips where no sandbox works, or fails there if LOCAC_TEST_REQUIRE_SANDBOX=1."""
    if problem := _problem():
        if os.environ.get("LOCAC_TEST_REQUIRE_SANDBOX") == "1":
            pytest.fail(problem)
        pytest.skip(problem)
