"""One Pydantic AI agent, served over both protocols."""

from ag_ui.core import StateDeltaEvent, StateSnapshotEvent
from fastapi import APIRouter, Request, Response
from pydantic_ai import Agent, DeferredToolRequests, ExternalToolset, ToolDefinition, ToolReturn
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.ui.ag_ui import AGUIAdapter
from pydantic_ai.ui.vercel_ai import VercelAIAdapter
from pydantic_ai.ui.vercel_ai.response_types import DataChunk

import desk

model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=f"{desk.URL}/v1", api_key="dummy"))
agent = Agent(model, output_type=[str, DeferredToolRequests])
router = APIRouter()

# An AG-UI request names the client's tools. For the AI SDK the route does.
client_tools = ExternalToolset([ToolDefinition(name="locate")])


@agent.tool_plain
async def lookup(note: str) -> str:
    return await desk.work("lookup", note)


@agent.tool_plain(requires_approval=True)
async def pay(note: str) -> str:
    return await desk.work("pay", note)


@agent.tool_plain
async def report(note: str) -> ToolReturn:
    # Each adapter sends the events of its own protocol.
    events = [
        DataChunk(type="data-report", id="report", data={"report": "draft"}),
        DataChunk(type="data-report", id="report", data={"report": note}),
        StateSnapshotEvent(snapshot={"report": "draft"}),
        StateDeltaEvent(delta=[{"op": "replace", "path": "/report", "value": note}]),
    ]
    return ToolReturn(await desk.work("report", note), metadata=events)


@router.post("/pydantic-ai-sdk")
async def ai_sdk(request: Request) -> Response:
    return await VercelAIAdapter.dispatch_request(request, agent=agent, sdk_version=7, toolsets=[client_tools])


@router.post("/pydantic-ag-ui")
async def ag_ui(request: Request) -> Response:
    return await AGUIAdapter.dispatch_request(request, agent=agent)
