import asyncio
import os
import subprocess
import sys

FIRST_REQUEST = """
import asyncio, gc, sys
from locac_tui.core.model import Request
from locac_tui.provider.claude import ClaudeProvider

async def main():
    provider = ClaudeProvider()
    assert "anthropic" not in sys.modules
    await provider.ready()
    assert gc.isenabled() and gc.get_freeze_count()
    loaded = set(sys.modules)
    request = Request("claude-opus-5-6", "", [], [{"role": "user", "content": "Hi."}], 10)
    await provider.describe(request.model)
    await provider.stream(request, lambda *_: None, lambda _: None)
    await provider.close()
    print(sorted(set(sys.modules) - loaded))

asyncio.run(main())
"""
QUIT_EARLY = """
import asyncio, sys, threading
from locac_tui.provider.claude import ClaudeProvider

importing = threading.Event()

class NeverFinds:
    def find_spec(self, name, *_):
        if name == "anthropic":
            importing.set()
            threading.Event().wait()

async def main():
    provider = ClaudeProvider()
    loading = asyncio.create_task(provider.ready())
    await asyncio.to_thread(importing.wait)
    await provider.close()

sys.meta_path.insert(0, NeverFinds())
asyncio.run(main())
"""


def run(program, **env):
    done = subprocess.run(
        [sys.executable, "-c", program], env=os.environ | env, capture_output=True, text=True, timeout=120
    )
    return done.returncode, done.stdout, done.stderr


def test_ready_loads_all_that_a_request_needs_and_the_sdk_prints_nothing(server):
    server.script("Hello.")
    assert run(FIRST_REQUEST, ANTHROPIC_LOG="debug", ANTHROPIC_AUTH_TOKEN="shadowed") == (0, "[]\n", "")


def test_quitting_does_not_wait_for_the_import(server):
    assert run(QUIT_EARLY) == (0, "", "")


async def test_cancelling_one_waiter_leaves_the_others_waiting(claude):
    first, second = asyncio.create_task(claude.ready()), asyncio.create_task(claude.models())
    await asyncio.sleep(0)
    first.cancel()
    assert len(await second) == 5
