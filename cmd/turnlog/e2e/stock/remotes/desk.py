"""The tests' desk, which has the model and does the tools' work."""

import os

import httpx

URL = os.environ["DESK_URL"]

_client = httpx.AsyncClient(base_url=URL, timeout=None)


async def work(tool: str, note: str) -> str:
    return (await _client.post(f"/tools/{tool}", content=note)).text
