"""Runs one plain-text command, importing only what that command needs."""

import asyncio
from importlib import import_module

from locac_tui.service.invocation import Invocation

# Each command is the function of its name in a module of this package.
_HANDLERS = {
    "run": ("running", "run"),
    "sessions": ("sessions", "sessions"),
    "fork": ("forking", "fork"),
    "export": ("transfers", "export"),
    "import": ("transfers", "import_files"),
    "config": ("settings", "config"),
    "skills": ("settings", "skills"),
    "selftest": ("selftest", "selftest"),
}


def run_command(invocation: Invocation) -> int:
    module, name = _HANDLERS[invocation.command]
    code: int = asyncio.run(getattr(import_module(f"locac_tui.console.{module}"), name)(invocation))
    return code
