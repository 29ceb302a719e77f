"""Works out the demo's next move from the messages alone, so that any fork can continue."""

import re
from collections.abc import Sequence

from locac_tui.agent.open_steps import REMINDER
from locac_tui.core import prompts
from locac_tui.core.challenge_prompts import CHALLENGE_TASK
from locac_tui.core.log import NOTE_PREFIX, Entry, ResultEntry
from locac_tui.core.model import Message, user_message
from locac_tui.core.text import listing, one_line
from locac_tui.demo import scenes
from locac_tui.demo.claims import FALSE_ALARM
from locac_tui.demo.scenes import Lost, Move, Scene

_SUMMARISE = prompts.summary_request(0, "").partition(".")[0]
_CHALLENGE = NOTE_PREFIX + CHALLENGE_TASK.partition("{label}")[0]
_HISTORIA = NOTE_PREFIX + prompts.HISTORIA_CONTRACT
_BRIEF = NOTE_PREFIX + prompts.SURVEY_TASK
_PART = prompts.part_request(1, "").partition("1")[0]
_READ_OF_A_PROMPT = 2_000  # characters

_GO_ON = re.compile(r"\W*(please )?(go on|continue|carry on|keep going|(try )?again|retry)\W*(please\W*)?")
_FIX = re.compile(
    r"\W*((please|now|ok|okay|yes|then|can you|could you|go ahead and)\W+)*(fix|patch|repair|mend)\b"
)
_AUDIT = re.compile(
    r"\b(trac(e|ing)|audit|param(eter)?s?|traversal|sql|vulnerab\w+|flaws|inputs?|security review|other routes)\b"
)
_SURVEY = re.compile(r"\b(map|entry points|attack surface)\b")


def next_move(messages: Sequence[Message]) -> Move:
    """Replay the current scene with the results so far, and return its first new move."""
    messages = [part for message in messages for part in _parts(message)]
    if (last := _text(messages[-1])).startswith(_SUMMARISE):
        return Move(_summary(messages, last))
    if last.startswith(NOTE_PREFIX + REMINDER):  # The scene stopped short, and its answer has said why.
        return Move(_text([each for each in messages if each["role"] == "assistant"][-1]))
    asked = [at for at, message in enumerate(messages) if _is_request(message)]
    scene = _scene_for([_text(messages[at]) for at in asked])
    if scene is None:
        return Move(scenes.REPERTOIRE)
    since = messages[asked[-1] + 1 :]
    if any(message["role"] == "assistant" and not Entry(message["content"]).calls for message in since):
        return Move(scenes.REPERTOIRE)  # the scene is over, and what came next only looked like a note
    return _move_after(scene, since)


def _move_after(scene: Scene, since: Sequence[Message]) -> Move:
    try:
        move = next(scene)
        for results in filter(None, map(_results, since)):
            for (tool, _), result in zip(move.calls, results, strict=True):
                if result.failed and not move.may_fail:
                    raise Lost(f"`{tool}` did not succeed: {one_line(result.text).rstrip('.')}")
            move = scene.send(results)
    except StopIteration as ended:
        return Move(ended.value)
    except Lost as lost:
        return Move(f"I stopped short, because {lost}. I am a script, and cannot work around that.")
    return move


def _parts(message: Message) -> list[Message]:
    """A user's message can hold several prompts and notes."""
    if message["role"] != "user" or _results(message):
        return [message]
    return [user_message(block) for block in message["content"]]


def _scene_for(requests: list[str]) -> Scene | None:
    """Pick the scene for a prompt. A request to continue restarts the previous scene."""
    for request in reversed(requests):
        if request.startswith(_CHALLENGE):
            return scenes.second_opinion(request)
        if request.startswith(_HISTORIA):
            return scenes.catch_up(request)
        if request.startswith(_BRIEF):
            return scenes.draft_of_brief()
        if _is_part(request):
            return scenes.review_of_part(request)
        words = one_line(request, _READ_OF_A_PROMPT).lower()
        if _FIX.match(words):
            return scenes.fix(words)
        if _AUDIT.search(words):
            return scenes.audit()
        if re.search(FALSE_ALARM.topic, words):
            return scenes.wrong_turn()
        if _SURVEY.search(words):
            return scenes.survey()
        if not _GO_ON.fullmatch(words):
            break
    return None


def _summary(messages: Sequence[Message], instruction: str) -> str:
    asked = [one_line(_text(each), 100) for each in messages if _is_request(each)]
    calls = [call for message in messages for call in Entry(message["content"]).calls]
    failures = sum(result.failed for message in messages for result in _results(message))
    lines = [
        "A script wrote this summary. The target is paperclip, a notes service with four routes behind a token.",
        "The auditor asked: "
        + listing([f"“{each}”" for each in asked if not each.startswith(NOTE_PREFIX)] or ["nothing"]),
        "Calls made: " + listing(list(dict.fromkeys(call.line for call in calls)) or ["none"], 30) + ".",
        f"Calls that failed or were denied: {failures}.",
    ]
    if focus := instruction.partition("\n\n")[2]:
        lines.append(one_line(focus))
    return "\n".join(lines)


def _is_request(message: Message) -> bool:
    if message["role"] != "user" or _results(message):
        return False
    text = _text(message)
    if text.startswith(_PART):  # it may follow the note that holds the code
        return False
    return (
        not text.startswith(NOTE_PREFIX) or text.startswith((_CHALLENGE, _HISTORIA, _BRIEF)) or _is_part(text)
    )


def _is_part(text: str) -> bool:
    return text.startswith(NOTE_PREFIX) and text.endswith(prompts.WORKER_TASK)


def _results(message: Message) -> list[ResultEntry]:
    return [ResultEntry([block]) for block in message["content"] if block["type"] == "tool_result"]


def _text(message: Message) -> str:
    return "" if _results(message) else Entry(message["content"]).text
