"""A run as plain text: the answer on stdout, progress on stderr. With `--json`, the records on stdout."""

import asyncio
import sys
import termios
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING

from locac_tui.console.dismissing import gate_in_words
from locac_tui.console.output import ReaderGone, is_terminal, say, show, show_progress, write
from locac_tui.console.signals import stop_on_signals
from locac_tui.console.stdin import has_unread_stdin, prompt_with_stdin
from locac_tui.core.errors import LocacError
from locac_tui.core.flaw import Flaw
from locac_tui.core.log import Entry, NoteEntry, ResultEntry
from locac_tui.core.session import Run, boundary_name
from locac_tui.core.text import listing, one_line, plural
from locac_tui.core.updates import (
    WAITING_FOR_STORE,
    Approval,
    Decision,
    Notice,
    Progress,
    Recorded,
    Stored,
    Update,
)
from locac_tui.core.usage import dollars
from locac_tui.findings.masking import Masker
from locac_tui.review.gaps import in_words
from locac_tui.service.crashes import crash_in_words, keep_logs_off_the_terminal
from locac_tui.service.invocation import Invocation, add_named_leads, named_change, require_project, start
from locac_tui.service.project import Project
from locac_tui.sessions.session import Session
from locac_tui.transfer.records import Record, event_record, json_line, message_record, session_record

if TYPE_CHECKING:
    from locac_tui.review.plan import ScanPlan


async def run(invocation: Invocation) -> int:
    keep_logs_off_the_terminal()
    prompt, attached = (
        prompt_with_stdin(invocation.prompt) if invocation.reads_stdin else (invocation.prompt, None)
    )
    async with aclosing(await require_project(invocation, say)) as project:
        session = await start(project, invocation, "read-only", say, show_progress)
        printer = Printer(session, as_json=invocation.json)
        try:
            if not (ended := await _run(project, session, printer, invocation, prompt, attached)):
                return 0
            session = printer.session  # a review that was cut short goes on in its own
            gaps = await session.gaps(invocation.fail_on)
            code = await session.exit_code(invocation.fail_on, gaps)
            flaws = await session.flaws()
            gate = await session.gate(invocation.fail_on) if code == 3 else None
        except LocacError:
            raise
        except Exception as error:
            resume = f'resume {session.info.short_id} "<prompt>"' if session.saved else "-c"
            await project.aclose()
            say(crash_in_words(error, invocation.command_line(resume), project.unsaved))
            return 1
    # Only closing settles what is saved: it tries a failed write again, and copies a lost store.
    if not invocation.reads_stdin and has_unread_stdin():
        say('The piped input was not used. To send it, end the command with a dash: … | locac "<prompt>" -')
    _sum_up(session, flaws, ended, in_words(gaps), invocation, project.unsaved)
    if gate:
        say(gate_in_words(gate, invocation))
    if printer.failure:
        raise printer.failure
    return code or int(bool(project.unsaved))


async def _run(
    project: Project,
    session: Session,
    printer: "Printer",
    invocation: Invocation,
    prompt: str,
    attached: Entry | None,
) -> Run | None:
    """None if `--diff` finds nothing to review."""
    if session.read_only:
        step = boundary_name(session.length - 1)
        fork = "\nClose it there, or fork it: " + invocation.command_line(
            f"fork {session.info.short_id} {step}"
        )
        raise LocacError(session.read_only + (fork if session.info.profile.listed else ""))
    if session.last_run and session.last_run.was_cut_short:
        say("The last run was cut short. All that it had stored is kept.")
    for update in session.repairs:
        printer.hear(update)
    if (change := await named_change(session, invocation, say)) and not change.files:
        return None
    await project.provider.ready()  # with no credential, nothing is stored
    # Workers would not see piped input, so with that the session takes the change a piece at a time.
    if (
        change
        and not attached
        and (plan := await project.scans.plan_change(change, prompt, session, verify=invocation.verify))
    ):
        session = printer.session = await project.scans.session_for(plan, session)
        await add_named_leads(session, invocation, say, change)
        session.run_under_gate(invocation.fail_on)
        return await run_in_parts(project, plan, session, printer)
    session.subscribe(printer.hear)
    if change:
        await session.review(change)
    await add_named_leads(session, invocation, say, change)
    session.permissions.approver = _ask if is_terminal(sys.stdin, sys.stderr) else None
    session.run_under_gate(invocation.fail_on)
    await session.send(prompt, attached)
    printer.stop_if_unheard()  # stdout may have closed before the run began
    stop_on_signals(session.stop)
    return await session.wait() or Run("failed")


