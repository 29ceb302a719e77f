"""A temporary home and a cleared environment, so that no real key, setting or store can be found."""

import os
import tempfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch


@contextmanager
def isolated():
    """Yields a folder to work in."""
    kept = {name: os.environ[name] for name in ("PATH", "TMPDIR") if name in os.environ}
    with tempfile.TemporaryDirectory(prefix="locac-test-") as folder:
        (home := Path(folder, "home")).mkdir()
        with patch.dict(os.environ, {**kept, "HOME": str(home), "LANG": "C.UTF-8", "TZ": "UTC"}, clear=True):
            yield Path(folder).resolve()
