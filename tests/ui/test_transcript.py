import asyncio
import random
from contextlib import asynccontextmanager

from msgspec.structs import replace
from textual.app import App
from textual.content import Content
from textual.widgets import Input

from locac_tui.core.errors import LocacError
from locac_tui.core.log import ToolCall, note, prompt, result, text_block
from locac_tui.core.text import visible
from locac_tui.ui.transcript.document import MAX_ENTRIES, PAGE
from locac_tui.ui.transcript.view import Transcript
from tests.support.records import entry_of

HOSTILE = "[/x] [a=b, [@click=app.quit] <script> \x1b[2J\u202e"
READ = ToolCall("read", "read_file", {"path": "a.py"})
GREP = ToolCall("grep", "grep", {"pattern": "unpack", "context": "only-in-arguments"})


def reply(text="", *calls, thinking=None, **meta):
    blocks = [] if thinking is None else [{"type": "thinking", "thinking": thinking, "signature": "s"}]
    blocks += [text_block(text)] if text else []
    blocks += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.input} for c in calls]
    return entry_of("reply", blocks, meta)


def audit():
    return [
        prompt("check the **handlers**"),
        reply("Two other places.", READ, GREP, thinking="First thought.\n" + "filler " * 20 + "\nburied"),
        result(READ, "a.py, lines 1-2\n1\timport tarfile\n2\ttarfile.open(name)", "2 lines"),
        result(GREP, "a.py:2: unpack", "3 matches"),
        reply("Done with tarfile."),
    ]


class Log:
    def __init__(self, entries):
        self.entries = list(entries)
        self.read = 0
        self.gate = asyncio.Event()
        self.gate.set()

    @property
    def length(self):
        return len(self.entries)

    async def page(self, start, stop):
        await self.gate.wait()
        self.read += stop - start
        return [replace(self.entries[seq], seq=seq) for seq in range(start, stop)]

    async def find(self, text, start, backwards):
        seqs = range(start, -1, -1) if backwards else range(start, self.length)
        return next((seq for seq in seqs if text.lower() in str(self.entries[seq].content).lower()), None)

    def add(self, entry):
        self.entries.append(entry)
        return replace(entry, seq=self.length - 1)


def numbered(count):
    return Log(prompt(f"step {seq}.") for seq in range(count))


class Host(App):
    AUTO_FOCUS = "Input"

    def __init__(self):
        super().__init__()
        self.requests = []

    def compose(self):
        yield Transcript()
        yield Input(compact=True)

    def on_transcript_fork_requested(self, message):
        self.requests.append(message.seq)

    def on_mount(self):
        self.screen.action_find = lambda: self.requests.append("find")


@asynccontextmanager
async def showing(log, size=(80, 21), **options):
    async with Host().run_test(size=size) as pilot:
        view = pilot.app.query_one(Transcript)
        await view.show(log, **options)
        await pilot.pause()
        yield view, pilot


def lines(view):
    """The rows without the scrollbar, and with each run of spaces as one."""
    return [" ".join(strip.text[:-1].split()) for strip in view.render_lines(view.size.region)]


def screen(view):
    return "\n".join(lines(view)).rstrip("\n")


async def until(pilot, condition):
    async with asyncio.timeout(30):
        while not condition():
            await pilot.pause(0.01)


