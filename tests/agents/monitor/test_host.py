import shutil

import pytest

from crewline.agents.monitor._host import measure_host
from crewline.agents.monitor._issues import find_issues
from crewline.sdk.sandbox import Cgroups
from pyenv.wheelhouse import write_files

MIB = 2**20
VERSION_2 = {
    "membership": "0::/pod/app\n",
    "pod/app/memory.max": "max",
    "pod/app/cpu.max": "max 100000",
    "pod/memory.max": f"{100 * MIB}",
    "pod/memory.current": f"{100 * MIB}",
    "pod/memory.stat": f"anon 1\ninactive_file {MIB}\n",
    "pod/cpu.max": "50000 100000",
    "pod/cpu.stat": "usage_usec 7\n",
}
# In a container, the named group is mounted as the root.
VERSION_1 = {
    "membership": "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n",
    "memory/memory.limit_in_bytes": f"{100 * MIB}",
    "memory/memory.usage_in_bytes": f"{100 * MIB}",
    "memory/memory.stat": f"total_rss {98 * MIB}\ntotal_shmem {MIB}\ntotal_inactive_file {MIB}\n",
    "cpu/cpu.cfs_quota_us": "50000",
    "cpu/cpu.cfs_period_us": "100000",
    "cpuacct/cpuacct.usage": "7",
}


async def test_the_host_is_measured_without_targets(check, tmp_path):
    result = (await check()).result
    assert result["summary"].startswith("No targets given; CPU ")
    assert result["host"]["disk"]["total_bytes"] == shutil.disk_usage(tmp_path).total
    assert 0 < result["host"]["memory"]["available_bytes"] < result["host"]["memory"]["total_bytes"]


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_a_control_group_sets_the_totals(files, tmp_path):
    write_files(tmp_path, files)
    host = measure_host(tmp_path, Cgroups(tmp_path / "membership", tmp_path))
    assert (host.memory.total_bytes, host.memory.percent, host.memory.limited) == (100 * MIB, 99, True)
    assert (host.cpu.cores, host.cpu.percent, host.cpu.limited) == (0.5, 0, True)
    assert ("monitor/memory", "high") in [(x.rule, x.severity) for x in find_issues([], host)]


def test_without_control_groups_the_machine_counts(tmp_path):
    host = measure_host(tmp_path, Cgroups(tmp_path / "missing", tmp_path))
    assert not host.memory.limited
    assert not host.cpu.limited
