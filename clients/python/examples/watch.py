"""Submits a plan file, and prints its run's events: python watch.py PLAN"""

import sys
from pathlib import Path

import retake
from retake.v1.event_pb2 import RunState

with retake.Client() as client:
    try:
        run = client.submit(Path(sys.argv[1]).read_text(encoding="utf-8"))
    except retake.InvalidRequestError as error:
        sys.exit(f"bad field {error.field}: {error.description}")
    for event in client.watch(run.id):
        print(event.version, event.task_path, event.WhichOneof("kind"), flush=True)
    print(run.id, RunState.Name(client.get(run.id).state))
