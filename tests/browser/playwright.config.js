import { defineConfig } from "@playwright/test";

export default defineConfig({
  testMatch: "*.spec.js",
  forbidOnly: true,
  workers: 1,
  reporter: "list",
  // Only a failing test waits this long.
  timeout: 180_000,
  expect: { timeout: 45_000 },
  use: {
    locale: "en-US",
    launchOptions: { executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" },
  },
});
