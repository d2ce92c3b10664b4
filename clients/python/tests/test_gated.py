import asyncio
import functools
import inspect
import pickle
from decimal import Decimal

import pytest
from support import PATIENCE, eventually

import signoff
from signoff import NotApproved, gated


@pytest.fixture(params=["sync", "async"])
def tool(request):
    """Gates a function under a name, as `def` or as `async def`, and gives a blocking way to call it."""

    def make(name, function, **options):
        if request.param == "sync":
            return gated(name, **options)(function)

        @gated(name, **options)
        @functools.wraps(function)
        async def asynchronous(*args, **kwargs):
            return function(*args, **kwargs)

        return lambda *args, **kwargs: asyncio.run(asynchronous(*args, **kwargs))

    return make


def test_an_approved_call_runs_once_with_its_digits_and_defaults(daemon, start, tool):
    ran = []
    refund = tool("refund", lambda order, amount, currency="RUB": ran.append((order, amount)) or "done")
    call = start(refund, 2**64 + 1, amount=Decimal("100.10"))
    shown = daemon.pending()["details"]
    assert repr(shown) == "{'order': 18446744073709551617, 'amount': Decimal('100.10'), 'currency': 'RUB'}"
    assert ran == []
    daemon.decide(True)
    assert call.result(PATIENCE) == "done"
    assert ran == [(2**64 + 1, Decimal("100.10"))]
    assert daemon.only()["result"]["result_status"] == "success"


def test_a_denial_raises_and_is_remembered(daemon, start, tool):
    refund = tool("refund", lambda order: pytest.fail("ran"))
    call = start(refund, 7)
    request = daemon.decide(False, "нет чека")
    for error in (call.exception(PATIENCE), start(refund, 7).exception(PATIENCE)):
        error = pickle.loads(pickle.dumps(error))
        assert (error.status, error.comment, error.request_id) == ("denied", "нет чека", request["request_id"])
        assert "a person denied" in str(error) and "нет чека" in str(error) and "anna" not in str(error)


def test_silence_is_a_timeout_and_not_a_refusal(daemon, tool):
    with pytest.raises(NotApproved, match="timed out") as raised:
        tool("refund", lambda: pytest.fail("ran"), timeout_secs=1)()
    assert raised.value.status == daemon.only()["status"] == "expired"


def test_the_policy_decides_alone_where_it_can(daemon, tool):
    assert tool("lookup", lambda order: order)(7) == 7
    assert daemon.requests() == []
    pay = tool("pay", lambda **options: options["amount"])
    assert pay(amount=500) == 500
    assert daemon.only()["result"]["result_status"] == "success"
    with pytest.raises(NotApproved, match="policy forbids"):
        pay(amount=501)


def test_the_tools_own_error_is_raised_and_recorded(daemon, tool):
    def pay(amount):
        raise ValueError("bank is closed \udc80" + "x" * 2_000_000)

    with pytest.raises(ValueError, match="bank is closed"):
        tool("pay", pay)(1)
    result = daemon.only()["result"]
    assert result["result_status"] == "failure"
    assert result["failure_reason"].startswith("ValueError: bank is closed")


def test_arguments_that_change_while_waiting_do_not_run(daemon, start, tool):
    orders = [7]
    call = start(tool("refund", lambda orders: pytest.fail("ran")), orders)
    daemon.pending()
    orders.append(8)
    daemon.decide(True)
    assert call.exception(PATIENCE).status == "arguments_changed"
    assert daemon.only()["voided"] == "cancelled"


def test_arguments_that_change_during_the_claim_do_not_run(daemon, relay, start, tool):
    orders = [7]
    relay.meddle = lambda path, forward: ("claim" in path and orders.append(8)) or forward()
    call = start(tool("refund", lambda orders: pytest.fail("ran")), orders)
    daemon.decide(True)
    assert call.exception(PATIENCE).status == "arguments_changed"
    assert daemon.only()["result"]["failure_reason"].startswith("not started")


def test_two_identical_calls_never_run_on_one_approval(daemon, relay, start, tool):
    ran = []
    refund = tool("refund", lambda order: ran.append(order))
    calls = [start(refund, 7), start(refund, 7)]
    eventually(lambda: relay.count("?wait") == 2)
    daemon.decide(True)
    assert [error.status for call in calls if (error := call.exception(PATIENCE))] == ["already_used"]
    assert ran == [7]
    assert daemon.only()["result"]["result_status"] == "success"


