"""The cgroup is a folder that each test writes, since a test may not change the machine's own."""

import asyncio
import sys

import pytest

from crewline.sdk import SkillError, sandbox
from crewline.sdk.sandbox import _launch
from pyenv.wheelhouse import write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")

MIB = 2**20
# Each of `processes` fills its MiB. Then the command says so, and waits to be told to end.
HOLD = """
import os, sys, time
processes, size = map(int, sys.argv[1:])
for _ in range(processes):
    done, tell = os.pipe()
    if not os.fork():
        held = b"x" * (size * 2**20)
        os.write(tell, b"1")
        time.sleep(600)
    os.read(done, 1)
open("started", "w").close()
while not os.path.exists("end"):
    time.sleep(0.01)
"""


def version_1(limit, used, cache):
    # The container's own group is mounted as the root.
    return {
        "membership": "4:memory:/docker/1\n",
        "memory/memory.limit_in_bytes": f"{limit}",
        "memory/memory.stat": f"total_cache {cache}\ntotal_rss {used}\ntotal_shmem 0\n",
    }


def version_2(limit, used, cache):
    # The limit is the pod's, above the container's own group.
    return {
        "membership": "0::/pod/app\n",
        "pod/app/memory.max": "max",
        "pod/memory.max": f"{limit}",
        "pod/memory.stat": f"active_file {cache // 2}\ninactive_file {cache // 2}\n",
        "pod/memory.current": f"{used + cache}",
    }


@pytest.fixture(params=[version_1, version_2])
def cgroup(request, tmp_path, monkeypatch):
    root = tmp_path / "cgroup"
    monkeypatch.setattr(_launch, "Cgroups", lambda: sandbox.Cgroups(root / "membership", root))

    def set_to(limit, used=0, cache=0):
        for name, text in request.param(limit * MIB, used * MIB, cache * MIB).items():
            write_files(root, {f"{name}.new": text})
            (root / f"{name}.new").replace(root / name)

    return set_to


@pytest.fixture
async def hold(tmp_path):
    tasks = []

    def hold(name, processes=0, size=0):
        (tmp_path / name).mkdir(exist_ok=True)
        command = [sys.executable, "-S", "-c", HOLD, str(processes), str(size)]
        tasks.append(asyncio.create_task(sandbox.run(command, workspace=tmp_path / name)))
        return tasks[-1]

    yield hold
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.01)


async def test_one_process_cannot_ask_for_more_than_the_container_has(cgroup, python):
    cgroup(limit=1024, cache=1024)
    result = await python(
        "import resource; print(resource.getrlimit(resource.RLIMIT_DATA)[1]); bytearray(2**30)"
    )
    assert (int(result.stdout), result.stderr.split()[-1]) == (768 * MIB, "MemoryError")


async def test_the_kernel_is_told_to_kill_a_command_before_its_agent(mechanism, python):
    assert (await python("print(open('/proc/self/oom_score_adj').read())")).stdout.strip() == "1000"


@pytest.mark.wide
async def test_when_memory_runs_short_only_the_command_above_its_share_is_stopped(cgroup, hold, tmp_path):
    cgroup(limit=1280, used=700)
    small, large = hold("small", 1, 10), hold("large", 4, 150)
    await until(lambda: len(list(tmp_path.glob("*/started"))) == 2)
    cgroup(limit=1280, used=1030)
    with pytest.raises(SkillError, match=r"stopped at 6\d\d MiB.* limit of 1,280 MiB") as caught:
        await large
    assert (caught.value.code, caught.value.retryable) == ("OUT_OF_MEMORY", False)
    (tmp_path / "small/end").touch()
    assert (await small).exit_code == 0


async def test_a_small_command_is_stopped_as_the_last_resort_and_may_be_tried_again(cgroup, hold, tmp_path):
    cgroup(limit=1280)
    small = hold("small")
    await until((tmp_path / "small/started").exists)
    cgroup(limit=1280, used=1270)
    with pytest.raises(SkillError) as caught:
        await small
    assert (caught.value.code, caught.value.retryable) == ("OUT_OF_MEMORY", True)


async def test_attempts_beyond_the_slots_wait_but_one_attempts_commands_do_not(cgroup, hold, tmp_path):
    cgroup(limit=1280)
    tasks = {name: hold(name) for name in "abcd"}

    def started():
        return {file.parent.name for file in tmp_path.glob("*/started")}

    await until(lambda: len(started()) >= 2)
    first, second, *_ = started()
    assert (await sandbox.run(["true"], workspace=tmp_path / first)).exit_code == 0
    assert started() == {first, second}
    tasks[first].cancel()
    await until(lambda: len(started()) == 3)
    for name in tasks:
        (tmp_path / name / "end").touch()
    assert [(await task).exit_code for name, task in tasks.items() if name != first] == [0, 0, 0]
