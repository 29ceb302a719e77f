"""`python -m tests.pictures_tree`: grows a tree four deep in the real app, and writes the manual's picture."""

import asyncio
import os
import re
from pathlib import Path

from locac_tui.core.usage import Usage
from tests.support.api import ApiServer, call, reply
from tests.support.app import on_screen
from tests.support.audits import SAMPLE, Audits, sql_finding, tar_finding, upload_evidence, write_files
from tests.support.isolation import isolated

PICTURE = Path(__file__).parents[1] / "docs" / "tree.svg"


def said(*blocks):
    return reply(*blocks, usage=Usage(400, 9_000, 60_000, 1_500))


async def grow(audits):
    """A root, three attempts at its second prompt, and a line of forks below one of them. Returns them by name."""
    root = await audits.new()
    read = call("read_file", path="unpack.py")
    await audits.run(
        root, said(read), said("`upload` hands an archive to `unpack`."), prompt="map the routes"
    )
    step, ask = root.length - 1, "look for flaws"
    await audits.run(root, said(tar_finding()), said("One flaw, in the unpacker."), prompt=ask)
    made = {"root": root}

    async def branch(name, parent, prompt, *turns, at=None):
        made[name] = fork = await audits.fork(made[parent], made[parent].length - 1 if at is None else at)
        await audits.run(fork, *turns, prompt=prompt)

    both = said("Both routes take input from the request.", tar_finding(), sql_finding())
    await branch("first", "root", ask, said(tar_finding(severity="medium")), said("One flaw."), at=step)
    await branch(
        "second", "root", ask, both, said("**Two flaws**: a path traversal and an injection."), at=step
    )
    await branch("third", "root", ask, said(sql_finding()), said("The search is injectable."), at=step)
    await branch("child", "second", "trace the upload", said(upload_evidence()), said("It is reachable."))
    plan = call("plan", steps=[{"text": "Read the middleware", "status": "pending"}])
    await branch("aside", "second", "check authentication", said(plan), *[said("I have not begun.")] * 2)
    await branch("grandchild", "child", "try symlinks", said("Links escape too."))
    await branch("cousin", "child", "try absolute names", said("So do absolute names."))
    await branch("deepest", "grandchild", "propose a fix", said('Pass `filter="data"`.'))
    audits.api.script(
        said(call("set_verdict", finding="F1", verdict="unproven", reason="No caller was shown.")),
        said("Unproven."),
    )
    await root.triage.challenge("F1")
    for name, each in made.items():
        if name != "second":
            await each.close()
    return made


async def take(api, target):
    audits = Audits(api, target)
    try:
        async with on_screen((await grow(audits))["second"], (120, 32)) as ui:
            await ui.enter("/tree", "Two flaws", "incomplete", "unproven")
            await ui.until(lambda: not re.search(r" …  +≈", ui.text))
            return await ui.picture()
    finally:
        await audits.close()


if __name__ == "__main__":
    with isolated() as folder, ApiServer() as server:
        os.environ.update(server.env)
        PICTURE.write_text(asyncio.run(take(server, write_files(folder / "shop", SAMPLE))))
