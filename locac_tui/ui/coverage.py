"""`/coverage`: the target as a tree, with the share of each part that the project, or this branch, has read."""

import asyncio
import math
from collections import Counter, defaultdict
from collections.abc import Awaitable, Mapping, Sequence
from functools import partial

from msgspec import Struct
from textual import events

from locac_tui.core.brief import scope_in_words
from locac_tui.core.coverage import LAPSED, REASONS, Coverage, percent
from locac_tui.core.errors import LocacError
from locac_tui.core.hand_reviews import BY_HAND, ByHand
from locac_tui.core.text import listing, plural
from locac_tui.sessions.source import Place
from locac_tui.ui.code.commands import visit
from locac_tui.ui.code.links import clicked_text
from locac_tui.ui.render.lines import ACCENT, BLANK, GOOD, WARNING, Line, heading, word
from locac_tui.ui.render.safe import one_line_content
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_BAR = 8
_UNFOLDED_UP_TO = 200  # files; a larger target opens with its folders folded
_NAMED = 40
_SET_ASIDE = "It is set aside as no source, and does not count. A scope that names it brings it back."
_LEFT_OUT = {
    "skipped": "It is on the skip list. The model reads it only if it names the path.",
    "excluded": "The `exclude` setting, or locac's own store: it is never sent to the model.",
    "withheld": "It seems to hold credentials, so it is never sent to the model. `!NAME` in `exclude` admits it.",
    "unreadable": "It is in scope, but binary, too large, closed, or not a regular file. Nobody has read it.",
    **{str(reason): _SET_ASIDE for reason in REASONS},
    "outside": "It is outside the project's scope, and does not count. /brief changes the scope.",
}
_HEADINGS = {
    "outside": "Outside the scope",
    **{str(why): f"{title}, set aside" for why, title in REASONS.items()},
}

_HAND_MARKS = {
    "": ("", ""),
    "reviewed": ("  by hand", GOOD),
    "imported": ("  by hand, imported", WARNING),
    "lapsed": ("  by hand, lapsed", WARNING),
}


class Node(Struct, frozen=True):
    path: str  # a folder's ends with a slash, and the root's is empty
    lines: int = 0
    read: int = 0
    left_out: str = ""
    changed: bool = False
    imported: int = 0
    apart: str = ""  # on a folder in which nothing counts: why not
    by_hand: ByHand = ""

    @property
    def is_folder(self) -> bool:
        return not self.path or self.path.endswith("/")

    @property
    def is_unread(self) -> bool:
        return bool(self.lines) and not self.read

    @property
    def folders(self) -> list[str]:
        """Return the parent folders, from the root down."""
        path = self.path.rstrip("/")
        return (
            ["", *(path[: at + 1] for at, character in enumerate(path) if character == "/")] if path else []
        )


def nodes_of(coverage: Coverage) -> list[Node]:
    """Return the nodes in tree order."""
    nodes = [
        Node(file.path, file.lines, file.read, "", file.changed, file.imported, by_hand=file.by_hand)
        for file in coverage.files
    ]
    for why in ("skipped", "excluded", "withheld", "unreadable", "outside"):
        nodes += [Node(path, left_out=why) for path in getattr(coverage, why)]
    nodes += [Node(file.path, left_out=file.reason) for file in coverage.set_aside]
    lines = Counter({"": 0})
    read = Counter[str]()
    imported = Counter[str]()
    reasons = defaultdict[str, set[str]](set)
    for node in nodes:
        for folder in node.folders:
            lines[folder] += node.lines
            read[folder] += node.read
            imported[folder] += node.imported
            reasons[folder].add(node.left_out)
    for folder in lines:
        apart = _why_apart(reasons[folder])
        nodes.append(Node(folder, lines[folder], read[folder], imported=imported[folder], apart=apart))
    return sorted(nodes, key=lambda node: node.path)


def _why_apart(reasons: set[str]) -> str:
    """Why nothing in a folder counts, given why each of its files does not. It is "" if something does."""
    if not reasons or "" in reasons:
        return ""
    if len(reasons) == 1:
        return min(reasons)
    return "not counted"


Measured = tuple[Coverage, list[Node]]


async def _with_nodes(measuring: Awaitable[Coverage]) -> Measured:
    measured = await measuring
    return measured, await asyncio.to_thread(nodes_of, measured)


