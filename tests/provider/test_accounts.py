"""Workspaces, response headers, gateways' errors and proxies. Every address is on loopback."""

import socket
import threading

import httpx2
import pytest

from locac_tui.core.model import ProviderError
from locac_tui.provider.proxies import Router
from tests.support.api import API_KEY, ApiServer, http_error, raw_response
from tests.support.api.errors import error_body
from tests.support.api.script import Response, json_response


async def test_a_key_of_several_workspaces_is_told_the_variable_and_then_works(
    server, claude, ask, monkeypatch
):
    server.workspace = "wrkspc_1"
    with pytest.raises(ProviderError, match="Set ANTHROPIC_WORKSPACE_ID"):
        await ask()
    await claude.close()
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "Red team")
    with pytest.raises(ProviderError, match="not its name"):
        await ask()
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_1\r")
    server.script("Yes.")
    assert (await ask()).stop_reason == "end_turn" and await claude.models()


@pytest.mark.parametrize(
    "turn",
    [
        json_response(400, error_body(400, "No"), {"request-id": "req_42"}),
        Response(
            200, b'event: error\ndata: {"error": {"type": "overloaded_error"}}\n\n', {"request-id": "req_42"}
        ),
    ],
)
async def test_an_error_shows_its_request_id(server, ask, turn):
    server.script(turn)
    with pytest.raises(ProviderError, match=r"\. Request id: req_42\.$"):
        await ask()


@pytest.mark.parametrize(("status", "header", "fault"), [(500, "false", "fatal"), (400, "true", "transient")])
async def test_the_server_may_say_whether_to_retry(server, ask, status, header, fault):
    server.script(json_response(status, error_body(status, "No"), {"x-should-retry": header}))
    with pytest.raises(ProviderError) as caught:
        await ask()
    assert caught.value.fault == fault


async def test_an_upstream_404_is_quoted_and_not_called_an_unknown_model(server, ask):
    server.script(http_error(404, message="litellm.NotFoundError: File Not Found. Received Model Group=team"))
    with pytest.raises(ProviderError, match=r"(?s)HTTP 404: litellm.NotFoundError.*gateway"):
        await ask()


async def test_a_list_of_errors_is_read(server, ask):
    server.script(raw_response('[{"error": {"message": "No quota"}}]', 429, "application/json"))
    with pytest.raises(ProviderError, match="No quota"):
        await ask()


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        ("", False),
        ("[::1], *.corp.example,fe80::/10,<local>,a:b:c,27.0.0.1", False),
        ("[::1],127.0.0.1", True),
        ("localhost 127.0.0.0/8", True),
        ("127.0.0.1:{port}", True),
        ("127.0.0.1:1", False),
        ("x,*", True),
    ],
)
async def test_ordinary_proxy_variables_work(server, ask, monkeypatch, no_proxy, direct):
    with ApiServer() as proxy:  # it answers a proxy's form of request too
        monkeypatch.setenv("HTTP_PROXY", proxy.url.removeprefix("http://"))
        monkeypatch.setenv("ALL_PROXY", "socks4://127.0.0.1:unused")
        monkeypatch.setenv("NO_PROXY", no_proxy.format(port=server.url.rpartition(":")[2]))
        server.respond = proxy.respond = lambda request: "Yes."
        await ask()
    assert (len(server.requests), len(proxy.requests)) == (direct, not direct)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
async def test_a_socks_proxy_works(server, ask, monkeypatch, scheme):
    server.script("Yes.")
    asked = []

    def serve(listener):
        client, address = listener.accept()
        client.recv(16)
        client.sendall(b"\5\0")
        asked.append(int.from_bytes(client.recv(64)[-2:]))
        client.sendall(b"\5\0\0\1" + bytes(6))
        with client:
            server._listener.finish_request(client, address)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=(listener,), daemon=True).start()
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/")
        assert (await ask()).stop_reason == "end_turn"
    assert asked == [server._listener.port]


