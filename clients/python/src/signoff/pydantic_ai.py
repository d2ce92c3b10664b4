"""Gates the tools of a Pydantic AI agent."""

from collections.abc import Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Unpack

from pydantic_ai import RunContext
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import TextPart, UserPromptPart
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

from ._adapter import Adapter, not_run
from ._client import Client
from ._errors import SignoffError
from ._fields import Fields

__all__ = ["Signoff"]


class Signoff(AbstractCapability[Any]):
    """For `Agent(capabilities=[...])`. `questions=True` also offers the daemon's `human_approval` tools."""

    def __init__(self, client: Client | None = None, *, questions: bool = False, **fields: Unpack[Fields]):
        self._adapter = Adapter(client, fields)
        offered = self._adapter.client.questions() if questions else []
        self._questions = FunctionToolset[Any]([self._adapter.askers(question)[1] for question in offered])

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_toolset(self) -> AbstractToolset[Any] | None:
        return self._questions if self._questions.tools else None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        # A toolset is called after every hook that can change the arguments; `wrap_tool_execute` comes before some.
        return _Gated(toolset, self._adapter, frozenset(self._questions.tools))


@dataclass
class _Gated(WrapperToolset[Any]):
    adapter: Adapter
    questions: frozenset[str]

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async with AsyncExitStack() as stack:
            if name not in self.questions:
                try:
                    await stack.enter_async_context(
                        self.adapter.gate(name, tool_args, ctx.conversation_id, _turns(ctx))
                    )
                except SignoffError as error:
                    raise ToolFailed(not_run(name, error)) from error
            return await super().call_tool(name, tool_args, ctx, tool)


def _turns(ctx: RunContext[Any]) -> Iterator[tuple[str, str]]:
    for part in (part for message in ctx.messages for part in message.parts):
        if isinstance(part, TextPart):
            yield "assistant", part.content
        elif isinstance(part, UserPromptPart):
            pieces = [part.content] if isinstance(part.content, str) else part.content
            yield "user", " ".join(piece for piece in pieces if isinstance(piece, str))
