"""The caps on a command. Each workload is small and ends by itself."""

import pytest

from locac_tui.config.settings import OPTIONS
from locac_tui.sandbox import caps
from tests.sessions.moves import bash

MIB = 2**20


async def result_of(audits, command, **settings):
    [result] = await audits.calls(await audits.new("auto", **settings), bash(command))
    return result.text


def holding(megabytes, seconds):
    """`tail` keeps a line in memory until it ends."""
    return f"(head -c {megabytes}M /dev/zero; sleep {seconds}) | tail -n 1 > /dev/null"


async def test_the_memory_of_all_processes_counts(audits, needs_sandbox):
    command = f"for each in 1 2 3; do {holding(20, 10)} & done; wait"
    text = await result_of(audits, command, command_memory=40 * MIB)
    assert "cap of 40 MiB of memory" in text and "command_memory" in text
    assert text.endswith("[stopped at the cap on memory]")


async def test_reserved_and_shared_memory_stay_under_the_cap(audits, needs_sandbox):
    program = (
        "import mmap, os, time; reserved = mmap.mmap(-1, 2**30); shared = b'x' * 20_000_000;"
        "os.fork(); os.fork(); time.sleep(0.5)"
    )
    assert await result_of(audits, f'python3 -c "{program}"', command_memory=60 * MIB) == "[exit 0]"


async def test_too_many_processes_stop_a_command(audits, needs_sandbox, monkeypatch):
    monkeypatch.setattr(caps, "MAX_PROCESSES", 20)
    text = await result_of(audits, "for each in $(seq 25); do sleep 10 & done; wait")
    assert "cap of 20 processes" in text and text.endswith("[stopped at the cap on processes]")


@pytest.mark.parametrize(
    "command",
    [
        "head -c 8M /dev/zero > one",
        "for each in $(seq 20); do head -c 3M /dev/zero > $SCRATCH/$each; done; sleep 10",
    ],
)
async def test_too_much_disk_stops_a_command(audits, needs_sandbox, monkeypatch, command):
    monkeypatch.setattr(caps, "MAX_DISK", 4 * MIB)
    text = await result_of(audits, command)
    assert "cap of 4 MiB of disk" in text and "[stopped at the cap on disk]" in text


@pytest.mark.parametrize("size", ["512M", "512mb", "0.5 GiB", 512 * MIB])
def test_the_setting_takes_a_size_as_people_write_it(size):
    assert OPTIONS["command_memory"].check(size) == 512 * MIB


@pytest.mark.parametrize("size", ["512", "lots", "-1G", True])
def test_the_setting_refuses_what_is_no_size(size):
    with pytest.raises(ValueError, match="such as 512M"):
        OPTIONS["command_memory"].check(size)
