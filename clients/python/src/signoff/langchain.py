"""Gates the tools of a LangChain agent."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.types import Command

from ._adapter import Adapter, not_run, with_defaults
from ._client import Client, Gate
from ._errors import SignoffError
from ._fields import Fields

__all__ = ["SignoffMiddleware"]

Result = ToolMessage | Command[Any]
_ROLES = {"human": "user", "ai": "assistant"}


class SignoffMiddleware(AgentMiddleware[Any, Any]):
    """Put it last in `middleware`, so that no other changes a call after its approval.

    `questions=True` also offers the daemon's `human_approval` tools to the model.
    """

    def __init__(self, client: Client | None = None, *, questions: bool = False, **fields: Unpack[Fields]):
        self._adapter = Adapter(client, fields)
        offered = self._adapter.client.questions() if questions else []
        self.tools = [StructuredTool.from_function(*self._adapter.askers(question)) for question in offered]

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]) -> Result:
        if self._is_question(request):
            return handler(request)
        with ExitStack() as stack:
            try:
                gate = stack.enter_context(self._gate(request))
            except SignoffError as error:
                return _refusal(request, error)
            return _noted(gate, handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        if self._is_question(request):
            return await handler(request)
        async with AsyncExitStack() as stack:
            try:
                gate = await stack.enter_async_context(self._gate(request))
            except SignoffError as error:
                return _refusal(request, error)
            return _noted(gate, await handler(request))

    def _is_question(self, request: ToolCallRequest) -> bool:
        return any(request.tool is tool for tool in self.tools)

    def _gate(self, request: ToolCallRequest) -> Gate:
        call, messages = request.tool_call, request.state["messages"]
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        return self._adapter.gate(
            call["name"],
            with_defaults(call["args"], request.tool.args if request.tool else {}),
            messages[0].id if thread is None else thread,
            [(_ROLES[message.type], message.text) for message in messages if message.type in _ROLES],
        )


def _refusal(request: ToolCallRequest, error: SignoffError) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(not_run(call["name"], error), tool_call_id=call["id"], name=call["name"], status="error")


def _noted(gate: Gate, result: Result) -> Result:
    if isinstance(result, ToolMessage) and result.status == "error":
        # LangChain's own errors go on to quote the arguments, in a form in which the daemon cannot mask them.
        gate.fail(result.text.partition(" with kwargs ")[0])
    return result
