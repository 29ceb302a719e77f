"""HTTP on a loopback port, with the pauses and faults that a turn asks for."""

import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from tests.support.api.errors import error_body
from tests.support.api.script import Turn
from tests.support.api.streaming import frame, midpoint


@dataclass(frozen=True)
class Stream:
    turn: Turn
    events: list


class Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.port = self.server_address[1]
        self.stopping = threading.Event()
        self.clients = set()
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self):
        while not self.stopping.is_set():
            self.handle_request()

    def stop(self):
        self.stopping.set()
        with suppress(OSError):  # wakes the thread, so that it need not poll
            socket.create_connection(self.server_address, timeout=5).close()
        self._thread.join()
        self.server_close()
        for client in list(self.clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.clients.add(self.connection)
        try:
            with suppress(OSError):  # a client may go away at any moment
                super().handle()
        finally:
            self.server.clients.discard(self.connection)

    def log_message(self, *_):
        """Keep the tests' output clean."""

    def do_POST(self):
        length = int(self.headers["content-length"] or 0)
        raw = self.rfile.read(length)
        arrival = time.perf_counter()
        if len(raw) < length:
            self.close_connection = True
            return
        answer = self.server.answer(
            self.command, unquote(urlsplit(self.path).path), self.headers, raw, arrival
        )
        if isinstance(answer, Stream):
            self._stream(answer.turn, answer.events)
        else:
            self._begin(answer.status, {**answer.headers, "content-length": len(answer.body)})
            self.wfile.write(answer.body)

    do_GET = do_POST

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _stream(self, turn, events):
        self._begin(200, {"content-type": "text/event-stream; charset=utf-8", "transfer-encoding": "chunked"})
        middle = midpoint(events)
        self._send(events[:middle], turn.delay)
        while turn.hold and not turn.hold.wait(0.05):
            if self.server.stopping.is_set():
                return
        if turn.fault in ("cut", "stall"):
            if turn.fault == "stall":
                self.rfile.read(1)  # until either side hangs up
            self.close_connection = True
            return
        if turn.fault == "error_event":
            self._send([error_body(529, "Overloaded")], 0)
        elif turn.fault is None:
            self._send(events[middle:], turn.delay)
        self.wfile.write(b"0\r\n\r\n")

    def _send(self, events, delay):
        if not delay:
            self._chunk(b"".join(map(frame, events)))
            return
        due = time.monotonic()
        for event in events:
            if event["type"] == "content_block_delta":
                due += delay
                self.server.stopping.wait(max(due - time.monotonic(), 0))
            self._chunk(frame(event))

    def _chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
