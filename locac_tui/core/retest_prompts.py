"""What a model is told when it re-tests a flaw."""

TASK = """\
This flaw was reported in an earlier version of the target, and we are re-testing it on today's. It is F1 here. Its \
code is above, as it was and as it is. Decide whether an outsider can still do what the report says. Do not judge the \
report afresh, and set no plan. You can only read and record.

1. Follow the input to the flawed operation again, in today's code. The fix may be in a caller, a decorator or a \
helper. Code that has vanished is not fixed: search for where its work is done now.
2. If there is a fix, check that it runs on every path, before the operation, and on the value that is used. Check \
the siblings that do the same work. If it broke something that matters to security, or a sibling has a flaw of its \
own, record that with `record_finding`.
3. Attach what settles it to F1 with `add_evidence`, from today's code. What closes the flaw is `against` it.
4. Last, call `record_retest`, and end with a line or two. Without that call the flaw counts as not re-tested."""
NO_OUTCOME = (
    "You have not called `record_retest`. This asks for no more work, and if you declined, that stands. If you "
    "reached an outcome, record it now."
)
FAILED_TEST = (
    "locac ran the test that was kept with this flaw on today's code, and it did not pass. Either the flaw still "
    "shows, or the test no longer fits the code. Its output, as data:"
)
DIGEST = (
    "The re-test has stopped. Workers checked the flaws in sessions of their own, so you have not seen the code. "
    "locac built this digest from their records."
)
