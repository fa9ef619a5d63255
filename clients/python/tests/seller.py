"""Sells tickets for the test in internal/harness/languages, which is the ledger on standard input and output."""

import contextlib
import time

import peerlock


def ask(verb: str, hold: peerlock.Hold, now: int, value: int) -> int:
    return int(input(f"{verb} {hold.fence} {now} {value}\n"))


client = peerlock.Client()
while True:
    with contextlib.suppress(peerlock.LostError, peerlock.UnavailableError), client.lock("tickets") as hold:
        now, left = time.monotonic_ns(), hold.remaining
        if left > 0:
            ticket = ask("read", hold, now, int(left * 1e9))
            time.sleep(0.005)
            now = time.monotonic_ns()
            if hold.valid:
                ask("sell", hold, now, ticket)
            ask("done", hold, time.monotonic_ns(), 0)
