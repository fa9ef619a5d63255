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


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path: str) -> None:
        super().__init__("localhost")
        self._path = path

    def connect(self) -> None:
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self._path)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Transport:
    """Sends requests to one gateway. It is safe for concurrent use."""

    def __init__(self, url: str, token: str, context: ssl.SSLContext | None) -> None:
        self._idle: list[http.client.HTTPConnection] = []
        if not (token and token.isascii() and token.isprintable()):
            raise ValueError("the gateway's token is missing or is not one line: pass token, or set PEERLOCK_TOKEN")
        self._path = url.removeprefix("unix:") if url.startswith("unix:") else None
        parts = urlsplit("http://localhost" if self._path else url if "://" in url else f"http://{url}")
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError(f"the gateway's URL is {url!r}: give http://HOST:PORT, https://HOST:PORT or unix:PATH")
        if parts.scheme == "http" and not _is_loopback(parts.hostname):
            raise ValueError(f"{url} is not on loopback, so the token would be sent in the clear: use https")
        self._url, self._prefix = url, parts.path.rstrip("/")
        self._host, self._port = parts.hostname, parts.port
        self._context = (context or ssl.create_default_context()) if parts.scheme == "https" else None
        self._headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def __del__(self) -> None:
        self.close_idle()

    def close_idle(self) -> None:
        while connection := self._take_idle():
            connection.close()

    def request(self, path: str, body: Mapping[str, object] | None = None, timeout: float = TIMEOUT) -> Body:
        """Sends a POST, or a GET if there is no body. Every request of this package is safe to repeat."""
        data = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        try:
            if connection := self._take_idle():
                try:
                    return self._exchange(connection, path, data, timeout)
                except (ConnectionError, ssl.SSLEOFError):  # The gateway has closed the connection meanwhile.
                    self.close_idle()
            return self._exchange(self._connect(), path, data, timeout)
        except ssl.SSLCertVerificationError as error:
            raise Error(f"cannot trust the gateway at {self._url}: {error}; pass a context that does") from error
        except (OSError, http.client.HTTPException) as error:
            self.close_idle()
            raise UnavailableError(f"cannot reach the gateway at {self._url}: {error}", "unreachable") from error

    def _take_idle(self) -> http.client.HTTPConnection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _connect(self) -> http.client.HTTPConnection:
        if self._path:
            return _UnixConnection(self._path)
        if self._context:
            return http.client.HTTPSConnection(self._host, self._port or 443, context=self._context)
        return http.client.HTTPConnection(self._host, self._port or 80)

    def _exchange(self, connection: http.client.HTTPConnection, path: str, data: bytes | None, timeout: float) -> Body:
        try:
            connection.timeout = timeout
            if connection.sock:
                connection.sock.settimeout(timeout)
            connection.request("POST" if data else "GET", self._prefix + path, data, self._headers)
            response = connection.getresponse()
            text = response.read()
        except BaseException:  # The response may still come, and must not be taken for that of another request.
            connection.close()
            raise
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
