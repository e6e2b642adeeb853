import json
import os
import signal
import subprocess
import sys
import threading
import traceback
from itertools import count, islice

import pytest
from executor_tasks import run_command, wait_until

from dercast import DercastError
from dercast.execution import executor, options
from dercast.execution.executor import MAX_THREADED_TASKS, ExecutionOptions, run_tasks, run_tasks_in_order


def test_workers_are_reused_with_one_thread_each():
    results = dict(run_tasks(run_command, ["print", *range(7)], ExecutionOptions(jobs=2)))
    assert len(results) == 8
    processes = {process for process, _, _ in results.values()}
    assert len(processes) == 2
    assert os.getpid() not in processes
    assert {tuple(threads) for _, *threads in results.values()} == {(1, "1")}


def test_invalid_input_or_a_dead_worker_fails_only_one_task():
    results = dict(run_tasks(run_command, [0, "exit", "invalid", 1, 2, 3], ExecutionOptions(jobs=2)))
    errors = {task: result for task, result in results.items() if isinstance(result, DercastError)}
    assert len(results) == 6
    assert {task: error.code for task, error in errors.items()} == {
        "exit": "worker_died",
        "invalid": "invalid_audio",
    }
    assert (errors["invalid"].parameter, errors["invalid"].value) == ("channel", 3)


@pytest.mark.parametrize("jobs", [1, None, 2])
def test_a_bug_reaches_the_caller_with_its_traceback(jobs):
    with pytest.raises(ZeroDivisionError) as raised:
        list(run_tasks(run_command, ["bug", 0], ExecutionOptions(jobs=jobs)))
    assert "in run_command" in "".join(traceback.format_exception(raised.value))


def test_a_small_batch_starts_no_process():
    results = dict(run_tasks(run_command, range(MAX_THREADED_TASKS), ExecutionOptions()))
    assert {process for process, _, _ in results.values()} == {os.getpid()}


@pytest.mark.parametrize(("jobs", "threads"), [(None, options.MAX_SINGLE_RECORDING_THREADS), (32, 32)])
def test_a_single_recording_uses_a_capped_thread_count(monkeypatch, jobs, threads):
    monkeypatch.setattr(options, "count_usable_cores", lambda: 64)
    [(_, (_, used, _))] = run_tasks(run_command, ["one"], ExecutionOptions(jobs=jobs))
    assert used == threads


def test_tasks_are_consumed_lazily():
    tasks = count()
    running = run_tasks(run_command, tasks, ExecutionOptions(jobs=1))
    assert len(list(islice(running, 100))) == 100
    running.close()
    assert next(tasks) < 110


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        f"import sys; sys.path[:] = {sys.path!r}\n"
        "from executor_tasks import run_command\n"
        "from dercast.execution.executor import MAX_THREADED_TASKS, ExecutionOptions, run_tasks\n"
        "print('started', file=sys.stderr)\n"
        "results = run_tasks(run_command, range(2 * MAX_THREADED_TASKS), ExecutionOptions())\n"
        "print(sum(type(result) is tuple for _, result in results))\n",
        encoding="utf-8",
    )
    process = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, timeout=120, check=True
    )
    assert (int(process.stdout), process.stderr.count("started")) == (2 * MAX_THREADED_TASKS, 1)


def test_a_busy_worker_ends_with_its_killed_parent(tmp_path):
    marker = tmp_path / "busy"
    script = (
        f"import sys; sys.path[:] = {sys.path!r}; from pathlib import Path;"
        "from executor_tasks import run_command;"
        "from dercast.execution.executor import ExecutionOptions, run_tasks;"
        "list(run_tasks(run_command, [Path(sys.argv[1]), 0], ExecutionOptions(jobs=2)))"
    )
    with subprocess.Popen([sys.executable, "-c", script, marker], stderr=subprocess.PIPE) as parent:
        wait_until(marker.exists)
        parent.kill()
        assert b"still running" not in parent.stderr.read()  # The workers hold this pipe open until they end.


def test_a_cluster_survives_losing_a_worker(tmp_path, example, cli):
    distributed = pytest.importorskip("distributed")
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}  # Its health check still listens.
    quiet = {"dashboard_address": None, "scheduler_kwargs": scheduler, "silence_logs": 100}
    with distributed.LocalCluster(host="127.0.0.1", n_workers=2, threads_per_worker=1, **quiet) as cluster:
        marker = tmp_path / "busy"

        def kill_busy_worker():
            wait_until(marker.exists)
            os.kill(int(marker.read_text()), getattr(signal, "SIGKILL", signal.SIGTERM))

        threading.Thread(target=kill_busy_worker, daemon=True).start()
        tasks = [0, 1, marker, "invalid", *range(2, 9)]
        results = dict(run_tasks(run_command, tasks, ExecutionOptions(scheduler=cluster.scheduler_address)))
        assert results.keys() == set(tasks)
        assert str(results.pop("invalid")) == "invalid"
        assert results[marker][0] != int(marker.read_text())
        assert all(process != os.getpid() and threads == 1 for process, threads, _ in results.values())

        arguments = "estimate", example, "--hypothesis", example.with_suffix(".rttm"), "--json"
        remote = cli(*arguments, "--scheduler", cluster.scheduler_address)
    assert remote[:2] == cli(*arguments)[:2]
    assert json.loads(remote[1])["status"] == "ok"


@pytest.mark.parametrize("keywords", [{"jobs": 0}, {"jobs": -1}, {"jobs": 2, "scheduler": "unused"}])
def test_invalid_jobs_are_rejected(keywords):
    with pytest.raises(DercastError, match="`jobs"):
        ExecutionOptions(**keywords)


def test_an_ordered_run_saves_at_once_and_bounds_its_look_ahead(monkeypatch):
    monkeypatch.setattr(executor, "MAX_BUFFERED_RESULTS", 10)
    finished_tasks, consumed_tasks = [], []

    def square(task, _runtime):
        if task == 2:
            wait_until(lambda: 4 in finished_tasks)
        return task * task

    def load_saved(task):
        consumed_tasks.append(task)
        return "saved" if task in (0, 3) or task > 20 else None

    threaded = ExecutionOptions(jobs=2, runtime=ExecutionOptions().load_runtime())
    results = run_tasks_in_order(
        square,
        count(),
        threaded,
        on_finish=lambda task, _: finished_tasks.append(task),
        load_saved=load_saved,
    )
    assert [result for _, result in islice(results, 5)] == ["saved", 1, 4, "saved", 16]
    assert finished_tasks.index(4) < finished_tasks.index(2)
    assert len(consumed_tasks) < 40
    assert [task for task, _ in islice(results, 95)] == list(range(5, 100))
    assert sorted(finished_tasks) == [1, 2, *range(4, 21)]
    results.close()
