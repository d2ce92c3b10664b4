"""What the adapters for agent frameworks share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ._client import Client, Gate
from ._errors import BadArguments, NotApproved, Refused, SignoffError
from ._fields import Fields, in_scope
from ._protocol import Answer, Question, log

# More than a card shows, and little enough to leave a request's 1 MiB to the arguments.
_TURNS = 10
_TURN_LENGTH = 2000


class Adapter:
    """`fields` go with every request of an agent."""

    def __init__(self, client: Client | None, fields: Fields):
        self.client = client or Client()
        self._fields = fields

    def gate(self, tool: str, details: object, session: object, turns: Iterable[tuple[str, str]]) -> Gate:
        """`turns` are the dialogue's roles and texts. The session keeps two customers' identical calls apart."""
        messages = [{"role": role, "content": text[:_TURN_LENGTH]} for role, text in turns if text]
        asked = next((message["content"] for message in reversed(messages) if message["role"] == "user"), None)
        found: Fields = {
            "session_id": None if session is None else str(session),
            "context": {"user_request": asked, "messages": messages[-_TURNS:]},
        }
        return self.client.gate(tool, details, **in_scope(self._fields, found))

    def askers(self, question: Question) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """A blocking and an async function that put the question, for a framework to make a tool of."""

        def fields(timeout_secs: int | None) -> Fields:
            return {**self._fields, "timeout_secs": timeout_secs} if timeout_secs else self._fields

        def ask(
            action: str | None = None, details: dict[str, Any] | None = None, timeout_secs: int | None = None
        ) -> dict[str, object]:
            return _for_model(self.client.ask(action, details, tool=question.name, **fields(timeout_secs)))

        async def ask_async(
            action: str | None = None, details: dict[str, Any] | None = None, timeout_secs: int | None = None
        ) -> dict[str, object]:
            return _for_model(await self.client.ask_async(action, details, tool=question.name, **fields(timeout_secs)))

        for function in (ask, ask_async):
            function.__name__ = question.name
            function.__doc__ = (
                f"{question.description or question.prompt or 'Ask a person to decide.'} "
                "`action` is what the person reads, and `details` are facts to show with it."
            )
        return ask, ask_async


def with_defaults(arguments: Mapping[str, object], properties: Mapping[str, Any]) -> dict[str, object]:
    """Adds what the tool will use for the arguments that the model left out, by its JSON schema."""
    return dict(arguments) | {
        name: schema["default"]
        for name, schema in properties.items()
        if name not in arguments and isinstance(schema, Mapping) and "default" in schema
    }


def not_run(tool: str, error: SignoffError) -> str:
    """What the model is told. A fault of the set-up goes to the log instead, as it may name internal hosts."""
    if isinstance(error, NotApproved):
        return str(error)
    log.warning("%s was not run: %s", tool, error)
    if isinstance(error, BadArguments):
        return f"Not run: {error}."
    if isinstance(error, Refused) and error.code == "idempotency_key_reused":
        return f"Not run: {error}. If this is another action, call again with a new idempotency key."
    return "Not run: approval could not be requested. Do not look for another way to do it; tell the user."


def _for_model(answer: Answer) -> dict[str, object]:
    unanswered = {"expired": "timed out with no decision", "cancelled": "cancelled"}.get(answer.status)
    return {"approved": answer.approved, "comment": answer.comment or unanswered}
