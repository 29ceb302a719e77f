"""Whether a flaw counts. Every screen, page, report, tool and exit code has its answer from `standing_of`.

A flaw counts unless something clears it. Each clearing rests on code that locac can check, and lapses with that code.
"""

from collections.abc import Container, Sequence

from msgspec.structs import replace

from locac_tui.core.choices import is_worse
from locac_tui.core.facts import Anchor
from locac_tui.core.opinions import NO_VERDICT, Claim, Opinion, Standing, Unheeded, Voice

# Among equal voices, the ruling that comes first stands. So in doubt, a flaw counts.
_PRECEDENCE = ("confirmed", "unproven", "open", "accepted", "fixed", "refuted", "duplicate")


def standing_of(claims: Sequence[Claim], broken: Container[Anchor]) -> Standing:
    """A flaw has a claim for each place and weakness that was reported. It counts while any of them does.

    `broken` holds the anchors that today's code no longer bears out.
    """
    standings = [_standing_of_claim(claim, broken) for claim in claims]
    counting = [each for each in standings if each.counts]
    cleared = [each for each in standings if not each.counts]
    if not counting:
        return max(cleared, key=lambda each: _weight(each.opinion))

    standing = max(counting, key=lambda each: _weight(each.opinion))
    unheeded = [note for each in counting for note in each.unheeded]
    unheeded += [Unheeded(each.opinion, "it was about other lines or another weakness") for each in cleared]
    standing = replace(standing, unheeded=unheeded)

    # Code that is gone still counts, unless it was only ever on another git branch.
    if all(claim.other_branch for claim in claims):
        return replace(standing, other_branch=claims[0].other_branch)
    return standing


def _standing_of_claim(claim: Claim, broken: Container[Anchor]) -> Standing:
    heeded: list[Opinion] = []
    unheeded: list[Unheeded] = []
    for opinion in sorted(claim.opinions, key=lambda each: each.order):
        problem = _why_it_clears_nothing(opinion, claim, broken) if opinion.would_clear else ""
        is_persons = opinion.voice == Voice.PERSON
        if objection := next((each for each in claim.opinions if each.disputes(opinion)), None):
            why = f"{objection.verdict.judge or 'the auditor'} holds it {objection.ruling}"
            unheeded.append(Unheeded(opinion, why, is_disputed=True))
        elif problem:
            unheeded.append(Unheeded(opinion, problem))
            if is_persons and opinion.ruling != "fixed":
                # What the person had overruled does not come back when their word lapses.
                heeded = [each for each in heeded if each.voice == Voice.PERSON]
        elif is_persons and opinion.ruling == "open":
            # Reopening takes back all that was said, and lets anyone judge afresh.
            heeded = [replace(opinion, voice=Voice.FILE)]
            unheeded = [each for each in unheeded if each.is_disputed]
        elif opinion.ruling == "fixed":
            # A fix disputes nothing, so it follows all that was said but a stronger voice's dismissal.
            heeded = [each for each in heeded if each.would_clear and each.voice > opinion.voice]
            heeded.append(opinion)
        else:
            heeded.append(opinion)

    opinion = max(heeded, key=_weight, default=NO_VERDICT)
    return Standing(opinion, [each for each in unheeded if not opinion.settles(each)])


def _why_it_clears_nothing(opinion: Opinion, claim: Claim, broken: Container[Anchor]) -> str:
    """Returns "" if the opinion does clear the claim."""
    if opinion.voice == Voice.FILE:
        return "it came from an imported file"
    if opinion.ruling == "duplicate":
        return _why_no_duplicate(opinion, claim)
    if opinion.voice < Voice.TEST and opinion.ruling == "fixed":
        return "no test has shown it"
    if opinion.voice < Voice.TEST and not opinion.rests_on:
        return "no checked evidence against the flaw was given"

    for anchor in opinion.rests_on:
        if anchor in broken:
            return anchor.breach

    if opinion.ruling == "fixed":
        return "the flaw was found again" if claim.last_found > opinion.order else ""
    if opinion.verdict.severity and is_worse(claim.severity, opinion.verdict.severity):
        return f"it was judged as {opinion.verdict.severity}, and is now rated {claim.severity}"
    if claim.last_evidence_in_new_code > opinion.order:
        return "the flaw was found again, with evidence in code that has changed since"
    return ""


def _why_no_duplicate(opinion: Opinion, claim: Claim) -> str:
    original = opinion.original
    if original is None:
        return "no other flaw stands for it"
    if is_worse(claim.severity, original.severity):
        return f"{original.id} is rated lower"
    if original.counts:
        return ""
    if original.dismissed_by_a_person and original.in_same_function:
        return ""
    return f"{original.id} no longer counts"


def _weight(opinion: Opinion) -> tuple[Voice, int, int]:
    """A person outranks a test, a test a second opinion, and that the finder."""
    return opinion.voice, -_PRECEDENCE.index(opinion.ruling), opinion.order
