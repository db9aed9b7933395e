"""The client for asyncio."""

from __future__ import annotations

import asyncio
import copy
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from typing import Self

import grpc

from retake._calls import Backoff, Reply, Request, addition, repeatable, submission, whole
from retake._connection import Connection, Tls
from retake.v1 import run_service_pb2 as api
from retake.v1.diff_pb2 import ChangedFile, DiffName
from retake.v1.event_pb2 import Event
from retake.v1.plan_pb2 import Plan, PullRequestOptions, TaskSpec
from retake.v1.result_pb2 import Finding
from retake.v1.run_pb2 import Run, Task
from retake.v1.run_service_pb2_grpc import RunServiceStub


class AsyncClient:
    """The same as `Client`, for asyncio. Make it in the event loop that uses it."""

    def __init__(
        self,
        server: str | None = None,
        *,
        token: str | None = None,
        namespace: str | None = None,
        tls: Tls | None = None,
        patience: float = 60,
    ) -> None:
        to = Connection(server, token, namespace, tls)
        if to.credentials:
            self._channel = grpc.aio.secure_channel(to.target, to.credentials, to.options)
        else:
            self._channel = grpc.aio.insecure_channel(to.target, to.options)
        self._patience = patience
        self.stub = RunServiceStub(self._channel)
        """Every call of the API. Pass one to `call`, or give it `metadata` yourself."""
        self.metadata = to.metadata

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close()

    async def call(
        self,
        method: grpc.aio.UnaryUnaryMultiCallable[Request, Reply],
        request: Request,
    ) -> Reply:
        """Makes a call of `stub`, with a request id and retries."""
        request, backoff = repeatable(request), Backoff(self._patience)
        while True:
            try:
                return await method(request, metadata=self.metadata)
            except grpc.RpcError as failure:
                await asyncio.sleep(backoff.after(failure))

    async def submit(
        self, plan: str | Plan, *, request_id: str = "", check_only: bool = False, after: str = ""
    ) -> Run:
        """Starts a run of a plan, which as text is YAML or JSON. One id starts one run.

        With `check_only`, the run starts no agent: it runs `setup` and the checks on the base.
        With `after`, it waits until that run has completed, and starts from its result.
        """
        request = submission(plan, request_id, check_only, after)
        return (await self.call(self.stub.SubmitRun, request)).run

    async def answer(
        self, run_id: str, path: str, text: str, *, wait_id: str = "", request_id: str = ""
    ) -> Run:
        """Answers a task's question. With `wait_id`, only if that is still its `waiting.id`."""
        request = api.AnswerTaskRequest(
            run_id=run_id, path=path, text=text, wait_id=wait_id, request_id=request_id
        )
        return (await self.call(self.stub.AnswerTask, request)).run

    async def approve(
        self,
        run_id: str,
        path: str,
        *,
        wait_id: str = "",
        commit: str = "",
        override_rejection: bool = False,
        request_id: str = "",
    ) -> Run:
        """Approves a task's candidate or subtasks, or allows the protected changes that failed it.

        With `wait_id` or `commit`, only if that is still its `waiting.id` or its `commit`.
        `override_rejection` lands a failed task in spite of its checks and its review.
        """
        request = api.ApproveTaskRequest(
            run_id=run_id,
            path=path,
            wait_id=wait_id,
            commit=commit,
            override_rejection=override_rejection,
            request_id=request_id,
        )
        return (await self.call(self.stub.ApproveTask, request)).run

    async def reject(
        self,
        run_id: str,
        path: str,
        feedback: str,
        *,
        comments: Iterable[Finding] = (),
        commit: str = "",
        wait_id: str = "",
        request_id: str = "",
    ) -> Run:
        """Sends a task back to its agent, with any `comments` on files and lines.

        With `wait_id` or `commit`, only if that is still its `waiting.id` or its `commit`.
        """
        request = api.RejectTaskRequest(
            run_id=run_id,
            path=path,
            feedback=feedback,
            comments=comments,
            commit=commit,
            wait_id=wait_id,
            request_id=request_id,
        )
        return (await self.call(self.stub.RejectTask, request)).run

    async def skip(
        self,
        run_id: str,
        path: str,
        *,
        reason: str = "",
        keep_dependents: bool = False,
        request_id: str = "",
    ) -> Run:
        """Drops a task for good, and unless `keep_dependents`, those that need it."""
        request = api.SkipTaskRequest(
            run_id=run_id,
            path=path,
            reason=reason,
            keep_dependents=keep_dependents,
            request_id=request_id,
        )
        return (await self.call(self.stub.SkipTask, request)).run

    async def add(
        self, run_id: str, path: str, tasks: str | Iterable[TaskSpec], *, request_id: str = ""
    ) -> Run:
        """Adds subtasks, which as text are a list in YAML or JSON. A run that has ended goes on."""
        request = addition(run_id, path, tasks, request_id)
        return (await self.call(self.stub.AddTasks, request)).run

    async def amend(
        self, run_id: str, path: str, changes: TaskSpec, *, request_id: str = ""
    ) -> Run:
        """Gives what has not landed the prompt, budget and settings that `changes` sets."""
        request = api.AmendTaskRequest(
            run_id=run_id, path=path, changes=changes, request_id=request_id
        )
        return (await self.call(self.stub.AmendTask, request)).run

    async def hand_back(
        self, run_id: str, path: str, commit: str, *, summary: str = "", request_id: str = ""
    ) -> Run:
        """Makes a commit's files a task's work, to be checked and reviewed like an agent's.

        `commit` is a full id, and builds on the task's `base_commit`. Push it to the run's
        `exchange` first, under `refs/retake/<run>/`.
        """
        request = api.HandBackTaskRequest(
            run_id=run_id, path=path, commit=commit, summary=summary, request_id=request_id
        )
        return (await self.call(self.stub.HandBackTask, request)).run

    async def update(self, run_id: str, *, onto: str = "", request_id: str = "") -> Run:
        """Starts to merge a completed run's result with `onto`, or else with its `base_branch`."""
        request = api.UpdateRunRequest(run_id=run_id, onto=onto, request_id=request_id)
        return (await self.call(self.stub.UpdateRun, request)).run

    async def open_pull_request(
        self, run_id: str, options: PullRequestOptions | None = None
    ) -> Run:
        """Asks for a run's pull request. `forge.due` is set until the service has looked."""
        request = api.OpenPullRequestRequest(run_id=run_id, options=options)
        return (await self.call(self.stub.OpenPullRequest, request)).run

    async def sync_pull_request(self, run_id: str) -> Run:
        """Has the forge service look at a run's pull requests at once."""
        request = api.SyncPullRequestRequest(run_id=run_id)
        return (await self.call(self.stub.SyncPullRequest, request)).run

    async def get(self, run_id: str) -> Run:
        """A run, without its tasks."""
        request = api.GetRunRequest(run_id=run_id, page_size=1)
        run = (await self.call(self.stub.GetRun, request)).run
        run.ClearField("tasks")
        return run

    async def tasks(self, run_id: str, *, page_size: int = 0) -> AsyncIterator[Task]:
        """All of a run's tasks, by id."""
        request = api.GetRunRequest(run_id=run_id, page_size=page_size)
        while True:
            reply = await self.call(self.stub.GetRun, request)
            for task in reply.run.tasks:
                yield task
            if not reply.next_page_token:
                return
            # `last` may come to mean another run.
            request.run_id, request.page_token = reply.run.id, reply.next_page_token

    async def runs(self, filters: api.ListRunsRequest | None = None) -> AsyncIterator[Run]:
        """All runs that match, newest first."""
        request = copy.copy(filters or api.ListRunsRequest())
        while True:
            reply = await self.call(self.stub.ListRuns, request)
            for run in reply.runs:
                yield run
            if not reply.next_page_token:
                return
            request.page_token = reply.next_page_token

    async def stats(self, filters: api.GetStatsRequest | None = None) -> api.GetStatsResponse:
        """How agents, evaluators and checks have done in the runs that match."""
        return await self.call(self.stub.GetStats, filters or api.GetStatsRequest())

    async def changed_files(self, run_id: str, *, task_id: int = 0) -> AsyncIterator[ChangedFile]:
        """The files of an attempt's change, or else of the whole run's."""
        request = api.ListChangedFilesRequest(run_id=run_id, diff=DiffName(task_id=task_id))
        while True:
            reply = whole(await self.call(self.stub.ListChangedFiles, request))
            for file in reply.files:
                yield file
            if not reply.next_page_token:
                return
            request.page_token = reply.next_page_token

    async def patch(self, run_id: str, *, task_id: int = 0) -> bytes:
        """The same change as `retake diff` prints it."""
        request = api.GetPatchRequest(run_id=run_id, diff=DiffName(task_id=task_id))
        patch = bytearray()
        while True:
            reply = whole(await self.call(self.stub.GetPatch, request))
            patch += reply.data
            if not reply.has_more:
                return bytes(patch)
            request.commit, request.offset = reply.commit, len(patch)

    async def wait(self, run_id: str) -> Run:
        """The run, once it has ended or can only go on with a person's word."""
        while True:
            # Patience starts anew whenever the server has answered this.
            run_id = (await self.get(run_id)).id
            try:
                request = api.WaitRunRequest(run_id=run_id)
                return (await self.stub.WaitRun(request, metadata=self.metadata)).run
            except grpc.RpcError as failure:
                await asyncio.sleep(Backoff(self._patience).after(failure))

    async def watch(self, run_id: str, *, after_version: int = 0) -> AsyncGenerator[Event, None]:
        """A run's events until it has ended, each once and in order, across any break."""
        request = api.WatchRunRequest(run_id=run_id, after_version=after_version)
        backoff = Backoff(self._patience)
        while True:
            stream = self.stub.WatchRun(request, metadata=self.metadata)
            try:
                async for reply in stream:
                    backoff.reset()
                    request.run_id = reply.run.id
                    for event in reply.events:
                        request.after_version = event.version
                        yield event
                return
            except grpc.RpcError as failure:
                await asyncio.sleep(backoff.after(failure))
            finally:
                stream.cancel()
