import os
import subprocess
import sys

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from dercast.execution.executor import MAX_THREADED_TASKS, ExecutionOptions, run_tasks
from dercast.utils import threads


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 8),
        ({"cpu.max": "max 100000"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu.max": "20000 100000"}, 1),
        ({"cpu.max": "6400000 100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
    ],
)
def test_a_containers_limit_is_respected(tmp_path, monkeypatch, files, expected):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(threads, "_CGROUP_DIRECTORY", tmp_path)
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    assert threads.count_usable_cores() == expected


def get_blas_thread_counts(*_):
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_callers_blas_threads_are_limited_only_during_the_call(monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    threads._get_threadpool_controller.cache_clear()
    with threadpool_limits(2, "blas"):
        if get_blas_thread_counts() != {2}:
            pytest.skip("this BLAS has no threads to limit")
        assert list(run_tasks(get_blas_thread_counts, ["one"], ExecutionOptions())) == [("one", {1})]
        list(run_tasks(get_blas_thread_counts, range(MAX_THREADED_TASKS), ExecutionOptions()))
        assert get_blas_thread_counts() == {2}
        first = threads.limit_blas_threads()
        first.__enter__()
        with threads.limit_blas_threads():
            first.__exit__(None, None, None)
            assert get_blas_thread_counts() == {1}
        assert get_blas_thread_counts() == {2}


def test_the_command_starts_blas_with_one_thread(example):
    script = (
        "import sys, threadpoolctl; from dercast.cli import main; main(['score', *sys.argv[1:]]);"
        "sys.exit(any(library['num_threads'] > 1 for library in threadpoolctl.threadpool_info()))"
    )
    turns, environment = example.with_suffix(".rttm"), os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", script, turns, turns], env=environment, check=True)
