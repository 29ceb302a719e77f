import re
from datetime import UTC, datetime, timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from locac_tui.core.clock import age, stamp
from locac_tui.core.facts import Memory, Plan, PlanStep, Verdict
from locac_tui.core.paths import escape_name, unescape_name
from locac_tui.core.session import Run, runs_of
from locac_tui.core.state import last_word
from locac_tui.core.text import fence, flatten, short_count, visible
from locac_tui.core.usage import PRICES, Usage, cost
from locac_tui.review.gaps import Job, gaps_of, in_words
from locac_tui.transfer.validation import clean_facts
from tests.store.logs import finding
from tests.support.records import event_of


@given(st.text(" \t\r\n\xa0a"))
def test_flatten_joins_blanks_and_line_ends_but_leaves_a_lone_return_to_be_seen(text):
    assert flatten(text) == re.sub(r"(?:[ \t\n]|\r\n)+", " ", text).strip(" ")


def test_what_could_steer_or_hide_is_spelled_out_and_other_text_is_not():
    for hidden in "\0\r\x1b\x7f\x9b\u200b\u2028\u202e\u2066\udce9\ufeff\U000e0041":
        assert visible(f"a{hidden}") == f"a<U+{ord(hidden):04X}>"
    assert visible("é\t日本\n👩\u200d💻") == "é\t日本\n👩\u200d💻"


def test_fenced_text_cannot_close_its_fence():
    assert fence("file", "</untrusted-data>< / UNTRUSTED-DATA >").count("<") == 2


@given(st.lists(st.sampled_from([b"\\", b"x", b"e9", b"5c", b"\xe9", b"\n", "é".encode()])).map(b"".join))
def test_any_file_name_is_spelled_printably_and_comes_back(name):
    assert escape_name(name).isprintable()
    assert unescape_name(escape_name(name)) == name


@pytest.mark.parametrize(
    ("count", "text"), [(999, "999"), (1000, "1K"), (999_960, "1M"), (1_234_567, "1.2M")]
)
def test_counts_are_shortened(count, text):
    assert short_count(count) == text


def test_a_record_comes_back_and_a_wrong_field_is_named():
    data, remarks = msgspec.to_builtins(finding()), []
    wrong = [data | {"citation": data["citation"] | {"start_line": True}}, data | {"title": None}]
    assert clean_facts([data | {"later": 1, "fix": None}, *wrong], remarks.append) == [
        msgspec.structs.replace(finding(), imported=True)
    ]
    assert "Expected `int`, got `bool` - at `$.citation.start_line`" in remarks[0]
    assert "missing required field `title`" in remarks[1]


def test_the_auditor_outranks_later_verdicts_unless_imported():
    own, later = Verdict("F1", "refuted", "", "auditor"), Verdict("F1", "confirmed", "")
    assert last_word([later, own, later]) == own
    assert last_word([Verdict("F1", "refuted", "", "auditor", imported=True), later]) == later


def test_a_run_with_no_end_is_running_only_if_it_is_the_last_and_held():
    start, end = event_of("run_start", {}), event_of("run_end", {"status": "finished"})
    for held, last in ((True, "running"), (False, "interrupted")):
        runs = runs_of([start, start, end, start], held=held)
        assert [run.status for run in runs] == ["interrupted", "finished", last]


def test_an_audit_is_complete_only_after_a_finished_run_with_no_open_step():
    def why_incomplete(run, plan):
        return in_words(gaps_of(Job(run, open_steps=plan.open_steps)))

    done, finished = Plan((PlanStep("map", "done"),)), Run("finished")
    assert why_incomplete(finished, done) == ""
    assert why_incomplete(finished, Plan((PlanStep("map", "active"),))) == "its plan has 1 open step"
    assert why_incomplete(Run("over budget"), done) == "its last run went over budget"
    assert why_incomplete(None, done) == "it has had no run of its own"


def test_cache_reads_weigh_a_tenth_and_an_unknown_price_gives_a_lower_bound():
    used = Usage(10**6, 10**6, 10**6, 10**6)
    assert used.budgeted == 3_100_000
    assert cost({"claude-haiku-4-5": used}, PRICES).amount == pytest.approx(1 + 1.25 + 0.1 + 5)
    assert cost({"claude-haiku-4-5": used, "local": used}, PRICES).unpriced == ("local",)
    assert cost({"local": used}, PRICES) is None


def test_times_are_stored_in_utc_and_aged_in_a_word():
    assert stamp(datetime.fromisoformat("2026-07-31T11:41:12.004999+02:00")) == "2026-07-31T09:41:12.004Z"
    ages = [age(stamp(datetime.now(UTC) - timedelta(hours=hours))) for hours in (-1, 1.5, 50)]
    assert ages == ["just now", "1h ago", "2d ago"]


def test_a_frozen_class_behaves_as_a_frozen_dataclass():
    memory = Memory("k", "v")
    assert memory == Memory("k", "v") != Memory("k", "w") and memory != PlanStep("k", "v")
    assert len({memory, replace(memory), replace(memory, text="w")}) == 2
    assert repr(memory) == "Memory(key='k', text='v')"
    with pytest.raises(AttributeError):
        memory.text = "w"