def test_scopes_keep_two_customers_apart(daemon, start, tool):
    refund = tool("refund", lambda: "done", severity="high")

    def serve(session):
        with signoff.scope(tenant_id="shop", severity="low"), signoff.scope(session_id=session):
            return refund()

    calls = {session: start(serve, session) for session in "ab"}
    eventually(lambda: len(daemon.requests()) == 2)
    for request in daemon.requests():
        assert (request["tenant_id"], request["severity"]) == ("shop", "high")
        daemon.decide(request["session_id"] == "a", request=request)
    assert calls["a"].result(PATIENCE) == "done"
    assert calls["b"].exception(PATIENCE).status == "denied"


def test_self_is_left_out_unless_shown(daemon):
    class Account:
        number = "40817"

        @gated
        def pay(self, amount):
            return self

        @gated("pay", show={"self": lambda account: account.number}, omit=["connection"])
        def withdraw(self, connection, amount):
            return connection

    account, connection = Account(), object()
    assert account.pay(1) is account
    assert account.withdraw(connection, 2) is connection
    assert [request["details"] for request in daemon.requests()] == [{"self": "40817", "amount": 2}, {"amount": 1}]


def test_a_keyword_cannot_hide_another_argument(daemon):
    gated("pay")(lambda amount, /, *rest, **more: None)(5, 6, amount=1)
    assert daemon.only()["details"] == {"amount": 5, "rest": [6], "more": {"amount": 1}}


def test_a_wrong_call_asks_nobody(daemon):
    refund = gated("refund")(lambda order: pytest.fail("ran"))
    with pytest.raises(TypeError, match="order"):
        refund()
    with pytest.raises(signoff.BadArguments, match=r"details\.order is of type generator"):
        refund(order for order in [7])
    with pytest.raises(signoff.BadArguments, match="1 MiB"):
        refund("я" * 600_000)
    with pytest.raises(TypeError, match="sesion_id"):
        signoff.gate("refund", sesion_id="a")
    assert daemon.requests() == []


def test_a_wrong_decoration_fails_at_once():
    with pytest.raises(TypeError, match="'conn'"):
        gated(omit=["conn"])(lambda connection: None)
    for target in (staticmethod(print), classmethod(print), dict):
        with pytest.raises(TypeError, match="right above"):
            gated(target)


def test_a_generator_asks_when_advanced_and_reports_at_its_end(daemon):
    @gated
    def pay(amount):
        return (yield amount)

    with pytest.raises(NotApproved):
        next(pay(900))
    steps = pay(1)
    assert inspect.isgeneratorfunction(pay) and daemon.requests("approved") == []
    assert next(steps) == 1
    assert "result" not in daemon.requests()[0]
    with pytest.raises(StopIteration, match="sent"):
        steps.send("sent")
    assert daemon.requests()[0]["result"]["result_status"] == "success"


def test_an_async_generator_passes_on_values_errors_and_closing(daemon):
    closed = []

    @gated
    async def pay(amount):
        try:
            yield (yield amount)
        except KeyError:
            yield "caught"
        finally:
            closed.append(amount)

    async def use():
        with pytest.raises(NotApproved):
            await anext(pay(900))
        assert [item async for item in pay(1)] == [1, None]
        steps = pay(2)
        assert [await anext(steps), await steps.asend("sent"), await steps.athrow(KeyError())] == [2, "sent", "caught"]
        await steps.aclose()

    asyncio.run(use())
    assert closed == [1, 2]
    assert [request["result"]["result_status"] for request in daemon.requests("approved")] == ["failure", "success"]


def test_a_hidden_coroutine_is_reported_after_it_has_run(daemon):
    async def pay():
        raise ValueError("late")

    with pytest.raises(ValueError, match="late"):
        asyncio.run(gated("pay")(lambda amount: pay())(1))
    assert daemon.only()["result"]["failure_reason"] == "ValueError: late"


def test_a_gate_gives_the_approval_and_opens_once(daemon):
    with signoff.gate("pay", {"amount": Decimal("1.50"), "order": 2**53 + 1}) as gate:
        assert repr(gate.approval["details"]) == "{'amount': Decimal('1.50'), 'order': 9007199254740993}"
        with pytest.raises(RuntimeError, match="once"), gate:
            pytest.fail("ran twice")
        gate.fail("declined by the bank")
    assert daemon.only()["result"]["failure_reason"] == "declined by the bank"
