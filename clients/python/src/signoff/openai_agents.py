"""Gates the function tools of an OpenAI Agents SDK agent."""

import copy
import secrets
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, Unpack, cast

from agents import (
    FunctionTool,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    function_tool,
)
from agents.tool import resolve_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from ._adapter import Adapter, not_run, with_defaults
from ._client import Client, Gate
from ._errors import BadArguments, SignoffError
from ._fields import Fields
from ._json import decode

__all__ = ["gate_tools"]

_runs: dict[int, str] = {}


def gate_tools(
    tools: Iterable[FunctionTool], client: Client | None = None, *, questions: bool = False, **fields: Unpack[Fields]
) -> list[Tool]:
    """Gated copies, for `Agent(tools=...)`. `questions=True` adds the daemon's `human_approval` tools."""
    adapter = Adapter(client, fields)
    offered = adapter.client.questions() if questions else []
    askers = [function_tool(adapter.askers(question)[1], strict_mode=False) for question in offered]
    return [*(_gated(tool, adapter) for tool in tools), *askers]


def _gated(tool: FunctionTool, adapter: Adapter) -> FunctionTool:
    """Waits in a guardrail, where the tool's own timeout does not count, and reports from around the run."""
    if not isinstance(tool, FunctionTool):
        raise TypeError(f"only function tools can be gated, and this is a {type(tool).__name__}")
    entered: weakref.WeakKeyDictionary[RunContextWrapper[Any], tuple[Gate, str]] = weakref.WeakKeyDictionary()
    running: dict[RunContextWrapper[Any], Gate] = {}

    async def wait(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        ctx = data.context
        try:
            gate = adapter.gate(tool.qualified_name, _arguments(tool, ctx), _session(ctx), _turns(ctx))
            entered[ctx] = (await gate.__aenter__(), ctx.tool_arguments)
        except SignoffError as error:
            return ToolGuardrailFunctionOutput.reject_content(not_run(tool.name, error))
        return ToolGuardrailFunctionOutput.allow()

    # The SDK turns a tool's exception into an ordinary result, so only this hook learns of it.
    def failed(ctx: RunContextWrapper[Any], error: Exception) -> Any:
        running[ctx].fail(error)
        explain = resolve_function_tool_failure_error_function(tool, ctx)
        return explain(ctx, error) if explain else None

    async def run(ctx: ToolContext[Any], arguments: str) -> Any:
        gate, approved = entered.pop(ctx, (None, None))
        if gate is None or arguments != approved:
            raise SignoffError(f"{tool.name} was called without passing its guardrail")
        running[ctx], failure = gate, None
        try:
            return await inner.on_invoke_tool(ctx, arguments)
        except BaseException as error:
            failure = error
            raise
        finally:
            del running[ctx]
            await gate.__aexit__(None, failure, None)

    inner, outer = set_function_tool_failure_error_function(copy.copy(tool), failed), copy.copy(tool)
    outer.on_invoke_tool = run
    outer.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ToolInputGuardrail(wait, name="signoff")]
    return outer


def _arguments(tool: FunctionTool, ctx: ToolContext[Any]) -> object:
    try:
        arguments = decode(ctx.tool_arguments or "{}")
    except ValueError as error:
        raise BadArguments(f"the model's arguments are not valid JSON: {error}") from None
    properties = tool.params_json_schema.get("properties", {})
    return with_defaults(arguments, properties) if isinstance(arguments, dict) else arguments


def _session(ctx: ToolContext[Any]) -> str:
    """The run's `group_id`, or else a name for the run, whose calls all share one `usage` object."""
    if ctx.run_config and ctx.run_config.group_id:
        return ctx.run_config.group_id
    run = id(ctx.usage)
    if run not in _runs:
        _runs[run] = f"run-{secrets.token_hex(8)}"
        weakref.finalize(ctx.usage, _runs.pop, run)
    return _runs[run]


def _turns(ctx: ToolContext[Any]) -> Iterator[tuple[str, str]]:
    for item in cast(list[dict[str, Any]], ctx.turn_input):
        if item.get("role") in ("user", "assistant"):
            content = item.get("content") or ""
            text = content if isinstance(content, str) else " ".join(part.get("text", "") for part in content)
            yield item["role"], text
