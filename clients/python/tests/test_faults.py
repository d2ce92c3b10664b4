import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import anyio
import pytest
from support import PATIENCE, eventually

import signoff
from signoff import Client, gated


@gated
def refund(order):
    return order


@gated("refund")
async def refund_async(order):
    return order


both = pytest.mark.parametrize(
    "refund", [refund, lambda order: asyncio.run(refund_async(order))], ids=["sync", "async"]
)


@both
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_keeps_the_same_request(daemon, start, caplog, refund, stop):
    caplog.set_level("INFO", "signoff")
    call = start(refund, 7)
    eventually(lambda: "waiting for approval" in caplog.text)
    daemon.process.send_signal(stop)
    daemon.process.wait()
    daemon.start()
    daemon.decide(True)
    assert call.result(PATIENCE) == 7
    assert daemon.only()["result"]["result_status"] == "success"


@both
def test_every_reply_can_be_lost_once(daemon, relay, start, refund):
    relay.meddle = lambda path, forward: (forward(), None)[relay.count(path) == 1]
    call = start(refund, 7)
    eventually(lambda: relay.count("?wait"))
    daemon.decide(True)
    assert call.result(PATIENCE) == 7
    assert daemon.only()["result"]["result_status"] == "success"
    assert [relay.count(part) for part in ("gate", "claim", "result")] == [2, 2, 2]


@pytest.mark.parametrize("idle_reply", [None, (504, b"<h1>Gateway Timeout</h1>")])
def test_closed_idle_connections_do_not_use_up_patience(daemon, relay, start, idle_reply):
    relay.meddle = lambda path, forward: idle_reply if "?wait" in path and relay.count(path) < 4 else forward()
    call = start(gated("refund", client=Client(patience=0))(lambda: "done"))
    eventually(lambda: relay.count("?wait") == 4)
    daemon.decide(True)
    assert call.result(PATIENCE) == "done"
    assert daemon.only()["result"]["result_status"] == "success"


def test_each_attempt_has_its_own_call_id(relay):
    lookup = gated("lookup")(lambda: None)
    lookup(), lookup()
    assert len({json.loads(body)["call_id"] for _, body in relay.seen}) == 2


def test_a_request_cancelled_by_an_admin_is_not_made_again(daemon, start):
    call = start(refund, 7)
    daemon.cancel(daemon.pending())
    assert call.exception(PATIENCE).status == daemon.only()["status"] == "cancelled"


def test_nothing_runs_with_the_daemon_down(daemon):
    daemon.kill()
    with pytest.raises(signoff.Unavailable, match="signoff serve"), Client(patience=0.3).gate("lookup"):
        pytest.fail("ran")


def test_a_daemon_that_never_comes_back_ends_the_wait(daemon, relay):
    relay.meddle = lambda path, forward: forward() if "gate" in path else None
    with pytest.raises(signoff.Unavailable), Client(patience=0).gate("refund", timeout_secs=1):
        pytest.fail("ran")


@pytest.mark.parametrize(
    "reply",
    [
        (200, b"<html>Welcome</html>"),
        (200, b"{}"),
        (200, b"[]"),
        (200, b'{"allowed": "false", "status": "not_required"}'),
        (200, b'{"allowed": true, "status": "denied"}'),
        (200, b'{"allowed": true, "status": "approved"}'),
        (302, b'{"allowed": true, "status": "not_required"}'),
        (500, b'{"allowed": true, "status": "not_required"}'),
    ],
)
def test_nothing_runs_on_a_foreign_reply(relay, reply):
    relay.meddle = lambda path, forward: reply
    with pytest.raises(signoff.Unavailable, match="not signoff's"), Client(patience=0).gate("refund"):
        pytest.fail("ran")


def test_nothing_runs_on_a_foreign_reply_to_the_claim(daemon, relay, start):
    relay.meddle = lambda path, forward: (200, b"{}") if "claim" in path else forward()
    call = start(refund, 7)
    daemon.decide(True)
    assert isinstance(call.exception(PATIENCE), signoff.Unavailable)
    assert daemon.only()["voided"] == "cancelled"


