"""The private PostgreSQL is sized for the memory that it may use, not for all of the machine's."""

import pytest

from roles_app.site.processes import memory, private

MIB = 2**20


@pytest.mark.parametrize(
    ("cgroup", "files"),
    [
        ("0::/", {"memory.max": 64 * MIB}),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": 64 * MIB}),
        ("5:cpu:/\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": 64 * MIB}),
    ],
)
def test_the_lowest_cgroup_limit_counts(tmp_path, cgroup, files):
    unlimited = memory.usable_bytes(tmp_path)
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": cgroup, **texts}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert memory.usable_bytes(tmp_path) == 64 * MIB < unlimited


@pytest.mark.parametrize(("gibibytes", "buffers"), [(1, "128MB"), (64, "384MB")])
def test_postgresqls_cache_leaves_room_in_a_gibibyte(monkeypatch, gibibytes, buffers):
    monkeypatch.setattr(memory, "usable_bytes", lambda: gibibytes * 1024 * MIB)
    assert private._tuning()["shared_buffers"] == buffers
