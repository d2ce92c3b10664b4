import asyncio
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import PATIENCE, eventually

import signoff

PROGRAM = """
import asyncio, os, signal, sys, threading, time, signoff
from concurrent.futures import Future, ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)
refund = signoff.gated("refund")(lambda order=7: print("ran", flush=True))
threads = ThreadPoolExecutor(1)

def result(call):
    print("ready", flush=True)
    # Python can miss a signal that comes just as it starts to wait, so each wait is short.
    while not call.done():
        time.sleep(0.01)

async def result_async(call):
    task = asyncio.ensure_future(call)
    print("ready", flush=True)
    while not task.done():
        await asyncio.sleep(0.01)
"""


@contextmanager
def running(code, *options):
    command = [sys.executable, *options, "-c", PROGRAM + code]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=Path(__file__).parent, text=True, **pipes) as program:
        try:
            yield program
        finally:
            program.kill()


def rest_of(program):
    return program.communicate(timeout=PATIENCE)[0]


def statuses(daemon):
    return {request["status"] for request in daemon.requests()}


IN_A_POOL = "with threads: result(threads.submit(refund))"
INTERRUPTED = {
    "a pool that is being left": IN_A_POOL,
    "a pool that is left to the interpreter": "result(threads.submit(refund))",
    "a call still in the pool's queue": "with threads: threads.submit(refund); result(threads.submit(refund, 8))",
    "a question": "with threads: result(threads.submit(lambda: signoff.ask('Send?') and print('ran')))",
    "caught before the end": "try: result(threads.submit(refund))\nexcept KeyboardInterrupt: pass",
    "caught around a pool": f"try:\n  {IN_A_POOL}\nexcept KeyboardInterrupt: pass",
    "a clean-up that fails": "with threads:\n  try: result(threads.submit(refund))\n  finally: 1 / 0",
    "asyncio's threads": "asyncio.run(result_async(asyncio.to_thread(refund)))",
    "a thread": "threading.Thread(target=refund).start(); result(Future())",
    "a daemon thread": "threading.Thread(target=refund, daemon=True).start(); result(Future())",
}


@pytest.mark.parametrize("code", INTERRUPTED.values(), ids=INTERRUPTED)
def test_ctrl_c_stops_a_call_in_a_worker_thread(daemon, code):
    with running(code) as program:
        assert program.stdout.readline() == "ready\n"
        daemon.pending()
        program.send_signal(signal.SIGINT)
        assert rest_of(program) == ""
    assert statuses(daemon) == {"cancelled"}


def test_an_interrupted_call_does_not_run_although_it_is_approved(daemon, relay):
    relay.meddle = lambda path, forward: None if path.endswith("/cancel") else forward()
    code = "try: result(threads.submit(refund))\nfinally: print('interrupted', flush=True); threads.shutdown()"
    with running(code) as program:
        assert program.stdout.readline() == "ready\n"
        daemon.pending()
        program.send_signal(signal.SIGINT)
        assert program.stdout.readline() == "interrupted\n"
        daemon.decide(True)
        assert rest_of(program) == ""
    assert relay.count("/claim") == 0


def test_ctrl_c_at_an_interactive_prompt_stops_that_call_and_no_later_one(daemon):
    with running("result(threads.submit(refund))", "-i") as program:
        assert program.stdout.readline() == "ready\n"
        daemon.pending()
        program.send_signal(signal.SIGINT)
        eventually(lambda: statuses(daemon) == {"cancelled"})
        print("threads.submit(refund, 8).result()", file=program.stdin, flush=True)
        daemon.decide(True)
        assert rest_of(program) == "ran\n"


def test_ctrl_c_stops_a_langchain_agent(daemon):
    code = """
import frameworks

def refund(order: int) -> None:
    "Refunds."
    print("ran")

print("loaded", flush=True)
frameworks.langchain_sync(refund, "refund", {"order": 7})
"""
    with running(code) as program:
        # Loading the frameworks can use up all the patience on a busy machine.
        assert program.stdout.readline() == "loaded\n"
        daemon.pending()
        program.send_signal(signal.SIGINT)
        assert rest_of(program) == ""
    assert statuses(daemon) == {"cancelled"}


def test_a_clean_up_can_still_ask_in_the_main_thread_and_run_what_needs_nobody(daemon):
    code = """
try:
    raise KeyboardInterrupt
finally:
    threads.submit(signoff.gated("pay")(lambda amount: print("paid")), 5).result()
    refund()
"""
    with running(code) as program:
        daemon.decide(True)
        assert rest_of(program) == "paid\nran\n"


def test_a_thread_that_outlives_the_main_one_is_told_why_it_cannot_ask(daemon):
    with running("threads.submit(refund).add_done_callback(lambda call: print(call.exception()))") as program:
        assert "main thread has ended; it must join" in rest_of(program)
    assert statuses(daemon) == {"cancelled"}


@pytest.mark.parametrize(
    ("code", "exit_code"),
    [
        ("refund()", -signal.SIGTERM),
        ("asyncio.run(result_async(signoff.ask_async('Send?')))", -signal.SIGTERM),
        (f"signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))\n{IN_A_POOL}", 3),
    ],
)
def test_sigterm_cancels_and_ends_the_program_as_it_would_have(daemon, code, exit_code):
    with running(code) as program:
        assert code == "refund()" or program.stdout.readline() == "ready\n"
        daemon.pending()
        program.send_signal(signal.SIGTERM)
        assert (rest_of(program), program.returncode) == ("", exit_code)
    assert statuses(daemon) == {"cancelled"}


@pytest.mark.parametrize(
    "handler",
    [
        "signal.signal(signal.SIGTERM, lambda *_: None)",
        "signal.signal(signal.SIGTERM, signal.SIG_IGN)",
        "import faulthandler; faulthandler.register(signal.SIGTERM)",
    ],
)
def test_the_programs_own_sigterm_handler_is_left_alone(daemon, handler):
    with running(f"{handler}; refund(); signal.raise_signal(signal.SIGTERM); print('alive')") as program:
        daemon.pending()
        program.send_signal(signal.SIGTERM)
        daemon.decide(True)
        assert rest_of(program) == "ran\nalive\n"


def test_sigterm_is_given_back_when_the_last_call_ends(daemon):
    async def two_calls():
        first, second = (asyncio.create_task(signoff.ask_async(text)) for text in ("One?", "Two?"))
        await asyncio.to_thread(eventually, lambda: len(daemon.requests("pending")) == 2)
        first.cancel()
        await asyncio.wait([first])
        assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
        daemon.decide(True)
        assert await second

    asyncio.run(two_calls())
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_a_forked_child_does_not_cancel_its_parents_request(daemon):
    code = """
call = threads.submit(refund)
input()
if not (child := os.fork()):
    with signoff.cancel_on_signals():
        try: signal.raise_signal(signal.SIGTERM)
        finally: os._exit(0)
os.waitpid(child, 0)
result(call)
"""
    with running(code) as program:
        request = daemon.pending()
        print(file=program.stdin, flush=True)
        assert program.stdout.readline() == "ready\n"
        daemon.decide(True, request=request)
        assert rest_of(program) == "ran\n"
