"""Distributed locks through a peerlock gateway.

Example:
    with peerlock.Client().lock("invoice/42", timeout=5) as hold:
        store.write(invoice, fence=hold.fence)
"""

from ._client import Client
from ._hold import Hold
from ._types import BusyError, Claim, Error, LostError, UnavailableError

__all__ = ["BusyError", "Claim", "Client", "Error", "Hold", "LostError", "UnavailableError"]
