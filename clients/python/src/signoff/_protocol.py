"""The conversation with the daemon, without I/O. Whatever goes wrong in it raises, so nothing runs."""

import logging
import secrets
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import quote

import httpx

from ._errors import BadArguments, NotApproved, Refused, SignoffError, Unavailable
from ._fields import Fields
from ._json import decode, encode
from ._transport import Exchange, Reply, Steps

T = TypeVar("T")
Json = dict[str, Any]

log = logging.getLogger("signoff")

# Short enough for the proxies that close idle connections after a minute.
_WAIT_SECS = 50
_REPLY_SECS = 30.0
_PAUSE_SECS = 0.25
# Whoever interrupts a program wants it to end soon.
_PARTING_SECS = 3.0
_LARGEST_BODY = 1 << 20
_LONGEST_FAILURE = 16_000

_CLAIM_REFUSALS = {"already_used": "already_used", "grant_expired": "expired"}


@dataclass(frozen=True)
class Answer:
    """How a question ended. It is true only if approved."""

    approved: bool
    comment: str | None
    status: str
    """`approved`, `denied`, `expired` or `cancelled`."""
    approver: str | None
    request_id: str
    approval: Json = field(repr=False)
    """The API's whole approval, with fractions as `Decimal`."""

    def __bool__(self) -> bool:
        return self.approved


@dataclass(frozen=True)
class Question:
    """A `human_approval` tool of the daemon's config."""

    name: str
    description: str | None
    prompt: str | None
    timeout_secs: int


@dataclass(frozen=True)
class Api:
    origin: str
    patience: float

    def call(
        self,
        path: str,
        body: bytes | None = None,
        *,
        delay: float = 0,
        until: float = 0,
        give_up: Callable[[], None] = lambda: None,
    ) -> Steps[Json]:
        """Repeats a call while the daemon is away, until `patience` after `until` or after the first failure."""
        timeout = _REPLY_SECS + (_WAIT_SECS if "?wait=" in path else 0)
        deadline = None
        while True:
            reply = yield Exchange(path, body, timeout, delay)
            if isinstance(reply, httpx.Response) and reply.status_code < 500 and reply.status_code != 408:
                return self.read(reply)
            give_up()
            deadline = deadline or max(until, time.monotonic()) + self.patience
            if time.monotonic() >= deadline:
                return self.read(reply)
            delay = _PAUSE_SECS

    def once(self, path: str, body: bytes) -> Steps[Json]:
        return self.read((yield Exchange(path, body, _PARTING_SECS, 0)))

    def read(self, reply: Reply) -> Json:
        if isinstance(reply, httpx.RequestError):
            raise Unavailable(
                f"cannot reach the daemon at {self.origin}: {str(reply) or type(reply).__name__}. "
                "Is `signoff serve` running, and is SIGNOFF_URL right?"
            )
        try:
            body = decode(reply.content)
        except ValueError:
            body = None
        if isinstance(body, dict) and reply.is_success:
            return body
        if not isinstance(body, dict) or not {"code", "detail"} <= body.keys():
            raise Unavailable(f"the reply with HTTP status {reply.status_code} is not signoff's; check SIGNOFF_URL")
        if reply.is_server_error:
            raise Unavailable(f"the daemon at {self.origin} failed: {body['detail']}")
        raise Refused(f"the daemon refused the request: {body['detail']}", body["code"])

    def questions(self) -> Steps[list[Question]]:
        tools = _take((yield from self.call("tools")), "tools", list)
        return [
            Question(_take(tool, "name", str), tool.get("description"), tool.get("prompt"), tool.get("timeout_secs"))
            for tool in tools
        ]


