"""Serves the Python agents, which know nothing of Turnlog, in one process. It prints its address."""

import socket

import uvicorn
from fastapi import FastAPI

import langgraph_agent
import pydantic_agent

app = FastAPI()
app.include_router(pydantic_agent.router)
app.include_router(langgraph_agent.router)

listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
