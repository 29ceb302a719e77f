import pytest


@pytest.fixture(autouse=True)
def prompt_approvals(monkeypatch):
    """An approval waits for a pause in the typing, which would only slow these tests."""
    monkeypatch.setattr("locac_tui.ui.shell.QUIET_SECONDS", 0)
