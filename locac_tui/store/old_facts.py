"""Converts the `refusal` facts of earlier releases. It works on plain JSON, so it cannot change with other code."""

from typing import Any


def in_todays_form(kind: str, data: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """An open refusal is a lead. A settled one always follows its open form, so it is the verdict on that."""
    if kind != "refusal":
        return kind, data
    label = data.get("label")
    if became := data.get("recorded_as"):
        return "verdict", {
            "finding": label,
            "ruling": "confirmed",
            "reason": "It was recorded.",
            "became": became,
        }
    if reason := data.get("withdrawn"):
        return "verdict", {"finding": label, "ruling": "refuted", "reason": reason}

    kept = ("label", "reason", "start_line", "description", "quote", "subject", "reminded", "origin")
    weaknesses = str(data.get("cwe") or "").split()
    return "lead", {
        **{name: data[name] for name in kept if name in data},
        "came_from": "refusal",
        "scanner": "the model",
        "rule": "(refused)",
        "message": data.get("title") or "",
        "severity": data.get("severity") or "medium",
        "rated": bool(data.get("severity")),
        "path": data.get("path") or "",
        "located": bool(data.get("path")),
        "cwe": f"CWE-{weaknesses[0]}" if weaknesses else "",
        "details": " ".join(weaknesses),
    }
