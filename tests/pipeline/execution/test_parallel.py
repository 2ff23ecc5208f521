import importlib
import multiprocessing
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from pipeline.errors import InputError
from pipeline.execution.parallel import start_workers
from tests.pipeline.stages.faults import TIMEOUT_SECONDS, wait_until

SLEEP_SCRIPT = """
import os, signal, time
from pipeline.execution.parallel import start_workers

def sleep(_):
    os.write(1, b"sleeping\\n")
    time.sleep(600)

signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    with start_workers(2) as pool:
        pool.map(sleep, range(8), "Sleeping")
except KeyboardInterrupt:
    pass
"""
UNGUARDED_SCRIPT = """
import sys
import torch
from pipeline import api
from pipeline.execution.parallel import start_workers

torch.ones(256, 256) @ torch.ones(256, 256)
print(len(api.read_labels(sys.argv[1], out="tables", workers=2)["labels"]) > 0)
with start_workers(2) as pool:
    print(pool.map(lambda name: name in sys.modules, ["torch", "torch"], "Checking"))
"""
SHADOWING_SCRIPT = """
import importlib, os, sys
import extract, models, pipeline

os.chdir(sys.argv[1])
from pipeline.execution.parallel import start_workers

with start_workers(2) as pool:
    names = ["extract", "models", "pipeline"]
    paths = pool.map(lambda name: importlib.import_module(name).__file__, names, "Importing")
assert paths == [extract.__file__, models.__file__, pipeline.__file__]
"""


def run_python(*arguments, **options):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def start_sleep_script():
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", SLEEP_SCRIPT], start_new_session=True, **pipes)


def fail_or_sleep(batch):
    if batch == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if batch == "raise":
        raise InputError("one line")
    time.sleep(600)


@pytest.mark.parametrize("worker_count", [1, 2])
def test_results_are_in_batch_order(worker_count):
    environment, import_paths = dict(os.environ), list(sys.path)
    with start_workers(worker_count) as pool:
        assert pool.map(abs, range(0, -50, -1), "Counting") == list(range(50))
        assert pool.map(list, [(len, "not a task")] * 2, "Copying") == [[len, "not a task"]] * 2
        assert pool.map(abs, [], "Empty") == []
    assert multiprocessing.active_children() == []
    assert (dict(os.environ), sys.path) == (environment, import_paths)


def test_lazy_map_consumes_batches_one_chunk_at_a_time():
    batches = iter(range(100))
    with start_workers(1) as pool:
        results = pool.map_lazily(str, batches, "Converting", 100)
        assert next(results) == "0"
        first_unread_batch = next(batches)
        assert first_unread_batch < 20
        assert list(results) == [str(batch) for batch in range(1, 100) if batch != first_unread_batch]


def test_workers_cannot_import_blocked_modules():
    with start_workers(2, blocked_modules=["colorsys"]) as pool, pytest.raises(ImportError, match="colorsys"):
        pool.map(importlib.import_module, ["csv", "colorsys"], "Importing")


def test_batches_start_in_order():
    with start_workers(2) as pool:
        starts = pool.map(lambda _: (os.getpid(), time.monotonic()), range(30), "Timing")
    for worker_pid in dict(starts):
        start_times = [start_time for pid, start_time in starts if pid == worker_pid]
        assert start_times == sorted(start_times)


def test_single_batch_runs_in_calling_process():
    with start_workers(2) as pool:
        assert pool.map(lambda _: os.getpid(), [0], "Identifying") == [os.getpid()]
        assert multiprocessing.active_children() == []
        assert os.getpid() not in pool.map(lambda _: os.getpid(), [0, 1], "Identifying")


@pytest.mark.parametrize(("batch", "message"), [("raise", "^one line$"), ("kill", "^A worker.*--workers.$")])
def test_failure_stops_other_workers(batch, message):
    with pytest.raises(InputError, match=message), start_workers(2) as pool:
        pool.map(fail_or_sleep, ["sleep", batch], "Failing")
    assert multiprocessing.active_children() == []


@pytest.mark.parametrize(
    ("send_signal", "signal_number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL)],
)
def test_no_worker_outlives_its_parent(send_signal, signal_number):
    with start_sleep_script() as parent:
        assert [parent.stdout.readline() for _ in range(2)] == [b"sleeping\n"] * 2
        send_signal(parent.pid, signal_number)
        # The pipes close when the last child process has exited.
        assert parent.communicate(timeout=TIMEOUT_SECONDS) == (b"", b"")


@pytest.mark.parametrize("child_count", [1, 3, 4])
def test_ctrl_c_during_worker_startup_prints_nothing(child_count):
    with start_sleep_script() as parent:
        wait_until(lambda: len(psutil.Process(parent.pid).children()) >= child_count, "no worker started")
        os.killpg(parent.pid, signal.SIGINT)
        stdout, stderr = parent.communicate(timeout=TIMEOUT_SECONDS)
    assert (stdout.replace(b"sleeping\n", b""), stderr, parent.returncode) == (b"", b"", 0)


@pytest.mark.slow
def test_script_without_main_guard_runs_once_and_is_not_forked(sample, tmp_path):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    assert run_python("script.py", sample / "labels", cwd=tmp_path) == "True\n[False, False]\n"


@pytest.mark.parametrize(
    ("arguments", "module_names"),
    [(["-c", SHADOWING_SCRIPT], "extract models pipeline"), (["script.py"], "pipeline loky random")],
    ids=["working directory on sys.path", "script in another directory"],
)
def test_workers_do_not_import_from_working_directory(arguments, module_names, tmp_path):
    (tmp_path / "script.py").write_text(SHADOWING_SCRIPT)
    (tmp_path / "user").mkdir()
    for name in module_names.split():
        (tmp_path / "user" / f"{name}.py").write_text("open('imported', 'w').close()")
    run_python(*arguments, "user", cwd=tmp_path)
    assert not (tmp_path / "user/imported").exists()


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 2, "scheduler": "unused"}])
def test_invalid_options_are_refused(options):
    with pytest.raises(InputError, match="--workers"), start_workers(**options):
        pass
