"""HTTP and JSON, over connections that are kept open."""

import http.client
import ipaddress
import json
import socket
import ssl
from collections.abc import Mapping
from typing import TypedDict, cast
from urllib.parse import urlsplit

from ._types import BusyError, ClaimBody, Error, LostError, UnavailableError, claim_of

TIMEOUT = 2.0  # The gateway answers a request for a lock within a second, and a query within one and a half.


class Renewal(TypedDict, total=False):
    id: str
    valid_ms: int
    lost: str


class Body(TypedDict, total=False):
    """The fields that the gateway's responses have."""

    ids: list[str]
    fence: str
    valid_ms: int
    holds: list[Renewal]
    claims: list[ClaimBody]
    leader: ClaimBody
    code: str
    message: str
    holder: ClaimBody


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Transport:
    """Sends requests to one gateway. It is safe for concurrent use."""

    def __init__(self, url: str, token: str, context: ssl.SSLContext | None) -> None:
        self._idle: list[socket.socket] = []
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("the gateway's token is missing or is not one line: pass token, or set PEERLOCK_TOKEN")
        self._path = url.removeprefix("unix:") if url.startswith("unix:") else None
        parts = urlsplit("http://localhost" if self._path else url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"the gateway's URL is {url!r}: give http://HOST:PORT, https://HOST:PORT or unix:PATH")
        if parts.scheme == "http" and not _is_loopback(parts.hostname):
            raise ValueError(f"{url} is not on loopback, so the token would be sent in the clear: use https")
        self._url, self._prefix = url, parts.path.rstrip("/")
        self._address = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
        self._context = (context or ssl.create_default_context()) if parts.scheme == "https" else None
        self._headers = f"Host: {parts.netloc}\r\nAuthorization: Bearer {token}\r\nContent-Type: application/json"

    def __del__(self) -> None:
        self.close_idle()

    def close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def request(self, path: str, body: Mapping[str, object] | None = None, timeout: float = TIMEOUT) -> Body:
        """Sends a POST, or a GET if there is no body. Every request of this package is safe to repeat."""
        # The request goes out in one write. HTTPConnection would take two, and wake the gateway for each.
        method, data = ("GET", b"") if body is None else ("POST", json.dumps(body, ensure_ascii=False).encode())
        head = f"{method} {self._prefix}{path} HTTP/1.1\r\n{self._headers}\r\nContent-Length: {len(data)}\r\n\r\n"
        request = head.encode() + data
        try:
            if connection := self._take_idle():
                try:
                    return self._exchange(connection, request, timeout)
                except (ConnectionError, ssl.SSLEOFError):  # The gateway has closed the connection meanwhile.
                    self.close_idle()
            return self._exchange(self._connect(timeout), request, timeout)
        except ssl.SSLCertVerificationError as error:
            raise Error(f"cannot trust the gateway at {self._url}: {error}; pass a context that does") from error
        except (OSError, http.client.HTTPException) as error:
            self.close_idle()
            raise UnavailableError(f"cannot reach the gateway at {self._url}: {error}", "unreachable") from error

    def _take_idle(self) -> socket.socket | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect(self, timeout: float) -> socket.socket:
        connection = socket.socket(socket.AF_UNIX) if self._path else socket.create_connection(self._address, timeout)
        try:
            if self._path:
                connection.settimeout(timeout)
                connection.connect(self._path)
            else:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            if self._context:
                return self._context.wrap_socket(connection, server_hostname=self._address[0])
        except BaseException:
            connection.close()
            raise
        return connection

    def _exchange(self, connection: socket.socket, request: bytes, timeout: float) -> Body:
        try:
            connection.settimeout(timeout)
            connection.sendall(request)
            with http.client.HTTPResponse(connection) as response:
                response.begin()
                text = response.read()
        except BaseException:  # The response may still come, and must not be taken for that of another request.
            connection.close()
            raise
        if response.will_close:
            connection.close()
        else:
            self._idle.append(connection)
        return self._decode(response.status, text)

    def _decode(self, status: int, text: bytes) -> Body:
        try:
            decoded = json.loads(text)
        except ValueError:
            decoded = None
        if not isinstance(decoded, dict) or (status >= 300 and "code" not in decoded):
            message = f"{self._url} answered {status} with {text[:100]!r}: check that it is a peerlock gateway"
            raise UnavailableError(message, "unreachable") if status >= 500 else Error(message)
        body = cast(Body, decoded)
        match body.get("code"):
            case None:
                return body
            case "busy":
                raise BusyError(body["message"], claim_of(body["holder"]) if "holder" in body else None)
            case "lost":
                raise LostError(body["message"])
            case "closed" | "unavailable" | "unknown_id":
                raise UnavailableError(body["message"], body["code"])
            case _:
                raise Error(body["message"], body["code"])
