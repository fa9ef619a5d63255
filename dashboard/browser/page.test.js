// Tests the page in Chromium, against real processes. Run it with .ci/page.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, describe, test } from "node:test";
import { launchBrowser, openPage, reboundName, sees, startExample } from "./harness.js";

describe("the page", { concurrency: true }, () => {
  let browser;
  before(async () => (browser = await launchBrowser()));
  after(() => browser.close());

  /** Gives the tests of a suite one cluster and one open page, which they use in turn. */
  function suiteWith(flags, options) {
    const suite = {};
    before(async () => {
      suite.example = await startExample("-members=3", ...flags);
      Object.assign(suite, await openPage(browser, suite.example.url, options));
    });
    after(() => suite.example.stop());
    return suite;
  }

  describe("of a cluster that is given locks", { concurrency: false }, () => {
    const suite = suiteWith(["-idle", "-guests=0"]);

    test("explains an empty cluster", async () => {
      const { page } = suite;
      await sees(page, "#health", "Any one member may stop");
      await sees(page, "#locks", "Nobody holds or waits");
      assert.equal(await page.locator(".link.up").count(), 3);
    });

    test("shows names and notes as text", async () => {
      const { page, example } = suite;
      await example.type(String.raw`hold a "<img src=x onerror=alert(1)>\u202e\xff\n" "</script><script>alert(2)</script>\x1b[2J"`);
      await sees(page, "#locks a", String.raw`<img src=x onerror=alert(1)>\u202e\xff\x0a`);
      await sees(page, "#locks .note", String.raw`</script><script>alert(2)</script>\x1b[2J`);
      assert.equal(await page.locator("main img, main script").count(), 0);
    });

    test("keeps the search in the address, and the focus through updates", async () => {
      const { page, example } = suite;
      await example.type("hold b invoice/7", "hold c invoice/7");
      await page.keyboard.press("/");
      await page.keyboard.type(" invoice/");
      await sees(page, "#matches", "1 hold and 1 wait match");
      assert.equal(new URL(page.url()).search, "?prefix=invoice%2F");
      await page.reload();
      await sees(page, "#matches", "1 hold and 1 wait match");
      assert.equal(await page.inputValue("#search"), "invoice/");

      await page.focus("#search");
      await page.keyboard.press("Tab");
      await page.keyboard.press("Tab");
      await example.type("hold a invoice/8");
      await sees(page, "#matches", "2 holds");
      await page.keyboard.press("Enter");
      assert.equal(new URL(page.url()).searchParams.get("prefix"), "invoice/7");

      await page.fill("#search", String.raw`<img src=x onerror=alert(1)>\u202e\xff`);
      await sees(page, "#matches", "1 hold and 0 waits match");
      await page.fill("#search", "");
    });

    test("draws a deadlock as its cycle", async () => {
      const { page, example } = suite;
      await example.type("deadlock");
      await sees(page, ".deadlock li", "a held account/1 and waited for account/2");
      assert.deepEqual((await page.locator(".deadlock svg .node").allTextContents()).sort(), ["a", "b", "c"]);
    });

    test("lists the longest of many locks", async () => {
      const { page, example } = suite;
      await example.type("load a 3000");
      await page.goto(`${example.url}?prefix=load/&all=1`);
      await sees(page, "#matches", "3,000 holds");
      assert.equal(await page.locator("#locks tbody tr").count(), 50);
    });

    test("asks for nothing while it is paused", async () => {
      const { page } = suite;
      await page.click("#pause");
      const requests = [];
      page.on("request", (request) => requests.push(request.url()));
      await sees(page, "#freshness", "Paused, 2 s old");
      assert.deepEqual(requests, []);
    });

    test("has had no fault", () => assert.deepEqual(suite.faults, []));
  });

  describe("of a cluster that is given trouble", { concurrency: false }, () => {
    const suite = suiteWith(["-idle", "-guests=0", "-lease=1s"]);

    test("shows one dead link", async () => {
      const { page, example } = suite;
      await sees(page, "#health", "Any one member may stop");
      await example.type("unlink a b");
      await sees(page, "#health", "a and b do not hear each other");
      await sees(page, ".link.dead", "a and b do not hear each other");
      await example.type("heal");
      await sees(page, "#health", "Any one member may stop");
    });

    test("shows a paused member, and no margin", async () => {
      const { page, example } = suite;
      await example.type("pause c");
      await sees(page, ".node.unheard", "c");
      await sees(page, "#health", "no margin");
    });

    test("explains a shut cluster", async () => {
      const { page, example } = suite;
      await example.type("kill b c");
      await sees(page, "#health .notice.bad", /cannot reach .* → /);
      await sees(page, "#health h2", "Cannot grant");
    });

    test("says that it has lost its node, and comes back", async () => {
      const { page, example } = suite;
      await example.type("kill a");
      await sees(page, "#contact", /lost its node.* s ago/);
      await sees(page, "#health h2", "Cannot grant");
      await example.type("start a b c");
      await sees(page, "#health h2", "Can grant");
      assert.equal(await page.textContent("#contact"), "");
    });

    test("has had no fault", () => assert.deepEqual(suite.faults, []));
  });

  describe("of a lively cluster, on a phone", { concurrency: false }, () => {
    const suite = suiteWith(["-guests=1"], { viewport: { width: 360, height: 740 }, colorScheme: "dark" });

    test("shows guests, leaders, shares and the timeline under a path with no slash", async () => {
      const { page, example } = suite;
      await page.goto(new URL("/locks", example.url).href);
      await sees(page, "table.guests", "web-1");
      await sees(page, "#leaders", /scheduler.*standing by: . and ./);
      await sees(page, "#shares", "16 of 16 parts held");
      await sees(page, "#timeline summary:has(.bar)", "scheduler");
      await sees(page, "#timeline .joined", "joined");
    });

    test("fits, in light and dark", async () => {
      const { page, example } = suite;
      await example.type(`hold a long/${"n".repeat(1000)} ${"n".repeat(1024)}`);
      await sees(page, "#locks", "long/n");
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
      const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      const dark = await background();
      await page.emulateMedia({ colorScheme: "light" });
      assert.notEqual(await background(), dark);
    });

    test("says that it has lost its server, and comes back", async () => {
      const { page } = suite;
      await page.context().setOffline(true);
      await sees(page, "#contact", "lost its server");
      await page.context().setOffline(false);
      await sees(page, "#freshness", "Live");
    });

    test("cannot be read by another site", async (t) => {
      const { url } = suite.example;
      const other = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(`<iframe src="${url}"></iframe>`));
      await once(other.listen(0, "127.0.0.1"), "listening");
      t.after(() => other.close().closeAllConnections());
      const { page } = await openPage(browser, `http://127.0.0.1:${other.address().port}/`);
      assert.equal(await page.frames()[1].locator("#pause").count(), 0);
      const read = (mode) => page.evaluate(([address, mode]) => fetch(address, { mode }).then(() => "read", () => "refused"), [`${url}?data=now`, mode]);
      assert.deepEqual([await read("cors"), await read("no-cors")], ["refused", "refused"]);

      const rebound = await page.goto(`${url.replace("127.0.0.1", reboundName)}?data=now`);
      assert.equal(rebound.status(), 403);
    });

    test("has had no fault", () => assert.deepEqual(suite.faults, []));
  });
});
