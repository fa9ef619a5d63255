"""The errors and the plain data of the package."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NotRequired, TypedDict

State = Literal["held", "waiting", "reserved", "lost"]


class ClaimBody(TypedDict):
    name: str
    node: str
    state: State
    since: str
    note: NotRequired[str]
    fence: NotRequired[str]
    shared: NotRequired[bool]
    semaphore: NotRequired[bool]


@dataclass(frozen=True)
class Claim:
    """One caller's hold on a name, or its wait for one. The node of a client is its gateway."""

    name: str
    node: str
    state: State
    since: datetime
    note: str
    fence: int | None
    shared: bool
    semaphore: bool


def claim_of(body: ClaimBody) -> Claim:
    return Claim(
        name=body["name"],
        node=body["node"],
        state=body["state"],
        since=datetime.fromisoformat(body["since"]),
        note=body.get("note", ""),
        fence=int(body["fence"]) if "fence" in body else None,
        shared=body.get("shared", False),
        semaphore=body.get("semaphore", False),
    )


class Error(Exception):
    """A call has failed. The code is one of those in the gateway's OpenAPI description, or "unreachable"."""

    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class BusyError(Error):
    """The name is taken, or the wait has run out. The holder is None if it is not known."""

    def __init__(self, message: str, holder: Claim | None = None) -> None:
        super().__init__(message, "busy")
        self.holder = holder


class LostError(Error):
    """A hold has ended. Somebody else may have the name."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "lost")


class UnavailableError(Error):
    """The gateway cannot be reached, or its cluster cannot grant."""
