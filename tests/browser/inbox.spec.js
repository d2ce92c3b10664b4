import { once } from "node:events";
import { createServer, request } from "node:http";

import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect } from "@playwright/test";

import { startDaemon } from "./daemon.js";
import { MIXED_LIST, digitsAsDrawn } from "./direction.js";

const CONFIG = "timezone: UTC\ntools: [{ name: '*', approval: { allow_for_secs: 600, timeout_secs: 590 } }]";

const test = base.extend({
  daemon: async ({}, use) => {
    const daemon = await startDaemon(CONFIG);
    await use(daemon);
    await daemon.stop();
  },
  // No test may cause a script error, or anything that the content security policy blocks.
  page: async ({ page }, use) => {
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security Policy/i.test(message.text()) && faults.push(message.text()));
    await use(page);
    expect(faults).toEqual([]);
  },
});

async function signIn(page, daemon, name, path = "") {
  await page.goto(`${daemon.url}/approvals${path}`);
  await page.locator("[name=token]").fill(`${name}-secret`);
  await page.keyboard.press("Enter");
  await page.waitForURL(`${daemon.url}/approvals${path}`);
}

const button = (page, name) => page.getByRole("button", { name, exact: true });
const titles = (page) => page.locator(".subject-title");

test("sign in, refuse a wrong token, and sign out", async ({ page, daemon }) => {
  await page.goto(`${daemon.url}/approvals`);
  await page.getByLabel("Operator or admin token").fill("mistyped");
  await button(page, "Sign in").click();
  await expect(page.getByRole("alert")).toHaveText("That token is not known.");
  await signIn(page, daemon, "anna");
  await expect(page.getByText("Nothing is waiting")).toBeVisible();
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Lax", path: "/approvals" }]);
  await button(page, "Sign out").click();
  await expect(button(page, "Sign in")).toBeVisible();
  expect(await page.context().cookies()).toEqual([]);
});

test("a request arrives live, counts down and is approved", async ({ page, daemon }) => {
  await signIn(page, daemon, "anna");
  const approval = await daemon.ask({ tool: "refund", action: "Refund order 7" });
  await expect(page).toHaveTitle(/^\(1\) Queue/);
  await expect(page.locator(".countdown")).toHaveText(/^\d min \d+ sec$/);
  await page.getByRole("link", { name: "Refund order 7" }).click();
  await button(page, "Approve").click();
  await expect(page.locator("#status")).toContainText("Approved");
  expect((await daemon.current(approval)).decision).toMatchObject({ approved: true, approver: "op:anna" });
});

test("a card's link leads through sign-in to a denial with a comment", async ({ page, daemon }) => {
  const approval = await daemon.ask({ tool: "refund" });
  await signIn(page, daemon, "anna", `/${approval.request_id}`);
  await page.getByLabel("Comment").fill("Слишком много.\nAsk finance.");
  await button(page, "Deny").click();
  await expect(page.locator("#status")).toContainText("Denied");
  expect((await daemon.current(approval)).decision.comment).toBe("Слишком много.\nAsk finance.");
});

test("no row moves under the pointer", async ({ page, daemon }) => {
  const first = await daemon.ask({ tool: "mail", action: "First" });
  await daemon.ask({ tool: "mail", action: "Second" });
  await signIn(page, daemon, "anna");
  const second = page.getByRole("link", { name: "Second" });
  await second.hover();
  const place = await second.boundingBox();

  await daemon.ask({ tool: "drop", action: "Urgent", severity: "high" });
  await daemon.api("boris", "POST", `/v1/approvals/${first.request_id}`, { approved: true });
  await expect(page.locator(".row.gone")).toContainText("First");
  await expect(button(page, "Show new")).toBeVisible();
  expect(await second.boundingBox()).toEqual(place);

  await page.mouse.move(0, 0);
  await expect(titles(page)).toHaveText(["Urgent", "Second"]);
});

