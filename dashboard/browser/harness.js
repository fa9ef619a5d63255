// Starts Chromium, and the program of examples/dashboard. The variables CHROMIUM and EXAMPLE hold their paths.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

/** No step takes this long unless it is stuck. */
const timeout = 30_000;

/** This name leads to loopback, as it would after DNS rebinding. No other name resolves. */
export const reboundName = "rebound.test";

export function launchBrowser() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: [
      "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
      `--host-resolver-rules=MAP ${reboundName} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1`,
    ],
  });
}

/**
 * Starts the example, and returns the address of its page and a way to give it commands.
 * @param {string[]} flags
 */
export async function startExample(...flags) {
  const child = spawn(process.env.EXAMPLE, flags, { stdio: ["pipe", "pipe", "inherit"] });
  const exited = once(child, "exit");
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const nextMatch = async (pattern) => {
    for (;;) {
      const { value, done } = await lines.next();
      assert.ok(!done, "the example has exited");
      if (pattern.test(value)) return value.match(pattern)[0];
    }
  };
  return {
    url: await nextMatch(/http:\S+/),
    async type(...commands) {
      for (const command of commands) {
        child.stdin.write(`${command}\n`);
        assert.equal(await nextMatch(/^(ok|error:.*)$/), "ok", command);
      }
    },
    async stop() {
      child.kill("SIGINT");
      assert.deepEqual(await exited, [0, null]);
    },
  };
}

/**
 * Opens a page. Its faults are its script's errors, its breaches of the content security policy, and its requests to other origins.
 * @param {import("playwright-core").Browser} browser
 * @param {string} url
 */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(timeout);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource") && faults.push(message.text()));
  page.on("request", (request) => new URL(request.url()).origin !== new URL(url).origin && faults.push(request.url()));
  await page.goto(url);
  return { page, faults };
}

/**
 * Waits until some element that matches a selector has a text.
 * @param {import("playwright-core").Page} page
 * @param {string} selector
 * @param {string | RegExp} text
 */
export async function sees(page, selector, text) {
  try {
    await page.locator(selector, { hasText: text }).first().waitFor({ state: "attached" });
  } catch (cause) {
    throw new Error(`${selector} never had ${text}. The page says:\n${await page.innerText("body")}`, { cause });
  }
}
