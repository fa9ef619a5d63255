"""Tests the client against real gateways, which the Go test in internal/harness/languages starts."""

import contextlib
import io
import json
import os
import signal
import ssl
import threading
import time
import unittest
import urllib.error
import urllib.request
import warnings
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import peerlock
from peerlock import _clock, _transport

Body = dict[str, object]
Answer = tuple[int, Body]
# A hook gets a path, a request's body and a function that forwards it. It returns the answer, or None to hang up.
Hook = Callable[[str, Body, Callable[[], Answer]], Answer | None]


def forward(path: str, body: Body) -> Answer:
    headers = {"Authorization": "Bearer " + os.environ["PEERLOCK_TOKEN"]}
    request = urllib.request.Request(os.environ["PEERLOCK_GATEWAY"] + path, json.dumps(body).encode(), headers)
    try:
        response = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response)


@contextlib.contextmanager
def through(hook: Hook) -> Iterator[peerlock.Client]:
    """Yields a client whose requests pass through a hook."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if answer := hook(self.path, body, lambda: forward(self.path, body)):
                with contextlib.suppress(OSError):
                    self.wfile.write(f"HTTP/1.0 {answer[0]} -\r\n\r\n{json.dumps(answer[1])}".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield peerlock.Client(f"127.0.0.1:{server.server_port}")
        finally:
            server.shutdown()


def on_first_lock(act: Callable[[Body, Answer], Answer | None]) -> Hook:
    """Returns a hook that passes the first answer to a request for a lock through act."""
    first = [act]
    return lambda path, body, send: first.pop()(body, send()) if path == "/v1/lock" and first else send()


class ClientTest(unittest.TestCase):
    def setUp(self) -> None:
        self.client, self.name = peerlock.Client(), f"{self.id()} /?é"

    def assert_free(self) -> None:
        self.client.lock(self.name, timeout=0).unlock()

    def test_a_lock_excludes_and_names_its_holder(self) -> None:
        with self.client.lock(self.name, note="mine") as first:
            for timeout in 0, 0.3:
                with self.assertRaises(peerlock.BusyError) as refused:
                    self.client.lock(self.name, timeout=timeout)
            self.assertEqual(refused.exception.holder.note, "mine")
            self.assertEqual(self.client.leader(self.name).fence, first.fence)
            self.assertEqual([claim.state for claim in self.client.claims(self.name)], ["held"])
        self.assertFalse(first.valid)
        self.assertIsNone(self.client.leader(self.name))
        with self.client.lock(self.name) as second:
            first.unlock()
            self.assertGreater(second.fence, first.fence)
            self.assertEqual(self.client.leader(self.name).fence, second.fence)

    def test_readers_semaphores_and_once(self) -> None:
        client, name = self.client, self.name
        with client.lock(name, shared=True), client.lock(name, shared=True, timeout=0):
            self.assertRaises(peerlock.BusyError, client.lock, name, timeout=0)
        with client.semaphore(name, 2), client.semaphore(name, 2):
            self.assertRaises(peerlock.BusyError, client.semaphore, name, 2, timeout=0)
        client.once(name, 60).unlock()
        self.assertRaises(peerlock.BusyError, client.once, name, 60)

    def test_many_holds_outlast_a_busy_thread_and_a_long_wait_gets_a_fresh_grant(self) -> None:
        others = [self.client.lock(f"{self.name}{i}") for i in range(200)]
        left = []

        def wait() -> None:
            with self.client.lock(self.name) as hold:
                left.append(hold.remaining)

        with self.client.lock(self.name):
            waiter = threading.Thread(target=wait)
            waiter.start()
            end = time.monotonic() + 2.5
            while time.monotonic() < end:
                pass
            self.assertEqual(left, [])
        waiter.join()
        self.assertGreater(left[0], 0)
        for hold in others:
            hold.unlock()

    def test_a_hold_ends_in_a_suspend(self) -> None:
        hold = self.client.lock(self.name)
        with mock.patch("time.clock_gettime", return_value=_clock.now() + 2):
            self.assertFalse(hold.valid)
        self.assertFalse(hold.valid)
        self.assertRaises(peerlock.LostError, hold.unlock)
        self.assert_free()

    def test_a_hold_ends_by_its_own_clock_and_a_late_renewal_does_not_revive_it(self) -> None:
        lost = threading.Event()

        def hook(path: str, body: Body, send: Callable[[], Answer]) -> Answer:
            if path == "/v1/renew":
                lost.wait()
                return 200, {"holds": [{"id": body["ids"][0], "valid_ms": 60_000}]}
            status, answer = send()
            return status, {**answer, "valid_ms": 300}

        with through(hook) as client, self.assertRaises(peerlock.LostError), client.lock(self.name) as hold:
            self.assertTrue(hold.wait(5))
            lost.set()
            time.sleep(0.1)
            self.assertFalse(hold.valid)

    def test_time_counts_from_the_request(self) -> None:
        def hook(path: str, _: Body, send: Callable[[], Answer]) -> Answer | None:
            if path == "/v1/renew":
                return None
            status, answer = send()
            time.sleep(0.2 if path == "/v1/lock" else 0)
            return status, {**answer, "valid_ms": 1000}

        with through(hook) as client, client.lock(self.name) as hold:
            self.assertLessEqual(hold.remaining, 0.8)

    def test_a_lost_response_takes_no_second_hold(self) -> None:
        answers = []
        with through(on_first_lock(lambda _, answer: answers.append(answer[1]))) as client:
            hold = client.lock(self.name, timeout=5)
            self.assertEqual(str(hold.fence), answers[0]["fence"])
            hold.unlock()
        self.assert_free()

    def test_a_call_that_the_gateway_has_forgotten_starts_again_unless_it_may_have_won_a_window(self) -> None:
        def forget(body: Body, _: Answer) -> None:
            forward("/v1/unlock", {"id": body["id"]})

        with through(on_first_lock(forget)) as client:
            client.lock(self.name).unlock()
        with through(on_first_lock(forget)) as client, self.assertRaisesRegex(peerlock.UnavailableError, "window"):
            client.once(self.name, 60)

    def test_a_call_of_once_that_arrives_late_does_not_run_the_tick_again(self) -> None:
        for slow in "/v1/ids", "/v1/lock":

            def hook(path: str, _: Body, send: Callable[[], Answer], slow: str = slow) -> Answer:
                if path == slow:  # Another replica runs the tick, and its window ends.
                    grant = forward("/v1/lock", {"name": self.name + slow, "once_ms": 200})[1]
                    forward("/v1/unlock", {"id": grant["id"]})
                    time.sleep(0.3)
                return send()

            with through(hook) as client, self.assertRaisesRegex(peerlock.UnavailableError, "half of the window"):
                client.once(self.name + slow, 0.2)

    def test_a_with_block_never_runs_without_the_lock(self) -> None:
        hold = self.client.lock(self.name)
        with hold:
            with self.assertRaisesRegex(RuntimeError, "one with block"), hold:
                self.fail("two blocks ran under one hold")
            self.assertTrue(hold.valid)
        with self.assertRaisesRegex(RuntimeError, "one with block"), hold:
            self.fail("the block ran after the unlock")
        hold = self.client.lock(self.name)
        late = mock.patch("time.clock_gettime", return_value=_clock.now() + 2)
        with late, self.assertRaises(peerlock.LostError), hold:
            self.fail("the block ran after the loss")
        self.assert_free()

    def test_a_signal_handler_can_unlock_while_its_thread_reads_the_hold(self) -> None:
        hold, interrupts, now = self.client.lock(self.name), [signal.SIGUSR1], _clock.now

        def clock() -> float:
            if interrupts and threading.current_thread() is threading.main_thread():
                signal.raise_signal(interrupts.pop())
            return now()

        self.addCleanup(signal.signal, signal.SIGUSR1, signal.signal(signal.SIGUSR1, lambda *_: hold.unlock()))
        with mock.patch.object(_clock, "now", clock):
            self.assertFalse(hold.valid)
        self.assert_free()

    def test_a_leader_stops_at_the_loss_of_another_hold_and_refuses_work_that_runs_later(self) -> None:
        work = mock.Mock(side_effect=[peerlock.LostError("another hold"), "a second term"])
        self.assertRaisesRegex(peerlock.LostError, "another hold", self.client.lead, self.name, work)

        async def later(_: peerlock.Hold) -> None:
            pass

        for work in later, lambda _: (n for n in range(1)):
            with warnings.catch_warnings(action="ignore"):
                self.assertRaisesRegex(TypeError, "after the unlock", self.client.lead, self.name, work)
        self.assert_free()

    def test_quotes_from_an_env_file_are_ignored(self) -> None:
        quoted = {name: f'"{os.environ[name]}"\r' for name in ("PEERLOCK_GATEWAY", "PEERLOCK_TOKEN")}
        with mock.patch.dict(os.environ, quoted):
            peerlock.Client().lock(self.name).unlock()

    def test_an_interrupt_gives_back_a_grant_that_is_on_its_way(self) -> None:
        def interrupt(_: Body, answer: Answer) -> Answer:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
            return answer

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        with through(on_first_lock(interrupt)) as client, self.assertRaises(KeyboardInterrupt):
            client.lock(self.name)
        self.assert_free()

    def test_a_leader_leads_again_after_a_loss(self) -> None:
        fences = []

        def work(hold: peerlock.Hold) -> str:
            fences.append(hold.fence)
            if len(fences) == 1:
                self.assertTrue(hold.wait(5))
                self.assertRaisesRegex(peerlock.LostError, "evicted", hold.check)
            return f"term {len(fences)}"

        def hook(path: str, body: Body, send: Callable[[], Answer]) -> Answer:
            if path == "/v1/renew" and len(fences) == 1:
                return 200, {"holds": [{"id": body["ids"][0], "valid_ms": 0, "lost": "evicted"}]}
            return send()

        with through(hook) as client:
            self.assertEqual(client.lead(self.name, work), "term 2")
        self.assert_free()

    def test_a_forked_process_shares_no_hold_and_no_id(self) -> None:
        with self.client.lock(self.name) as hold, warnings.catch_warnings(action="ignore"):
            if (child := os.fork()) == 0:
                try:
                    hold.unlock()
                    self.client.lock(self.name + " child")
                    os._exit(1 if hold.valid else 0)
                finally:
                    os._exit(2)
            self.assertEqual(os.waitpid(child, 0)[1], 0)
            self.assertRaises(peerlock.BusyError, self.client.lock, self.name + " child", timeout=0)
            self.assertRaises(peerlock.BusyError, self.client.lock, self.name, timeout=0)

    def test_a_response_that_is_cut_short_anywhere_is_an_error(self) -> None:
        chunks = b"Transfer-Encoding: Chunked\r\n\r\n1;x\r\n{\r\n1\r\n}\r\n0"
        for rest, end in (b"Content-Length: 2\r\n\r\n{}", b""), (chunks, b"\r\n\r\n"):
            whole = b"HTTP/1.1 200 OK\r\n" + rest
            self.assertEqual(_transport._read_response(io.BytesIO(whole + end)), (200, b"{}", True))
            for size in range(len(whole)):
                self.assertRaises((ConnectionError, ValueError), _transport._read_response, io.BytesIO(whole[:size]))

    def test_tls(self) -> None:
        url, context = os.environ["TEST_TLS_GATEWAY"], ssl.create_default_context(cafile=os.environ["TEST_CA"])
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        peerlock.Client(url, context=context).lock(self.name).unlock()
        self.assertRaisesRegex(peerlock.Error, "cannot trust", peerlock.Client(url).lock, self.name)

    def test_mistakes_are_named(self) -> None:
        self.assertRaisesRegex(ValueError, "in the clear", peerlock.Client, "http://gateway.invalid")
        self.assertRaisesRegex(ValueError, "token", peerlock.Client, token=" ")
        self.assertRaisesRegex(ValueError, "timeout", self.client.lock, "x", timeout=-1)
        self.assertRaisesRegex(TypeError, "limit", self.client.semaphore, "x", None)
        self.assertRaisesRegex(peerlock.Error, "token is wrong", peerlock.Client(token="wrong").lock, "x")
        self.assertRaisesRegex(peerlock.Error, "name is empty", self.client.lock, "")
        with through(lambda *_: None) as client:
            self.assertRaisesRegex(peerlock.UnavailableError, "cannot reach", client.lock, "x", timeout=0.1)
