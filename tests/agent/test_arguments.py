import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.agent.tools.arguments import validated_input
from locac_tui.agent.tools.registry import TOOLS
from locac_tui.core.errors import LocacError
from tests.support.api import call, reply
from tests.support.audits import entries

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["text", "status"]), inner),
    max_leaves=4,
)
TYPES = {"string": str, "integer": int, "boolean": bool, "array": list}
TEXTS = [
    "",
    " ",
    ".",
    "unpack.py",
    "app",
    "\0",
    "\ud800",
    "[",
    "{a,",
    "**/",
    "F1",
    "F0",
    "\\",
    "\n",
    "é" * 299,
]
ODD = [None, True, 0, -1, 1.5, 10**30, "1", [], [None], {}, "x" * 9_000]


@settings(max_examples=100)
@given(st.sampled_from(sorted(TOOLS)), st.data())
def test_arguments_are_refused_in_words_or_have_their_declared_types(name, data):
    schema = TOOLS[name].schema
    values = {key: JSON | st.integers(1, 9) | st.text(max_size=9) for key in schema["properties"]}
    try:
        arguments = validated_input(schema, data.draw(st.fixed_dictionaries({}, optional=values)))
    except LocacError as error:
        assert "must be" in str(error) and len(str(error)) < 300
    else:
        assert set(schema["required"]) <= set(arguments)
        assert all(
            type(value) is TYPES[schema["properties"][key]["type"]] for key, value in arguments.items()
        )


@pytest.mark.parametrize(
    ("name", "given", "said"),
    [
        ("read_file", {}, "`path` must be given"),
        ("read_file", {"name": "a"}, "no argument `name`. The arguments are: path, start_line"),
        ("read_file", {"path": "a", "start_line": True}, "whole number from 1 up"),
        ("read_file", {"path": "a", "start_line": "8-10"}, "whole number from 1 up"),
        ("read_file", {"path": "a", "start_line": -5}, "whole number from 1 up"),
        ("read_file", {"path": "a", "file": "b"}, "no argument `file`"),
        ("add_evidence", {"finding": "F1", "note": "n", "against": "maybe"}, "true or false"),
        ("plan", {"steps": "[{"}, "must be a list"),
        ("plan", {"steps": [{"text": "a", "status": "todo"}]}, "`steps[0].status` must be one of pending"),
    ],
)
def test_a_refusal_says_what_to_change(name, given, said):
    with pytest.raises(LocacError) as refused:
        validated_input(TOOLS[name].schema, given)
    assert said in str(refused.value)


@pytest.mark.parametrize(
    ("name", "given", "taken"),
    [
        (
            "read_file",
            {"path": "a", "start_line": "8", "end_line": " 9.0"},
            {"path": "a", "start_line": 8, "end_line": 9},
        ),
        ("read_file", {"file_path": "a", "start_line": 0, "end_line": "", "why": ""}, {"path": "a"}),
        ("historia", {"query": 2026, "field": "", "limit": 0}, {"query": "2026"}),
        ("withdraw", {"finding": "R1", "reason": "r", "evidence": None}, {"finding": "R1", "reason": "r"}),
        (
            "update_finding",
            {"finding": "F1", "severity": "High ", "cwe": 22},
            {"finding": "F1", "severity": "high", "cwe": "22"},
        ),
        (
            "add_evidence",
            {"finding": "F1", "note": "n", "against": "false"},
            {"finding": "F1", "note": "n", "against": False},
        ),
        (
            "plan",
            {"steps": '[{"text": "a", "status": "in_progress"}]'},
            {"steps": [{"text": "a", "status": "active"}]},
        ),
    ],
)
def test_an_argument_whose_meaning_is_plain_is_taken(name, given, taken):
    assert validated_input(TOOLS[name].schema, given) == taken


async def test_a_filled_in_argument_loses_no_note(audits):
    *_, notes, all_facts, fact = await audits.calls(
        await audits.new(),
        call("scratchpad", text="check the zip path"),
        call("memory", key="auth", text="a token"),
        call("scratchpad", text=""),
        call("memory", key="", text=""),
        call("memory", key="auth", text=""),
    )
    assert "check the zip path" in notes.text and "a token" in all_facts.text and "a token" in fact.text


async def test_no_arguments_make_a_tool_crash_or_the_session_unsendable(audits):
    chance = random.Random(2)

    def value(schema):
        if chance.random() < 0.1:
            return chance.choice(ODD)
        plausible = {"string": TEXTS, "integer": [1, 2, 8, 10**9], "boolean": [True], "array": [[]]}
        return chance.choice(schema.get("enum") or plausible[schema["type"]])

    calls = [
        call(
            name,
            **{
                key: value(schema)
                for key, schema in tool.schema["properties"].items()
                if chance.random() < 0.9
            },
        )
        for name, tool in TOOLS.items()
        for _ in range(15)
    ]
    live = await audits.new()
    assert (
        await audits.run(live, reply(*calls, call("teleport")), "Done.", "Still done.")
    ).status == "finished"
    *results, unknown = await entries(live, "result")
    assert [result.meta["call"] for result in results if "inside locac" in result.text] == []
    assert {result.failed for result in results} == {True, False}
    assert unknown.failed and "The tools are: list_files" in unknown.text