@pytest.mark.parametrize(
    "proxy", ["socks4://me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:x", "http://"]
)
async def test_a_proxy_that_cannot_work_is_named(claude, monkeypatch, proxy):
    monkeypatch.setenv("http_proxy", proxy)
    with pytest.raises(ProviderError, match="The proxy in http_proxy cannot be used") as caught:
        await claude.ready()
    assert "hunter2" not in str(caught.value)


async def test_a_proxy_that_is_down_is_named(ask, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{closed.getsockname()[1]}")
        with pytest.raises(ProviderError, match=r"through the proxy in HTTP_PROXY\): Connection refused"):
            await ask()


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize(("status", "advice"), [(407, "Give it in ALL_PROXY"), (403, "in NO_PROXY")])
async def test_a_proxy_that_refuses_is_named(server, ask, monkeypatch, scheme, status, advice):
    def refuse(listener):
        with listener.accept()[0] as client:
            client.recv(65536)
            client.sendall(b"HTTP/1.1 %d No\r\nContent-Length: 6\r\n\r\n<html>" % status)
            while client.recv(65536):
                pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=(listener,), daemon=True).start()
        monkeypatch.setenv("ALL_PROXY", f"http://127.0.0.1:{listener.getsockname()[1]}")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.replace("http", scheme))
        with pytest.raises(ProviderError, match=advice) as caught:
            await ask()
    assert caught.value.fault == "fatal" and "ANTHROPIC_BASE_URL" not in str(caught.value)


@pytest.mark.parametrize("name", ["absent.pem", "junk.pem"])
async def test_certificates_that_cannot_be_loaded_are_named(claude, monkeypatch, tmp_path, name):
    (tmp_path / "junk.pem").write_text("junk")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    with pytest.raises(ProviderError, match="Check that SSL_CERT_FILE"):
        await claude.ready()


async def test_a_password_in_the_address_is_sent_beside_the_key_and_never_shown(server, ask, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.replace("//", "//me:hunter2@"))
    server.script("Yes.", http_error(401, message="no user with hunter2 (Basic bWU6aHVudGVyMg==)"))
    await ask()
    [(_, headers)] = server.heard
    assert (headers["authorization"], headers["x-api-key"]) == ("Basic bWU6aHVudGVyMg==", API_KEY)
    with pytest.raises(ProviderError, match=r"no user with \*\*\* \(Basic \*\*\*\)"):
        await ask()


async def test_a_password_that_would_replace_a_token_is_refused(server, claude, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url.replace("//", "//me:hunter2@"))
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", API_KEY)
    with pytest.raises(ProviderError, match="in place of your credential"):
        await claude.ready()


@pytest.mark.parametrize("password", ["12/hunter2", "12#hunter2", "12?hunter2"])
async def test_a_password_that_reads_as_a_port_is_refused_unseen(claude, monkeypatch, password):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"http://me:{password}@127.0.0.1:1")
    with pytest.raises(ProviderError, match="write / as %2F") as caught:
        await claude.ready()
    assert "hunter2" not in str(caught.value)


async def test_a_low_credit_balance_gets_advice_and_stops_a_scan(server, ask):
    server.script(http_error(400, message="Your credit balance is too low to access the Anthropic API."))
    with pytest.raises(ProviderError, match="add credit in the Claude Console") as caught:
        await ask()
    assert not caught.value.is_particular


async def test_a_redirect_does_not_take_the_request_elsewhere(server, ask):
    with ApiServer() as elsewhere:
        server.script(Response(307, b"", {"location": f"{elsewhere.url}/v1/messages"}))
        with pytest.raises(ProviderError, match="HTTP 307"):
            await ask()
    assert not elsewhere.heard


@pytest.mark.parametrize(
    ("host", "variable"),
    [("localhost", ""), ("127.0.0.1", ""), ("[::1]", ""), ("0.0.0.0", ""), ("models.example", "HTTP_PROXY")],
)
def test_a_server_on_this_machine_is_not_asked_through_a_proxy_on_another(home, monkeypatch, host, variable):
    monkeypatch.setenv("HTTP_PROXY", "http://proxy.example:3128")
    assert Router().variable_for(httpx2.URL(f"http://{host}:8080")) == variable
