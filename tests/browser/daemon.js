// The real binary in a temporary folder, for one test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const BINARY = process.env.SIGNOFF_BIN ?? fileURLToPath(new URL("../../target/debug/signoff", import.meta.url));

// A token's value is `<name>-secret`.
const TOKENS = {
  agent: "role: agent",
  shop: "role: frontend",
  anna: "role: operator",
  boris: "role: operator",
  scoped: "role: operator, templates: [support]",
  root: "role: admin",
};

export async function startDaemon(yaml = "", variables = {}) {
  const folder = await mkdtemp(join(tmpdir(), "signoff-browser-"));
  const env = { ...variables };
  const tokens = Object.entries(TOKENS).map(([name, settings], index) => {
    env[`TOKEN_${index}`] = `${name}-secret`;
    return `  - { name: ${name}, token_env: TOKEN_${index}, ${settings} }\n`;
  });
  await writeFile(join(folder, "server.yaml"), `${yaml}\ntokens:\n${tokens.join("")}`);
  const child = spawn(BINARY, ["serve", "--listen", "127.0.0.1:0", "--log-format", "json"], { cwd: folder, env });
  const closed = once(child, "close");
  const url = await new Promise((resolve, reject) => {
    let log = "";
    createInterface(child.stderr).on("line", (line) => {
      log += `${line}\n`;
      if (line.includes('"listening"')) resolve(JSON.parse(line).url);
    });
    closed.then(() => reject(new Error(`the daemon ended: ${log}`)), reject);
  });

  // A body that is a string goes as it is, so that a test can spell a number exactly.
  async function api(token, method, path, body) {
    const headers = { authorization: `Bearer ${token}-secret`, "content-type": "application/json" };
    const text = typeof body === "string" ? body : JSON.stringify(body);
    const response = await fetch(url + path, { method, headers, body: text });
    const answer = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}: ${answer}`);
    return answer && JSON.parse(answer);
  }

  return {
    url,
    api,
    ask: (call) => api("agent", "POST", "/v1/approvals", call),
    current: (approval) => api("agent", "GET", `/v1/approvals/${approval.request_id}`),
    async stop() {
      child.kill();
      await closed;
      await rm(folder, { recursive: true });
    },
  };
}
