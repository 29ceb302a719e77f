"""What a plan's reviewers will have to work with: the sandbox, and the source of dependencies."""

import asyncio

from msgspec.structs import replace

from locac_tui.review.plan import ScanPlan
from locac_tui.workspace.workspace import Workspace


async def checked_against(workspace: Workspace, plan: ScanPlan) -> ScanPlan:
    """The plan with its advice on dependencies. One that verifies is refused if there is no sandbox."""
    if plan.options.verify:
        from locac_tui.workspace.on_copy import require_sandbox_to_verify

        await require_sandbox_to_verify(workspace)
    if not plan.parts:
        return plan
    from locac_tui.target.dependencies import advice_on_dependencies

    paths = [span.path for part in plan.parts for span in part.spans]
    advice = await asyncio.to_thread(advice_on_dependencies, workspace.target, paths)
    return replace(plan, dependency_advice=advice)
