// The official TypeScript clients, through the proxy, against a server of each era. `.ci/mcp` starts the daemon.
import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { env } from "node:process";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Transport2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Transport1 } from "@modelcontextprotocol/sdk/client/stdio.js";

const info = { name: "test", version: "1" };
const clients = {
  "sdk 1.x": {
    Transport: Transport1,
    make: () => new Client1(info),
    call: (client, params, options) => client.callTool(params, undefined, options),
  },
  "client 2.x": {
    Transport: Transport2,
    make: () => new Client2(info, { versionNegotiation: { mode: "auto" } }),
    call: (client, params, options) => client.callTool(params, options),
  },
};
const servers = {
  legacy: (folder) => ["node_modules/.bin/mcp-server-filesystem", folder],
  modern: () => ["python", "modern_server.py"],
};

async function operator(path, body) {
  const headers = { authorization: `Bearer ${env.OPERATOR_TOKEN}` };
  const method = body ? "POST" : "GET";
  const response = await fetch(`${env.SIGNOFF_URL}/v1/approvals${path}`, { method, headers, body: JSON.stringify(body) });
  assert.equal(response.status, 200);
  return response.json();
}

/** The newest request about this file, once it is `ready`. */
async function request(path, ready = ({ status }) => status === "pending") {
  for (let tries = 0; tries < 3000; tries += 1) {
    const newest = (await operator("?status=all")).approvals.find(({ details }) => details.path === path);
    if (newest && ready(newest)) return newest;
    await setTimeout(20);
  }
  assert.fail(`no such request about ${path}`);
}

async function decide(path, approved) {
  await operator(`/${(await request(path)).request_id}`, { approved, comment: "seen" });
}

for (const [name, { Transport, make, call }] of Object.entries(clients)) {
  for (const [era, server] of Object.entries(servers)) {
    test(`${name} and a ${era} server`, async (t) => {
      const folder = mkdtempSync(join(tmpdir(), "signoff-mcp-"));
      const client = make();
      t.after(() => client.close().then(() => rmSync(folder, { recursive: true })));
      const { SIGNOFF_URL, SIGNOFF_TOKEN } = env;
      const args = ["mcp", "--prefix", "fs", "--", ...server(folder)];
      await client.connect(new Transport({ command: "signoff", args, env: { SIGNOFF_URL, SIGNOFF_TOKEN } }));
      if (client.getProtocolEra) assert.equal(client.getProtocolEra(), era);
      const tools = (await client.listTools()).tools.map((tool) => tool.name);
      assert.ok(tools.includes("write_file") && tools.includes("ask_before_send"));
      const write = (path, options) => call(client, { name: "write_file", arguments: { path, content: "x" } }, options);
      const [denied, approved, late] = ["denied", "approved", "late"].map((file) => join(folder, file));

      const [denial] = await Promise.all([write(denied), decide(denied, false)]);
      assert.equal(denial.isError, true);
      assert.match(denial.content[0].text, /a person denied this call/);

      const progress = [];
      const writing = write(approved, { onprogress: ({ message }) => progress.push(message) });
      await request(approved);
      assert.equal(existsSync(approved), false);
      await decide(approved, true);
      assert.ok(!(await writing).isError);
      assert.match(progress[0], /Waiting for a person/);
      await request(approved, ({ result }) => result?.result_status === "success");

      // The client times out, a person approves later, and only the repeat runs.
      await assert.rejects(write(late, { timeout: 200 }), /timed out/i);
      const read = await call(client, { name: "read_text_file", arguments: { path: approved } });
      assert.equal(read.content[0].text, "x");
      await decide(late, true);
      await client.listTools();
      assert.equal(existsSync(late), false);
      assert.ok(!(await write(late)).isError);
      assert.equal(readFileSync(late, "utf8"), "x");

      // The approval is spent: the same call is held again, and closing the client cancels it.
      rmSync(approved);
      const again = write(approved).catch(() => {});
      await request(approved);
      await client.close();
      await again;
      await request(approved, ({ status }) => status === "cancelled");
      assert.deepEqual([existsSync(denied), existsSync(approved)], [false, false]);
    });
  }
}
