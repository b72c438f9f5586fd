import asyncio
import os
import signal
import socket

import psutil
import pytest
from distributed import Client
from filament_tracer.flows import InputError, connect
from filament_tracer.flows.clusters.workers import count_gpus


def test_blocks_reach_the_function_untouched(workers):
    blocks = [(abs, -1), "block", {"a": [1]}]
    assert sorted(map(repr, (result for _, result in workers.map(repr, blocks, "Testing")))) == sorted(
        repr(repr(block)) for block in blocks
    )


def test_a_large_block_draws_no_warning(workers, recwarn):
    assert [size for _, size in workers.map(len, [bytes(2**24)], "Testing")] == [2**24]
    assert not [warning for warning in recwarn if "large graph" in str(warning.message)]


def test_a_timer_that_expires_as_dask_closes_is_not_logged_but_other_lost_errors_are(workers, caplog):
    async def lose(error):
        asyncio.get_running_loop().create_future().set_exception(error)

    for error in (TimeoutError("Timeout"), ValueError("a real fault")):
        asyncio.run(lose(error))
    assert [str(record.exc_info[1]) for record in caplog.records] == ["a real fault"]


def test_a_failed_block_raises_its_own_error_or_is_handed_over(workers):
    with pytest.raises(ValueError, match="invalid literal"):
        list(workers.map(int, ["1", "x"], "Testing"))
    results = dict(workers.map(int, ["1", "x", "3"], "Testing", keep_going=True))
    assert (results["1"], type(results["x"]), results["3"]) == (1, ValueError, 3)


def test_worker_processes_are_private_single_threaded_and_replaced_when_killed(tmp_path):
    def block(number):
        import numpy  # noqa: F401
        from threadpoolctl import threadpool_info

        if number == 3 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return max((pool["num_threads"] for pool in threadpool_info()), default=1)

    before = set(psutil.Process().children(recursive=True))
    with connect(processes=True) as workers:
        assert dict(workers.map(block, range(8), "Testing")) == dict.fromkeys(range(8), 1)
        started = set(psutil.Process().children(recursive=True)) - before
        sockets = [item for process in (psutil.Process(), *started) for item in process.net_connections()]
        assert {item.laddr.ip for item in sockets if item.status == "LISTEN"} == {"127.0.0.1"}
        with pytest.raises(OSError):
            Client(workers.client.scheduler.address.replace("tls", "tcp"), timeout=0.5)
    assert (tmp_path / "killed").exists()
    _, alive = psutil.wait_procs(started, timeout=30)
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def test_a_users_own_client_is_used_and_left_running(workers):
    with connect(workers.client) as borrowed:
        assert dict(borrowed.map(abs, [-2], "Testing")) == {-2: 2}
    assert workers.client.status == "running"


@pytest.mark.skipif(count_gpus(), reason="this machine has a GPU")
def test_asking_for_a_gpu_where_there_is_none_is_a_clear_error():
    with pytest.raises(InputError, match="this machine has 0"), connect("local-gpu", gpu=True):
        pass


@pytest.mark.system
def test_an_address_without_a_scheduler_is_a_clear_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="No Dask scheduler answers"), connect(address):
            pass
