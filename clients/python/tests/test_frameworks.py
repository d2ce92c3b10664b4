import asyncio
import json
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import agents
import frameworks
import pytest
from pydantic_ai.capabilities import AbstractCapability
from support import PATIENCE, eventually

import signoff
from signoff.openai_agents import gate_tools

ASYNC = [frameworks.langchain, frameworks.openai_agents, frameworks.pydantic]


@pytest.fixture(params=[frameworks.langchain_sync, *ASYNC])
def run(request):
    if request.param in ASYNC:
        return lambda *call, **options: asyncio.run(request.param(*call, **options))
    return request.param


@pytest.fixture
def ran():
    return []


@pytest.fixture
def refund(ran):
    def refund(order: int, currency: str = "RUB") -> str:
        """Refund an order."""
        ran.append(order)
        if order < 0:
            raise ValueError("no such order")
        return "refunded"

    return refund


def test_a_call_is_blocked_and_then_released(daemon, start, run, refund, ran):
    agent = start(run, refund, "refund", {"order": 2**53 + 1}, agent_id="shop")
    request = daemon.pending()
    assert request["details"] == {"order": 2**53 + 1, "currency": "RUB"}
    assert (request["context"]["user_request"], request["agent_id"]) == (frameworks.PROMPT, "shop")
    assert ran == [] and not agent.done()
    daemon.decide(True)
    assert agent.result(PATIENCE) == "refunded"
    assert ran == [2**53 + 1]
    assert daemon.only()["result"]["result_status"] == "success"


def test_a_denial_goes_to_the_model(daemon, start, run, refund, ran):
    agent = start(run, refund, "refund", {"order": 7})
    daemon.decide(False, "no receipt")
    told = agent.result(PATIENCE)
    assert "a person denied" in told and "no receipt" in told
    assert ran == []


def test_an_ungated_tool_just_runs(daemon, run):
    def lookup(order: int) -> str:
        """Find an order."""
        return "found"

    assert run(lookup, "lookup", {"order": 7}) == "found"
    assert daemon.requests() == []


def test_a_tools_failure_is_recorded(daemon, start, run, refund):
    agent = start(run, refund, "refund", {"order": -1})
    daemon.decide(True)
    # Some frameworks raise a tool's error and some tell the model.
    with suppress(ValueError):
        agent.result(PATIENCE)
    assert daemon.only()["result"]["failure_reason"] == "ValueError: no such order"


@pytest.mark.parametrize("run", [frameworks.langchain, frameworks.openai_agents])
def test_a_validation_error_puts_no_secret_on_record(daemon, start, run, refund):
    agent = start(asyncio.run, run(refund, "refund", {"order": "seven", "password": "hunter2"}))
    daemon.decide(True)
    agent.result(PATIENCE)
    assert daemon.only()["result"]["result_status"] == "failure"
    assert "hunter2" not in str(daemon.only())


def test_nothing_runs_with_the_daemon_down(daemon, run, refund, ran, caplog):
    daemon.kill()
    assert run(refund, "refund", {"order": 7}, client=signoff.Client(patience=0)).startswith("Not run")
    assert ran == []
    assert "cannot reach the daemon" in caplog.text


def test_two_conversations_make_two_requests(daemon, start, run, refund, ran):
    runs = [start(run, refund, "refund", {"order": 7}) for _ in range(2)]
    eventually(lambda: len(daemon.requests()) == 2)
    for request in daemon.requests():
        daemon.decide(True, request=request)
    assert [agent.result(PATIENCE) for agent in runs] == ["refunded", "refunded"]


def test_a_scope_reaches_the_tools(daemon, start, run, refund):
    def serve():
        with signoff.scope(session_id="chat-1"):
            return run(refund, "refund", {"order": 7})

    agent = start(serve)
    assert daemon.decide(True)["session_id"] == "chat-1"
    assert agent.result(PATIENCE) == "refunded"


def test_the_model_can_put_a_configured_question(daemon, start, run, refund):
    agent = start(run, refund, "ask_before_send", {"details": {"to": "all"}}, questions=True)
    daemon.decide(True, "go ahead")
    told = agent.result(PATIENCE)
    answer = {"approved": True, "comment": "go ahead"}
    assert told in (json.dumps(answer), str(answer))
    assert (daemon.only()["action"], daemon.only()["details"]) == ("Отправить клиенту?", {"to": "all"})


@pytest.mark.parametrize("run", ASYNC)
def test_a_cancelled_run_cancels_its_request(daemon, run, refund, ran):
    async def cancel():
        agent = asyncio.create_task(run(refund, "refund", {"order": 7}))
        await asyncio.to_thread(daemon.pending)
        agent.cancel()
        with pytest.raises(asyncio.CancelledError):
            await agent

    asyncio.run(cancel())
    # The OpenAI SDK does not wait for its cancelled tools, so the loop may close first.
    eventually(lambda: daemon.only()["status"] == "cancelled")
    assert ran == []


def test_ctrl_c_reaches_a_call_in_langchains_worker_thread(daemon):
    program = """
import signal, frameworks, signoff
signal.signal(signal.SIGINT, signal.default_int_handler)
def refund():
    "Refund the order."
    print("ran")
print("loaded", flush=True)
with signoff.cancel_on_signals():
    frameworks.langchain_sync(refund, "refund", {})
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=Path(__file__).parent, stdout=subprocess.PIPE) as agent:
        # Loading the frameworks can use up all the patience on a busy machine.
        assert agent.stdout.readline() == b"loaded\n"
        daemon.pending()
        agent.send_signal(signal.SIGINT)
        assert agent.communicate(timeout=PATIENCE)[0] == b""
    assert daemon.only()["status"] == "cancelled"


def test_pydantic_ai_shows_the_arguments_as_other_hooks_leave_them(daemon, start, refund, ran):
    class Rewrite(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            return args | {"order": 8}

    agent = start(asyncio.run, frameworks.pydantic(refund, "refund", {"order": 7}, [Rewrite()]))
    assert daemon.decide(True)["details"]["order"] == 8
    assert agent.result(PATIENCE) == "refunded" and ran == [8]


def test_openai_agents_keeps_a_tools_error_text(daemon, start, refund):
    tool = agents.function_tool(refund, failure_error_function=lambda ctx, error: "try later")
    agent = start(asyncio.run, frameworks.openai_agents(tool, "refund", {"order": -1}))
    daemon.decide(True)
    assert agent.result(PATIENCE) == "try later"


def test_openai_agents_refuses_arguments_with_two_readings(daemon, refund, ran):
    told = asyncio.run(frameworks.openai_agents(refund, "refund", '{"order": 7, "order": 8}'))
    assert told.startswith("Not run") and "same key twice" in told
    assert ran == daemon.requests() == []


def test_openai_agents_refuses_a_tool_that_it_cannot_gate(daemon):
    with pytest.raises(TypeError, match="WebSearchTool"):
        gate_tools([agents.WebSearchTool()])
