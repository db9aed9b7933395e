"""What the two clients share: how requests are made, and when they are sent again."""

import copy
import random
import time
import uuid
from collections.abc import Iterable
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from retake._errors import RetakeError, explain
from retake.v1.plan_pb2 import Plan, TaskSpec
from retake.v1.run_service_pb2 import (
    AddTasksRequest,
    GetPatchResponse,
    ListChangedFilesResponse,
    SubmitRunRequest,
)

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)
Excerpt = TypeVar("Excerpt", GetPatchResponse, ListChangedFilesResponse)

_TRANSIENT = (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.ABORTED)
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 2.0


class Backoff:
    """Paces the attempts at one call, until its failures have lasted `patience` seconds."""

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self.reset()

    def reset(self) -> None:
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE

    def after(self, failure: grpc.RpcError) -> float:
        """The seconds to wait before the next attempt. Raises if there is to be none."""
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._patience
        if failure.code() not in _TRANSIENT or now >= self._deadline:
            raise explain(failure) from failure
        pause, self._pause = self._pause, min(2 * self._pause, _LONGEST_PAUSE)
        return random.uniform(pause / 2, pause)


def repeatable(request: Request) -> Request:
    """A copy with a request id, if it takes one and has none."""
    request, field = copy.copy(request), "request_id"
    if getattr(request, field, None) == "":
        setattr(request, field, str(uuid.uuid4()))
    return request


def submission(plan: str | Plan, request_id: str, check_only: bool, after: str) -> SubmitRunRequest:
    request = SubmitRunRequest(request_id=request_id, check_only=check_only, after_run_id=after)
    if isinstance(plan, str):
        request.plan_text = plan
    else:
        request.plan.CopyFrom(plan)
    return request


def addition(
    run_id: str, path: str, tasks: str | Iterable[TaskSpec], request_id: str
) -> AddTasksRequest:
    if isinstance(tasks, str):
        return AddTasksRequest(run_id=run_id, path=path, tasks_text=tasks, request_id=request_id)
    return AddTasksRequest(run_id=run_id, path=path, tasks=tasks, request_id=request_id)


def whole(reply: Excerpt) -> Excerpt:
    """Part of a change must not pass for all of it."""
    if reply.shortfall:
        message = f"the change is incomplete: {reply.shortfall}"
        raise RetakeError(grpc.StatusCode.FAILED_PRECONDITION, message)
    return reply
