import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self, Unpack

from ._fields import Fields, in_scope
from ._protocol import Answer, Api, Asking, Attempt, Json, Question, Request
from ._signals import cancel_on_unhandled_sigterm
from ._transport import Steps, T, Transport
from ._waiting import waiting_for


class Client:
    """A daemon and an agent token, by default from `SIGNOFF_URL` and `SIGNOFF_TOKEN`.

    It holds no connection, so it needs no closing and serves any thread, event loop or forked process.
    `patience` is how many seconds the daemon may be away before a call fails. An open request is waited for until
    that long after its deadline.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience: float = 10):
        url = url or os.environ.get("SIGNOFF_URL") or "http://127.0.0.1:8417"
        self._transport = Transport(url, os.environ.get("SIGNOFF_TOKEN", "") if token is None else token)
        self._api = Api(self._transport.origin, patience)

    def gate(self, tool: str, details: object = None, **fields: Unpack[Fields]) -> "Gate":
        """For `with` or `async with`: the block runs only if the policy or a person allows this call."""
        return Gate(self, tool, lambda: details, fields)

    def ask(self, text: str | None, details: object = None, *, tool: str = "ask", **fields: Unpack[Fields]) -> Answer:
        """Asks a person and waits. With a `human_approval` tool, `text` may be None for the tool's own prompt."""
        asking = self._asking(text, details, tool, fields)
        return self._see_through(asking, asking.answer(), asking.check_not_stopped)

    async def ask_async(
        self, text: str | None, details: object = None, *, tool: str = "ask", **fields: Unpack[Fields]
    ) -> Answer:
        """`ask`, without blocking the event loop."""
        asking = self._asking(text, details, tool, fields)
        return await self._see_through_async(asking, asking.answer(), asking.check_not_stopped)

    def questions(self) -> list[Question]:
        """The `human_approval` tools of the daemon's config."""
        return self._transport.run(self._api.questions())

    async def questions_async(self) -> list[Question]:
        """`questions`, without blocking the event loop."""
        return await self._transport.run_async(self._api.questions())

    def _asking(self, text: str | None, details: object, tool: str, fields: Fields) -> Asking:
        if tool == "ask" and not (text or "").strip():
            raise ValueError("write what the approver is to decide")
        return Asking(self._api, tool, details, in_scope({**fields, "action": text}))

    def _see_through(self, request: Request, steps: Steps[T], last_check: Callable[[], None]) -> T:
        try:
            with self._waiting_for(request):
                result = self._transport.run(steps)
            last_check()
            return result
        except BaseException as cause:
            self._transport.run(request.abandon(cause))
            raise

    async def _see_through_async(self, request: Request, steps: Steps[T], last_check: Callable[[], None]) -> T:
        try:
            with self._waiting_for(request):
                result = await self._transport.run_async(steps)
            # After the last await, so that no other task runs between the check and the tool.
            last_check()
            return result
        except GeneratorExit:
            # The task is being destroyed and can await nothing more.
            raise
        except BaseException as cause:
            await self._transport.finish_async(request.abandon(cause))
            raise

    @contextmanager
    def _waiting_for(self, request: Request) -> Iterator[None]:
        with cancel_on_unhandled_sigterm(), waiting_for(request, self._transport):
            yield


class Gate:
    """One attempt to run a tool. Entering waits for approval or raises; leaving reports how the block ended."""

    approval: Json | None = None
    """The API's approval, with fractions as `Decimal`; None if the call needed none."""

    def __init__(self, client: Client, tool: str, details: Callable[[], object], fields: Fields):
        self._client = client
        self._attempt = Attempt(client._api, tool, details, in_scope(fields))
        self._entered = False
        self._failure: BaseException | str | None = None

    def fail(self, reason: BaseException | str) -> None:
        """Has the run recorded as a failure, although the block raises nothing."""
        self._failure = reason

    def __enter__(self) -> Self:
        self.approval = self._client._see_through(self._attempt, self._permit(), self._attempt.check_unchanged)
        return self

    async def __aenter__(self) -> Self:
        attempt = self._attempt
        self.approval = await self._client._see_through_async(attempt, self._permit(), attempt.check_unchanged)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.approval is not None:
            self._client._transport.run(self._report(error))

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.approval is not None:
            await self._client._transport.finish_async(self._report(error))

    def _permit(self) -> Steps[Json | None]:
        # The daemon would take a second entry for the first one's retry, and let both run.
        if self._entered:
            raise RuntimeError("a gate is entered once; make a new one for each call")
        self._entered = True
        return self._attempt.permit()

    def _report(self, error: BaseException | None) -> Steps[None]:
        if isinstance(error, GeneratorExit):
            return self._attempt.report("the generator was closed before its end")
        if isinstance(error, SystemExit) and not error.code:
            error = None
        return self._attempt.report(self._failure if error is None else error)


def gate(tool: str, details: object = None, **fields: Unpack[Fields]) -> Gate:
    """`Client.gate`, with the daemon and token of the environment."""
    return Client().gate(tool, details, **fields)


def ask(text: str | None, details: object = None, *, tool: str = "ask", **fields: Unpack[Fields]) -> Answer:
    """`Client.ask`, with the daemon and token of the environment."""
    return Client().ask(text, details, tool=tool, **fields)


async def ask_async(text: str | None, details: object = None, *, tool: str = "ask", **fields: Unpack[Fields]) -> Answer:
    """`Client.ask_async`, with the daemon and token of the environment."""
    return await Client().ask_async(text, details, tool=tool, **fields)
