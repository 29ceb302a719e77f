"""Sends each request directly, or through the proxy that the environment names for its address.

The SDK would parse every proxy variable, and fail on one that has no bearing on the request.
"""

import os
import re
import socket
import urllib.request
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

import httpx2

from locac_tui.core.errors import reason_of
from locac_tui.core.model import ProviderError

# As in the SDK's own transport: a router may otherwise drop a connection on which a slow server is silent.
_KEEP_ALIVE = [
    (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1),
    *(
        (socket.IPPROTO_TCP, getattr(socket, name), 60)
        for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")
        if hasattr(socket, name)
    ),
]


class Router(httpx2.AsyncBaseTransport):
    def __init__(self) -> None:
        self._proxies = urllib.request.getproxies()
        self._transports: dict[str, httpx2.AsyncHTTPTransport] = {}

    def variable_for(self, url: httpx2.URL) -> str:
        """What names the proxy for this address, or "" if it has none."""
        if not (kind := self._kind_for(url)):
            return ""
        names = (f"{kind}_proxy", f"{kind.upper()}_PROXY")
        return next((name for name in names if os.environ.get(name)), "the system's settings")

    def transport_for(self, url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
        if (kind := self._kind_for(url)) not in self._transports:
            proxy = _parse(self._proxies[kind], self.variable_for(url)) if kind else None
            try:
                self._transports[kind] = httpx2.AsyncHTTPTransport(proxy=proxy, socket_options=_KEEP_ALIVE)
            except OSError as error:
                raise ProviderError(
                    f"The certificates could not be loaded: {reason_of(error)}.\n"
                    "Check that SSL_CERT_FILE names a PEM file of certificates, or unset it."
                ) from None
        return self._transports[kind]

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        return await self.transport_for(request.url).handle_async_request(request)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()

    def _kind_for(self, url: httpx2.URL) -> str:
        if any(_exempts(entry, url) for entry in re.findall(r"[^,\s]+", self._proxies.get("no", ""))):
            return ""
        for kind in (url.scheme, "all"):
            if proxy := self._proxies.get(kind):
                # A proxy elsewhere cannot reach this machine's server, and would be shown the code for nothing.
                if _is_loopback(url.host) and _is_on_another_machine(proxy):
                    return ""
                return kind
        return ""


def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _is_on_another_machine(proxy: str) -> bool:
    try:
        host = urlsplit("//" + proxy.strip().rpartition("://")[2]).hostname
    except ValueError:
        return False
    return host is not None and not _is_loopback(host)


def _exempts(entry: str, url: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY covers the address."""
    with suppress(ValueError):
        return ip_address(url.host) in ip_network(re.sub(r"[][]", "", entry), strict=False)
    name = entry.lower().rpartition("://")[2].lstrip("*.")
    hosts = (url.host, url.netloc.decode())
    return entry == "*" or any(f".{host}".endswith(f".{name}") for host in hosts)


def _parse(address: str, variable: str) -> httpx2.Proxy:
    scheme, _, rest = address.strip().rpartition("://")
    scheme = {"": "http", "socks": "socks5"}.get(scheme, scheme)  # GNOME writes socks://
    with suppress(ValueError, httpx2.InvalidURL):
        proxy = httpx2.Proxy(f"{scheme}://{rest}")
        if proxy.url.host and 0 < (proxy.url.port or 80) < 65536:
            return proxy
    # The address is not repeated, since it may hold a password.
    raise ProviderError(
        f"The proxy in {variable} cannot be used. Give it as http://, https:// or socks5://HOST:PORT, "
        "or list the server in NO_PROXY."
    )
