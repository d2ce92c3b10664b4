"""Runs the nginx examples and the alert rules against a real daemon. `.ci/deploy` starts it."""

import json
import re
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

DEPLOY = Path("deploy")
# Longer than nginx waits for a silent server by default.
QUIET_SECS = 65
CONFIG = """
tokens:
  - { name: agent, role: agent, token_env: AGENT }
  - { name: anna, role: operator, token_env: ANNA }
approval:
  operator_notify: [{ type: webhook, url: "http://%s/healthz", token_env: AGENT, tools: [none] }]
"""


def reserve_port(stack):
    """Bound and not listening: it refuses until a server binds beside it, and the system gives it to nobody else."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def start(stack, command, port, **options):
    process = stack.enter_context(subprocess.Popen(command, **options))
    stack.callback(process.terminate)
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    sys.exit(f"{command[0]} ended")


def adapted(name, changes):
    text = (DEPLOY / "nginx" / name).read_text()
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def start_nginx(stack, folder, name, site, port):
    (folder / "signoff-proxy.conf").write_text(adapted("signoff-proxy.conf", {}))
    config = folder / f"{name}.conf"
    config.write_text(f"daemon off; pid {folder}/{name}.pid; error_log stderr; events {{}} http {{ {site} }}")
    start(stack, ["nginx", "-c", config], port)


def call(url, token, body=None):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    data = body and json.dumps(body).encode()
    return opener.open(urllib.request.Request(url, data, headers), timeout=QUIET_SECS * 3)


def next_event(stream):
    return json.loads(next(line for line in stream if line.startswith(b"data:"))[len("data:") :])["type"]


with ExitStack() as stack:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    port, tls_port, balancer_port, down_port = (reserve_port(stack) for _ in range(4))
    daemon = f"127.0.0.1:{port}"
    (folder / "server.yaml").write_text(CONFIG % daemon)
    serve = [Path(sys.argv[1]).resolve(), "serve", "--listen", daemon]
    start(stack, serve, port, cwd=folder, env={"AGENT": "agent-secret", "ANNA": "anna-secret"})

    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        f"{certify} -keyout privkey.pem -out fullchain.pem".split(), cwd=folder, check=True, capture_output=True
    )
    trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=folder / "fullchain.pem"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)

    changes = {"127.0.0.1:8417": daemon, "listen 443": f"listen 127.0.0.1:{tls_port}", "/etc/ssl/signoff": str(folder)}
    start_nginx(stack, folder, "tls", adapted("signoff.conf", changes), tls_port)
    url = f"https://127.0.0.1:{tls_port}"
    stream = stack.enter_context(call(f"{url}/v1/events", "anna-secret"))
    request = json.load(call(f"{url}/v1/approvals", "agent-secret", {"tool": "refund"}))
    path = f"{url}/v1/approvals/{request['request_id']}"
    assert next_event(stream) == "ApprovalRequest"
    assert json.load(call(f"{path}?wait={QUIET_SECS}", "agent-secret"))["status"] == "pending"
    call(path, "anna-secret", {"approved": True})
    assert [next_event(stream), next_event(stream)] == ["ApprovalVote", "ApprovalResolved"]
    print(f"nginx kept a wait and the stream alive for {QUIET_SECS} s")

    changes = {
        "one:8417": f"127.0.0.1:{down_port}",
        "two:8417": daemon,
        "listen 8417": f"listen 127.0.0.1:{balancer_port}",
    }
    start_nginx(stack, folder, "balancer", adapted("replicas.conf", changes), balancer_port)
    for _ in range(4):
        assert call(f"http://127.0.0.1:{balancer_port}/v1/approvals", "agent-secret", {"tool": "refund"}).status == 201
    print("the balancer passed over a replica that is down")

    metrics = call(f"{url}/metrics", "anna-secret").read()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)
    for name in set(re.findall(r"signoff_\w+", (DEPLOY / "alerts.yaml").read_text())):
        assert re.search(rf"^{name}\b", metrics.decode(), re.MULTILINE), f"an alert reads {name}, which is not served"
    print("promtool accepts /metrics, which has every series that the alerts read")
