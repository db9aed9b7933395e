"""Against the servers that `clients/check` starts."""

import os
import subprocess
import unittest
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from grpc import StatusCode

import retake
from retake.v1.event_pb2 import (
    RUN_CHANGE_AMEND,
    RUN_STATE_CANCELLED,
    RUN_STATE_COMPLETED,
    RUN_STATE_FAILED,
    RUN_STATE_WAITING,
    TASK_STATE_CANCELLED,
    TASK_STATE_COMPLETED,
)
from retake.v1.plan_pb2 import Agent, Plan, PullRequestOptions, TaskSpec
from retake.v1.result_pb2 import (
    FAILURE_CAUSE_PROTECTED,
    WARNING_KIND_CI_SETTINGS,
    WARNING_KIND_PROTECTED,
    Finding,
)
from retake.v1.run_pb2 import TASK_ACTION_SKIP, Task
from retake.v1.run_service_pb2 import CancelTaskRequest, GetStatsRequest, ListRunsRequest

TLS = retake.Tls(ca=Path(os.environ["TEST_TLS_CA"]).read_bytes())

# `stuck` fails its check, and `next` needs it.
STUCK = """
agent: script
agents: { script: { command: "true" } }
tasks:
  - { key: stuck, prompt: Go., checks: ["false"], max_attempts: 1 }
  - { key: next, prompt: Go., needs: [stuck] }
  - { key: apart, prompt: Go. }
"""

# Its agent asks until it is told "French", and then its work needs approval.
ASKING = """
prompt: Greet.
approval: true
agent: script
agents:
  script:
    command: grep -q French "$RETAKE_PROMPT_FILE" || retake report question "Which language?"
"""

# It changes a protected path, and then fails its check.
PROTECTED = f"""
repo: {os.environ["TEST_REPO"]}
prompt: Go.
protect: [guarded]
checks: [test ! -e guarded]
max_attempts: 1
agent: script
agents: {{ script: {{ command: touch guarded .gitlab-ci.yml }} }}
"""


class Repo:
    """A test's own repository, with one commit on `main`."""

    def __init__(self, test: unittest.TestCase) -> None:
        self.path = test.enterContext(TemporaryDirectory(ignore_cleanup_errors=True))
        self.git("init", "--initial-branch=main")
        self.git("commit", "--allow-empty", "--message=Start")

    def git(self, *words: str) -> str:
        settings = ["user.name=Tester", "user.email=tester@example.com", "commit.gpgsign=false"]
        flags = [word for setting in settings for word in ("-c", setting)]
        command = ["git", "-C", self.path, *flags, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, file: str, ref: str) -> str:
        """Adds a file to what `main` has, and points `ref` at that."""
        self.git("switch", "--detach", "main")
        Path(self.path, file).touch()
        self.git("add", file)
        self.git("commit", "--message", file)
        self.git("update-ref", ref, "HEAD")
        self.git("switch", "main")
        return self.git("rev-parse", ref)

    def files(self, revision: str) -> list[str]:
        return self.git("ls-tree", "--name-only", revision).split()

    def plan(self, file: str) -> str:
        """Its agent makes a file. `broken` fails the check."""
        return f"""
        repo: {self.path}
        prompt: Go.
        checks: [test ! -e broken]
        max_attempts: 1
        agent: script
        agents: {{ script: {{ command: touch {file} }} }}
        """


def checking(command: str) -> TaskSpec:
    changes = TaskSpec()
    changes.checks.values.append(command)
    return changes


@contextmanager
def refused(test: unittest.TestCase) -> Iterator[None]:
    """Expects a call to fail because the task is not as the caller saw it."""
    with test.assertRaisesRegex(retake.RetakeError, "you saw") as got:
        yield
    test.assertEqual(got.exception.code, StatusCode.FAILED_PRECONDITION)


