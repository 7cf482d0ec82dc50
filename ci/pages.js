// Run by ci/pages, as: node pages.js FOLDER COMMAND...
"use strict";
const assert = require("node:assert/strict");
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, test } = require("node:test");
const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

const [folder, program, ...leading] = process.argv.slice(2);
const MARKUP = `</script><img src="x" onerror="document.title='run'"> & <b>bold`;
let browser;

before(async () => (browser = await chromium.launch({ executablePath: process.env.CHROMIUM })));
after(() => browser.close());

/** Runs the lab, which must exit with `status`, and gives its JSON. */
function joggle(status, name, ...words) {
  const all = [...leading, ...words, "--json", "--out", path.join(folder, name)];
  const ended = spawnSync(program, all, { encoding: "utf8", maxBuffer: Infinity });
  assert.equal(ended.status, status, ended.stderr);
  return JSON.parse(ended.stdout);
}

/** Has `joggle report` show a made-up failure, since the lab shrinks real ones to a few steps. */
function longFinding(name, length, threads) {
  const sample = path.join(__dirname, "../stress/engine/tests/engine/data/summary-1.json");
  const summary = JSON.parse(fs.readFileSync(sample, "utf8"));
  const step = (_, row) => ({
    thread: (row >> 2) % threads,
    kind: row % 1000 === 999 ? "fault" : ["action", "primitive", "action", "wait"][row % 4],
    text: row === 2 ? `${MARKUP}\u001b[2J` : `does thing ${row} to job ${row % 50}`,
    topic: `job ${row % 50}`,
    location: `src/lifecycle/table.rs:${row % 400}`,
  });
  const trace = {
    threads: Array.from({ length: threads }, (_, thread) => `worker ${thread}`),
    steps: Array.from({ length }, step),
    stuck: [{ thread: 0, waits_for: MARKUP }],
  };
  Object.assign(summary.findings[0], { message: MARKUP, steps: length, trace });
  const shard = path.join(folder, name, "shard");
  fs.mkdirSync(shard, { recursive: true });
  fs.writeFileSync(path.join(shard, "summary.json"), JSON.stringify(summary));
  return joggle(1, name, "report", shard);
}

/** Gives `use` a page, takes its picture, and fails if it logged an error or loaded anything. */
async function visit(file, picture, use, options = {}) {
  const viewport = { width: 1280, height: 900 };
  const page = await browser.newPage({ viewport, offline: true, ...options });
  const trouble = [];
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => trouble.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || trouble.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  await use(page);
  await page.screenshot({ path: path.join(folder, `${picture}.png`) });
  await page.close();
  assert.deepEqual(trouble, []);
}

const texts = (page, selector) => page.locator(selector).allTextContents();
const numbers = async (page, selector) => (await texts(page, `${selector} b`)).map(Number);

/** The numbers of the steps that `wanted` accepts. */
const where = (steps, wanted) => steps.flatMap((step, row) => (wanted(step) ? [row + 1] : []));

async function assertInView(page, selector) {
  const { y } = await page.locator(selector).boundingBox();
  const top = await page.locator(".top").boundingBox();
  const foot = await page.locator("#detail").boundingBox();
  assert.ok(top.y + top.height <= y && y < foot.y, `${selector} is at ${y}`);
}

test("a campaign's page shows its finding, and leads to a timeline that follows a job", async () => {
  const summary = joggle(1, "canary", "stress", "--scenario=canary", "--seed=1", "--runs=100");
  const [{ message, commands, trace }] = summary.findings;
  await visit(summary.page, "canary", async (page) => {
    assert.match(await page.textContent("h1"), /^FAILED with seed 1/);
    assert.equal((await texts(page, ".message"))[0], message);
  });
  await visit(summary.page, "timeline", async (page) => {
    await page.getByText("Open the timeline").first().click();
    await page.waitForLoadState();
    assert.deepEqual(await texts(page, ".command"), commands);
    assert.deepEqual(await texts(page, ".step span"), trace.steps.map((step) => step.text));
    assert.deepEqual(await numbers(page, ".step.fault"), where(trace.steps, (s) => s.kind === "fault"));
    assert.ok((await page.locator(".sleep").count()) > 0);

    const life = where(trace.steps, (step) => step.topic === "job 1");
    assert.ok(life.length > 1);
    await page.locator(".step").nth(life[0] - 1).click();
    assert.deepEqual(await numbers(page, ".followed"), life);
  });
});

test("a passing campaign's page counts each fault and probe", async () => {
  const summary = joggle(0, "passed", "stress", "--scenario=mixed", "--seed=1", "--runs=2000");
  const counts = [summary.faults, summary.failpoints, summary.probes].flatMap(Object.values);
  const shown = counts.map((count) => (count === 0 ? "never" : count.toLocaleString("en")));
  const check = async (page) => {
    assert.deepEqual(await texts(page, "td.count"), shown);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  };
  await visit(summary.page, "passed", check);
  const phone = { viewport: { width: 390, height: 900 }, colorScheme: "dark" };
  await visit(summary.page, "passed-on-a-phone", check, phone);
});

for (const threads of [5, 70]) {
  test(`a timeline of 10,000 steps on ${threads} threads can be got around`, async (t) => {
    const [{ timeline, trace }] = longFinding(`long-${threads}`, 10_000, threads).findings;
    await visit(timeline, `long-${threads}`, async (page) => {
      const loaded = () => performance.getEntriesByType("navigation")[0].domComplete;
      t.diagnostic(`loaded in ${Math.round(await page.evaluate(loaded))} ms`);
      assert.equal(await page.locator(".step").count(), 10_000);
      assert.equal(await page.locator(".names span").count(), threads);

      await page.selectOption("#topic", { label: "job 7" });
      const life = where(trace.steps, (step) => step.topic === "job 7");
      await page.check("#only");
      assert.deepEqual(await numbers(page, ".step:visible"), life);
      await page.click("#next-step");
      assert.deepEqual(await numbers(page, ".picked"), [life[1]]);

      for (const fault of where(trace.steps, (step) => step.kind === "fault").slice(0, 6)) {
        await page.click("#next-fault");
        assert.match(await page.textContent("#detail"), new RegExp(`^Step ${fault}:`));
        await assertInView(page, ".picked");
      }
    });
  });
}

test("markup and control characters stay text", async () => {
  const summary = longFinding("markup", 8, 2);
  for (const [file, picture] of [[summary.page, "markup"], [summary.findings[0].timeline, "markup-timeline"]]) {
    await visit(file, picture, async (page) => {
      assert.equal(await page.textContent(".message"), MARKUP);
      if (file !== summary.page) {
        await page.locator(".step").nth(2).click();
        assert.ok((await page.textContent("#detail")).includes(`${MARKUP}\\u{1b}[2J`));
      }
      assert.equal(await page.locator("img").count(), 0);
    });
  }
});

test("the baseline's page plots a planted leak", async () => {
  const words = ["baseline", "check", "--only=pool-clean", "--cycles=500", "--plant=bytes"];
  await visit(joggle(1, "baseline", ...words).page, "baseline", async (page) => {
    const captions = (await texts(page, "section:first-of-type figcaption")).join();
    for (const gauge of [/threads/, /descriptors/, /bytes/]) assert.match(captions, gauge);
    assert.ok((await page.locator("svg polyline").first().boundingBox()).width > 100);
    assert.ok((await page.locator("h2 .bad").count()) > 0);
  });
});