class CoverageScreen(Picker[Node]):
    """After a choice, `draft` holds a prompt to audit the marked paths, or the highlighted one."""

    choose = "draft a prompt"
    beside = True

    def __init__(self, screen: Shell, project: Measured) -> None:
        super().__init__("")
        self.draft = ""
        self._source = screen.project.source
        self._visit = partial(visit, screen)
        self._clicked = ""
        self._root = screen.project.locations.target_name
        self._project = project
        self._measure_project = screen.project.coverage
        self._measure_branch = screen.session.coverage
        self._marked: dict[str, Node] = {}
        self._show(project)
        is_large = len(self._tree) > _UNFOLDED_UP_TO
        self._folded = {node.path for node in self._tree[1:] if node.is_folder and (is_large or node.apart)}

    def _show(self, measured: Measured) -> None:
        self._coverage, self._tree = measured
        self._is_project = measured is self._project
        root = self._tree[0]
        title = f"Coverage of {'the project' if self._is_project else 'this session'}: "
        title += f"{percent(root.read, root.lines)} of {plural(root.lines, 'line')}"
        title += " in scope read" if self._coverage.scope else " read"
        if by_hand := sum(file.lines for file in self._coverage.by_hand()):
            title += f" · {percent(by_hand, root.lines)} reviewed by hand"
        title += " (the target is too large to list whole)" if self._coverage.truncated else ""
        self.box.border_title = one_line_content(title, "bold")

    async def matching(self, query: str) -> Sequence[Node]:
        if query:
            return [node for node in self._tree[1:] if matches_filter(query, node.path, _state(node))]
        rows = []
        closed = "\0"
        for node in self._tree:
            if not node.path.startswith(closed):
                rows.append(node)
                closed = node.path if node.path in self._folded else "\0"
        return rows

    def row(self, item: Node, width: int) -> ListRow:
        left = [
            ("✓ " if item.path in self._marked else "  ", f"bold {ACCENT}"),
            (self._indent_of(item), "dim"),
            word(self._name_of(item), _style_of(item)),
            ("  changed" if item.changed else "", WARNING),
            _HAND_MARKS[item.by_hand],
        ]
        return ListRow(left, _figures_of(item))

    def _name_of(self, item: Node) -> str:
        if self.query_text:
            return item.path
        if not item.path:
            return f"{self._root}/"
        return item.path.removeprefix(item.folders[-1])

    def _indent_of(self, item: Node) -> str:
        """It ends with the mark that says whether a folder is folded."""
        indent = "" if self.query_text else "  " * min(len(item.folders), 12)
        if not item.is_folder:
            return f"{indent}  "
        if item.path in self._folded:
            return f"{indent}▸ "
        return f"{indent}▾ "

    async def preview(self, item: Node) -> PaneText:
        lines: list[Line] = [[word(item.path or self._root, "bold")]]
        if item.left_out:
            return [*lines, [(_LEFT_OUT[item.left_out], "")]]
        read = f"{item.read:,} of {plural(item.lines, 'line')} read. "
        lines.append([(read, ""), ("A search hit is not a read.", "dim")])
        if item.path:
            lines += _cautions_on(item)
        else:
            lines += [*self._scope_lines(), *_cautions_on(item), *self._notes_on_the_whole()]
        if item.is_folder:
            lines += self._lists_inside(item)
        return lines

    def _scope_lines(self) -> list[Line]:
        if not self._coverage.scope:
            return []
        lines: list[Line] = [[word(f"Scope: {scope_in_words(self._coverage.scope)}", limit=2_000)]]
        if not self._coverage.files:
            lines.append([("The scope matches no source now. /brief changes it.", WARNING)])
        return lines

    def _notes_on_the_whole(self) -> list[Line]:
        lines: list[Line] = []
        if self._coverage.not_counting:
            lines.append([(f"That is of {self._coverage.whole}{self._coverage.not_counting}.", WARNING)])
        if said := self._coverage.by_hand_in_words:
            lines.append([(said, "")])
        return lines

    def _lists_inside(self, folder: Node) -> list[Line]:
        inside = [node for node in self._tree if node.path.startswith(folder.path)]
        lines: list[Line] = []
        for state, words in BY_HAND.items():
            lines += _named_under(words.capitalize(), [node for node in inside if node.by_hand == state])
        lines += _named_under(LAPSED.capitalize(), [node for node in inside if node.changed])
        if unread := self._unread(folder):
            lines += [BLANK, heading(f"{plural(len(unread), 'file')} not read in full")]
            for node in unread[:_NAMED]:
                lines.append([(f"{node.lines - node.read:>7,}  ", "dim"), word(node.path)])
        for why in _LEFT_OUT:
            title = _HEADINGS.get(why, why.capitalize())
            lines += _named_under(title, [node for node in inside if node.left_out == why])
        return lines

    async def chosen(self, item: Node) -> None:
        paths = []
        for node in self._marked.values() or [item]:
            unread = [each.path for each in self._unread(node)]
            whole = node.left_out == "skipped" or (len(unread) > _NAMED and node.path)
            paths += [node.path] if whole else unread
        if not paths and (item.left_out or item.apart):
            raise LocacError(
                "That is not counted. Name it in the scope with /brief, or in a prompt of your own."
            )
        if not paths:
            raise LocacError("Nothing there is left to read. Choose a file or a folder that is not at 100%.")
        self.draft = (
            f"Audit these, which have not been read in full: {listing(list(dict.fromkeys(paths)), _NAMED)}"
        )
        self.answer(item)

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("ctrl+t", "this session only" if self._is_project else "the project"): self._swap,
            Key("ctrl+o", "open", rare=True): self._open,
            Key("tab", "mark"): self._mark,
            Key("left", "fold", "←→", rare=True): self._fold,
            Key("right", ""): self._unfold,
        }

    async def on_click(self, event: events.Click) -> None:
        """A click on a file's name in the preview opens it."""
        text, column = clicked_text(self, event)
        named = (
            node.path
            for node in self._tree
            if not node.is_folder
            and node.path in text[max(column - len(node.path) + 1, 0) : column + len(node.path)]
        )
        if text and (path := max(named, key=len, default="")):
            self._clicked = path
            await self.press("ctrl+o")

    async def _open(self) -> None:
        """At its first line that no model has read."""
        path = self._clicked or (self.current.path if self.current else "")
        self._clicked = ""
        if Node(path).is_folder:
            raise LocacError("Choose a file to open. → unfolds a folder.")
        marks = await self._source.marks(await self._source.read(path))
        if await self._visit(Place(path, marks.read.find(0) + 1)):
            self.answer(None)
            return
        self._project = await _with_nodes(self._measure_project())  # the auditor may have marked a file
        await self._show_again(self._is_project)

    def _unread(self, within: Node) -> list[Node]:
        """Return the files not fully read in their current form, most unread lines first."""
        nodes = (
            [node for node in self._tree if node.path.startswith(within.path)]
            if within.is_folder
            else [within]
        )
        return sorted(
            (n for n in nodes if not n.is_folder and (n.read < n.lines or n.changed)),
            key=lambda node: node.read - node.lines,
        )

    async def _swap(self) -> None:
        await self._show_again(not self._is_project)

    async def _show_again(self, of_project: bool) -> None:
        path = self.current.path if self.current else ""
        self._show(self._project if of_project else await _with_nodes(self._measure_branch()))
        self._marked = {node.path: node for node in self._tree if node.path in self._marked}
        await self.reload(lambda node: node.path == path)

    async def _mark(self) -> None:
        if (item := self.current) is not None:
            if self._marked.pop(item.path, None) is None:
                self._marked[item.path] = item
            await self.move(1)

    async def _fold(self) -> None:
        if (item := self.current) is not None and item.path:
            folder = item.path if item.is_folder and item.path not in self._folded else item.folders[-1]
            self._folded |= {folder} - {""}
            await self.reload(lambda node: node.path == folder)

    async def _unfold(self) -> None:
        if (item := self.current) is not None:
            self._folded.discard(item.path)
            await self.reload()


