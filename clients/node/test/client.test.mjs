// Tests the client against real gateways, which the Go test in internal/harness/languages starts.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { BusyError, Client, LostError } from "../index.mjs";

const client = new Client();

async function forward(path, body) {
  const headers = { Authorization: `Bearer ${process.env.PEERLOCK_TOKEN}` };
  const response = await fetch(process.env.PEERLOCK_GATEWAY + path, { method: "POST", headers, body: JSON.stringify(body) });
  return { status: response.status, ...(await response.json()) };
}

// Returns a client whose requests pass through a hook. The hook gets a path, a request's body and a function that
// forwards it. It returns the answer, or nothing to hang up.
async function through(t, hook) {
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const answer = await hook(request.url, body, () => forward(request.url, body));
    if (answer) {
      response.writeHead(answer.status ?? 200).end(JSON.stringify(answer));
    } else {
      response.destroy();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return new Client({ url: `127.0.0.1:${server.address().port}` });
}

// Returns a hook that passes the first answer to a request for a lock through act.
function onFirstLock(act) {
  const first = [act];
  return async (path, body, send) => (path === "/v1/lock" && first.length ? first.pop()(body, await send()) : send());
}

const assertFree = (name) => client.withLock(name, () => {}, { timeoutMs: 0 });

test("a lock excludes, and names its holder /?é", async ({ name }) => {
  const first = await client.lock(name, { note: "mine" });
  await assert.rejects(client.lock(name, { timeoutMs: 0 }), BusyError);
  await assert.rejects(client.lock(name, { timeoutMs: 300 }), (error) => error.holder.note === "mine");
  assert.equal((await client.leader(name)).fence, first.fence);
  assert.equal((await client.claims(name))[0].state, "held");
  await first.unlock();
  assert.ok(first.signal.aborted);
  assert.equal(await client.leader(name), undefined);
  await client.withLock(name, async (second) => {
    await first.unlock();
    assert.ok(second.fence > first.fence);
    assert.equal((await client.leader(name)).fence, second.fence);
  });
});

test("readers, semaphores and once", async ({ name }) => {
  for (const [kind, rival] of [[{ shared: true }, {}], [{ limit: 2 }, { limit: 2 }]]) {
    const holds = [await client.lock(name, kind), await client.lock(name, kind)];
    await assert.rejects(client.lock(name, { ...rival, timeoutMs: 0 }), BusyError);
    await Promise.all(holds.map((hold) => hold.unlock()));
  }
  assert.equal(await client.withLock(name, () => "ran", { onceMs: 60_000 }), "ran");
  await assert.rejects(client.lock(name, { onceMs: 60_000 }), BusyError);
});

test("many holds are renewed, and a long wait gets a fresh grant", async ({ name }) => {
  const holds = await Promise.all(Array.from({ length: 50 }, (_, i) => client.lock(name + i)));
  let left;
  const waiter = client.withLock(name + 0, (hold) => (left = hold.remainingMs));
  await sleep(2500);
  assert.equal(left, undefined);
  await Promise.all(holds.map((hold) => hold.unlock()));
  assert.ok((await waiter) > 0);
});

test("a hold ends while the event loop is blocked", async ({ name }) => {
  const failure = new Error("the work failed");
  const work = ({ signal, remainingMs }) => {
    let fired = false;
    signal.addEventListener("abort", () => (fired = true));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, remainingMs + 1);
    assert.throws(() => signal.throwIfAborted(), LostError);
    assert.ok(fired);
    throw failure;
  };
  await assert.rejects(client.withLock(name, work), (error) => error instanceof LostError && error.cause === failure);
  await assertFree(name);
});

test("a hold ends in a suspend", async (t) => {
  const hold = await client.lock(t.name);
  const later = Date.now() + 2000;
  const wall = t.mock.method(Date, "now", () => later);
  assert.ok(hold.signal.aborted);
  wall.mock.restore();
  assert.equal(hold.remainingMs, 0);
  await assert.rejects(hold.unlock(), LostError);
});

test("the signal fires by the client's own clock, and a late renewal does not revive the hold", async (t) => {
  let lost;
  const proxied = await through(t, async (path, body, send) =>
    path === "/v1/renew"
      ? lost.then(() => ({ holds: [{ id: body.ids[0], valid_ms: 60_000 }] }))
      : { ...(await send()), valid_ms: 300 },
  );
  const hold = await proxied.lock(t.name);
  await (lost = once(hold.signal, "abort"));
  await sleep(100);
  assert.equal(hold.remainingMs, 0);
  await assert.rejects(hold.unlock(), LostError);
});

