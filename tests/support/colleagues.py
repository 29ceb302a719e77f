"""People who each have a store of their own, and run the command line in this process."""

import io
import json
import os
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest.mock import patch

from locac_tui.cli import main
from tests.support.api import reply


class Person:
    def __init__(self, api, home, name=""):
        self._api = api
        self._environment = {"LOCAC_HOME": str(home)}
        if name:
            self._environment["LOCAC_AUDITOR"] = name

    def __call__(self, *arguments):
        output = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        errors = io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
        with patch.dict(os.environ, self._environment), redirect_stdout(output), redirect_stderr(errors):
            code = main(list(map(str, arguments)))
        output.seek(0)
        errors.seek(0)
        return SimpleNamespace(code=code, out=output.read(), err=errors.read())

    def does(self, *arguments):
        done = self(*arguments)
        assert done.code == 0, done.err
        return done

    def audits(self, *calls, flags=("audit it",)):
        self._api.script(reply(*calls), "Done.")
        return self(*flags)

    def flaws(self, *flags):
        return [json.loads(line) for line in self.does("findings", "--json", *flags).out.splitlines()]
