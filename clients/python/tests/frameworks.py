"""Each framework on its own fake model, which makes one call. A runner gives what the model was then told."""

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from signoff.langchain import SignoffMiddleware
from signoff.openai_agents import gate_tools
from signoff.pydantic_ai import Signoff

agents.set_tracing_disabled(True)
pydantic_ai.models.ALLOW_MODEL_REQUESTS = False

PROMPT = "Верните деньги за заказ 7"


class LangChainModel(GenericFakeChatModel):
    def bind_tools(self, tools, **kwargs):
        return self


def langchain_agent(tool, name, arguments, **options):
    replies = [AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "c1"}]), AIMessage("end")]
    return create_agent(LangChainModel(messages=iter(replies)), [tool], middleware=[SignoffMiddleware(**options)])


def langchain_sync(*call, **options):
    return langchain_agent(*call, **options).invoke({"messages": [("user", PROMPT)]})["messages"][-2].text


async def langchain(*call, **options):
    return (await langchain_agent(*call, **options).ainvoke({"messages": [("user", PROMPT)]}))["messages"][-2].text


async def openai_agents(tool, name, arguments, **options):
    model = ScriptedModel([[function_call(name, arguments, call_id="c1")], [assistant_message("end")]])
    tool = tool if isinstance(tool, agents.FunctionTool) else agents.function_tool(tool)
    result = await agents.Runner.run(agents.Agent("shop", model=model, tools=gate_tools([tool], **options)), PROMPT)
    [told] = [item.output for item in result.new_items if isinstance(item, agents.ToolCallOutputItem)]
    return str(told)


async def pydantic(tool, name, arguments, others=(), **options):
    replies = iter([ToolCallPart(name, arguments, "c1"), TextPart("end")])
    model = FunctionModel(lambda messages, info: ModelResponse([next(replies)]))
    result = await pydantic_ai.Agent(model, tools=[tool], capabilities=[Signoff(**options), *others]).run(PROMPT)
    return str(result.all_messages()[-2].parts[0].content)