class Request:
    """One request, from its making to its close. Each of its calls is safe to repeat."""

    def __init__(self, api: Api, path: str, head: dict[str, object], details: object):
        self.api = api
        self.id: str | None = None
        self.stopped: str | None = None
        """Why the call must not go on."""
        self.interruption: Callable[[], str | None] = lambda: None
        self._asks_people = False
        self._path = path
        self._details = encode({} if details is None else details, "details")
        self._body = self._with_details(head)
        self._deadline = 0.0
        if len(self._body) > _LARGEST_BODY:
            raise BadArguments(f"the request has {len(self._body):,} bytes, and the daemon takes at most 1 MiB")

    def abandon(self, cause: BaseException) -> Steps[None]:
        """Leaves nothing open for a call that will not go on."""
        try:
            yield from self.withdraw(cause)
        except SignoffError as error:
            log.warning("could not cancel %s, which will expire unused: %s", self.id or "a request", error)

    def withdraw(self, cause: BaseException | str) -> Steps[None]:
        if self.id is None and not isinstance(cause, SignoffError):
            # The reply was still on its way; a repeat names the same request.
            self._note((yield from self.api.once(self._path, self._body)))
        if self.id is not None:
            yield from self._close(cause)

    def must_stop(self) -> bool:
        """A call that waits for nobody is not interrupted, just as it would not be without a gate."""
        if self._asks_people and not self.stopped and (cause := self.interruption()):
            self.stopped = cause
        return self.stopped is not None

    def check_not_stopped(self) -> None:
        if self.must_stop():
            raise NotApproved(f"Not run: {self.stopped}.", "cancelled", self.id)

    def _close(self, cause: BaseException | str) -> Steps[None]:
        yield from self._cancel()

    def _cancel(self) -> Steps[Json]:
        return (yield from self.api.once(self._own("/cancel"), b""))

    def _note(self, reply: Json) -> None:
        self.id = _take(reply, "request_id", str)

    def _open(self) -> Steps[Json]:
        reply = yield from self._call(self._path, self._body)
        self._note(reply)
        return reply

    def _wait(self, approval: Json) -> Steps[Json]:
        """Waits by id: posting the call again would ask anew if the request had closed meanwhile."""
        self._deadline = time.monotonic() + _take(approval, "timeout_secs", int)
        if approval.get("status") == "pending":
            self._asks_people = True
            log.info(
                "waiting for approval of %s (code %s)", self.id, approval.get("code"), extra={"request_id": self.id}
            )
        delay = 0.0
        while _take(approval, "status", str) == "pending":
            approval = yield from self._call(self._own(f"?wait={_WAIT_SECS}"), delay=delay)
            # A daemon that is stopping answers without waiting.
            delay = _PAUSE_SECS
        self.check_not_stopped()
        return approval

    def _call(self, path: str, body: bytes | None = None, delay: float = 0) -> Steps[Json]:
        self.check_not_stopped()
        return (yield from self.api.call(path, body, delay=delay, until=self._deadline, give_up=self.check_not_stopped))

    def _own(self, rest: str) -> str:
        return f"approvals/{quote(self.id or '', safe='')}{rest}"

    def _with_details(self, head: dict[str, object]) -> bytes:
        return encode(head, "request")[:-1] + b',"details":' + self._details + b"}"


class Asking(Request):
    def __init__(self, api: Api, tool: str, details: object, fields: Fields):
        super().__init__(api, "approvals", {"tool": tool, "idempotency_key": secrets.token_hex(8), **fields}, details)

    def answer(self) -> Steps[Answer]:
        approval = yield from self._wait((yield from self._open()))
        decision, status = (
            _take(approval, "decision", dict),
            "cancelled" if approval.get("voided") else approval["status"],
        )
        approved = status == "approved" and approval.get("approved") is True
        return Answer(approved, decision.get("comment"), status, decision.get("approver"), self.id or "", approval)


