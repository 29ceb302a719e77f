"""`/coverage`: the target as a tree, with the share of each part that was really read."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence

from msgspec import Struct

from locac_tui.domain.coverage import Coverage, percent
from locac_tui.domain.errors import LocacError
from locac_tui.domain.text import listing, plural
from locac_tui.ui.render.lines import ACCENT, BLANK, GOOD, WARNING, Line, heading, word
from locac_tui.ui.shell import Shell
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, Picker, matches_filter
from locac_tui.ui.widgets.sheet import ListRow, PaneText

_BAR = 8
_UNFOLDED_UP_TO = 200  # files; a larger target opens with its folders folded
_NAMED = 40
_LEFT_OUT = {
    "skipped": "It is on the skip list. The model reads it only if it names the path.",
    "excluded": "The `exclude` setting, or locac's own store: it is never sent to the model.",
    "unreadable": "It is binary, too large, closed, or not a regular file.",
}


class Node(Struct, frozen=True):
    path: str  # a folder's ends with a slash, and the root's is empty
    lines: int = 0
    read: int = 0
    left_out: str = ""
    changed: bool = False

    @property
    def is_folder(self) -> bool:
        return not self.path or self.path.endswith("/")

    @property
    def folders(self) -> list[str]:
        """Return the parent folders, from the root down."""
        path = self.path.rstrip("/")
        return (
            ["", *(path[: at + 1] for at, character in enumerate(path) if character == "/")] if path else []
        )


def nodes_of(coverage: Coverage) -> list[Node]:
    """Return the nodes in tree order."""
    nodes = [Node(file.path, file.lines, file.read, changed=file.changed) for file in coverage.files]
    nodes += [Node(path, left_out=why) for why in _LEFT_OUT for path in getattr(coverage, why)]
    lines, read = Counter({"": 0}), Counter[str]()
    for node in nodes:
        for folder in node.folders:
            lines[folder] += node.lines
            read[folder] += node.read
    return sorted(
        [*nodes, *(Node(folder, lines[folder], read[folder]) for folder in lines)], key=lambda node: node.path
    )


class CoverageScreen(Picker[Node]):
    """After a choice, `draft` holds a prompt to audit the marked paths, or the highlighted one."""

    choose = "draft a prompt"
    beside = True

    def __init__(self, name: str, nodes: list[Node], *, truncated: bool) -> None:
        root = nodes[0]
        share = f"{percent(root.read, root.lines)} of {plural(root.lines, 'line')} read"
        super().__init__(
            f"Coverage: {share}" + (" (the target is too large to list whole)" if truncated else "")
        )
        self.draft = ""
        self._root, self._tree = name, nodes
        self._marked: dict[str, Node] = {}
        self._folded = {node.path for node in nodes[1:] if node.is_folder and len(nodes) > _UNFOLDED_UP_TO}

    async def matching(self, query: str) -> Sequence[Node]:
        if query:
            return [node for node in self._tree[1:] if matches_filter(query, node.path, _state(node))]
        rows, closed = [], "\0"
        for node in self._tree:
            if not node.path.startswith(closed):
                rows.append(node)
                closed = node.path if node.path in self._folded else "\0"
        return rows

    def row(self, item: Node, width: int) -> ListRow:
        name = (
            item.path
            if self.query_text
            else item.path.removeprefix(item.folders[-1])
            if item.path
            else f"{self._root}/"
        )
        indent = "" if self.query_text else "  " * min(len(item.folders), 12)
        fold = "  " if not item.is_folder else "▸ " if item.path in self._folded else "▾ "
        unread = _state(item) == "unread"
        style = "dim" if item.left_out else f"bold {WARNING}" if unread else ""
        left = [
            ("✓ " if item.path in self._marked else "  ", f"bold {ACCENT}"),
            (indent + fold, "dim"),
            word(name, style),
            ("  changed" if item.changed else "", WARNING),
        ]
        if item.left_out or not item.lines:
            return ListRow(left, [(item.left_out or "empty", "dim")])
        filled = (
            -(-item.read * _BAR // item.lines)
            if item.read * 2 < item.lines
            else item.read * _BAR // item.lines
        )
        share = "unread" if unread else percent(item.read, item.lines).replace("under ", "<")
        return ListRow(
            left,
            [
                (f"{item.lines:,} ", "dim"),
                ("█" * filled, GOOD),
                ("·" * (_BAR - filled), "dim"),
                (f"{share:>7}", style),
            ],
        )

    async def preview(self, item: Node) -> PaneText:
        lines: list[Line] = [[word(item.path or self._root, "bold")]]
        if item.left_out:
            return [*lines, [(_LEFT_OUT[item.left_out], "")]]
        lines.append(
            [
                (f"{item.read:,} of {plural(item.lines, 'line')} read. ", ""),
                ("A search hit is not a read.", "dim"),
            ]
        )
        if item.changed:
            lines.append([("It has changed since it was read.", WARNING)])
        if item.is_folder:
            inside = [node for node in self._tree if node.path.startswith(item.path)]
            if unread := self._unread(item):
                lines += [BLANK, heading(f"{plural(len(unread), 'file')} not read in full")]
                lines += [
                    [(f"{node.lines - node.read:>7,}  ", "dim"), word(node.path)] for node in unread[:_NAMED]
                ]
            for why in _LEFT_OUT:
                if paths := [node.path for node in inside if node.left_out == why]:
                    lines += [BLANK, heading(why.capitalize()), [word(listing(paths, _NAMED), limit=2_000)]]
        return lines

    async def chosen(self, item: Node) -> None:
        paths = []
        for node in self._marked.values() or [item]:
            unread = [each.path for each in self._unread(node)]
            whole = node.left_out == "skipped" or (len(unread) > _NAMED and node.path)
            paths += [node.path] if whole else unread
        if not paths:
            raise LocacError("Nothing there is left to read. Choose a file or a folder that is not at 100%.")
        self.draft = (
            f"Audit these, which have not been read in full: {listing(list(dict.fromkeys(paths)), _NAMED)}"
        )
        self.answer(item)

    def actions(self) -> Mapping[Key, Action]:
        return {
            Key("tab", "mark"): self._mark,
            Key("left", "fold", "←→"): self._fold,
            Key("right", ""): self._unfold,
        }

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


def _state(node: Node) -> str:
    return node.left_out or ("unread" if node.lines and not node.read else "changed" * node.changed)


async def coverage(screen: Shell, argument: str) -> None:
    session = screen.session
    with screen.doing("measuring the target"):
        measured = await session.coverage()
        nodes = await asyncio.to_thread(nodes_of, measured)
    tree = CoverageScreen(screen.project.locations.target_name, nodes, truncated=measured.truncated)
    if await tree.ask(screen.app):
        screen.prompt.put(tree.draft)
        screen.prompt.focus()