test("an open request follows others' votes and keeps a half-typed comment", async ({ page, daemon }) => {
  await daemon.api("root", "POST", "/v1/approvals/roles", { name: "finance", quorum: 2, members: ["op:anna", "op:boris"] });
  const approval = await daemon.ask({ tool: "pay", required_role: "finance" });
  const path = `/v1/approvals/${approval.request_id}`;
  await signIn(page, daemon, "anna", `/${approval.request_id}`);
  await page.getByLabel("Comment").fill("Checked the inv");
  const place = await button(page, "Approve").boundingBox();

  await daemon.api("boris", "POST", path, { approved: true });
  await expect(page.locator("#progress")).toContainText("1 of 2");
  await expect(page.getByLabel("Comment")).toHaveValue("Checked the inv");
  expect(await button(page, "Approve").boundingBox()).toEqual(place);

  await daemon.api("agent", "POST", `${path}/cancel`);
  await expect(page.locator("#status")).toContainText("Cancelled");
  await expect(button(page, "Approve")).toHaveCount(0);
});

test("a scoped operator sees only their template, also live", async ({ page, daemon }) => {
  await signIn(page, daemon, "scoped");
  const hidden = await daemon.ask({ tool: "payroll", template: "hr" });
  await daemon.ask({ tool: "refund", template: "support" });
  await expect(titles(page)).toHaveText(["refund"]);
  await expect(page.getByRole("link", { name: "People" })).toHaveCount(0);
  expect((await page.goto(`${daemon.url}/approvals/${hidden.request_id}`)).status()).toBe(404);
});

test("HTML stays text, and a 20-digit number stays exact", async ({ page, daemon }) => {
  const html = `</dd><img src=x onerror="document.title='ran'"><script>document.title='ran'</script><a href="//x.invalid">`;
  const text = JSON.stringify(html);
  await signIn(page, daemon, "anna");
  await daemon.ask(`{"tool": "note", "action": ${text}, "reason": ${text}, "context": {"user_request": ${text}},
    "details": {"body": ${text}, "order": 18446744073709551617, "sum": 100.10}}`);
  await expect(titles(page)).toHaveText([html]);
  await expect(page.locator(".subject-line")).toContainText("18446744073709551617");
  await titles(page).click();
  await expect(page.locator(".payload dd")).toHaveText([html, "18446744073709551617", "100.10"]);
  await page.getByLabel("Comment").fill(`</textarea>${html}`);
  await button(page, "Deny").click();
  await expect(page.locator(".outcome blockquote")).toHaveText(`</textarea>${html}`);
  await expect(page.locator("main :is(img, script, a[href*=invalid])")).toHaveCount(0);
});

test("right-to-left words do not reorder a value, and a mask is explained", async ({ page, daemon }) => {
  const approval = await daemon.ask({ tool: "pay", details: { split: MIXED_LIST, password: "hunter2" } });
  await signIn(page, daemon, "anna", `/${approval.request_id}`);
  await expect(page.locator(".payload dd")).toHaveText(['["שלום עולם", 1, 2, "مرحبا", 3]', "•••(7)"]);
  expect(await digitsAsDrawn(page.locator(".payload dd").first())).toBe("123");
  await expect(page.getByText("The call runs with the real values.")).toBeVisible();
});

test("Approve comes after a call that runs past the screen", async ({ page, daemon }) => {
  const approval = await daemon.ask({ tool: "shell", details: { command: `ls${"\n".repeat(60)}rm -r data` } });
  await signIn(page, daemon, "anna", `/${approval.request_id}`);
  const call = await page.locator(".payload").boundingBox();
  expect((await button(page, "Approve").boundingBox()).y).toBeGreaterThan(call.y + call.height);
});

