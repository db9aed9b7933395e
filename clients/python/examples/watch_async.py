"""Submits a plan file, and prints its run's events: python watch_async.py PLAN"""

import asyncio
import sys
from pathlib import Path

import retake
from retake.v1.event_pb2 import RunState


async def main(plan: str) -> None:
    async with retake.AsyncClient() as client:
        run = await client.submit(plan)
        ended = asyncio.create_task(client.wait(run.id))
        async for event in client.watch(run.id):
            print(event.version, event.task_path, event.WhichOneof("kind"), flush=True)
        print(run.id, RunState.Name((await ended).state))


try:
    asyncio.run(main(Path(sys.argv[1]).read_text(encoding="utf-8")))
except retake.InvalidRequestError as error:
    sys.exit(f"bad field {error.field}: {error.description}")
