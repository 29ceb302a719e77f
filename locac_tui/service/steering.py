"""Ways to steer a session other than a plain prompt: a skill, a look into the past, a compaction."""

from locac_tui.config.skills import Skill
from locac_tui.domain import log
from locac_tui.domain.prompts import HISTORIA_CONTRACT
from locac_tui.domain.text import fence
from locac_tui.historia import MAX_ANSWER, look_up
from locac_tui.service.session import Session


async def add_skill(live: Session, skill: Skill) -> None:
    text = f"The auditor chose this playbook. Use it where it bears on what they ask.\n\n{skill.text}"
    await live.note(log.note("skill", f"Skill: {skill.name}. {skill.description}", text))


async def continue_from_history(live: Session, query: str) -> str:
    """Look up past work, then start a run on it. Returns "", or that nothing was found and nothing spent."""
    window = live.meter.window or live.project.settings.context_window
    answer = await look_up(live.project.repository, query, room=window // 2 if window else MAX_ANSWER)
    if not answer.hits:
        return f"{answer.text} Nothing was sent."
    text = f"{HISTORIA_CONTRACT}\n\n{fence('historia', answer.text)}"
    found = log.note("historia", "historia: " + answer.text.partition("\n")[0], text, open=True)
    await live.send(f"/historia {query}".strip(), attached=found)
    return ""


async def compact(live: Session, focus: str = "") -> None:
    await live.work(lambda: live.agent().compact(focus))
