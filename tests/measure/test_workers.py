"""Workers and the thread that feeds them: limits, failures, and leaving no trace."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
import time
import tracemalloc

import joblib
import numpy as np
import psutil
import pytest

from leaklint.extension.background import Background, Budget, Job, Shards
from leaklint.measure import workers


@pytest.fixture
def background():
    return Background(threading.RLock(), lambda: None)


def answer_of(background, function, *arguments, **options):
    answers = []
    background.add(Job(function, arguments, answers.append, **options))
    background.wait(sizes=True)
    return answers[0]


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_crash_costs_one_job(background):
    assert answer_of(background, os._exit, 1).failure == workers.CRASHED
    assert answer_of(background, abs, -3).result == 3


@pytest.mark.parametrize(("call", "error"), [((bytearray, 2**62), "Memory"), ((sys.exit,), "Exit")])
def test_an_error_leaves_the_worker_standing(background, call, error):
    worker = answer_of(background, os.getpid).result
    assert error in answer_of(background, *call).failure
    assert answer_of(background, os.getpid).result == worker


def test_a_job_that_hangs_is_stopped():
    task = workers.Task(time.sleep, workers.pack(600), time_limit=1)
    [answer] = workers.dispatch([task], None, lambda: False)
    assert (answer.failure, answer.retry) == ("it did not finish within 1 s", True)


def test_real_cpu_time_counts_against_the_budget(background):
    budget = Budget(0.1)
    assert answer_of(background, sum, range(10**12), budget=budget).failure == workers.OVER_BUDGET
    assert "budget is spent" in answer_of(background, abs, 1, budget=budget).failure


def test_fits_that_were_made_are_not_charged_again(background):
    assert answer_of(background, abs, 1, budget=Budget(9), seconds=8, fits="a").result == 1
    assert answer_of(background, abs, 1, budget=Budget(1), seconds=8, fits="a").result == 1
    assert answer_of(background, abs, 1, budget=Budget(1), seconds=8, fits="b").retry


def test_a_stale_job_makes_way(background):
    worker, wanted = answer_of(background, os.getpid).result, [True]
    background.add(Job(sum, (range(10**12),), lambda _: None, wanted=lambda: bool(wanted)))
    used = psutil.Process(worker).cpu_times().user
    until(lambda: psutil.Process(worker).cpu_times().user > used + 0.05)
    wanted.clear()
    until(lambda: is_gone(worker))
    assert answer_of(background, abs, -3).result == 3


def test_the_thread_outlives_any_fault_in_silence(capfd):
    background = Background(threading.RLock(), lambda: 1 / 0)
    background.add(Job(abs, (1,), lambda _: 1 / 0))
    assert "no worker could take it" in answer_of(background, abs, threading.Lock()).failure
    assert answer_of(background, lambda: print("noise") or 3).result == 3
    assert capfd.readouterr() == ("", "")


def test_shards_are_joined_in_order(background):
    shards = Shards(lambda base, n, of: (base + n, of), lambda _, parts: parts, most=2)
    assert answer_of(background, abs, 10, shards=shards).result == [(10, 2), (11, 2)]


def test_a_worker_reads_but_neither_writes_nor_connects(background, tmp_path):
    file = tmp_path / "kept.txt"
    file.write_text("as it was")
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        for call in (
            (file.write_text, "changed"),
            (file.unlink,),
            (lambda: socket.socket().connect(address),),
        ):
            assert answer_of(background, *call).failure == "the worker failed with PermissionError"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert answer_of(background, file.read_text).result == "as it was"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux confines a process")
def test_compiled_code_cannot_write_either(background, tmp_path):
    if ctypes.CDLL(None).syscall(444, None, 0, 1) < 3:
        pytest.skip("this kernel has no Landlock")
    file, new = tmp_path / "kept.txt", tmp_path / "new.txt"
    file.write_text("as it was")

    def attempts():
        libc = ctypes.CDLL(None)
        return [
            libc.open(bytes(file), os.O_WRONLY | os.O_TRUNC),
            libc.truncate(bytes(file), ctypes.c_long(0)),
            libc.rename(bytes(file), bytes(new)),
            libc.unlink(bytes(file)),
            libc.creat(bytes(new), 0o600),
            libc.mkdir(bytes(new), 0o700),
        ]

    assert answer_of(background, attempts).result == [-1] * 6
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == "as it was"


UNCONFINED = """
import types, polars
from leaklint.measure import guard, landlock
frame = polars.DataFrame({"a": [1]})
landlock.confine = lambda: False
guard.forbid_side_effects()
exec("print(frame.height)")
def save(): frame.write_parquet("saved")
for run in (lambda: exec("frame.write_csv('saved')"), lambda: types.FunctionType(save.__code__, globals())()):
    try:
        run()
    except PermissionError:
        print("refused")
"""  # noqa: E501


def test_where_the_system_cannot_confine_it_compiled_writers_are_refused_by_name(tmp_path):
    pytest.importorskip("polars")
    printed = subprocess.check_output([sys.executable, "-c", UNCONFINED], cwd=tmp_path, text=True)
    assert printed.split() == ["1", "refused", "refused"]
    assert not list(tmp_path.iterdir())


KERNEL = """
import os, time
from leaklint.measure import workers
def run(function, *arguments):
    return next(workers.dispatch([workers.Task(function, workers.pack(*arguments))], None, bool))
print(run(os.getpid).result, flush=True)
run(time.sleep, 600)
"""


def test_no_worker_outlives_a_killed_kernel():
    with subprocess.Popen([sys.executable, "-c", KERNEL], stdout=subprocess.PIPE) as kernel:
        worker = int(kernel.stdout.readline())
        assert not is_gone(worker)
        kernel.kill()
    until(lambda: is_gone(worker))


def test_a_dask_cluster_takes_the_work(notebook):
    distributed = pytest.importorskip("dask.distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    with (
        distributed.LocalCluster(host="127.0.0.1", **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        [dask_worker] = client.run(os.getpid).values()
        notebook.run(
            "%config LeakLint.measure = False",
            "import pandas as pd\n"
            "from sklearn.feature_selection import SelectKBest\n"
            "from sklearn.model_selection import cross_val_score\n"
            "from sklearn.naive_bayes import GaussianNB\n"
            "df = pd.read_csv('genes.csv')\nX, y = df.iloc[:, :300], df.responder",
            "cross_val_score(GaussianNB(), SelectKBest().fit_transform(X, y), y)",
        )
        with joblib.parallel_config(backend="dask"):
            assert notebook.report(measure=True).findings[0].size.leak > 0.1
        [helper] = psutil.Process(dask_worker).children()
        assert "leaklint.measure.worker" in helper.cmdline()
    until(lambda: is_gone(helper.pid))


def test_a_worker_gives_way_to_the_kernel_and_misses_its_interrupts(background):
    worker = answer_of(background, os.getpid).result
    assert os.getpriority(os.PRIO_PROCESS, worker) == 19
    assert os.getsid(worker) == os.getsid(0)  # priorities count only within a session
    assert os.getpgid(worker) != os.getpgid(0)


def test_arrays_reach_the_worker_without_a_copy_in_the_kernel(background):
    def described(*arrays):
        return [(a.sum(), a.flags.f_contiguous, a.flags.writeable) for a in arrays]

    table = np.arange(4e6).reshape(-1, 8)
    arrays = table, table.T, table[:0], np.frombuffer(b"\1\2", np.uint8)
    answer_of(background, abs, 1)
    tracemalloc.start()
    answer = answer_of(background, described, *arrays)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert answer.result == described(*arrays)
    assert peak < table.nbytes / 10