async def test_each_kind_of_entry_is_drawn_in_few_lines():
    entries = [
        *audit()[:4],
        reply("", READ, thinking=""),
        result(READ, "ok", "CWE-22 a.py:2", finding="F2", severity="high"),
        note("rollback", "Files rolled back", "the long story", warning=True),
        note("help", "Open note", "its text", open=True),
        entry_of("compaction", [text_block("summary"), text_block("closing")], {"headline": "Compacted 9"}),
        reply("Half a", stop_reason="max_tokens"),
        entry_of("prompt", [{"type": "image"}, {"type": "document"}], {"imported": True}),
        entry_of("result", [{"type": "tool_result", "tool_use_id": "x"}]),
    ]
    async with showing(Log(entries), (60, 30), marks={3: "branched @3"}) as (view, _):
        assert [line.strip("─ ") for line in lines(view) if line and "∴" not in line] == [
            "0 › check the **handlers**",
            "Two other places.",
            "2 ▸ read_file a.py 2 lines",
            "3 ▸ grep unpack 3 matches",
            "branched @3",
            "5 ● F2 high CWE-22 a.py:2",
            "6 ! Files rolled back",
            *["7 ◇ Open note", "│ its text"],
            "8 ── ▸ Compacted 9",
            *["9 Half a", "! Cut off at the output limit."],
            *["~10 › (image)", "(document)"],
            "11 ▸ tool result",
        ]
        assert "2 lines\n3 ▸" in screen(view) and "1 ∴ First thought." in screen(view)


async def test_a_call_that_did_not_succeed_says_so_on_its_line():
    outcomes = ("error", "denied", "interrupted", "unknown")
    async with showing(Log(result(READ, "text", "why", outcome) for outcome in outcomes)) as (view, _):
        assert screen(view).splitlines() == [
            "0 ✗ read_file a.py failed: why",
            "1 ⊘ read_file a.py denied: why",
            "2 ■ read_file a.py interrupted: why",
            "3 ? read_file a.py outcome unknown: why",
        ]


async def test_hostile_text_is_shown_literally_everywhere():
    call = ToolCall("c", "grep", {"pattern": HOSTILE})
    entries = [
        prompt(HOSTILE),
        reply(HOSTILE, call, thinking=HOSTILE),
        result(call, HOSTILE, HOSTILE, diff=HOSTILE),
        result(call, "ok", HOSTILE, finding="F1", severity="low"),
        note("topic", HOSTILE),
    ]
    async with showing(Log(entries), (160, 40), marks={-1: HOSTILE}) as (view, _):
        view._toggle(1)
        view._toggle(2)
        view.notice(HOSTILE, "error")
        view.stream("thinking", HOSTILE)
        view.tool_started(call)
        view.tool_output("c", HOSTILE)
        view.tool_started(READ)
        assert visible(screen(view)) == screen(view)
        assert screen(view).count(visible(HOSTILE)) == 15


async def test_the_stored_reply_replaces_its_draft_without_a_change():
    log = Log(audit()[:1])
    async with showing(log) as (view, pilot):
        view.stream("thinking", "early " * 40 + "latest words")
        await until(pilot, lambda: "latest words" in screen(view))
        for word in ("# Title\n\n- one", "\n- two\n\n```py\nx = ", "1\n```"):
            view.stream("text", word)
        await until(pilot, lambda: "x = 1" in screen(view))
        draft = screen(view)
        text = "# Title\n\n- one\n- two\n\n```py\nx = 1\n```"
        view.append(log.add(reply(text, thinking="early " * 40 + "latest words")))
        assert screen(view) == draft
        view.stream("text", "discarded")
        view.discard_draft()
        await pilot.pause(0.15)
        assert screen(view) == draft and view._repaint is None


async def test_a_running_call_shows_its_last_lines_until_its_result_arrives():
    log = Log(audit()[:1])
    async with showing(log) as (view, pilot):
        view.append(log.add(reply("", READ, GREP)))
        view.tool_started(READ)
        view.tool_output("read", "".join(f"out {n}\n" for n in range(50)) + "10%\r90%")
        await until(pilot, lambda: "│ 90%" in screen(view))
        assert "a.py running…\n│ out 46" in screen(view) and "grep unpack waiting" in screen(view)
        view.append(log.add(result(READ, "text", "done")))
        view.notice("Stopped.\nSay more to go on.", "warning")
        view.clear_live()
        assert screen(view).splitlines()[1:] == [
            "2 ▸ read_file a.py done",
            "! Stopped.",
            "Say more to go on.",
        ]


