// Sells tickets for the test in internal/harness/languages, which is the ledger on standard input and output.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, LostError, UnavailableError } from "../index.mjs";

const replies = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

async function ask(verb, hold, now, value) {
  console.log(`${verb} ${hold.fence} ${now} ${value}`);
  return BigInt((await replies.next()).value);
}

async function sell(hold) {
  const [granted, left] = [process.hrtime.bigint(), hold.remainingMs];
  if (left > 0) {
    const ticket = await ask("read", hold, granted, Math.floor(left * 1e6));
    await sleep(5);
    const now = process.hrtime.bigint();
    if (!hold.signal.aborted) {
      await ask("sell", hold, now, ticket);
    }
    await ask("done", hold, process.hrtime.bigint(), 0);
  }
}

const client = new Client();
for (;;) {
  await client.withLock("tickets", sell).catch((error) => {
    if (!(error instanceof LostError || error instanceof UnavailableError)) {
      throw error;
    }
  });
}