test("a row that is pushed to the next page is not shown as closed", async ({ page, daemon }) => {
  const asked = [];
  for (let n = 0; n < 50; n++) asked.push(await daemon.ask({ tool: "mail", action: `Mail ${n}` }));
  await signIn(page, daemon, "anna");
  await titles(page).first().hover();
  for (const tool of ["drop", "wipe"]) await daemon.ask({ tool, severity: "high" });
  await daemon.api("boris", "POST", `/v1/approvals/${asked[3].request_id}`, { approved: true });
  await expect(page.locator(".row.gone .subject-title")).toHaveText(["Mail 3"]);
});

test("ticked requests are denied together, and the queue offers no approval", async ({ page, daemon }) => {
  const [one, two] = [await daemon.ask({ tool: "one" }), await daemon.ask({ tool: "two" })];
  await signIn(page, daemon, "anna");
  await expect(page.getByRole("button", { name: /approve/i })).toHaveCount(0);
  await page.getByLabel("Select all on this page").check();
  await daemon.ask({ tool: "three" });
  await button(page, "Show new").click();
  await expect(titles(page)).toHaveText(["one", "two", "three"]);
  await button(page, "Deny selected…").click();
  await button(page, "Deny 2").click();
  await expect(titles(page)).toHaveText(["three"]);
  for (const approval of [one, two]) expect((await daemon.current(approval)).status).toBe("denied");
});

test("an open page goes to sign-in when its session ends", async ({ page, daemon, context }) => {
  await signIn(page, daemon, "anna");
  const other = await context.newPage();
  await other.goto(`${daemon.url}/approvals/history`);
  await button(other, "Sign out").click();
  await expect(button(page, "Sign in")).toBeVisible();
});

test("the inbox works under a proxy's path prefix", async ({ page, daemon }) => {
  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith("/ops/")) return outgoing.writeHead(404).end();
    const { method, headers } = incoming;
    const onward = request(daemon.url + incoming.url.slice("/ops".length), { method, headers }, (answer) =>
      answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)),
    );
    incoming.pipe(onward).on("error", () => outgoing.destroy());
  });
  await once(proxy.listen(0, "127.0.0.1").unref(), "listening");
  const url = `http://127.0.0.1:${proxy.address().port}/ops`;
  await signIn(page, { url }, "anna");
  await page.goto(`${url}/`);
  await daemon.ask({ tool: "refund" });
  await titles(page).click();
  await button(page, "Approve").click();
  await expect(page.locator("#status")).toContainText("Approved");
  proxy.close().closeAllConnections();
});

const LOOKS = [
  { locale: "en-US", colorScheme: "light", viewport: { width: 1280, height: 800 } },
  { locale: "ru-RU", colorScheme: "dark", viewport: { width: 390, height: 800 } },
];

for (const look of LOOKS) {
  test.describe(`${look.locale}, ${look.colorScheme}, ${look.viewport.width} px`, () => {
    test.use(look);

    test("every page is accessible and fits the screen", async ({ page, daemon }) => {
      const call = { tool: "send_mail", session_id: "s1", details: { to: "x".repeat(300) }, severity: "high" };
      const [given, open] = [await daemon.ask(call), await daemon.ask(call)];
      await daemon.api("anna", "POST", `/v1/approvals/${given.request_id}`, { approved: true, scope: "timed_grant" });
      await daemon.api("root", "POST", "/v1/approvals/roles", { name: "finance", members: ["tg:1"] });
      await daemon.api("root", "POST", "/v1/people", { name: "Anna Petrova", accounts: ["tg:1", "op:anna"] });

      const check = async (path) => {
        expect((await page.goto(`${daemon.url}/approvals${path}`)).status(), path).toBe(200);
        await expect(page.locator("html")).toHaveAttribute("lang", look.locale.slice(0, 2));
        const { violations } = await new AxeBuilder({ page }).analyze();
        expect.soft(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`), path).toEqual([]);
        expect.soft(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), path).toBe(true);
      };
      await check("/sign-in");
      await signIn(page, daemon, "root");
      const requests = [open, given].map((approval) => `/${approval.request_id}`);
      for (const path of ["", ...requests, "/deny?all=1", "/history", "/grants", "/people", "/channels"]) await check(path);
    });
  });
}
