import { once } from "node:events";
import { createServer } from "node:http";
import AxeBuilder from "@axe-core/playwright";
import { test as base, expect } from "@playwright/test";
import { startDaemon } from "./daemon.js";
import { MIXED_LIST, digitsAsDrawn } from "./direction.js";

// A shop with an origin of its own and a strict content security policy. `?session=` picks the token's session.
const test = base.extend({
  site: async ({}, use) => {
    const server = createServer(async (request, response) => {
      const { pathname, searchParams } = new URL(request.url, "http://shop");
      if (pathname === "/token") {
        const visitor = { user: "web:42", session_id: searchParams.get("session") ?? "chat" };
        const issued = site.tokens.shift() ?? (await daemon.api("shop", "POST", "/v1/widget/tokens", visitor));
        return response.end(JSON.stringify(issued));
      }
      response.setHeader("content-type", "text/html; charset=utf-8");
      response.setHeader(
        "content-security-policy",
        `default-src 'none'; script-src ${daemon.url}; connect-src 'self' ${daemon.url}; require-trusted-types-for 'script'`,
      );
      response.end(`<!doctype html><html lang="${searchParams.get("lang") ?? "en"}"><title>Shop</title>
        <meta name="color-scheme" content="light dark"><main><h1>Shop</h1><h2>Chat</h2>
        <script src="${daemon.url}/widget.js" defer></script>
        <signoff-approvals token-url="/token"></signoff-approvals></main>`);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    const url = `http://127.0.0.1:${server.address().port}`;
    const daemon = await startDaemon(`
widget: { origins: ["${url}"] }
tools: [{ name: cancel_order, approval: { approver: end_user, title: "Cancel {{ details.order }}" } }]`);
    const ask = (details = '{"order": 7}', more = {}) => {
      const call = { tool: "cancel_order", origin: { user: "web:42" }, session_id: "chat", ...more };
      return daemon.ask(`{"details": ${details}, ${JSON.stringify(call).slice(1)}`);
    };
    const site = { url, daemon, ask, tokens: [] };
    await use(site);
    server.closeAllConnections();
    server.close();
    await daemon.stop();
  },
});

const button = (scope, name) => scope.getByRole("button", { name });
const card = (page, name) => page.getByRole("group", { name });
const outcome = (page, text) => page.getByText(text, { exact: true });

async function open(page, url) {
  await Promise.all([page.waitForResponse("**/v1/widget/cards"), page.goto(url)]);
}

test("a request arrives live on another origin, and is approved", async ({ page, site }) => {
  await open(page, site.url);
  const approval = await site.ask();
  await expect(page.getByRole("timer")).toHaveText(/Time left: \d+:\d\d/);
  await button(card(page, "Cancel 7"), "Approve").click();
  await expect(outcome(page, "Approved")).toBeVisible();
  await expect(page.getByRole("button")).toHaveCount(0);
  expect((await site.daemon.current(approval)).decision).toMatchObject({ approved: true, approver: "web:42" });
});

test("a denial by keyboard keeps its comment through an arrival", async ({ page, site }) => {
  const approval = await site.ask();
  await open(page, `${site.url}/?lang=ru-RU`);
  await expect(button(page, "Отклонить")).toBeEnabled();
  await page.getByLabel("Комментарий").fill("Передумала");
  await page.keyboard.press("Enter");
  const place = await button(page, "Отклонить").boundingBox();
  await site.ask('{"order": 8}');
  await expect(card(page, "Cancel 8")).toBeVisible();
  expect(await button(card(page, "Cancel 7"), "Отклонить").boundingBox()).toEqual(place);
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await expect(outcome(page, "Отклонено")).toBeFocused();
  expect((await site.daemon.current(approval)).decision).toMatchObject({ approved: false, comment: "Передумала" });
});

test("a double click does not answer the card that slides under it", async ({ page, site }) => {
  await site.ask();
  const second = await site.ask('{"order": 8}');
  await page.clock.install();
  await open(page, site.url);
  await expect(card(page, "Cancel 8")).toBeVisible();
  await page.clock.pauseAt(Date.now() + 10_000);
  await button(card(page, "Cancel 7"), "Approve").click();
  await expect(outcome(page, "Approved")).toBeVisible();
  await expect(button(page, "Approve")).toBeDisabled();
  await button(page, "Approve").click({ force: true });
  await page.clock.resume();
  await button(page, "Deny").click();
  await expect(outcome(page, "Denied")).toBeVisible();
  expect((await site.daemon.current(second)).status).toBe("denied");
});

test("right-to-left words do not reorder a value", async ({ page, site }) => {
  await site.ask(JSON.stringify({ split: MIXED_LIST }));
  await open(page, site.url);
  expect(await digitsAsDrawn(page.locator(".arguments dd"))).toBe("123");
});

test("HTML stays text, numbers stay exact, and the card fits a phone", async ({ page, site }) => {
  const html = "<img src=x onerror=alert(1)><script>alert(2)</script>";
  const details = `{"order": "${html}", "${html}": "a\\u202Eb", "id": 18446744073709551617, "sum": 100.10}`;
  await site.ask(details, { action: html, reason: "x".repeat(300) });
  await page.setViewportSize({ width: 390, height: 844 });
  await open(page, site.url);
  await expect(page.locator(".arguments dd")).toHaveText([html, "a\\u{202E}b", "18446744073709551617", "100.10"]);
  await expect(page.getByRole("heading", { level: 3 })).toHaveText(`Cancel ${html}`);
  await expect(page.locator("signoff-approvals").locator("img, script")).toHaveCount(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
  for (const colorScheme of ["light", "dark"]) {
    await page.emulateMedia({ colorScheme });
    expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  }
});

test("an operator's request is a notice, and then an outcome", async ({ page, site }) => {
  const approval = await site.ask('{"amount": 4900}', { tool: "refund" });
  await open(page, site.url);
  await expect(page.getByRole("group")).toHaveText("⏳ Your request has been passed to an operator.");
  await site.daemon.api("anna", "POST", `/v1/approvals/${approval.request_id}`, { approved: false, comment: "Fraud" });
  await expect(page.getByRole("group")).toHaveText("Denied");
});

test("a refused token is replaced, and the answer still counts", async ({ page, site }) => {
  const approval = await site.ask();
  site.tokens.push({ token: "signoff_widget_expired" });
  await open(page, site.url);
  // The first vote goes out as it would with a token that has just run out.
  const expire = (route) =>
    route.continue({ headers: { ...route.request().headers(), authorization: "Bearer signoff_widget_expired" } });
  await page.route("**/v1/approvals/*", expire, { times: 1 });
  await Promise.all([page.waitForRequest("**/token"), button(page, "Approve").click()]);
  await expect(outcome(page, "Approved")).toBeVisible();
  expect((await site.daemon.current(approval)).status).toBe("approved");
});

test("it owns up to a lost connection, and catches up afterwards", async ({ page, site }) => {
  await site.ask();
  await page.route("**/v1/events", (route) => route.fulfill({ headers: { "access-control-allow-origin": site.url } }));
  await open(page, site.url);
  await expect(card(page, "Cancel 7")).toBeVisible();
  await page.route("**/v1/**", (route) => route.abort());
  await expect(page.getByText("No connection")).toBeVisible();
  await button(page, "Approve").click();
  await expect(page.getByRole("alert")).toContainText("may not have arrived");
  await site.ask('{"order": 8}');
  await page.unrouteAll();
  await expect(card(page, "Cancel 8")).toBeVisible();
  await expect(page.getByText("No connection")).toBeHidden();
});

test("a new token-url or a getToken function changes the session", async ({ page, site }) => {
  for (const session_id of ["chat", "second", "third"]) await site.ask(`{"order": "${session_id}"}`, { session_id });
  await open(page, site.url);
  const [element, titles] = [page.locator("signoff-approvals"), page.getByRole("heading", { level: 3 })];
  await expect(titles).toHaveText(["Cancel chat"]);
  await element.evaluate((widget) => widget.setAttribute("token-url", "/token?session=second"));
  await expect(titles).toHaveText(["Cancel second"]);
  await element.evaluate((old) => {
    const widget = document.createElement("signoff-approvals");
    widget.getToken = async () => (await (await fetch("/token?session=third")).json()).token;
    old.replaceWith(widget);
  });
  await expect(titles).toHaveText(["Cancel third"]);
});

test("a site that the config does not list gets nothing, and is told why", async ({ page, site }) => {
  await site.ask();
  const warned = page.waitForEvent("console", (message) => message.text().includes("widget.origins"));
  await page.goto(site.url.replace("127.0.0.1", "localhost"));
  await warned;
  await expect(page.getByRole("group")).toHaveCount(0);
});
