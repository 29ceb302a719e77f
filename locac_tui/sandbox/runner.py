"""Runs shell commands in an untrusted target."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from locac_tui.core.errors import reason_of
from locac_tui.core.text import one_line, valid_unicode
from locac_tui.sandbox.caps import Caps, Meter, caps_for
from locac_tui.sandbox.etc import EtcCopy
from locac_tui.sandbox.git_stand_in import git_note, git_stand_in
from locac_tui.sandbox.mounts import (
    HOME,
    SCRATCH,
    Layout,
    StandIn,
    covered_paths,
    guard_mounts,
    stand_in_mounts,
)
from locac_tui.sandbox.process import CommandResult, Process, SandboxError
from locac_tui.system.programs import find_program, trusted_folders

MAX_COMMAND_BYTES = 100_000  # Linux allows one argument 128 KB.
PROBE_TIMEOUT_S = 20

_SYSTEM_PATH = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/local/sbin", "/usr/sbin", "/sbin"]
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--unshare-uts", "--hostname", "sandbox", "--cap-drop", "ALL"),
    *("--new-session", "--as-pid-1"),
)
_COMMON_PROGRAMS = (
    "python3 python pytest node npm go cargo java mvn gradle dotnet ruby php perl gcc g++ clang make cmake git rg jq "  # noqa: SIM905
    "sqlite3".split()
)
# It runs none of them.
_PROBE = (
    f'for name in {" ".join(_COMMON_PROGRAMS)}; do command -v "$name" >/dev/null && echo "$name"; done; true'
)
_SEALS = ("--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/")
# Best first. bubblewrap gained --disable-userns in 0.8 and --size in 0.7.
_OPTIONAL_FLAGS = (("--disable-userns", "--size"), ("--size",), ())


class _Plan(NamedTuple):
    layout: Layout
    bubblewrap: list[str]
    caps: Caps
    meter: Meter
    has_layers: bool


class Sandbox:
    def __init__(
        self,
        target: Path,
        *,
        private: Sequence[Path],
        toolchains: Sequence[Path],
        folder: Path | None = None,
        memory: int | None = None,
        head: Callable[[], str] = lambda: "",
    ) -> None:
        """Without a `folder` for its own files, commands get only the essentials of /etc, and an empty `.git`.

        `memory` is a command's cap in bytes, if not the default. `head` gives the id of the target's commit.
        """
        self._folder = folder
        self._memory = memory
        self._head = head
        self._etc = EtcCopy(folder) if folder else None
        self._target = target
        self._private = tuple(private)
        self._toolchains = tuple(toolchains)
        self._probing = asyncio.Lock()
        self._problem: str | None = None
        self._program = ""
        self._can_layer = True
        self._flags: tuple[str, ...] = ()
        self.programs: list[str] = []  # the common ones that it has, once `unavailable` has answered

    async def unavailable(self) -> str:
        """Why bubblewrap does not work here, and how to fix that; "" if it does."""
        async with self._probing:
            if self._problem is None:
                self._problem = await self._probe()
            return self._problem

    def refusal(self) -> str:
        """Why no sandbox could protect the user from commands in this target; "" if one can."""
        return valid_unicode(self._layout().refusal())

    def readable_toolchains(self) -> list[Path]:
        return self._layout().readable_toolchains()

    def covered(self, hidden: Sequence[Path], git_dirs: Sequence[Path]) -> list[Path]:
        """The paths, relative to the target, that a stand-in must leave out in order to hide these."""
        layout = self._layout()
        covered = covered_paths(layout.target, hidden, git_dirs, layout.private)
        return [path.relative_to(layout.target) for path in covered]

    async def run(
        self,
        command: str,
        *,
        timeout_s: float,
        on_output: Callable[[str], None],
        hidden: Sequence[Path] = (),
        git_dirs: Sequence[Path] = (),
        kept: Sequence[Path] = (),
        confined: bool = True,
        stand_in: StandIn | None = None,
        scratch: Path | None = None,
        read_only: bool = False,
    ) -> CommandResult:
        """Run `command` with bash. No process that it starts outlives this call.

        It cannot see what is `hidden` or in `git_dirs`, and makes no lasting change to what is `kept`.
        With `read_only` it cannot change the target. With a `stand_in` it cannot change the `scratch` folder.
        """
        command = valid_unicode(command)
        if "\0" in command:
            raise SandboxError("A command cannot hold a NUL character. Write it with printf '\\0'.")
        if len(command.encode()) > MAX_COMMAND_BYTES:
            raise SandboxError(
                f"The command is over {MAX_COMMAND_BYTES:,} bytes long. Write it to a file and run that."
            )
        if not (confined or stand_in or read_only):
            return await self._run_unconfined(command, timeout_s, on_output, scratch)
        if problem := await self.unavailable():
            raise SandboxError(problem)
        planned = partial(self._plan, hidden, git_dirs, kept, stand_in, scratch, read_only)
        plan = await asyncio.to_thread(planned, can_layer=self._can_layer)
        try:
            result = await _run_confined(
                plan.bubblewrap, plan.layout, command, timeout_s, on_output, plan.meter
            )
        except SandboxError:
            if not plan.has_layers:
                raise
            # Layers need bubblewrap 0.10, Linux 5.11 and a file system that takes them.
            plan = await asyncio.to_thread(planned, can_layer=False)
            result = await _run_confined(
                plan.bubblewrap, plan.layout, command, timeout_s, on_output, plan.meter
            )
            self._can_layer = False
        notes = [f"[locac: {note}]" for note in _notes(plan, command, result) if note]
        if not notes:
            return result
        return replace(result, output="\n".join([result.output.rstrip(), *notes, ""]).lstrip("\n"))

    def _layout(self) -> Layout:
        return Layout(self._target, self._private, self._toolchains)

    def _plan(
        self,
        hidden: Sequence[Path],
        git_dirs: Sequence[Path],
        kept: Sequence[Path],
        stand_in: StandIn | None,
        scratch: Path | None,
        read_only: bool,
        *,
        can_layer: bool,
    ) -> _Plan:
        layout = self._layout()
        if refusal := layout.refusal():
            raise SandboxError(valid_unicode(refusal))
        source = stand_in.folder if stand_in else layout.target
        if stand_in:
            guards = stand_in_mounts(layout.target, stand_in, can_layer=can_layer)
        else:
            covered = covered_paths(layout.target, hidden, git_dirs, layout.private)
            guards = guard_mounts(layout.target, covered, kept, writable=not read_only, can_layer=can_layer)
        options = [*guards.options, *self._git_mount(layout.target)]
        written = [source]
        if scratch:
            # One run of a test must leave nothing for the other.
            options += ["--ro-bind" if stand_in else "--bind", str(scratch), SCRATCH]
            options += ["--setenv", "SCRATCH", SCRATCH]
            written.append(scratch)
        etc = self._etc.current() if self._etc else None
        bubblewrap = self._bubblewrap_arguments(layout, options, etc, source, read_only)
        caps = caps_for(self._memory, written)
        return _Plan(layout, bubblewrap, caps, Meter(caps, written, guards.layers), bool(guards.layers))

    def _git_mount(self, target: Path) -> list[str]:
        """The options that put a stand-in over the target's own `.git`, which is covered already."""
        git = target / ".git"
        if self._folder is None or os.path.islink(git) or not os.path.isdir(git):
            return []
        head = self._head()
        if head and (stand_in := git_stand_in(self._folder, head)):
            return ["--ro-bind", str(stand_in), str(git)]
        return []

    def _bubblewrap_arguments(
        self,
        layout: Layout,
        guards: list[str],
        etc: Path | None = None,
        source: Path | None = None,
        read_only: bool = False,
    ) -> list[str]:
        return [
            self._program,
            *_ISOLATION,
            *(["--disable-userns"] if "--disable-userns" in self._flags else []),
            *layout.mounts(etc, sized="--size" in self._flags, source=source, read_only=read_only),
            *guards,
            *_SEALS,
            *("--chdir", str(layout.target)),
        ]

    async def _probe(self) -> str:
        """Look for programs, with no guards: nothing in the target may make the sandbox look broken."""
        if not sys.platform.startswith("linux"):
            return "The sandbox needs bubblewrap, which runs only on Linux. Use a Linux machine or container."
        layout = self._layout()
        self._program = find_program("bwrap", layout.target) or ""
        if not self._program:
            return (
                "bubblewrap is not installed. Install your system's package: `apt install bubblewrap`, say."
            )
        cause = ""
        for flags in _OPTIONAL_FLAGS:
            self._flags = flags
            try:
                bubblewrap = self._bubblewrap_arguments(layout, [])
                result = await _run_confined(bubblewrap, layout, _PROBE, PROBE_TIMEOUT_S, lambda _: None)
            except SandboxError as error:
                cause = str(error)
                continue
            if result.exit_status == 0:
                self.programs = [name for name in result.output.split() if name in _COMMON_PROGRAMS]
                return ""
            cause = f"The sandbox could not run `true`: {one_line(result.output) or 'it gave no reason'}"
            break
        return (
            f"{cause.rstrip('.')}. It needs bubblewrap 0.4 or later and unprivileged user namespaces: on Ubuntu "
            "24.04 and later, give bwrap an AppArmor profile that allows them; in a container, allow them there. "
            "The steps are under “If the sandbox is refused” in the manual, docs/settings.md."
        )

    async def _run_unconfined(
        self, command: str, timeout_s: float, on_output: Callable[[str], None], scratch: Path | None
    ) -> CommandResult:
        layout = self._layout()
        host_path = [*trusted_folders(layout.target), *_SYSTEM_PATH]
        shell = _bash_arguments(host_path, layout, command)
        try:
            home = tempfile.TemporaryDirectory(prefix="locac-", ignore_cleanup_errors=True)
        except OSError as error:
            raise SandboxError(f"The command got no temporary folder: {reason_of(error)}.") from error
        try:
            environment = _environment([*layout.toolchain_path(), *host_path], home.name, home.name)
            environment |= {"SCRATCH": str(scratch)} if scratch else {}
            return await Process((), on_output).run(shell, environment, layout.target, timeout_s)
        finally:
            await asyncio.to_thread(home.cleanup)


