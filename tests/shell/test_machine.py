import os

import pytest

from bisector_service import machine

GIB = 1 << 30


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    return tmp_path


def write(root, membership, files):
    for name, text in {"proc/self/cgroup": membership, **{f"sys/fs/cgroup/{k}": v for k, v in files.items()}}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"memory.max": GIB, "cpu.max": "250000 100000"}, 2),
        ("0::/a/b c", {"a/memory.max": GIB, "a/b c/memory.max": "max", "a/b c/cpu.max": "50000 100000"}, 1),
        (
            "4:memory:/docker/1\n3:cpu,cpuacct:/docker/1\n0::/",
            {
                "memory/memory.limit_in_bytes": GIB,
                "cpu,cpuacct/cpu.cfs_quota_us": 300000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
            3,
        ),
    ],
    ids=["container", "nested groups", "version 1"],
)
def test_a_containers_limits_count(root, membership, files, cores):
    write(root, membership, files)
    assert (machine.memory_bytes(root), machine.cores(root)) == (GIB, cores)


def test_without_limits_the_whole_machine_counts(root):
    whole = (os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), 64)
    assert (machine.memory_bytes(root), machine.cores(root)) == whole
    write(root, "0::/", {"memory.max": "max", "cpu.max": "max 100000"})
    assert (machine.memory_bytes(root), machine.cores(root)) == whole
