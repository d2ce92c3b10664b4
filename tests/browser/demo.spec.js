import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import AxeBuilder from "@axe-core/playwright";
import { test as base, expect } from "@playwright/test";
import { BINARY } from "./daemon.js";

const test = base.extend({
  language: ["en", { option: true }],
  demo: [
    async ({ page, language }, use) => {
      const options = { env: {}, stdio: ["ignore", "pipe", "inherit"] };
      const child = spawn(BINARY, ["demo", "--port", "0", "--language", language], options);
      const closed = once(child, "close");
      const [greeting] = await once(createInterface(child.stdout), "line");
      const errors = [];
      page.on("pageerror", (error) => errors.push(error));
      await page.goto(greeting.match(/http:\S+/)[0]);
      await use(child);
      child.kill();
      await closed;
      expect(errors).toEqual([]);
    },
    { auto: true },
  ],
});

const press = (scope, name) => scope.getByRole("button", { name }).click();

async function type(phone, text) {
  await expect(phone.locator(".keys button")).toHaveCount(2);
  await phone.getByRole("textbox").fill(text);
  await phone.getByRole("textbox").press("Enter");
}

async function expectEnding(page, status) {
  await expect(page.locator("#guide")).toHaveAttribute("data-status", status);
  await expect(page.locator("#agent-log .ran")).toHaveCount(status === "approved" ? 1 : 0);
  await expect(page.locator("#webhook-log")).toContainText(`ApprovalResolved: ${status}`);
  await expect(page.locator(".keys button")).toHaveCount(0);
}

test("a tap lets the agent go on, and closes the card on every phone", async ({ page }) => {
  await expect(page.getByText("The messengers are simulated")).toBeVisible();
  await press(page, "Refund 4,900");
  await expect(page.locator(".keys button")).toHaveCount(6);
  await expect(page.getByText("passed to an operator")).toBeVisible();
  await expect(page.locator("#agent-log .ran")).toHaveCount(0);
  await press(page.locator("#telegram"), "Approve");
  await expectEnding(page, "approved");
  await expect(page.locator("#shop")).toContainText("4,900 ₽ is on its way");
  await expect(page.locator("#yandex .chat")).toContainText("Anna");
});

test("two of three are needed for a large refund", async ({ page }) => {
  await press(page, "Refund 250,000");
  await press(page.locator("#vk"), "Approve");
  await expect(page.locator("#webhook-log")).toContainText("ApprovalVote: Boris, 1/2");
  await expect(page.locator("#telegram .chat")).toContainText("1 of 2");
  await expect(page.locator("#guide")).toContainText("the agent is still paused");
  await press(page.locator("#yandex"), "Approve");
  await expectEnding(page, "approved");
});

test("a denial's reason reaches the agent and not the customer", async ({ page }) => {
  await press(page, "Refund 4,900");
  await press(page.locator("#telegram"), "Approve");
  await expectEnding(page, "approved");
  await press(page, "A tricked agent");
  await expect(page.locator("#guide")).toContainText(/“no \d+, /);
  const [, suggested] = (await page.locator("#guide").textContent()).match(/“(.+)”/);
  await type(page.locator("#yandex"), suggested.replace("fraud", "<b>fraud</b>"));
  await expectEnding(page, "denied");
  await expect(page.locator("#agent-log")).toContainText("looks like <b>fraud</b>");
  await expect(page.locator("#shop")).not.toContainText("fraud");
});

test("silence ends in a timeout", async ({ page }) => {
  await press(page, "Nobody answers");
  await expectEnding(page, "expired");
});

test("the customer answers in the widget", async ({ page }) => {
  await press(page, "Ask the customer");
  await press(page.locator("#shop"), "Approve");
  await expectEnding(page, "approved");
  await expect(page.locator("#shop")).toContainText("Your order is cancelled");
});

test("the inbox opens with no token to type", async ({ page }) => {
  await press(page, "Refund 4,900");
  const [inbox] = await Promise.all([page.waitForEvent("popup"), press(page, "Open the inbox")]);
  await press(inbox, "Continue");
  await expect(inbox.getByText("Refund 4900 ₽ for order 57")).toBeVisible();
});

test("the page says when the demo has stopped", async ({ page, demo }) => {
  demo.kill();
  await expect(page.locator("#guide")).toContainText("The demo has stopped");
});

test.describe("in Russian, on a phone", () => {
  test.use({ language: "ru", viewport: { width: 390, height: 844 } });

  test("a typed «да» approves", async ({ page }) => {
    await press(page, "Возврат 4 900");
    await type(page.locator("#vk"), "да");
    await expectEnding(page, "approved");
    await expect(page.locator("#shop")).toContainText("Готово!");
  });

  test("the page fits and is accessible, light and dark", async ({ page }) => {
    await press(page, "Возврат 250 000");
    await expect(page.locator(".keys button")).toHaveCount(6);
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    for (const colorScheme of ["light", "dark"]) {
      await page.emulateMedia({ colorScheme });
      expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
    }
  });
});