def _style_of(node: Node) -> str:
    if node.left_out or node.apart:
        return "dim"
    return f"bold {WARNING}" if node.is_unread else ""


def _figures_of(node: Node) -> Line:
    """Its lines, a bar and the share that was read; or else why it has none."""
    if node.left_out or not node.lines:
        return [(node.left_out or node.apart or "empty", "dim")]
    # It is rounded towards the middle, so that the bar is empty or full only if that is true.
    filled = node.read * _BAR // node.lines
    if node.read * 2 < node.lines:
        filled = math.ceil(node.read * _BAR / node.lines)

    if not node.is_unread:
        share = percent(node.read, node.lines).replace("under ", "<")
    elif node.changed:
        share = "lapsed"
    else:
        share = "unread"
    return [
        (f"{node.lines:,} ", "dim"),
        ("█" * filled, GOOD),
        ("·" * (_BAR - filled), "dim"),
        (f"{share:>7}", _style_of(node)),
    ]


def _cautions_on(node: Node) -> list[Line]:
    lines: list[Line] = []
    if node.imported:
        lines.append([(f"Only imported sessions vouch for {node.imported:,} of them.", WARNING)])
    if node.changed:
        lines.append([(f"It was {LAPSED}. That reading no longer counts.", WARNING)])
    if node.by_hand:
        lines.append([(f"{BY_HAND[node.by_hand].capitalize()}. That is no part of the lines read.", "")])
    return lines


def _named_under(title: str, nodes: Sequence[Node]) -> list[Line]:
    if not nodes:
        return []
    names = listing([node.path for node in nodes], _NAMED)
    return [BLANK, heading(title), [word(names, limit=2_000)]]


def _state(node: Node) -> str:
    """The words by which the filter finds it."""
    if node.left_out:
        return node.left_out
    words = ""
    if node.is_unread:
        words += "unread "
    if node.changed:
        words += "changed lapsed"
    return words + _HAND_MARKS[node.by_hand][0]


async def coverage(screen: Shell, argument: str) -> None:
    with screen.doing("measuring the target"):
        measured = await _with_nodes(screen.project.coverage())
    tree = CoverageScreen(screen, measured)
    if await tree.ask(screen.app):
        screen.prompt.put(tree.draft)
        screen.prompt.focus()
