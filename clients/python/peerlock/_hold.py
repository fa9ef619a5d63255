"""A granted lock, and the thread that renews it. They keep rule C5 of peerlock's protocol."""

import contextlib
import math
import os
import threading
from types import TracebackType
from typing import Self

from . import _clock
from ._transport import TIMEOUT, Transport
from ._types import Error, LostError

_MAX_RENEWALS = 1000  # This is the most ids that the gateway takes in one request.
_MAX_SLEEP = 0.1  # A sleep does not count suspend, so each is kept short.
_UNLOCKED = "it was unlocked"


class Hold:
    """One grant of a lock. A thread renews it until it is unlocked or lost. It is safe for concurrent use.

    It serves one with block, which does not start if the hold has ended. Leaving the block unlocks it, and raises
    LostError if it was lost first.
    """

    def __init__(self, renewer: "Renewer", call: str, name: str, fence: int, until: float) -> None:
        self.name = name
        self.fence = fence
        """The fencing token. Send it with each write, and have the store refuse one below the highest it has seen."""
        self._renewer, self._call, self._until = renewer, call, until
        self._pid = os.getpid()
        self._mutex = threading.RLock()  # A signal handler may call the hold while its thread is inside another call.
        self._entered = threading.Lock()  # The first with block takes it, and never gives it back.
        self._ended = threading.Event()
        self._why: str | None = None
        self._unlocked = False
        self._lost = False  # This says that the hold had ended before it was unlocked.

    @property
    def remaining(self) -> float:
        """The seconds for which nobody else can be granted the name, or 0 once the hold has ended."""
        if os.getpid() != self._pid:
            self._why = "it belongs to the process from which this one was forked"
            return 0.0
        with self._mutex:
            return self._left()

    @property
    def valid(self) -> bool:
        """Whether the lock is still held. It reads the clock, so it is right even straight after a pause."""
        return self.remaining > 0

    def check(self) -> None:
        """Raises LostError unless the lock is still held."""
        if not self.valid:
            raise LostError(f"lock {self.name!r}: hold lost: {self._why}")

    def wait(self, timeout: float | None = None) -> bool:
        """Sleeps until the hold ends or timeout seconds have passed, and returns whether it has ended."""
        end = math.inf if timeout is None else _clock.now() + timeout
        while (left := self.remaining) > 0 and (rest := end - _clock.now()) > 0:
            self._ended.wait(min(left, rest, _MAX_SLEEP))
        return left <= 0

    def unlock(self) -> None:
        """Frees the name, and raises LostError if the hold was lost first. A second call does nothing."""
        if os.getpid() != self._pid:
            return
        with self._mutex:
            if self._unlocked:
                return
            self._unlocked, self._lost = True, self._left() <= 0
            self._end(_UNLOCKED)
        self._renewer.unlock(self._call)
        if self._lost:
            self.check()

    def __enter__(self) -> Self:
        if not self._entered.acquire(blocking=False):
            raise RuntimeError(f"lock {self.name!r}: a hold serves one with block: call the client again for each")
        if not self.valid:
            self.unlock()
            self.check()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        try:
            self.unlock()
        except LostError as lost:
            if error is None:
                raise
            if not isinstance(error, LostError):
                error.add_note(str(lost))

    def _left(self) -> float:
        if (left := self._until - _clock.now()) <= 0:
            self._end("it was not renewed in time, because this process or the gateway was paused, cut off or stopped")
        return left if self._why is None else 0.0

    def _end(self, why: str) -> None:
        if self._why is None:
            self._why = why
            self._ended.set()

    def _renewed(self, until: float, lost: str | None) -> None:
        with self._mutex:
            if self._left() > 0:  # A loss is final.
                self._until = max(self._until, until)
            if lost:
                self._end(lost)


class Renewer:
    """Renews all holds of a client together, on a thread that runs while there are any."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._changed = threading.Condition()  # It guards the fields below.
        self._holds: dict[str, Hold] = {}
        self._due = math.inf
        self._running = False

    def add(self, call: str, name: str, fence: int, until: float) -> Hold:
        hold = Hold(self, call, name, fence, until)
        with self._changed:
            if not self._running:
                threading.Thread(target=self._run, name="peerlock", daemon=True).start()
                self._running = True
            self._holds[call] = hold
            self._schedule(until - _clock.now())
        return hold

    def unlock(self, call: str) -> None:
        """Ends a call. If the gateway cannot be told, it frees the name a lease after the last renewal."""
        with self._changed:
            self._holds.pop(call, None)
        with contextlib.suppress(Error):
            self._transport.request("/v1/unlock", {"id": call}, TIMEOUT / 2)

    def _schedule(self, left: float) -> None:
        """Has a renewal sent within a fifth of the time that a hold has left, which leaves room for several more."""
        if (due := _clock.now() + min(max(left / 5, 0.01), 1)) < self._due:
            self._due = due
            self._changed.notify()

    def _run(self) -> None:
        while holds := self._await_due():
            for first in range(0, len(holds), _MAX_RENEWALS):
                self._renew(holds[first : first + _MAX_RENEWALS])
            for hold in holds:
                left = hold.remaining  # A signal handler may take the two mutexes in this order too.
                with self._changed:
                    if left > 0:
                        self._schedule(left)
                    else:
                        self._holds.pop(hold._call, None)

    def _await_due(self) -> list[Hold]:
        with self._changed:
            while (rest := self._due - _clock.now()) > 0 and (self._holds or rest < math.inf):
                self._changed.wait(min(rest, _MAX_SLEEP))
            self._due, self._running = math.inf, bool(self._holds)
            return list(self._holds.values())

    def _renew(self, holds: list[Hold]) -> None:
        if not (live := {hold._call: hold for hold in holds if hold.valid}):
            return
        # A connection may have gone silent, so there must be time left to try another.
        timeout = min(max(max(hold.remaining for hold in live.values()) / 2, 0.05), TIMEOUT)
        sent = _clock.now()
        with contextlib.suppress(Error, KeyError):  # The holds then run out, unless a later renewal succeeds.
            for renewal in self._transport.request("/v1/renew", {"ids": list(live)}, timeout)["holds"]:
                live[renewal["id"]]._renewed(sent + renewal["valid_ms"] / 1000, renewal.get("lost"))
