"""Handrail's cycle on DBOS behind FastAPI: a durable workflow that waits for one message.

It checks no key, validates nothing and keeps no audit log. Its telemetry is off.
"""

import json
import os
from contextlib import asynccontextmanager

from dbos import DBOS
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

SETTING = json.loads(os.environ["PEER_SETTING"])
# One process can wait on the workflow's own handle. Several need an event in the database.
IN_PROCESS = SETTING["workers"] == 1

DBOS(
    config={
        "name": "peer",
        "system_database_url": SETTING["url"],
        "executor_id": f"peer-{os.getpid()}",
        "enable_otlp": False,
        "log_level": "ERROR",
        "sys_db_pool_size": 20,
        "notification_coalesce_sec": 0.001,  # a tenth of its default, which wakes sooner
        "max_executor_threads": SETTING["threads"],
    }
)
running = {}


@DBOS.workflow(name="ask")
async def ask(payload):
    await DBOS.set_event_async("parked", True)
    vote = await DBOS.recv_async("vote", timeout_seconds=3600)
    if not IN_PROCESS:
        await DBOS.set_event_async("decided", vote)
    return vote


@asynccontextmanager
async def launched(app):
    DBOS.launch()
    yield


silent = dict.fromkeys(["tracing", "metrics", "logs", "auto_configure"], False)
app = FastAPI(lifespan=launched, openapi_url=None, telemetry=silent)


@app.post("/open")
async def start(request: Request):
    handle = await DBOS.start_workflow_async(ask, await request.json())
    if IN_PROCESS:
        running[handle.workflow_id] = handle
    return JSONResponse(handle.workflow_id)


@app.post("/decide/{id}")
async def decide(id: str, request: Request):
    await DBOS.send_async(id, await request.json(), "vote")
    return JSONResponse(None)


@app.get("/wait/{id}")
async def wait(id: str):
    if IN_PROCESS:
        return JSONResponse(await running.pop(id).get_result())
    return JSONResponse(await DBOS.get_event_async(id, "decided", timeout_seconds=60))


@app.get("/parked/{id}")
async def parked(id: str):
    return JSONResponse(await DBOS.get_event_async(id, "parked", timeout_seconds=60))


@app.get("/pending")
async def pending():
    found = await DBOS.list_workflows_async(
        name="ask", status="PENDING", limit=50, load_output=False
    )
    return JSONResponse(
        [{"id": each.workflow_id, "payload": each.input["args"][0]} for each in found]
    )
