"""Against the servers that `clients/check` starts."""

import os
import unittest
import uuid
from pathlib import Path

from grpc import StatusCode

import retake
from retake.v1.event_pb2 import RUN_STATE_CANCELLED, RUN_STATE_COMPLETED, RUN_STATE_WAITING
from retake.v1.plan_pb2 import Agent, Plan, TaskSpec
from retake.v1.run_service_pb2 import CancelTaskRequest, ListRunsRequest

TLS = retake.Tls(ca=Path(os.environ["TEST_TLS_CA"]).read_bytes())


def plan(label: str = "none", *, approval: bool = False) -> Plan:
    tasks = [TaskSpec(key=key, prompt="Go.") for key in "ab"]
    root = TaskSpec(agent="script", tasks=tasks, approval=approval)
    return Plan(labels={"test": label}, agents={"script": Agent(command="true")}, root=root)


class Blocking(unittest.TestCase):
    def setUp(self) -> None:
        self.client = self.enterContext(retake.Client())

    def test_a_request_id_starts_one_run_and_lists_are_read_to_their_end(self) -> None:
        label = uuid.uuid4().hex
        first = self.client.submit(plan(label), request_id=label)
        self.assertEqual(self.client.submit(plan(label), request_id=label).id, first.id)
        second = self.client.submit(plan(label))
        runs = self.client.runs(ListRunsRequest(labels={"test": label}, page_size=1))
        self.assertCountEqual([run.id for run in runs], [first.id, second.id])
        paths = [task.path for task in self.client.tasks(first.id, page_size=2)]
        self.assertEqual(paths, [".", "a", "b"])

    def test_a_run_that_waits_for_a_person_can_be_cancelled(self) -> None:
        run = self.client.submit(plan(approval=True))
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_WAITING)
        self.client.call(self.client.stub.CancelTask, CancelTaskRequest(run_id=run.id))
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_CANCELLED)

    def test_a_wrong_token_is_refused(self) -> None:
        with retake.Client(token="wrong") as client, self.assertRaises(retake.RetakeError) as got:
            client.get("last")
        self.assertEqual(got.exception.code, StatusCode.UNAUTHENTICATED)

    def test_patience_runs_out(self) -> None:
        client = self.enterContext(retake.Client(os.environ["TEST_SOCKET"] + "-no", patience=0.2))
        with self.assertRaises(retake.RetakeError) as got:
            client.get("last")
        self.assertEqual(got.exception.code, StatusCode.UNAVAILABLE)

    def test_it_connects_by_socket_and_by_tls(self) -> None:
        by_socket = retake.Client(os.environ["TEST_SOCKET"])
        by_tls = retake.Client(os.environ["TEST_TLS_SERVER"], tls=TLS)
        for client in (by_socket, by_tls):
            with client:
                self.assertEqual(client.wait(client.submit(plan()).id).state, RUN_STATE_COMPLETED)

    def test_tls_settings_are_never_ignored(self) -> None:
        with self.assertRaisesRegex(ValueError, "https://"):
            retake.Client(tls=retake.Tls())


class Async(unittest.IsolatedAsyncioTestCase):
    async def test_lists_are_read_to_their_end(self) -> None:
        label = uuid.uuid4().hex
        async with retake.AsyncClient(os.environ["TEST_TLS_SERVER"], tls=TLS) as client:
            ids = [(await client.submit(plan(label))).id for _ in range(2)]
            runs = client.runs(ListRunsRequest(labels={"test": label}, page_size=1))
            self.assertCountEqual([run.id async for run in runs], ids)
            paths = [task.path async for task in client.tasks(ids[0], page_size=2)]
            self.assertEqual(paths, [".", "a", "b"])
