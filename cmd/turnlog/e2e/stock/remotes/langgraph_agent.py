"""A LangGraph agent, served through ag-ui-langgraph. Unlike the other remotes it keeps its own checkpoints."""

from typing import Any

from ag_ui.core import ResumeEntry
from ag_ui_langgraph import LangGraphAgent, add_langgraph_fastapi_endpoint
from fastapi import APIRouter
from langchain_core.messages import ToolCall, ToolMessage
from langchain_deepseek import ChatDeepSeek
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt

import desk

# LangChain's ChatOpenAI drops the reasoning of Chat Completions. This subclass of it does not.
model = ChatDeepSeek(model="m", base_url=f"{desk.URL}/v1", api_key="dummy", max_retries=0)
NOTE = {"type": "object", "properties": {"note": {"type": "string"}}}
OWN_TOOLS = {name: {"name": name, "description": name, "parameters": NOTE} for name in ("lookup", "pay", "report")}


class State(MessagesState):
    tools: list[dict[str, Any]]  # the client's
    report: str


async def think(state: State) -> dict[str, Any]:
    tools = [*OWN_TOOLS.values(), *state.get("tools", [])]
    return {"messages": [await model.bind_tools(tools).ainvoke(state["messages"])]}


def own_calls(state: State) -> list[Send]:
    """A call of a client's tool ends the run, as does an answer."""
    return [Send("act", call) for call in state["messages"][-1].tool_calls if call["name"] in OWN_TOOLS]


async def act(call: ToolCall) -> dict[str, Any]:
    name, note = call["name"], call["args"]["note"]
    if name == "pay":
        answer = interrupt({"reason": "tool_call", "toolCallId": call["id"], "message": f"Pay {note}?"})
        if not answer.get("approved"):
            return {"messages": [ToolMessage(f"denied: {answer.get('reason')}", tool_call_id=call["id"])]}
    result = {"messages": [ToolMessage(await desk.work(name, note), tool_call_id=call["id"])]}
    return {**result, "report": note} if name == "report" else result


class ParallelInterrupts(LangGraphAgent):
    """LangGraph wants several answers by their interrupts' ids, which the library leaves to this hook."""

    def _build_command_from_agui_resume(self, entries: list[ResumeEntry], **_: object) -> Command:
        return Command(resume={entry.interrupt_id: entry.payload or {"approved": False} for entry in entries})


graph = StateGraph(State).add_node(think).add_node(act)
graph.add_edge(START, "think").add_conditional_edges("think", own_calls).add_edge("act", "think")
compiled = graph.compile(checkpointer=InMemorySaver())

router = APIRouter()
add_langgraph_fastapi_endpoint(router, LangGraphAgent(name="desk", graph=compiled), "/langgraph-defaults")
# By default an interrupt is a custom event, which HttpAgent does not know.
standard = ParallelInterrupts(name="desk", graph=compiled, emit_interrupt_outcome=True)
add_langgraph_fastapi_endpoint(router, standard, "/langgraph")