def test_a_wrong_set_up_is_named(daemon, monkeypatch):
    with pytest.raises(signoff.Refused) as raised, Client(token="wrong").gate("lookup"):
        pytest.fail("ran")
    assert raised.value.code == "unauthorized"
    for settings, message in [({"url": "localhost:1"}, "SIGNOFF_URL"), ({"token": "a\nb"}, "cannot have")]:
        with pytest.raises(signoff.SignoffError, match=message):
            Client(**settings)
    monkeypatch.delenv("SIGNOFF_TOKEN")
    with pytest.raises(signoff.SignoffError, match="SIGNOFF_TOKEN is not set"):
        refund(7)


def test_a_local_daemon_is_not_reached_through_a_proxy(daemon, relay, monkeypatch):
    monkeypatch.setenv("http_proxy", relay.url)
    monkeypatch.setenv("no_proxy", "")
    with Client(daemon.url + "/").gate("lookup"):
        assert relay.seen == []


def test_a_result_that_cannot_be_reported_is_still_returned(daemon, caplog):
    pay = gated("pay", client=Client(patience=0))(lambda amount: daemon.kill() or "paid")
    assert pay(1) == "paid"
    assert "is not on record" in caplog.text


@pytest.mark.parametrize("wait", [lambda: refund_async(7), lambda: signoff.ask_async("Send?")], ids=["gated", "ask"])
@pytest.mark.parametrize("reply_arrived", [True, False])
def test_a_cancelled_task_cancels_its_request(daemon, relay, wait, reply_arrived):
    ended = threading.Event()

    def hold_first_reply(path, forward):
        first, reply = len(relay.seen) == 1, forward()
        return reply if reply_arrived or not first or ended.wait(PATIENCE) else None

    async def cancel():
        task = asyncio.create_task(wait())
        await asyncio.to_thread(eventually, lambda: relay.count("?wait") if reply_arrived else daemon.requests())
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    relay.meddle = hold_first_reply
    asyncio.run(cancel())
    ended.set()
    assert daemon.only()["status"] == "cancelled"


def test_a_cancelled_anyio_scope_cancels_its_request(daemon):
    async def cancel():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(refund_async, 7)
            await asyncio.to_thread(daemon.pending)
            tasks.cancel_scope.cancel()

    asyncio.run(cancel())
    assert daemon.only()["status"] == "cancelled"


def test_a_run_that_is_cancelled_is_a_failure(daemon):
    async def cancel():
        with anyio.CancelScope() as scope:
            async with signoff.gate("pay", {"amount": 1}):
                scope.cancel()
                await anyio.sleep_forever()

    asyncio.run(cancel())
    assert "CancelledError" in daemon.only()["result"]["failure_reason"]


PROGRAM = """
import asyncio, signal, signoff
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)
refund = signoff.gated("refund")(lambda: print("ran"))
"""
IN_A_THREAD = "with signoff.cancel_on_signals(), ThreadPoolExecutor() as threads: threads.submit(refund).result()"


@pytest.mark.parametrize(
    ("line", "stop"),
    [
        ("refund()", signal.SIGINT),
        ("asyncio.run(signoff.ask_async('Send?'))", signal.SIGINT),
        ("with signoff.cancel_on_signals(): refund()", signal.SIGTERM),
        (IN_A_THREAD, signal.SIGINT),
        (IN_A_THREAD, signal.SIGTERM),
    ],
)
def test_a_stopped_program_cancels_its_request(daemon, line, stop):
    with subprocess.Popen([sys.executable, "-c", PROGRAM + line], stdout=subprocess.PIPE) as program:
        daemon.pending()
        program.send_signal(stop)
        assert program.communicate(timeout=PATIENCE)[0] == b""
    assert program.returncode in (-stop, 128 + stop)
    assert daemon.only()["status"] == "cancelled"


def test_the_benchmark_prints_its_measures(daemon):
    command = [sys.executable, Path(__file__).parents[1] / "bench.py", "1"]
    printed = subprocess.check_output(command, env=os.environ | {"SIGNOFF_OPERATOR_TOKEN": "anna-secret"}, text=True)
    medians = dict(line.split("\t") for line in printed.splitlines())
    assert list(medians) == [f"python_{kind}_{size}" for kind in ("ungated", "approved") for size in ("small", "1mib")]
    assert all(float(median) > 0 for median in medians.values())