async def test_scrolled_up_the_view_stays_while_a_reply_streams_and_end_follows_again():
    log = numbered(100)
    async with showing(log) as (view, pilot):
        view.page_up()
        before = lines(view)[:-1]
        view.stream("text", "fresh\n" * 30)
        await until(pilot, lambda: "Still working · End follows" in screen(view))
        view.append(log.add(reply("fresh\n" * 30)))
        assert lines(view)[:-1] == before
        view.focus()
        await pilot.press("end")
        assert view.following and lines(view)[-1] == "▌ fresh"


async def test_the_entries_read_do_not_depend_on_the_length_of_the_history():
    async def reads(count):
        log = Log([prompt("first"), *[prompt("again")] * count])
        async with showing(log) as (view, pilot):
            view.page_up()
            await pilot.resize_terminal(60, 15)
            view.focus()
            view.action_edge(-1)
            await until(pilot, lambda: "0 › first" in screen(view))
        return log.read

    assert await reads(1_000) == await reads(100_000) <= 3 * PAGE


async def test_paging_passes_every_entry_and_keeps_few_in_memory():
    async with showing(numbered(1_200), (40, 61)) as (view, _):
        seen = set()
        while "step 0." not in screen(view):
            seen.update(lines(view))
            view.page_up()
            await view._settle()
        seen.update(lines(view))
        assert all(f"{seq} › step {seq}." in seen for seq in range(1_200))
        assert len(view._document._entries) <= MAX_ENTRIES + PAGE


async def test_a_page_still_loading_does_not_leak_into_the_next_session():
    old = numbered(500)
    async with showing(old) as (view, pilot):
        view.notice("old notice")
        old.gate.clear()
        view.action_edge(-1)
        await pilot.pause()
        view.placeholder = Content("Nothing yet")
        await view.show(Log([]))
        old.gate.set()
        await pilot.pause()
        assert screen(view).strip() == "Nothing yet"
        view.append(replace(prompt("new"), seq=0))
        assert screen(view) == "0 › new"


async def test_a_page_that_cannot_be_read_is_reported_and_the_view_recovers():
    async def fail(start, stop):
        raise LocacError("The store is damaged.")

    log = numbered(500)
    async with showing(log) as (view, pilot):
        log.page = fail
        view.action_edge(-1)
        await view.jump(3)
        await view.jump(4)
        await pilot.pause()
        assert [toast.message for toast in pilot.app._notifications] == ["The store is damaged."]
        view.append(log.add(prompt("still here")))
        assert lines(view)[-1] == "500 › still here"


async def test_the_keyboard_expands_copies_forks_and_asks_to_find():
    async with showing(Log(audit())) as (view, pilot):
        view.focus()
        await pilot.pause()
        assert view.cursor == 4 and "▌ 4 Done" in screen(view)
        await pilot.press("k", "up", "enter")
        assert "path: a.py" in screen(view) and "│ 2 tarfile.open(name)" in screen(view)
        await pilot.press("space", "f", "slash", "home", "c")
        assert "import tarfile" not in screen(view)
        assert pilot.app.requests == [2, "find"] and pilot.app.clipboard == "check the **handlers**"


async def test_jump_reveals_an_entry_and_skips_a_reply_that_draws_nothing():
    log = numbered(900)
    log.entries[300:302] = [reply("", READ), result(READ, "text", "here")]
    async with showing(log) as (view, _):
        await view.jump(300)
        assert view.cursor == 301 and "▌301 ▸ read_file a.py here" in lines(view)


async def test_find_walks_every_match_opens_what_hides_it_and_wraps_round():
    async with showing(Log([*audit(), *numbered(400).entries])) as (view, pilot):
        stops = []
        for again in (False, True, True, True):
            assert await view.find("TARFILE", again=again)
            marked = [
                s.text for strip in view.render_lines(view.size.region) for s in strip if s.style.reverse
            ]
            stops.append((view.cursor, marked.count("tarfile")))
        assert stops == [(4, 1), (2, 3), (2, 3), (4, 1)]
        assert await view.find("only-in-arguments") and view.cursor == 3
        assert await view.find("buried", backwards=False) and "│ buried" in screen(view)
        assert not await view.find("absent")
        assert await view.find("step 39")
        view.focus()
        await pilot.press("n", "n", "N")
        assert view.cursor == 5 + 398


