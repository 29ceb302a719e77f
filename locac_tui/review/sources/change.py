"""The pieces of a change are its hunks. A span counts a changed file's rows, and not its lines."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence

from locac_tui.core import log
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Assigned, ChangedFile, Covered, Fact, Gap, Part, Read, Review, Shown, Span
from locac_tui.core.log import NoteEntry
from locac_tui.core.text import clip, fence, listing
from locac_tui.git.change import Comparison, compare_with
from locac_tui.git.change_text import gap_sentences, opening_text, size_of, span_of
from locac_tui.git.hunks import FileHunks, hunks_of, review_of
from locac_tui.git.pieces import Piece, pieces
from locac_tui.review.parts import name_of, source_tokens
from locac_tui.review.source import CHANGE, Cut, Due, Handout, Today, subjects_of
from locac_tui.target.dependencies import dependencies_for_model
from locac_tui.workspace.workspace import Workspace


class ChangeSource:
    def __init__(self, workspace: Workspace, review: Review) -> None:
        self.kind = CHANGE
        self.scope: tuple[str, ...] = ()
        self.command = f"{CHANGE.command} {review.named}"
        self.review = review
        self._workspace = workspace
        self._versions = {file.path: file.version for file in review.files}
        self._files_today: Sequence[ChangedFile] = ()
        self._failure = ""  # Why the latest look could not compare the files.
        self._hunks: list[FileHunks] | None = None
        self._pieces: dict[tuple[Span, ...], Piece] = {}

    def title(self, focus: str) -> str:
        return f"Review of the change since {self.review.named}"

    def opening_note(self) -> NoteEntry:
        headline = f"Review of {size_of(self.review)}, {span_of(self.review)}"
        return log.note("review", headline, opening_text(self.review), [self.review])

    async def today(self) -> Today:
        try:
            now = await review_of(await self._compared(), self.review.named, self._workspace.target.encoding)
        except LocacError as error:
            self._files_today = ()
            self._failure = f"it can no longer be compared. {error}"
            return Today({}, [Gap("the change", self._failure)])
        self._files_today = now.files
        self._failure = ""
        obstacles = [Gap(file.path, file.obstacle) for file in now.files if file.obstacle]
        return Today(subjects_of(now), obstacles, withheld=now.withheld)

    async def whole_tokens(self) -> int:
        return source_tokens(_text_of(await self._hunks_under_review()))

    async def cut(self, due: Sequence[Due], tokens: int, leads: Mapping[str, int]) -> Cut:
        target = self._workspace.target
        target.require_valid_setting()
        due_by_file = defaultdict[tuple[str, str], list[Due]](list)
        for each in due:
            # A file may have been excluded since the review began.
            if not target.hides(each.path):
                due_by_file[each.path, each.version].append(each)

        hunks = []
        shown = []
        for found in await self._hunks_under_review():
            if of_file := due_by_file.pop((found.file.path, found.file.version), None):
                hunks.append(found)
                shown += _rows_not_due(found.file, of_file)

        # Some scripts, such as Chinese, take more tokens for each character.
        text = _text_of(hunks)
        characters = len(text) * tokens // source_tokens(text)
        parts = []
        for piece in await asyncio.to_thread(pieces, hunks, characters, shown):
            self._pieces[piece.spans] = piece
            parts.append(Part(name_of(piece.spans), piece.spans, source_tokens(piece.text)))
        return Cut(parts, [Gap(path, "it changed since the review began") for path, _ in due_by_file])

    def piece_of(self, part: Part) -> Piece:
        return self._pieces[part.spans]

    async def hand_out(self, part: Part, tokens: int) -> Handout | None:
        if any(self._workspace.target.hides(span.path) for span in part.spans):
            return None
        piece = self.piece_of(part)
        sections = [
            opening_text(self.review),
            f"Your piece of the change, as data:\n{fence('change', piece.text)}",
        ]
        paths = [span.path for span in part.spans]
        if dependencies := await asyncio.to_thread(dependencies_for_model, self._workspace.target, paths):
            sections.append(dependencies)
        return Handout(Assigned(part.spans, reads=tuple(piece.reads)), sections)

    def includes(self, span: Span) -> bool:
        return self._versions.get(span.path) == span.version

    def lines_read(self, assigned: Assigned) -> Sequence[Read]:
        return assigned.reads

    def receipts(self, reviews: Sequence[Covered]) -> list[Fact]:
        facts: list[Fact] = []
        for covered in reviews:
            facts += [span.shown for span in covered.spans if self.includes(span)]
            facts += covered.reads
        return list(dict.fromkeys(facts))

    async def gaps(self, due: Sequence[Due], tokens: int) -> list[Gap]:
        if self._failure:
            return [Gap("the change", self._failure)]
        blocked = [file.path for file in self._files_today if file.obstacle]
        paths = {each.path: each.version for each in due}
        for path in blocked:
            paths.pop(path, None)
        waiting = [path for path, version in paths.items() if self._versions.get(path) == version]
        late = [path for path, version in paths.items() if self._versions.get(path) != version]

        gaps = [Gap("the change", why) for why in gap_sentences(self.review, waiting, blocked)]
        if late:
            names = listing([clip(path, 60) for path in late], 3)
            gaps.append(Gap(names, "added or changed since the review began. Review again", tuple(late)))
        return gaps

    async def _compared(self) -> Comparison:
        workspace = self._workspace
        return await asyncio.to_thread(
            lambda: compare_with(workspace.target, self.review.base, workspace.exports())
        )

    async def _hunks_under_review(self) -> list[FileHunks]:
        """A file that was edited since the review began no longer holds the change that the report names."""
        if self._hunks is None:
            files = [each for each in (await self._compared()).files if each.path in self._versions]
            found = await hunks_of(files, self._workspace.target.encoding)
            self._hunks = [each for each in found if each.file.version == self._versions[each.file.path]]
        return self._hunks


def _text_of(change: Sequence[FileHunks]) -> str:
    return "\n".join(row.text for file in change for hunk in file.hunks for row in hunk.rows)


def _rows_not_due(file: ChangedFile, due: Sequence[Due]) -> list[Shown]:
    """`due` is in order."""
    starts = [0, *(each.last for each in due)]
    stops = [*(each.first - 1 for each in due), file.rows]
    between = zip(starts, stops, strict=True)
    return [Shown(file.path, file.version, start, stop) for start, stop in between if start < stop]
