"""Refuse requests for another host and uploads from another site, and set the security headers."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")
DEFAULT_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    # An address has drug names and allergies, which a link to DailyMed must not send.
    "Referrer-Policy": "same-origin",
}
STATIC_CACHE_CONTROL = "max-age=600"


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class RequestGuardMiddleware:
    """Accept `allowed_hosts` and, if `allows_addresses`, any IP address, which DNS rebinding cannot send."""

    def __init__(self, app: ASGIApp, allowed_hosts: Collection[str], allows_addresses: bool) -> None:
        self.app, self.allows_addresses = app, allows_addresses
        self.allowed_hosts = {host.lower() for host in (*LOOPBACK_HOSTS, *allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                cache_control = STATIC_CACHE_CONTROL if scope["path"].startswith("/static/") else "no-cache"
                for name, value in (DEFAULT_HEADERS | {"Cache-Control": cache_control}).items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        headers, app = Headers(scope=scope), self.app
        host, origin = headers.get("host", ""), headers.get("origin")
        if not self._is_allowed(host):
            app = PlainTextResponse("The Host header does not name this server. See --allow-host.", 400)
        elif scope["method"] == "POST" and origin and origin.partition("://")[2] != host:
            app = PlainTextResponse("The Origin header names another site.", 403)
        await app(scope, receive, send_with_headers)

    def _is_allowed(self, host: str) -> bool:
        try:
            url = urlsplit(f"//{host}")
            if url.netloc != host or "@" in host or url.port == 0:
                return False
            return url.hostname in self.allowed_hosts or (
                self.allows_addresses and bool(ip_address(url.hostname or ""))
            )
        except ValueError:
            return False