async def test_find_scrolls_to_the_line_inside_a_huge_entry():
    text = "```py\n" + "x = 1\n" * 1_000 + "needle = 2\n" + "x = 1\n" * 1_000 + "```"
    async with showing(Log([reply(text)])) as (view, _):
        assert await view.find("needle") and "needle = 2" in screen(view)


async def test_a_drag_copies_unwrapped_text_without_the_gutter():
    words = "alpha beta gamma delta epsilon zeta eta theta"
    async with showing(Log([prompt(words), reply("```\n  code\n```")]), (40, 10)) as (view, pilot):
        await pilot.mouse_down(view, (0, 0))
        await pilot.hover(view, (30, 3))
        await pilot.mouse_up(view, (30, 3))
        assert pilot.app.screen.get_selected_text() == f"{words}\n\n  code"
        await pilot.double_click(view, (14, 0))
        assert pilot.app.screen.get_selected_text() == "beta"


async def test_a_click_expands_and_the_scrollbar_seeks():
    async with showing(Log([*numbered(995).entries, *audit()])) as (view, pilot):
        await pilot.click(view, (20, lines(view).index("998 ▸ grep unpack 3 matches")))
        assert "│ a.py:2: unpack" in screen(view)
        await pilot.mouse_down(view, (79, 10))
        await until(pilot, lambda: "step 530." in screen(view))
        await pilot.hover(view, (50, 0))
        await until(pilot, lambda: "step 0." in screen(view))
        await pilot.mouse_up(view, (50, 0))
        assert not pilot.app.screen.get_selected_text()


async def test_every_theme_and_a_tiny_size_can_be_drawn():
    async with showing(Log(audit())) as (view, pilot):
        await view.find("tarfile")
        colours = set()
        for theme in ("textual-dark", "textual-light", "ansi-dark"):
            pilot.app.theme = theme
            await pilot.pause()
            colours.add(next(s.style.color for s in view.render_line(0) if "›" in s.text))
        assert len(colours) == 3
        for size in ((9, 3), (1, 2)):
            await pilot.resize_terminal(*size)
            view.page_up()
            assert {strip.cell_length for strip in view.render_lines(view.size.region)} == {size[0]}


async def test_any_order_of_actions_leaves_a_whole_frame():
    chance = random.Random(7)
    long = reply("paragraph\n\n" * 40, thinking="thought\n" * 40)
    log = Log([*audit(), long, reply(), note("topic", "A note", "line\n" * 30)] * 200)
    async with showing(log, (50, 13), marks={-1: "start", 7: "branch"}) as (view, _):
        actions = [
            lambda: view.action_move(chance.choice((-1, 1))),
            lambda: view.action_page(chance.choice((-1, 1))),
            lambda: view.action_edge(chance.choice((-1, 1))),
            view.action_toggle_step,
            lambda: view.jump(chance.randrange(-5, log.length + 5)),
            lambda: view.find(chance.choice(("thought", "unpack", "line")), again=chance.random() < 0.7),
            view.clear_find,
            lambda: view.append(log.add(chance.choice(log.entries))),
            lambda: view.stream(chance.choice(("text", "thinking", "tool")), "word\n\n"),
            lambda: view.notice("notice"),
            view.clear_live,
        ]
        for _ in range(600):
            if pending := chance.choice(actions)():
                await pending
            positions = [line.at for line in view._lines]
            assert len(positions) in (11, 12) and positions == sorted(set(positions))
            assert len(lines(view)) == 12


async def test_without_colour_the_cursor_and_a_selection_still_show(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    async with showing(Log(audit())) as (view, pilot):
        await pilot.double_click(view, (8, 0))
        assert lines(view)[0].startswith("▌ 0")
        assert [segment.text for segment in view.render_line(0) if segment.style.reverse] == ["check"]
