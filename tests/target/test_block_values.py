"""Credentials that stand apart from their names."""

import pytest

from locac_tui.findings.masking import masked
from locac_tui.target.credential_values import mask_settings


@pytest.mark.parametrize(
    "text",
    [
        "db:\n  password: |\n    FAKEvalue\n  host: kept\n",
        "- secret: >-\r\n    FAKE one\r\n    FAKE two\r\n  host: kept\r\n",
        "requirepass FAKE1234\nbind kept\n",
        "command: redis-server --requirepass FAKE1234 --bind kept\n",
        "password_file: |\n  kept\ntoken: |\n  FAKEvalue",
    ],
)
def test_a_setting_loses_its_value_and_keeps_the_rest(text):
    shown, _ = mask_settings("app.yml", text)
    assert "FAKE" not in shown and "kept" in shown


def test_prose_loses_a_value_that_has_no_quotes():
    assert masked("It has password = hunter2FAKE99 in it.") == "It has password = [masked] in it."
