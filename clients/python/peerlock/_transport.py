"""HTTP and JSON, over connections that are kept open.

It does without http.client, whose parser of headers takes as much time as all the rest of a lock and its unlock.
"""

import io
import ipaddress
import json
import socket
import ssl
from collections.abc import Mapping
from typing import TypedDict, cast
from urllib.parse import urlsplit

from ._types import BusyError, ClaimBody, Error, LostError, UnavailableError, claim_of

TIMEOUT = 2.0  # The gateway answers a request for a lock within a second, and a query within one and a half.
_MAX_LINE = 65536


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


def _read_response(stream: io.BufferedReader) -> tuple[int, bytes, bool]:
    """Returns the status and the body of a response, and whether its connection can be used again."""
    if not (first := stream.readline(_MAX_LINE)):
        raise ConnectionResetError("it closed the connection")
    if not first.startswith(b"HTTP/1."):
        raise ValueError(f"it answered {first[:40]!r}, which is not HTTP")
    status, headers = int(first[9:12]), {}
    while line := stream.readline(_MAX_LINE).strip().lower():
        name, _, value = line.partition(b":")
        headers[name] = value.strip()
    reusable = first.startswith(b"HTTP/1.1") and headers.get(b"connection") != b"close"
    if headers.get(b"transfer-encoding") == b"chunked":
        chunks = []
        while size := int(stream.readline(_MAX_LINE).partition(b";")[0], 16):
            chunks.append(_read_exactly(stream, size + 2)[:size])
        while stream.readline(_MAX_LINE).strip():  # These are the trailers.
            pass
        return status, b"".join(chunks), reusable
    if b"content-length" in headers:
        return status, _read_exactly(stream, int(headers[b"content-length"])), reusable
    if text := stream.read():
        return status, text, False
    raise ConnectionResetError("it closed the connection")


def _read_exactly(stream: io.BufferedReader, size: int) -> bytes:
    if len(data := stream.read(size)) != size:
        raise ConnectionResetError("it closed the connection within a response")
    return data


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
        except (OSError, ValueError) as error:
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
            with connection.makefile("rb") as stream:
                status, text, reusable = _read_response(stream)
        except BaseException:  # The response may still come, and must not be taken for that of another request.
            connection.close()
            raise
        if reusable:
            self._idle.append(connection)
        else:
            connection.close()
        return self._decode(status, text)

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
