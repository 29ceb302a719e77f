import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locac_tui.domain.errors import LocacError
from locac_tui.tools.registry import TOOLS
from locac_tui.tools.tool import validated_input
from tests.support.api import call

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
        ("read_file", {"file": "a"}, "no argument `file`. The arguments are: path, start_line"),
        ("read_file", {"path": "a", "start_line": True}, "whole number from 1 up"),
        ("plan", {"steps": [{"text": "a", "status": "todo"}]}, "`steps[0].status` must be one of pending"),
    ],
)
def test_a_refusal_says_what_to_change(name, given, said):
    with pytest.raises(LocacError) as refused:
        validated_input(TOOLS[name].schema, given)
    assert said in str(refused.value)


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
    *results, unknown = await audits.calls(await audits.new(), *calls, call("teleport"))
    assert [result.meta["call"] for result in results if "inside locac" in result.text] == []
    assert {result.failed for result in results} == {True, False}
    assert unknown.failed and "The tools are: list_files" in unknown.text
