from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypedDict, Unpack


class Fields(TypedDict, total=False):
    """The optional fields of a request, named as in the HTTP API."""

    action: str | None
    reason: str | None
    severity: Literal["low", "medium", "high"] | None
    timeout_secs: int | None
    approver: Literal["any", "end_user", "operator", "admin"] | None
    required_role: str | None
    idempotency_key: str | None
    template: str | None
    origin: Mapping[str, str] | None
    context: Mapping[str, object] | None
    pid: int | str | None
    session_id: int | str | None
    user_id: int | str | None
    trace_id: str | None
    agent_id: str | None
    tenant_id: int | str | None
    external_id: str | None
    sandbox_context: Mapping[str, object] | None
    authorization_mode: Literal["platform_owned", "user_delegated", "human_approved"] | None
    delegated_principal_id: str | None
    delegated_scope: str | None
    parent_agent_id: str | None
    capability_session_id: str | None


_scoped: ContextVar[Fields] = ContextVar("signoff_scope")


@contextmanager
def scope(**fields: Unpack[Fields]) -> Iterator[None]:
    """Adds fields, such as `session_id` and `origin`, to every request that this thread or task makes inside it."""
    token = _scoped.set(in_scope(fields))
    try:
        yield
    finally:
        _scoped.reset(token)


def in_scope(own: Fields, fallback: Fields | None = None) -> Fields:
    """A call's own fields, over the scope's, over the fallback."""
    if unknown := own.keys() - Fields.__optional_keys__:
        raise TypeError(f"a request has no field {min(unknown)!r}")
    merged: Fields = {}
    for layer in (fallback or {}, _scoped.get({}), own):
        merged.update({name: _sent(name, value) for name, value in layer.items() if value is not None})  # type: ignore[typeddict-item]
    return merged


def _sent(name: str, value: object) -> object:
    """The API takes ids as text, and a chat's or a database row's is often a number."""
    return str(value) if name.endswith("_id") and isinstance(value, int) else value