class Attempt(Request):
    """One attempt to run a tool. `details` gives its arguments as they are at that moment."""

    def __init__(self, api: Api, tool: str, details: Callable[[], object], fields: Fields):
        self._head: dict[str, object] = {"tool": tool, "call_id": secrets.token_hex(16)}
        self._current_details = details
        self._closed = False
        super().__init__(api, "gate", {**fields, **self._head}, details())

    def permit(self) -> Steps[Json | None]:
        """The approval, claimed for this attempt; None if the tool needs none."""
        answer = yield from self._open()
        status, approval = _take(answer, "status", str), answer.get("approval")
        if _take(answer, "allowed", bool):
            if status != ("not_required" if approval is None else "approved"):
                raise _foreign("status")
            return approval
        if status != "pending":
            raise self._not_approved(_take(answer, "message", str), status, answer.get("comment"))
        approval = yield from self._wait(_take(answer, "approval", dict))
        if approval["status"] != "approved":
            decision = _take(approval, "decision", dict)
            raise self._not_approved(
                _closing(approval["status"], decision), approval["status"], decision.get("comment")
            )
        self.check_unchanged()
        return (yield from self._claim())

    def check_unchanged(self) -> None:
        self.check_not_stopped()
        details = self._current_details()
        if encode({} if details is None else details, "details") != self._details:
            raise NotApproved("Not run: the arguments changed while the call waited.", "arguments_changed", self.id)

    def report(self, failure: BaseException | str | None) -> Steps[None]:
        """Raises nothing: the caller must get the tool's own result, or it might run the tool again."""
        try:
            if failure is None or isinstance(failure, (str, Exception)):
                yield from self.api.call(self._own("/result"), _outcome(failure))
            else:
                yield from self.api.once(self._own("/result"), _outcome(failure))
        except SignoffError as error:
            log.warning("the tool ran, but the result of %s is not on record: %s", self.id, error)

    def _claim(self) -> Steps[Json]:
        try:
            approval = yield from self._call(self._own("/claim"), self._with_details(self._head))
        except Refused as refused:
            if refused.code not in _CLAIM_REFUSALS:
                raise
            message = f"Not run: {refused}. Check whether the action has happened before you call again."
            raise self._not_approved(message, _CLAIM_REFUSALS[refused.code], None) from None
        _take(approval, "claimed_at", str)
        return approval

    def _note(self, reply: Json) -> None:
        if reply.get("approval") is not None:
            super()._note(reply["approval"])

    def _not_approved(self, message: str, status: str, comment: str | None) -> NotApproved:
        self._closed = True
        return NotApproved(message, status, self.id, comment)

    def _close(self, cause: BaseException | str) -> Steps[None]:
        if self._closed or not (yield from self._cancel()).get("claimed_at"):
            return
        # Too late to cancel. If the claim is this attempt's, the record should say that nothing ran.
        try:
            yield from self.api.once(self._own("/claim"), self._with_details(self._head))
        except Refused:
            return
        yield from self.api.once(self._own("/result"), _outcome(f"not started: {_describe(cause)}"))


def _closing(status: str, decision: Json) -> str:
    """Names no approver, since a model may repeat it to an end user."""
    comment = f' Comment: "{decision["comment"]}".' if decision.get("comment") else ""
    if status == "denied":
        who = "a person denied this call" if decision.get("reason") == "human" else "this call was denied"
        return f"Not run: {who}.{comment} Do not call again or look for another way to do it; tell the user."
    what = "timed out with no decision; nobody refused it" if status == "expired" else f"was {status}"
    return f"Not run: the request {what}. Call again only if the user still wants it."


def _outcome(failure: BaseException | str | None) -> bytes:
    if failure is None:
        return b'{"result_status":"success"}'
    reason = _describe(failure)[:_LONGEST_FAILURE].encode(errors="backslashreplace").decode()
    return encode({"result_status": "failure", "failure_reason": reason}, "result")


def _describe(failure: BaseException | str) -> str:
    return failure if isinstance(failure, str) else "".join(traceback.format_exception_only(failure)).strip()


def _take(reply: object, name: str, kind: type[T]) -> T:
    value = reply.get(name) if isinstance(reply, dict) else None
    if not isinstance(value, kind):
        raise _foreign(name)
    return value


def _foreign(name: str) -> Unavailable:
    return Unavailable(f"the reply has no valid `{name}`, so it is not signoff's; check SIGNOFF_URL")
