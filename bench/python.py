"""Times a lock and its unlock, for the part "python" of the benchmarks. It prints each time in nanoseconds."""

import sys
import time
import uuid

system, address, names, seconds = sys.argv[1:]
if system == "redis":
    import redis

    server = redis.Redis.from_url(f"redis://{address}")

    def cycle(name: str) -> None:
        with server.lock(name, timeout=2):
            pass
else:
    import peerlock

    client = peerlock.Client(address)

    def cycle(name: str) -> None:
        with client.lock(name):
            pass


prefix = uuid.uuid4().hex
cycle(prefix)  # This connects.
times: list[int] = []
end = time.monotonic() + float(seconds)
while not times or time.monotonic() < end:
    name = prefix if names == "same" else f"{prefix}/{len(times)}"
    began = time.perf_counter_ns()
    cycle(name)
    times.append(time.perf_counter_ns() - began)
print(times)
