"""Caps on what one sandboxed command may take of the machine.

Control groups need rights that a user may lack, and a limit on address space would break Java, Node and Go, which
reserve far more than they use. So locac measures the sandbox from outside, and stops the command at a cap.
"""

import os
import re
import resource
import shutil
import signal
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

CapName = Literal["memory", "processes", "disk"]

MEASURE_EVERY_S = 0.1
MAX_DEFAULT_MEMORY = 16 * 2**30
MAX_PROCESSES = 4_096
MAX_DISK = 32 * 2**30

_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)
# The pages of files are left out, since the kernel can drop them.
_RESIDENT_KB = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL_KB = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)


class Caps(Struct, frozen=True):
    memory: int  # In bytes.
    processes: int  # Threads count too.
    disk: int  # The bytes by which the free space may fall.

    def advice(self, cap: CapName) -> str:
        """Names the cap that was reached, and the way out."""
        if cap == "memory":
            return (
                f"The command reached its cap of {_size(self.memory)} of memory. Run less at once, or ask the "
                "auditor to raise it: locac config set command_memory SIZE"
            )
        if cap == "processes":
            return (
                f"The command reached its cap of {self.processes:,} processes and threads. Run fewer at once."
            )
        return (
            f"The command reached its cap of {_size(self.disk)} of disk. Delete what it wrote, and write less. "
            f"The cap is {_size(MAX_DISK)}, or nine tenths of the free space if that is less."
        )


def caps_for(memory: int | None, folders: Sequence[Path]) -> Caps:
    """The caps of a command that is about to write in these folders."""
    machine = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    default_memory = min(MAX_DEFAULT_MEMORY, machine * 3 // 4)
    # A read-only file system may report no room at all.
    rooms = [free * 9 // 10 for free in map(_free_bytes, folders) if free]
    return Caps(memory or default_memory, MAX_PROCESSES, min([MAX_DISK, *rooms]))


class Meter:
    """Measures one sandbox. `folders` are those on a disk that it writes in, and `layers` its throw-away layers."""

    def __init__(self, caps: Caps, folders: Sequence[Path], layers: Sequence[Path]) -> None:
        self._caps = caps
        self._free_at_start = {folder: _free_bytes(folder) for folder in folders}
        self._layers = layers
        self._proc: int | None = None
        self._layer: int | None = None
        self._layer_inodes_at_start = 0

    def attach(self, pid: int, stack: ExitStack) -> None:
        """Call it once the sandbox is built, and before its first process starts the command."""
        root = f"/proc/{pid}/root"
        self._proc = _open_folder(f"{root}/proc", stack)
        if self._layers:
            # All the layers keep their writes in one tmpfs, which this descriptor keeps alive.
            self._layer = _open_folder(f"{root}{self._layers[0]}", stack)
            self._layer_inodes_at_start = os.fstatvfs(self._layer).f_ffree
        # The kernel holds these against a command that is too quick for a measurement.
        _lower_limit(pid, resource.RLIMIT_NPROC, 2 * self._caps.processes)
        _lower_limit(pid, resource.RLIMIT_FSIZE, MAX_DISK)
        with suppress(OSError):
            Path(f"/proc/{pid}/oom_score_adj").write_text("1000")

    def cap_reached(self) -> CapName | None:
        if self._proc is None:
            return None
        pids = [name for name in os.listdir(self._proc) if name.isdigit()]
        if len(pids) > self._caps.processes:
            return "processes"
        statuses = {pid: self._read(f"{pid}/status") for pid in pids}
        if sum(_total(_THREADS, status) for status in statuses.values()) > self._caps.processes:
            return "processes"
        if self._is_over_memory(statuses):
            return "memory"
        if self._is_over_disk():
            return "disk"
        return None

    def cap_that_ended(self, exit_status: int) -> CapName | None:
        """The cap at which the kernel ended the command, if any."""
        return "disk" if exit_status == 128 + signal.SIGXFSZ else None

    def wrote_in_layers(self) -> bool:
        return self._layer is not None and os.fstatvfs(self._layer).f_ffree < self._layer_inodes_at_start

    def _is_over_memory(self, statuses: dict[str, bytes]) -> bool:
        room_kb = (self._caps.memory - self._bytes_in_layers()) // 1024
        resident = {pid: _total(_RESIDENT_KB, status) for pid, status in statuses.items()}
        if sum(resident.values()) <= room_kb:
            return False
        # That sum counts a page once for each process that shares it. This one is right, but slow.
        shares = (
            _total(_PROPORTIONAL_KB, self._read(f"{pid}/smaps_rollup")) or resident[pid] for pid in resident
        )
        return sum(shares) > room_kb

    def _is_over_disk(self) -> bool:
        return any(
            free - _free_bytes(folder) > self._caps.disk for folder, free in self._free_at_start.items()
        )

    def _bytes_in_layers(self) -> int:
        if self._layer is None:
            return 0
        space = os.fstatvfs(self._layer)
        return (space.f_blocks - space.f_bfree) * space.f_frsize

    def _read(self, name: str) -> bytes:
        """Nothing if the process has ended."""
        with suppress(OSError), open(os.open(name, os.O_RDONLY, dir_fd=self._proc), "rb") as file:
            return file.read()
        return b""


def _open_folder(path: str, stack: ExitStack) -> int:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    stack.callback(os.close, descriptor)
    return descriptor


def _lower_limit(pid: int, kind: int, limit: int) -> None:
    if sys.platform == "linux":
        present, _ = resource.prlimit(pid, kind)
        if present != resource.RLIM_INFINITY:
            limit = min(limit, present)
        resource.prlimit(pid, kind, (limit, limit))


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))


def _free_bytes(folder: Path) -> int:
    with suppress(OSError):
        return shutil.disk_usage(folder).free
    return 0


def _size(count: int) -> str:
    if count >= 2**30:
        return f"{count / 2**30:.3g} GiB"
    return f"{count // 2**20:,} MiB"
