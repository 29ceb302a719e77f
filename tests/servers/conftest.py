"""Starts the real servers on loopback. `.ci/servers` installs them."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.support.command import Locac

HERE = Path(__file__).parent
START_SECONDS = 60


class Servers:
    def __init__(self, folder, scratch, monkeypatch, stack):
        self._folder, self._scratch, self._monkeypatch, self._stack = folder, scratch, monkeypatch, stack
        with socket.socket() as spare:
            spare.bind(("127.0.0.1", 0))
            self._port = spare.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self.log = scratch / "server.log"
        monkeypatch.setenv("ANTHROPIC_BASE_URL", self.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "unused")

    def llama(self, window, tools=True):
        template = ["--chat-template-file", HERE / "chat.jinja"] if tools else ["--chat-template", "chatml"]
        self._start(
            "/health",
            *("llama-server", "--jinja", "--offline", "--host", "127.0.0.1", "--port", self._port),
            *("-m", self._folder / "puppet.gguf", "-c", window, "-t", 1, *template),
        )

    def ollama(self, window=None):
        self._monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{self._port}")
        self._monkeypatch.setenv("OLLAMA_NO_CLOUD", "1")
        if window:
            self._monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", str(window))
        self._start("/", "ollama", "serve")
        recipe, template = self._scratch / "Modelfile", (HERE / "chat.gotmpl").read_text()
        recipe.write_text(
            f'FROM {self._folder / "puppet.gguf"}\nPARAMETER num_thread 1\nTEMPLATE """{template}"""\n'
        )
        subprocess.run([self._program("ollama"), "create", "puppet", "-f", recipe], check=True)

    def _program(self, name):
        return self._folder / name / "bin" / name

    def _start(self, health, program, *arguments):
        command = [self._program(program), *map(str, arguments)]
        with self.log.open("w") as log:
            server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self._stack.enter_context(server)
        self._stack.callback(server.terminate)
        deadline = time.monotonic() + START_SECONDS
        while server.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), urlopen(self.url + health, timeout=5):
                return
            time.sleep(0.1)
        pytest.fail(f"{program} did not start:\n{self.log.read_text()[-2000:]}")


@pytest.fixture
def servers(home, tmp_path, monkeypatch):
    if not (folder := os.environ.get("LOCAC_TEST_SERVERS")):
        pytest.skip("It needs the real llama.cpp and Ollama: run `bash .ci/servers FOLDER`")
    with ExitStack() as stack:
        yield Servers(Path(folder), tmp_path, monkeypatch, stack)


@pytest.fixture
def locac(servers, target):
    return Locac(target)
