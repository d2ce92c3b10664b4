import os
import socket
import subprocess
import threading
import time
from contextlib import suppress
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

BINARY = Path(os.environ.get("SIGNOFF_BIN", Path(__file__).parents[3] / "target/debug/signoff")).resolve()
PATIENCE = 60

CONFIG = """
tokens:
  - { name: agent, role: agent, token_env: AGENT }
  - { name: anna, role: admin, token_env: ANNA }
approval:
  default_timeout_secs: 60
tools:
  - { name: refund, approval: { context: { user_request: true, recent_turns: 3 } } }
  - name: pay
    approval:
      rules:
        - { when: "details.amount <= 500", then: approve }
        - { when: "details.amount > 500", then: deny }
  - { kind: human_approval, name: ask_before_send, description: Ask before sending., prompt: "Отправить клиенту?" }
"""


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return found


class Daemon:
    """The real binary, and its API as an admin."""

    def __init__(self, folder):
        # Bound and not listening, so that nothing else gets the port while the daemon is down.
        self.reservation = socket.socket()
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.folder, self.url = folder, f"http://127.0.0.1:{self.reservation.getsockname()[1]}"
        (folder / "server.yaml").write_text(CONFIG, encoding="utf-8")
        self.http = httpx.Client(trust_env=False, verify=False, timeout=PATIENCE)
        self.start()

    def start(self):
        log = self.folder / "log"
        command = [BINARY, "serve", "--listen", self.url.removeprefix("http://"), "--log-format", "json"]
        with log.open("w") as output:
            variables = {"AGENT": "agent-secret", "ANNA": "anna-secret"}
            self.process = subprocess.Popen(command, cwd=self.folder, env=variables, stdout=output, stderr=output)

        def listening():
            assert self.running, log.read_text()
            return '"listening"' in log.read_text()

        eventually(listening)

    @property
    def running(self):
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def close(self):
        self.kill()
        self.http.close()
        self.reservation.close()

    def call(self, method, path, body=None):
        headers = {"Authorization": "Bearer anna-secret"}
        reply = self.http.request(method, f"{self.url}/v1/{path}", json=body, headers=headers)
        assert reply.is_success, reply.text
        return reply.json(parse_float=Decimal)

    def requests(self, status="all"):
        return self.call("GET", f"approvals?status={status}")["approvals"]

    def only(self):
        [request] = self.requests()
        return request

    def pending(self):
        [request] = eventually(lambda: self.requests("pending"))
        return request

    def decide(self, approved, comment=None, request=None):
        request = request or self.pending()
        return self.call("POST", f"approvals/{request['request_id']}", {"approved": approved, "comment": comment})

    def cancel(self, request):
        self.call("POST", f"approvals/{request['request_id']}/cancel")


class Relay(ThreadingHTTPServer):
    """A proxy before the daemon. `meddle(path, forward)` gives a status and a body, or None to hang up."""

    def __init__(self, daemon):
        super().__init__(("127.0.0.1", 0), RelayHandler)
        self.daemon, self.seen = daemon, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.meddle = lambda path, forward: forward()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def count(self, part):
        return sum(part in path for path, _ in self.seen)


class RelayHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append((self.path, body))

        def forward():
            daemon, headers = self.server.daemon, {"Authorization": self.headers["Authorization"]}
            with suppress(httpx.RequestError):
                reply = daemon.http.request(self.command, daemon.url + self.path, content=body, headers=headers)
                return reply.status_code, reply.content
            return 502, b"<h1>Bad Gateway</h1>"

        if reply := self.server.meddle(self.path, forward):
            with suppress(ConnectionError):
                self.send_response(reply[0])
                self.send_header("Content-Length", str(len(reply[1])))
                self.end_headers()
                self.wfile.write(reply[1])

    do_GET = do_POST

    def log_message(self, *args):
        pass