test("time counts from the request", async (t) => {
  const proxied = await through(t, async (path, _, send) => sleep(path === "/v1/lock" ? 201 : 0, { ...(await send()), valid_ms: 1000 }));
  assert.ok((await proxied.withLock(t.name, (hold) => hold.remainingMs)) <= 800);
});

test("a lost response takes no second hold", async (t) => {
  let first;
  const proxied = await through(t, onFirstLock((_, answer) => void (first = answer)));
  assert.equal(await proxied.withLock(t.name, (hold) => String(hold.fence), { timeoutMs: 5000 }), first.fence);
  await assertFree(t.name);
});

test("a call that the gateway has forgotten starts again, unless it may have won a window", async (t) => {
  const forgetful = () => through(t, onFirstLock(async ({ id }) => void (await forward("/v1/unlock", { id }))));
  await (await forgetful()).withLock(t.name, () => {});
  await assert.rejects((await forgetful()).lock(t.name, { onceMs: 60_000 }), { name: "UnavailableError", message: /window/ });
});

test("a call of once that arrives late does not run the tick again", async (t) => {
  for (const slow of ["/v1/ids", "/v1/lock"]) {
    const name = t.name + slow;
    const proxied = await through(t, async (path, _, send) => {
      if (path === slow) {
        // Another replica runs the tick, and its window ends.
        await forward("/v1/unlock", { id: (await forward("/v1/lock", { name, once_ms: 200 })).id });
        await sleep(300);
      }
      return send();
    });
    await assert.rejects(proxied.withLock(name, () => {}, { onceMs: 200 }), { name: "UnavailableError", message: /half of the window/ });
  }
});

test("a leader stops at the loss of another hold", async ({ name }) => {
  const failures = [new LostError("another hold")];
  await assert.rejects(client.lead(name, () => failures.length && Promise.reject(failures.pop())), /another hold/);
  await assertFree(name);
});

test("an abort gives back a grant that is on its way", async (t) => {
  const controller = new AbortController();
  const proxied = await through(t, onFirstLock((_, answer) => (controller.abort("enough"), sleep(100, answer))));
  await assert.rejects(proxied.lock(t.name, { signal: controller.signal }), (reason) => reason === "enough");
  await assertFree(t.name);
});

test("a leader leads again after a loss", async (t) => {
  let terms = 0;
  const proxied = await through(t, (path, body, send) =>
    path === "/v1/renew" && terms === 1 ? { holds: [{ id: body.ids[0], valid_ms: 0, lost: "evicted" }] } : send(),
  );
  let reason;
  const result = await proxied.lead(t.name, async ({ signal }) => {
    if (++terms === 1) {
      await once(signal, "abort");
      reason = signal.reason;
    }
    return `term ${terms}`;
  });
  assert.equal(result, "term 2");
  assert.match(reason.message, /evicted/);
  await assertFree(t.name);
});

test("quotes from an env file are ignored", async ({ name }) => {
  const [url, token] = [process.env.PEERLOCK_GATEWAY, process.env.PEERLOCK_TOKEN].map((value) => `"${value}"\r`);
  await new Client({ url, token }).withLock(name, () => {});
});

test("TLS", async ({ name }) => {
  const url = process.env.TEST_TLS_GATEWAY;
  await new Client({ url, ca: readFileSync(process.env.TEST_CA) }).withLock(name, () => {});
  await assert.rejects(new Client({ url }).lock(name), /cannot trust/);
});

test("mistakes are named", async (t) => {
  assert.throws(() => new Client({ url: "http://gateway.invalid" }), /in the clear/);
  assert.throws(() => new Client({ token: " " }), /token/);
  await assert.rejects(client.lock("x", { timeout: 5 }), /no option timeout/);
  assert.throws(() => new Client("https://gateway.invalid"), /must be an object/);
  assert.throws(() => new Client({ uri: "https://gateway.invalid" }), /no option uri/);
  await assert.rejects(client.lock("x", 5000), /must be an object/);
  await assert.rejects(client.lock("x", () => {}), /must be an object/);
  await assert.rejects(client.lock("x", { limit: NaN }), /whole numbers/);
  await assert.rejects(client.lock(""), /name is empty/);
  await assert.rejects(new Client({ token: "wrong" }).lock("x"), /token is wrong/);
  await assert.rejects((await through(t, () => {})).lock("x", { timeoutMs: 100 }), /cannot reach/);
});
