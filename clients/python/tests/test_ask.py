import asyncio
from decimal import Decimal

import pytest
from support import PATIENCE

import signoff


@pytest.fixture(params=["sync", "async"])
def ask(request):
    if request.param == "sync":
        return signoff.ask
    return lambda *args, **kwargs: asyncio.run(signoff.ask_async(*args, **kwargs))


@pytest.mark.parametrize("approved", [True, False])
def test_the_answer_is_true_only_if_approved(daemon, start, ask, approved):
    call = start(ask, "Выкатить релиз?", {"budget": Decimal("4900.00")})
    request = daemon.decide(approved, "смотрела")
    answer = call.result(PATIENCE)
    assert (request["tool"], request["action"]) == ("ask", "Выкатить релиз?")
    assert (bool(answer), answer.comment, answer.approver) == (approved, "смотрела", "op:anna")
    assert str(answer.approval["details"]["budget"]) == "4900.00"


def test_a_configured_question_has_its_prompt_and_can_time_out(daemon, ask):
    [question] = signoff.Client().questions()
    assert asyncio.run(signoff.Client().questions_async()) == [question]
    answer = ask(None, tool=question.name, timeout_secs=1)
    assert (bool(answer), answer.status) == (False, "expired")
    assert daemon.only()["action"] == question.prompt == "Отправить клиенту?"


def test_a_lost_reply_asks_once(daemon, relay, start, ask):
    relay.meddle = lambda path, forward: (forward(), None)[len(relay.seen) == 1]
    call = start(ask, "Send?")
    daemon.decide(True)
    assert call.result(PATIENCE).request_id == daemon.only()["request_id"]


def test_an_empty_question_is_refused(daemon, ask):
    with pytest.raises(ValueError, match="what the approver is to decide"):
        ask(" ")


def test_an_id_can_be_a_number(daemon, ask):
    with signoff.scope(session_id=-100123):
        approval = ask("Send?", user_id=7, timeout_secs=1).approval
    assert (approval["session_id"], approval["user_id"]) == ("-100123", "7")
