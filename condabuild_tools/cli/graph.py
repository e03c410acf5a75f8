"""A plan as a Mermaid flowchart."""

import re
from collections.abc import Sequence

from condabuild_tools.core.job import Job


def mermaid(jobs: Sequence[Job]) -> str:
    """An arrow leads from a job to each that needs it, unless a longer path says as much."""
    drawn = {job.id: job for job in jobs if not job.skip}
    nodes = {job_id: f"job{position}" for position, job_id in enumerate(drawn)}
    lines = ["flowchart LR"]
    for job_id, node in nodes.items():
        label = re.sub(r"[^\w/.=+-]", lambda found: f"#{ord(found[0])};", job_id)
        lines.append(f'  {node}["{label}"]')
    for job in drawn.values():
        implied = {earlier for need in job.needs for earlier in drawn[need].needs}
        lines += [f"  {nodes[need]} --> {nodes[job.id]}" for need in job.needs if need not in implied]
    return "\n".join(lines)
