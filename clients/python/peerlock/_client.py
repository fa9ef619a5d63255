"""The calls that take locks."""

import math
import os
import socket
import ssl
import time
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import TypeVar
from urllib.parse import urlencode

from . import _clock
from ._hold import Hold, Renewer
from ._transport import Transport
from ._types import BusyError, Claim, LostError, UnavailableError, claim_of

_T = TypeVar("_T")

_PATIENCE = 10.0  # A call gives up when the gateway has been away for this many seconds.
_RETRY_PAUSE = 0.05
_FRESH = 0.05  # A grant whose request took more seconds than this is renewed before it is used.


class _Process:
    """What a client must not share with a forked process. Two processes with one id would share its hold."""

    def __init__(self, transport: Transport) -> None:
        self.pid = os.getpid()
        self.note = f"{socket.gethostname()}/{self.pid}"
        self.transport = transport
        self.renewer = Renewer(transport)
        self.ids: list[str] = []

    def take_id(self) -> str:
        try:
            return self.ids.pop()
        except IndexError:
            first, *others = self.transport.request("/v1/ids", {})["ids"]
            self.ids.extend(others)
            return first


class Client:
    """Takes locks through one gateway. It is safe to share among threads, and to use after a fork.

    The URL is http://HOST:PORT on loopback, https://HOST:PORT or unix:PATH. It defaults to PEERLOCK_GATEWAY, and then
    to http://127.0.0.1:7949. The token defaults to PEERLOCK_TOKEN. The context says which certificates to trust.

    Each call that locks takes a note, which others see beside the hold. It defaults to the machine's name and the
    process id. Such a call raises UnavailableError if the gateway is away for 10 s, or until its timeout.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, context: ssl.SSLContext | None = None
    ) -> None:
        url = (url or os.environ.get("PEERLOCK_GATEWAY", "")).strip().strip("\"'") or "http://127.0.0.1:7949"
        token = (token or os.environ.get("PEERLOCK_TOKEN", "")).strip()
        self._settings = url, token, context
        self._process = _Process(Transport(*self._settings))

    def lock(self, name: str, *, shared: bool = False, timeout: float | None = None, note: str | None = None) -> Hold:
        """Waits for a lock, which is a read lock if shared is true. Locks are not reentrant.

        It raises BusyError after timeout seconds. With a timeout of 0 it is a try.
        """
        return self._acquire(name, {"shared": shared}, timeout, note)

    def semaphore(self, name: str, limit: int, *, timeout: float | None = None, note: str | None = None) -> Hold:
        """Waits for one of limit slots, as lock does. A semaphore is independent of the lock with the same name."""
        if not isinstance(limit, int):  # The gateway would take None for a plain lock.
            raise TypeError(f"the limit is {limit!r}: give a whole number")
        return self._acquire(name, {"limit": limit}, timeout, note)

    def once(self, name: str, window: float, *, note: str | None = None) -> Hold:
        """Picks one runner for a tick. Other calls raise BusyError for window seconds, however soon it unlocks.

        It raises UnavailableError if the gateway has not answered within half of the window, since a later call could
        run the tick a second time.
        """
        if not 0 < window < math.inf:
            raise ValueError(f"the window is {window}: give a number of seconds above 0")
        return self._acquire(name, {"once_ms": math.ceil(window * 1000)}, None, note, window)

    def lead(self, name: str, work: Callable[[Hold], _T], *, note: str | None = None) -> _T:
        """Waits until this caller leads, and calls work, which should return or raise LostError when its hold ends.

        After a loss it waits to lead again, for however long the gateway is away. If work returns while this caller
        still leads, it resigns and returns the result.
        """
        while True:
            try:
                hold = self.lock(name, note=note)
            except UnavailableError as error:
                if error.code == "unavailable":  # A wait with no timeout gets this only if the cluster refuses it.
                    raise
                continue
            try:
                with hold:
                    if isinstance(result := work(hold), Coroutine | Generator | AsyncGenerator):
                        raise TypeError("work is async or a generator, so it would run after the unlock: use plain def")
                    return result
            except LostError:
                if not hold._lost:  # The error is about another hold.
                    raise

    def leader(self, name: str) -> Claim | None:
        """Returns the exclusive holder of a name. Use it to find the leader, and never to decide who may act."""
        body = self._own().transport.request("/v1/leader?" + urlencode({"name": name}))
        return claim_of(body["leader"]) if "leader" in body else None

    def claims(self, name: str) -> list[Claim]:
        """Returns who holds a name, and then who waits for it, as far as the members that answer know."""
        body = self._own().transport.request("/v1/claims?" + urlencode({"name": name}))
        return [claim_of(claim) for claim in body["claims"]]

    def _own(self) -> _Process:
        if self._process.pid != os.getpid():
            self._process = _Process(Transport(*self._settings))
        return self._process

    def _acquire(
        self, name: str, kind: dict[str, object], timeout: float | None, note: str | None, window: float = math.inf
    ) -> Hold:
        if timeout is not None and not timeout >= 0:
            raise ValueError(f"the timeout is {timeout}: give a number of seconds from 0 up, or None")
        own = self._own()
        fields = {"name": name, "note": own.note if note is None else note, **kind}
        return _Wait(own, name, fields, math.inf if timeout is None else timeout, window).run()


class _Wait:
    """One wait for a lock. It repeats a request with the same id until it learns that the id's call is over."""

    def __init__(self, own: _Process, name: str, fields: dict[str, object], timeout: float, window: float) -> None:
        self._own, self._name, self._fields = own, name, fields
        self._deadline = _clock.now() + timeout
        self._latest_start = _clock.now() + window / 2  # The window is infinite unless the call is one of once.
        self._call: str | None = None
        self._started = False  # This says that the gateway has answered for the call.
        self._failures = 0  # This counts the failures since the gateway last answered for the call.
        self._give_up = math.inf
        self._once = window < math.inf
        self._in_doubt = False  # This says that an earlier call may have won the window of once.

    def run(self) -> Hold:
        if self._once:  # A stale id would put the call in doubt.
            self._own.ids.clear()
        try:
            while True:
                try:
                    if hold := self._request():
                        return hold
                    self._failures, self._give_up = 0, math.inf
                except (UnavailableError, LostError) as error:
                    self._recover(error)
        except BusyError as error:
            if self._in_doubt:
                message = f"lock {self._name!r}: the gateway failed during the call, which may have used up the window"
                raise UnavailableError(message, "unavailable") from error
            raise
        except BaseException:  # The grant may be on its way.
            self._abandon()
            raise

    def _request(self) -> Hold | None:
        if self._call is None:
            self._call = self._fields["id"] = self._own.take_id()
            self._started = False
            if self._deadline < math.inf:
                self._fields["wait_ms"] = max(math.ceil((self._deadline - _clock.now()) * 1000), 0)
        for _ in range(2):  # Repeating the request renews a grant.
            self._check_start()
            sent = _clock.now()
            body = self._own.transport.request("/v1/lock", self._fields)
            self._check_start()
            self._started = True
            if "fence" not in body:
                return None
            now, until = _clock.now(), sent + body["valid_ms"] / 1000
            if now - sent < _FRESH and now < until:
                break
        if now >= until:
            raise UnavailableError(f"lock {self._name!r}: the grant ran out on its way from the gateway", "unreachable")
        return self._own.renewer.add(self._call, self._name, int(body["fence"]), until)

    def _check_start(self) -> None:
        """Refuses a call of once that may have reached the gateway after another runner's window had ended."""
        if not self._started and _clock.now() > self._latest_start:
            why = "the gateway did not answer within half of the window, so the tick may have run elsewhere"
            raise UnavailableError(f"lock {self._name!r}: {why}", "unavailable")

    def _recover(self, error: UnavailableError | LostError) -> None:
        """Prepares the next request, or raises the error."""
        now = _clock.now()
        self._give_up = min(self._give_up, now + _PATIENCE, max(self._deadline, now + _RETRY_PAUSE))
        self._failures += 1
        if error.code == "unavailable" or now >= self._give_up:
            raise UnavailableError(str(error), error.code) from error.__cause__
        if error.code != "unreachable" and self._call is not None:
            self._in_doubt = self._once
            self._own.ids.clear()
            self._abandon()
        if self._failures > 1:
            time.sleep(_RETRY_PAUSE)

    def _abandon(self) -> None:
        call, self._call = self._call, None
        if call is not None:
            self._own.renewer.unlock(call)
