"""The official Python client, through the proxy, against a server of each era. `.ci/mcp` starts the daemon."""

import asyncio
import os
import tempfile
import unittest
from pathlib import Path

import httpx2
from mcp import Client, StdioServerParameters


class ThroughTheProxy(unittest.IsolatedAsyncioTestCase):
    async def asyncSetUp(self):
        asyncio.get_running_loop().set_debug(False)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        headers = {"authorization": f"Bearer {os.environ['OPERATOR_TOKEN']}"}
        operator = httpx2.AsyncClient(base_url=os.environ["SIGNOFF_URL"], headers=headers, trust_env=False)
        self.operator = await self.enterAsyncContext(operator)

    async def request(self, path, ready=lambda request: request["status"] == "pending"):
        """The newest request about this file, once it is ready."""
        async with asyncio.timeout(60):
            while True:
                requests = (await self.operator.get("/v1/approvals?status=all")).json()["approvals"]
                newest = next((each for each in requests if each["details"].get("path") == str(path)), None)
                if newest and ready(newest):
                    return newest
                await asyncio.sleep(0.02)

    async def decided(self, call, path, approved):
        waiting = asyncio.create_task(call)
        request = await self.request(path)
        self.assertFalse(path.exists())
        vote = await self.operator.post(f"/v1/approvals/{request['request_id']}", json={"approved": approved})
        vote.raise_for_status()
        return await waiting

    async def gate(self, server, version):
        env = {name: os.environ[name] for name in ("SIGNOFF_URL", "SIGNOFF_TOKEN")}
        denied, approved, asked = (self.folder / name for name in ("denied", "approved", "asked"))
        async with Client(StdioServerParameters(command="signoff", args=["mcp", "--", *server], env=env)) as client:
            self.assertEqual(client.protocol_version, version)
            tools = {tool.name for tool in (await client.list_tools()).tools}
            self.assertLessEqual({"write_file", "ask_before_send"}, tools)

            def write(path):
                return client.call_tool("write_file", {"path": str(path), "content": "x"})

            denial = await self.decided(write(denied), denied, False)
            self.assertTrue(denial.is_error)
            self.assertIn("a person denied this call", denial.content[0].text)

            self.assertFalse((await self.decided(write(approved), approved, True)).is_error)
            read = await client.call_tool("read_text_file", {"path": str(approved)})
            self.assertEqual(read.content[0].text, "x")
            await self.request(approved, lambda request: request.get("result", {}).get("result_status") == "success")

            approved.unlink()
            self.assertTrue((await self.decided(write(approved), approved, False)).is_error, "one approval, one write")

            question = client.call_tool("ask_before_send", {"details": {"path": str(asked)}})
            self.assertEqual((await self.decided(question, asked, True)).content[0].text, "A person approved.")
        self.assertEqual(list(self.folder.iterdir()), [])

    async def test_the_reference_filesystem_server(self):
        await self.gate(["node_modules/.bin/mcp-server-filesystem", str(self.folder)], "2025-11-25")

    async def test_a_modern_server(self):
        await self.gate(["python", "modern_server.py"], "2026-07-28")
