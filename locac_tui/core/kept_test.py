"""A regression test that is kept with a flaw, and its limits."""

from msgspec import Struct

MAX_TEST_FILES = 5
MAX_TEST_CHARS = 20_000  # Of all its files together.
TEST_SECONDS = 120


class KeptFile(Struct, frozen=True):
    path: str  # It is relative to the target, and exists only in copies of it.
    content: str


class KeptTest(Struct, frozen=True):
    """It fails while the flaw is there, and passes once that is fixed."""

    command: str
    files: tuple[KeptFile, ...] = ()
    fails_with: str = ""  # Its output has this text when it fails because of the flaw.