def _notes(plan: _Plan, command: str, result: CommandResult) -> list[str]:
    """What the output alone would not explain."""
    notes = []
    if result.stopped in ("memory", "processes", "disk"):
        notes.append(plan.caps.advice(result.stopped))
    target = plan.layout.target
    if any(os.path.lexists(folder / ".git") for folder in (target, *target.parents)):
        notes.append(git_note(command, result.output))
    return notes


async def _run_confined(
    bubblewrap: list[str],
    layout: Layout,
    command: str,
    timeout_s: float,
    on_output: Callable[[str], None],
    meter: Meter | None = None,
) -> CommandResult:
    shell = _bash_arguments(_SYSTEM_PATH, layout, command)
    environment = _environment([*layout.toolchain_path(), *_SYSTEM_PATH], HOME, "/tmp")
    environment["GOFLAGS"] = "-buildvcs=false"  # Go fails a build if `git status` does.
    return await Process(bubblewrap, on_output, meter).run(shell, environment, Path("/"), timeout_s)


def _bash_arguments(folders: list[str], layout: Layout, command: str) -> list[str]:
    if bash := find_program("bash", layout.target, folders):
        return [bash, "--noprofile", "--norc", "-c", "--", command, "bash"]
    raise SandboxError("Commands need bash, and it is not installed. Install your system's package.")


def _environment(path: list[str], home: str, temporary: str) -> dict[str, str]:
    """Built from nothing, so that no secret of locac's is inherited."""
    return {
        "PATH": os.pathsep.join(dict.fromkeys(path)),
        "HOME": home,
        "TMPDIR": temporary,
        "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
        "TERM": "dumb",
        "NO_COLOR": "1",
        "PAGER": "cat",
        "PYTHONUNBUFFERED": "1",
        # Snapshots skip __pycache__, so it would outlive a rollback and keep its folder in place.
        "PYTHONDONTWRITEBYTECODE": "1",
    }
