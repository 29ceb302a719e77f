"""Short names for the common CWE entries, so that a reader need not know them by number."""

import re

_CWE = re.compile(r"CWE-([1-9][0-9]{0,4})")
_NAMES = {
    20: "Improper input validation",
    22: "Path traversal",
    23: "Relative path traversal",
    59: "Link following",
    73: "External control of a file name",
    77: "Command injection",
    78: "OS command injection",
    79: "Cross-site scripting",
    88: "Argument injection",
    89: "SQL injection",
    94: "Code injection",
    95: "Eval injection",
    117: "Log injection",
    119: "Memory access out of bounds",
    120: "Buffer overflow",
    125: "Out-of-bounds read",
    190: "Integer overflow",
    200: "Exposure of sensitive information",
    269: "Improper privilege management",
    284: "Improper access control",
    287: "Improper authentication",
    295: "Improper certificate validation",
    306: "Missing authentication",
    319: "Cleartext transmission",
    327: "Broken or risky cryptography",
    330: "Insufficient randomness",
    347: "Improper signature verification",
    352: "Cross-site request forgery",
    362: "Race condition",
    367: "Time-of-check to time-of-use race",
    377: "Insecure temporary file",
    400: "Uncontrolled resource consumption",
    409: "Decompression bomb",
    416: "Use after free",
    434: "Unrestricted file upload",
    476: "Null pointer dereference",
    494: "Download of code without an integrity check",
    502: "Deserialisation of untrusted data",
    532: "Sensitive information in a log",
    601: "Open redirect",
    611: "XML external entity",
    639: "Authorisation bypass through a user-controlled key",
    732: "Incorrect permissions",
    770: "Allocation without limits",
    787: "Out-of-bounds write",
    798: "Hard-coded credentials",
    862: "Missing authorisation",
    863: "Incorrect authorisation",
    918: "Server-side request forgery",
    1321: "Prototype pollution",
    1333: "Inefficient regular expression",
    1336: "Template injection",
}


def cwe_number(cwe: str) -> int:
    """Return 0 for a malformed id."""
    return int(match[1]) if (match := _CWE.fullmatch(cwe)) else 0


def cwe_title(cwe: str) -> str:
    """`Path traversal (CWE-22)`, or the id alone."""
    return f"{name} ({cwe})" if (name := _NAMES.get(cwe_number(cwe))) else cwe