async def run_in_parts(project: Project, plan: "ScanPlan", session: Session, printer: "Printer") -> Run:
    from locac_tui.console.scan_progress import plan_notes, watch

    say("\n".join([plan.headline, *plan_notes(plan)]))
    if printer.as_json:
        session.subscribe(lambda each: printer.hear(each) if isinstance(each, Stored | Recorded) else None)
    running = await project.scans.start(plan, session)
    running.trust_plan()
    printer.stop_if_unheard()
    stop_on_signals(session.stop)
    return await watch(running, None if printer.as_json else printer.answer)


class Printer:
    def __init__(self, session: Session, *, as_json: bool) -> None:
        self.failure: LocacError | None = None
        self.session = session
        self.as_json = as_json
        self._has_header = self._unheard = False
        self._masker = Masker()  # What is printed here ends up in the logs and summaries of CI.

    def hear(self, update: Update) -> None:
        match update:
            case Stored(entry) if self.as_json:
                self._record(message_record(entry))
            case Recorded(event) if self.as_json:
                self._record(event_record(event))
            case Stored(entry):
                self._entry(entry)
            case Notice(text, level) if level != "error":  # an error is printed when the run ends
                say(text)
            case Progress(text) if text and (text == WAITING_FOR_STORE or not self.as_json):
                say(f"… {text}")

    def answer(self, text: str) -> None:
        self._print(show, self._masker.mask(text))

    def stop_if_unheard(self) -> None:
        if self._unheard:
            self.session.stop("its output could not be written")

    def _say(self, text: str) -> None:
        say(self._masker.mask(text))

    def _entry(self, entry: Entry) -> None:
        if entry.kind != "reply":
            self._masker.learn([entry.text, entry.facts])  # The model may repeat what it was given.
        if entry.kind == "reply" and entry.text.strip():
            if entry.calls:
                self._say(entry.text.strip())
            else:
                self.answer(entry.text.strip())
        elif entry.kind == "reply" and entry.calls:  # newer models narrate between calls in their thinking
            if thought := one_line(" ".join(block.get("thinking", "") for block in entry.content), 300):
                self._say(f"∴ {thought}")
        elif isinstance(entry, ResultEntry):
            mark = "✗" if entry.failed else f"● {entry.flaw_name}" if entry.finding else "▸"
            finding = self.session.state.findings.get(entry.finding or "")
            self._say(f"{mark} {entry.gist}" + (f" · {one_line(finding.title)}" if finding else ""))
        elif entry.kind == "compaction" or (
            isinstance(entry, NoteEntry) and entry.topic not in ("briefing", "leads")
        ):
            self._say(f"◇ {entry.gist}")

    def _record(self, record: Record) -> None:
        if not self._has_header:
            self._has_header = True
            self._print(write, json_line(session_record(self.session.info)))
        self._print(write, json_line(record))

    def _print(self, output: Callable[[str], None], text: str) -> None:
        """If stdout is closed, stop the run instead of raising inside the agent loop."""
        try:
            output(text)
        except (ReaderGone, LocacError) as error:
            self.failure = error if isinstance(error, LocacError) else None
            self._unheard = True
            self.stop_if_unheard()


async def _ask(approval: Approval) -> Decision:
    always = ", a = always in this session" if approval.repeatable else ""
    termios.tcflush(sys.stdin, termios.TCIFLUSH)  # what was typed before the question cannot answer it
    say("\n".join(filter(None, [approval.detail, approval.warning])))
    say(f"{approval.question} [y = yes{always}; anything else denies, and is given as the reason] ", end="")
    loop = asyncio.get_running_loop()
    typed = asyncio.Event()
    loop.add_reader(sys.stdin, typed.set)
    try:
        await typed.wait()
    finally:
        loop.remove_reader(sys.stdin)
    answer = sys.stdin.buffer.readline().decode(errors="replace").strip()
    if answer.lower() in ("y", "yes") or (always and answer.lower() in ("a", "always")):
        return Decision(True, always=answer.lower().startswith("a"))
    return Decision(False, reason="" if answer.lower() in ("n", "no") else answer)


def _sum_up(
    session: Session, flaws: Sequence[Flaw], ended: Run, incomplete: str, invocation: Invocation, unsaved: str
) -> None:
    counting = [flaw for flaw in flaws if flaw.counts]
    parts = [plural(len(counting), "flaw")]
    if lowered := [f"{flaw.id} from {flaw.lowered_from}" for flaw in counting if flaw.lowered_from]:
        parts[0] += f" (the model lowered {listing(lowered)})"
    if session.cost:
        parts.append(dollars(session.cost))
    if ended.status != "finished":
        say(f"Run {ended.status}: {ended.reason}")
    if incomplete:
        parts.insert(0, f"the audit is incomplete: {incomplete}")
    resume = f'go on with: {invocation.resume_command(session.info.short_id)} "<prompt>"'
    say(" · ".join([*parts, unsaved or resume]))
