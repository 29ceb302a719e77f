"""The plan of a scan, with its price. Nothing is sent from here, and only a control key starts it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec.structs import replace

from locac_tui.config.settings import OPTIONS
from locac_tui.core.brief import Briefs
from locac_tui.core.choices import EFFORTS
from locac_tui.core.errors import LocacError
from locac_tui.core.facts import Part
from locac_tui.core.text import clip, plural, short_count
from locac_tui.review.plan import MAX_JOBS, MAX_PASSES, ScanOptions, ScanPlan
from locac_tui.review.plan_notes import notes_on
from locac_tui.review.source import RETEST, Kind
from locac_tui.service.project import Project
from locac_tui.ui.brief import BriefEditor
from locac_tui.ui.render.lines import ACCENT, BAD, BLANK, WARNING, Line, joined, paragraph, word
from locac_tui.ui.scan.headed import HeadedPicker, file_lines, path_lines
from locac_tui.ui.widgets.dialog import Key
from locac_tui.ui.widgets.picker import Action, matches_filter
from locac_tui.ui.widgets.questions import TextQuestion
from locac_tui.ui.widgets.sheet import ListRow, PaneText

Setting = Literal[
    "brief", "jobs", "passes", "challenge", "verify", "full", "max_tokens", "max_cost", "effort"
]
Planner = Callable[[ScanOptions], Awaitable[ScanPlan]]
_MOST = {"jobs": MAX_JOBS, "passes": MAX_PASSES}
_LIMITS = ("max_tokens", "max_cost")
_SETTINGS: Mapping[Setting, tuple[str, str]] = {
    "brief": ("Brief", ""),
    "jobs": (
        "Jobs",
        "How many workers run at once. More are quicker, cost the same, and meet rate limits sooner.",
    ),
    "passes": (
        "Passes",
        "How many times each part is reviewed. A further pass reads the code from the prompt cache, may find what "
        "the first missed, and shows how many agree on each flaw.",
    ),
    "challenge": (
        "Second opinions",
        "Whether each flaw of medium severity or above is challenged afterwards.",
    ),
    "verify": (
        "Verify with tests",
        "Whether a second opinion may run the target's code, in the sandbox, on a copy that is thrown away. A "
        "regression test that shows a flaw is kept with it.",
    ),
    "full": ("Review unchanged files", "Whether files that a like scan has reviewed are paid for again."),
    "max_tokens": ("Budget in tokens", "The most that this scan may use. Enter sets it, such as 5M."),
    "max_cost": ("Budget in dollars", "The most that this scan may cost. Enter sets it, such as 25."),
    "effort": (
        "Effort",
        "How hard the model works, in this session and its workers. A higher effort may find more, and can cost "
        "several times as much. The estimate does not allow for it.",
    ),
}
_RETEST_SETTINGS: Mapping[Setting, tuple[str, str]] = {
    **_SETTINGS,
    "full": (
        "Re-test unchanged flaws",
        "Whether flaws whose code is as it was at their last check are paid for too.",
    ),
}
_SET_ASIDE = (
    "No worker is given these. A generated, minified or vendored file comes back if the scope names it."
)
_TOO_COMMON = (
    "This definition changed after these files were reviewed, but too many mention its name for all to be due. "
    "To review them, choose Review unchanged files."
)
_DRAFT = (
    "A model or an import drafted this. Workers get it as data. Enter edits it, and saving makes it yours."
)
_SURVEY = (
    "The project has no brief, so one session first looks over the target and drafts it. The estimate includes "
    "that. You then see this plan again, with the draft, before any worker starts.\n\n"
    "Enter writes your own instead. ←→ scans with none."
)


class Row(NamedTuple):
    name: str
    about: str
    subject: Setting | Part | Sequence[str]  # the last are paths
    style: str = ""
    advice: str = ""  # It stands above the paths.


class PlanScreen(HeadedPicker[Row]):
    """Returns a row if the auditor goes ahead with `plan`."""

    def __init__(self, project: Project, plan: ScanPlan, briefs: Briefs, planner: Planner) -> None:
        super().__init__(plan.source.title(plan.options.focus))
        self.plan = plan
        self.effort: str | None = None
        self._briefs = briefs
        self._project = project
        self._planner = planner
        self.show_head(_summary(plan))

    async def matching(self, query: str) -> Sequence[Row]:
        return [row for row in self._rows() if not query or matches_filter(query, row.name, *_paths(row))]

    def row(self, item: Row, width: int) -> ListRow:
        return ListRow([word(item.name, item.style)], [word(item.about, ACCENT if _setting(item) else "dim")])

    async def preview(self, item: Row) -> PaneText:
        subject = item.subject
        kind = self.plan.kind
        if isinstance(subject, Part):
            size = f"{item.about}, about {short_count(subject.tokens)} tokens"
            lines: list[Line] = [[word(item.name, "bold")], [(size, "dim")]]
            if item.advice:
                lines += paragraph(item.advice, WARNING)
            return [*lines, *file_lines(subject, kind)]
        if setting := _setting(item):
            return self._brief_lines() if setting == "brief" else paragraph(_settings_of(kind)[setting][1])
        if subject == "dependencies":
            return paragraph(self.plan.dependency_advice)
        advice = _SET_ASIDE if kind.has_scope else "No worker is given these."
        if item.style == BAD:
            advice = f"The {kind.job} will be incomplete. {kind.obstacle_advice}".strip()
        return [*paragraph(item.advice or advice, "dim"), *path_lines(subject)]

    async def chosen(self, item: Row) -> None:
        setting = _setting(item)
        options = self.plan.options
        if setting == "brief":
            if await BriefEditor(self._project, self._briefs).ask(self.app) is not None:
                await self._replan(options)
        elif setting in _MOST:
            question = f"{item.name}, from 1 to {_MOST[setting]}"
            if (typed := await TextQuestion(question).ask(self.app)) is None:
                return
            if not (typed.isascii() and typed.isdigit() and 1 <= int(typed[:9]) <= _MOST[setting]):
                raise LocacError(f"{item.name} must be a whole number from 1 to {_MOST[setting]}.")
            await self._replan(replace(options, **{setting: int(typed)}))
        elif setting in _LIMITS:
            await self._ask_for_limit(setting, item.name)
        elif setting:
            await self._adjust(1)

    async def _ask_for_limit(self, setting: str, name: str) -> None:
        if (typed := await TextQuestion(name).ask(self.app)) is None:
            return
        try:
            limit = OPTIONS[setting].check(typed.strip())
        except ValueError as expected:
            raise LocacError(f"{name} must be {expected}.") from None
        options = replace(self.plan.options, **{setting: limit})
        options.limited(self._project.settings.new_budget()).require_price(self.plan.model)
        await self._replan(options)

    async def _drop_or_restore(self) -> None:
        if not (self.current and isinstance(part := self.current.subject, Part)):
            raise LocacError(
                f"Move to a {self.plan.kind.part} first. ctrl+x then drops it, or brings it back."
            )
        options = self.plan.options
        dropped = tuple(each for each in options.dropped if each != part)
        if part not in options.dropped:
            dropped = (*dropped, part)
        await self._replan(replace(options, dropped=dropped))

    def actions(self) -> Mapping[Key, Action]:
        start = "run the survey" if self.plan.needs_survey else "start" if self.plan.parts else "sum up"
        actions: dict[Key, Action] = {
            Key("ctrl+y", start): self._start,
            Key("right", "change", "←→"): partial(self._adjust, 1),
            Key("left", ""): partial(self._adjust, -1),
        }
        if self.plan.kind.has_scope:
            actions[Key("ctrl+x", "drop")] = self._drop_or_restore
        return actions

    def keys(self) -> Sequence[Key]:
        own = (key for key in self.actions() if key.does)
        return [*own, Key("enter", "edit"), Key("shift+down", "preview", "shift+↑↓"), Key("escape", "cancel")]

    async def _start(self) -> None:
        self.answer(self._rows()[0])

    async def _adjust(self, step: int) -> None:
        setting = _setting(self.current) if self.current else None
        options = self.plan.options
        if setting in _MOST:
            count = max(min(getattr(options, setting) + step, _MOST[setting]), 1)
            await self._replan(replace(options, **{setting: count}))
        elif setting == "verify":
            await self._replan(replace(options, verify=not options.verify, challenge=True))
        elif setting == "challenge":
            await self._replan(replace(options, verify=False, challenge=not options.challenge))
        elif setting == "effort":
            levels = [None, *EFFORTS]
            self.effort = levels[(levels.index(self.effort) + step) % len(levels)]
            await self.reload()
        elif setting in _LIMITS:
            await self._ask_for_limit(setting, _SETTINGS[setting][0])
        elif setting:
            name = "survey" if setting == "brief" else setting
            await self._replan(replace(options, **{name: not getattr(options, name)}))

    async def _replan(self, options: ScanOptions) -> None:
        if (
            options != self.plan.options
            and replace(options, jobs=self.plan.options.jobs) == self.plan.options
        ):
            self.plan = replace(self.plan, options=options)  # neither the parts nor the price depend on it
        else:
            self.plan = await self._planner(options)
            self._briefs = await self._project.brief()
        self.show_head(_summary(self.plan))
        await self.reload()

    def _rows(self) -> list[Row]:
        plan = self.plan
        options = self.plan.options
        briefs = self._briefs
        brief = "yours" if briefs.saved.text else "a draft: read it" if briefs.draft else "none"
        budget = options.limited(self._project.settings.new_budget())
        values = {
            "brief": "a survey drafts it" if plan.needs_survey else brief,
            "jobs": str(options.jobs),
            "passes": str(options.passes),
            "challenge": "yes" if options.challenge else "no",
            "verify": "yes" if options.verify else "no",
            "full": "yes" if options.full else "no",
            "max_tokens": short_count(budget.tokens),
            "max_cost": f"${budget.max_cost:,.2f}" if budget.max_cost else "no limit",
            "effort": self.effort or "the model's own",
        }
        settings = _settings_of(plan.kind)
        rows = [Row(name, values[setting], setting, "bold") for setting, (name, _) in settings.items()]
        rows = [row for row in rows if row.subject in plan.kind.settings]
        if plan.dependency_advice:
            rows.append(Row("Dependencies", "no source to read", "dependencies", WARNING))
        if gaps := [f"{gap.what}: {gap.why}" for gap in plan.obstacles]:
            rows.append(Row("Cannot be reviewed", f"{len(gaps):,}", gaps, BAD))
        rows += [
            Row(f"In no {plan.kind.part}: {heading}", f"{len(paths):,}", paths, WARNING)
            for heading, paths in plan.not_reviewed.items()
        ]
        for name, paths in plan.too_common.items():
            title = f"Left out: mentions of {clip(name, 60)}"
            rows.append(Row(title, f"{len(paths):,}", paths, WARNING, _TOO_COMMON))
        for number, part in enumerate(plan.parts, 1):
            rows.append(
                Row(f"{plan.kind.part_named(number)}: {part.name}", plan.kind.amount(part.lines), part)
            )
        kind = plan.kind
        dropped = (
            f"No worker is given this. It counts as not {kind.done}, so the {kind.job} will be incomplete."
        )
        for part in options.dropped:
            rows.append(Row(f"Dropped: {part.name}", plan.kind.amount(part.lines), part, WARNING, dropped))
        return rows

    def _brief_lines(self) -> list[Line]:
        saved = self._briefs.saved
        draft = self._briefs.draft
        if saved.text:
            return paragraph(saved.text)
        if draft:
            return [*paragraph(_DRAFT, WARNING), BLANK, *paragraph(draft.text)]
        return paragraph(_SURVEY if self.plan.needs_survey else "Workers get no brief. Enter writes one.")


def _settings_of(kind: Kind) -> Mapping[Setting, tuple[str, str]]:
    """The name and the explanation of each."""
    return _RETEST_SETTINGS if kind is RETEST else _SETTINGS


def _setting(row: Row) -> Setting | None:
    return next((setting for setting in _SETTINGS if setting == row.subject), None)


def _paths(row: Row) -> Sequence[str]:
    subject = row.subject
    if isinstance(subject, Part):
        return [span.path for span in subject.spans]
    return () if isinstance(subject, str) else subject


def _summary(plan: ScanPlan) -> list[Line]:
    estimate = plan.estimate
    lines = paragraph(plan.headline, "bold")
    if plan.parts:
        lines += [
            joined(
                [[("Estimate: ", ""), word(estimate.in_words, f"bold {ACCENT}")], [word(plan.model, "dim")]]
            ),
            *paragraph(f"It assumes that {'; '.join(estimate.assumptions)}.", "dim"),
            *paragraph(estimate.reach_in_words, "" if estimate.reach[0] == 1 else WARNING),
        ]
    notes = notes_on(plan)
    if plan.obstacles:
        notes.append(f"{plural(len(plan.obstacles), 'path')} cannot be reviewed, so it will be incomplete.")
    if plan.stray_leads:
        notes.append(f"{plural(plan.stray_leads, 'lead')} in no file that it reviews will stay unchecked.")
    return [*lines, *(paragraph(" ".join(notes), WARNING, limit=400) if notes else ())]