def plan(label: str = "none", *, approval: bool = False) -> Plan:
    tasks = [TaskSpec(key=key, prompt="Go.") for key in "ab"]
    root = TaskSpec(agent="script", tasks=tasks, approval=approval)
    return Plan(labels={"test": label}, agents={"script": Agent(command="true")}, root=root)


class Blocking(unittest.TestCase):
    def setUp(self) -> None:
        self.client = self.enterContext(retake.Client())

    def halted(self, run_id: str) -> Task:
        """The last attempt of a run of one task, once it has ended or needs a person."""
        return list(self.client.tasks(self.client.wait(run_id).id))[-1]

    def test_a_request_id_starts_one_run_and_lists_are_read_to_their_end(self) -> None:
        label = uuid.uuid4().hex
        first = self.client.submit(plan(label), request_id=label)
        self.assertEqual(self.client.submit(plan(label), request_id=label).id, first.id)
        second = self.client.submit(plan(label))
        runs = self.client.runs(ListRunsRequest(labels={"test": label}, page_size=1))
        self.assertCountEqual([run.id for run in runs], [first.id, second.id])
        counted = self.client.stats(GetStatsRequest(labels={"test": label}))
        self.assertEqual(counted.stats.runs, 2)
        paths = [task.path for task in self.client.tasks(first.id, page_size=2)]
        self.assertEqual(paths, [".", "a", "b"])

    def test_a_run_that_waits_for_a_person_can_be_cancelled(self) -> None:
        run = self.client.submit(plan(approval=True))
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_WAITING)
        self.client.call(self.client.stub.CancelTask, CancelTaskRequest(run_id=run.id))
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_CANCELLED)

    def test_a_word_is_taken_only_for_the_request_that_it_names(self) -> None:
        run_id = self.client.submit(ASKING).id
        first = self.halted(run_id).waiting
        self.assertEqual(first.detail, "Which language?")
        self.client.answer(run_id, ".", "Any.", wait_id=first.id)
        second = self.halted(run_id).waiting
        with refused(self):
            self.client.answer(run_id, ".", "French.", wait_id=first.id)
        self.client.answer(run_id, ".", "French.", wait_id=second.id)

        third = self.halted(run_id).waiting
        with refused(self):
            self.client.reject(run_id, ".", "Formal French.", wait_id=second.id)
        self.client.reject(run_id, ".", "Formal French.", wait_id=third.id)
        fourth = self.halted(run_id).waiting
        with refused(self):
            self.client.approve(run_id, ".", wait_id=third.id)
        self.client.approve(run_id, ".", wait_id=fourth.id)
        self.assertEqual(self.client.wait(run_id).state, RUN_STATE_COMPLETED)

    def test_a_protected_change_is_allowed_and_lands_with_its_warnings(self) -> None:
        run_id = self.client.submit(PROTECTED).id
        task = self.halted(run_id)
        self.assertEqual(task.failure_cause, FAILURE_CAUSE_PROTECTED)
        with refused(self):
            self.client.approve(run_id, ".", commit=task.base_commit)
        self.client.approve(run_id, ".", commit=task.commit)
        task = self.halted(run_id)
        self.assertIn("test ! -e guarded", task.failure)
        self.client.approve(run_id, ".", override_rejection=True)
        task = self.halted(run_id)
        self.assertEqual(task.state, TASK_STATE_COMPLETED)
        self.assertEqual(
            [(it.kind, list(it.paths)) for it in task.warnings],
            [(WARNING_KIND_PROTECTED, ["guarded"]), (WARNING_KIND_CI_SETTINGS, [".gitlab-ci.yml"])],
        )

    def test_a_task_is_skipped_once_with_those_that_need_it(self) -> None:
        run, request_id = self.client.submit(STUCK), uuid.uuid4().hex
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_FAILED)
        self.assertIn(TASK_ACTION_SKIP, list(self.client.tasks(run.id))[1].actions)
        for _ in range(2):
            after = self.client.skip(run.id, "stuck", reason="Not tonight.", request_id=request_id)
            self.assertEqual(after.progress.skipped_positions, 2)
        with self.assertRaises(retake.RetakeError) as got:
            self.client.skip(run.id, "stuck")
        self.assertEqual(got.exception.code, StatusCode.FAILED_PRECONDITION)
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_COMPLETED)
        skipped = [task for task in self.client.tasks(run.id) if task.skipped]
        self.assertEqual([task.path for task in skipped], ["stuck", "next"])
        self.assertEqual([(it.skip, it.text) for it in skipped[0].words], [(True, "Not tonight.")])

    def test_a_skipped_tasks_dependents_can_be_kept(self) -> None:
        run = self.client.wait(self.client.submit(STUCK).id)
        self.client.skip(run.id, "stuck", keep_dependents=True)
        self.assertEqual(self.client.wait(run.id).state, RUN_STATE_COMPLETED)
        states = [task.state for task in self.client.tasks(run.id)]
        self.assertEqual(states[1:3], [TASK_STATE_CANCELLED, TASK_STATE_COMPLETED])

    def test_tasks_are_added_once_to_a_run_that_has_ended(self) -> None:
        run_id, request_id = self.client.wait(self.client.submit(plan()).id).id, uuid.uuid4().hex
        for _ in range(2):
            self.client.add(run_id, ".", [TaskSpec(key="c", prompt="Go.")], request_id=request_id)
        self.client.add(run_id, ".", "[{key: d, prompt: Go., needs: [c]}]")
        with self.assertRaises(retake.InvalidRequestError) as got:
            self.client.add(run_id, ".", "[{key: e, prompt: Go., needs: [z]}]")
        self.assertEqual(got.exception.field, "tasks[0].needs[0]")
        self.assertEqual(self.client.wait(run_id).state, RUN_STATE_COMPLETED)
        paths = {task.path for task in self.client.tasks(run_id)}
        self.assertEqual(paths, {".", "a", "b", "c", "d"})

    def test_a_wrong_check_is_amended_with_no_second_build(self) -> None:
        run_id, request_id = self.client.wait(self.client.submit(STUCK).id).id, uuid.uuid4().hex
        for _ in range(2):
            self.client.amend(run_id, "stuck", checking("true"), request_id=request_id)
        run = self.client.wait(run_id)
        self.assertEqual((run.state, run.progress.agent_jobs), (RUN_STATE_COMPLETED, 3))
        said = [(it.change, it.subject) for task in self.client.tasks(run_id) for it in task.words]
        self.assertEqual(said, [(RUN_CHANGE_AMEND, "checks")])

    def test_a_pull_request_is_asked_for(self) -> None:
        run_id = self.client.wait(self.client.submit(Repo(self).plan("file")).id).id
        with self.assertRaisesRegex(retake.RetakeError, "has no pull request"):
            self.client.sync_pull_request(run_id)
        run = self.client.open_pull_request(run_id, PullRequestOptions(draft=True))
        self.assertTrue(run.forge.due and run.forge.options.draft)
        self.assertTrue(self.client.sync_pull_request(run_id).forge.options.draft)

    def test_a_run_is_finished_by_hand_updated_and_followed(self) -> None:
        repo = Repo(self)
        run_id = self.client.submit(repo.plan("broken")).id
        self.assertEqual(self.client.wait(run_id).state, RUN_STATE_FAILED)
        commit = repo.commit("mended", f"refs/retake/{run_id}/by-hand")
        self.client.hand_back(run_id, ".", commit, summary="Mend it.")
        task = self.halted(run_id)
        self.assertEqual((task.state, task.summary), (TASK_STATE_COMPLETED, "Mend it."))
        self.assertTrue(task.handed_back_by)
        self.assertEqual([file.path for file in self.client.changed_files(run_id)], ["mended"])
        self.assertIn(b"diff --git a/mended", self.client.patch(run_id, task_id=task.id))
        with self.assertRaisesRegex(retake.RetakeError, "names no file"):
            self.client.reject(run_id, ".", "", comments=[Finding(line=1, text="Where?")])

        moved = repo.commit("moved", "refs/heads/main")
        self.client.update(run_id)
        self.assertEqual(self.client.wait(run_id).base_commit, moved)
        other = repo.commit("other", "refs/heads/other")
        self.client.update(run_id, onto="other")
        run = self.client.wait(run_id)
        self.assertEqual((run.base_commit, run.progress.agent_jobs), (other, 1))

        later = self.client.wait(self.client.submit(repo.plan("later"), after=run_id).id)
        self.assertEqual(later.after_run_id, run_id)
        self.assertEqual(repo.files(later.branch), ["later", "mended", "moved", "other"])

    def test_a_run_that_only_checks_starts_no_agent(self) -> None:
        passing = plan()
        passing.root.checks.values.append("true")
        cases: list[tuple[str | Plan, int]] = [
            (passing, RUN_STATE_COMPLETED),
            (STUCK, RUN_STATE_FAILED),
        ]
        for source, state in cases:
            run = self.client.wait(self.client.submit(source, check_only=True).id)
            self.assertEqual((run.check_only, run.state, run.progress.agent_jobs), (True, state, 0))

    def test_a_plans_settings_for_checks_and_conflicts_reach_the_run(self) -> None:
        given = plan()
        given.root.exclusive_checks.append("true")
        given.root.check_timeout.seconds = 90
        given.root.confirm_checks = False
        given.root.conflict_review.preset = "light"
        with self.assertRaises(retake.InvalidRequestError) as got:
            self.client.submit(given)
        self.assertEqual(got.exception.field, "exclusive_checks[0]")
        given.root.checks.values.append("true")
        run = self.client.submit(given)
        first, *_ = self.client.watch(run.id)
        stored = first.run_submitted.plan.root
        self.assertEqual(list(stored.exclusive_checks), ["true"])
        self.assertEqual((stored.check_timeout.seconds, stored.confirm_checks), (90, False))
        self.assertEqual([it.name for it in stored.conflict_review.evaluators], ["review"])
        self.assertEqual(self.client.get(run.id).state, RUN_STATE_COMPLETED)

    def test_format_and_protect_need_a_repository(self) -> None:
        formatting, protecting = plan(), plan()
        formatting.root.format.values.append("tidy")
        protecting.root.protect.values.append("tests/")
        for field, given in ("format", formatting), ("protect", protecting):
            with self.assertRaises(retake.InvalidRequestError) as got:
                self.client.submit(given)
            self.assertEqual(got.exception.field, field)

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
    async def halted(self, client: retake.AsyncClient, run_id: str) -> Task:
        """The last attempt of a run of one task, once it has ended or needs a person."""
        await client.wait(run_id)
        return [task async for task in client.tasks(run_id)][-1]

    async def test_a_word_is_taken_only_for_the_request_that_it_names(self) -> None:
        client = await self.enterAsyncContext(retake.AsyncClient())
        run_id = (await client.submit(ASKING)).id
        first = (await self.halted(client, run_id)).waiting
        self.assertEqual(first.detail, "Which language?")
        await client.answer(run_id, ".", "Any.", wait_id=first.id)
        second = (await self.halted(client, run_id)).waiting
        with refused(self):
            await client.answer(run_id, ".", "French.", wait_id=first.id)
        await client.answer(run_id, ".", "French.", wait_id=second.id)

        third = (await self.halted(client, run_id)).waiting
        with refused(self):
            await client.reject(run_id, ".", "Formal French.", wait_id=second.id)
        await client.reject(run_id, ".", "Formal French.", wait_id=third.id)
        fourth = (await self.halted(client, run_id)).waiting
        with refused(self):
            await client.approve(run_id, ".", wait_id=third.id)
        await client.approve(run_id, ".", wait_id=fourth.id)
        self.assertEqual((await client.wait(run_id)).state, RUN_STATE_COMPLETED)

    async def test_a_protected_change_is_allowed_and_lands_with_its_warnings(self) -> None:
        client = await self.enterAsyncContext(retake.AsyncClient())
        run_id = (await client.submit(PROTECTED)).id
        task = await self.halted(client, run_id)
        self.assertEqual(task.failure_cause, FAILURE_CAUSE_PROTECTED)
        with refused(self):
            await client.approve(run_id, ".", commit=task.base_commit)
        await client.approve(run_id, ".", commit=task.commit)
        task = await self.halted(client, run_id)
        self.assertIn("test ! -e guarded", task.failure)
        await client.approve(run_id, ".", override_rejection=True)
        task = await self.halted(client, run_id)
        self.assertEqual(task.state, TASK_STATE_COMPLETED)
        self.assertEqual(
            [(it.kind, list(it.paths)) for it in task.warnings],
            [(WARNING_KIND_PROTECTED, ["guarded"]), (WARNING_KIND_CI_SETTINGS, [".gitlab-ci.yml"])],
        )

    async def test_a_plan_is_checked_and_its_stuck_task_is_skipped(self) -> None:
        async with retake.AsyncClient() as client:
            run = await client.wait((await client.submit(STUCK, check_only=True)).id)
            self.assertEqual((run.check_only, run.state), (True, RUN_STATE_FAILED))
            run = await client.wait((await client.submit(STUCK)).id)
            await client.skip(run.id, "stuck", reason="Not tonight.", keep_dependents=True)
            self.assertEqual((await client.wait(run.id)).state, RUN_STATE_COMPLETED)
            skipped = [task async for task in client.tasks(run.id) if task.skipped]
            said = [(task.path, task.words[0].text) for task in skipped]
            self.assertEqual(said, [("stuck", "Not tonight.")])

    async def test_a_check_is_amended_and_tasks_are_added(self) -> None:
        async with retake.AsyncClient() as client:
            run_id = (await client.wait((await client.submit(STUCK)).id)).id
            await client.amend(run_id, "stuck", checking("true"))
            await client.add(run_id, ".", [TaskSpec(key="c", prompt="Go.")])
            await client.add(run_id, ".", "[{key: d, prompt: Go., needs: [c]}]")
            run = await client.wait(run_id)
            self.assertEqual((run.state, run.progress.agent_jobs), (RUN_STATE_COMPLETED, 5))

    async def test_a_run_is_finished_by_hand_updated_and_followed(self) -> None:
        client, repo = await self.enterAsyncContext(retake.AsyncClient()), Repo(self)
        run_id = (await client.wait((await client.submit(repo.plan("broken"))).id)).id
        commit = repo.commit("mended", f"refs/retake/{run_id}/by-hand")
        await client.hand_back(run_id, ".", commit, summary="Mend it.")
        self.assertEqual((await self.halted(client, run_id)).summary, "Mend it.")
        self.assertEqual([file.path async for file in client.changed_files(run_id)], ["mended"])
        self.assertIn(b"diff --git a/mended", await client.patch(run_id))
        repo.commit("other", "refs/heads/other")
        await client.update(run_id, onto="other")
        later = await client.wait((await client.submit(repo.plan("later"), after=run_id)).id)
        self.assertEqual(repo.files(later.branch), ["later", "mended", "other"])
        await client.open_pull_request(later.id, PullRequestOptions(draft=True))
        self.assertTrue((await client.sync_pull_request(later.id)).forge.options.draft)

    async def test_lists_are_read_to_their_end(self) -> None:
        label = uuid.uuid4().hex
        async with retake.AsyncClient(os.environ["TEST_TLS_SERVER"], tls=TLS) as client:
            ids = [(await client.submit(plan(label))).id for _ in range(2)]
            runs = client.runs(ListRunsRequest(labels={"test": label}, page_size=1))
            self.assertCountEqual([run.id async for run in runs], ids)
            counted = await client.stats(GetStatsRequest(labels={"test": label}))
            self.assertEqual(counted.stats.runs, 2)
            paths = [task.path async for task in client.tasks(ids[0], page_size=2)]
            self.assertEqual(paths, [".", "a", "b"])
