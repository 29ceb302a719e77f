"""What a look at past work found. The auditor's screen and the model's copy are both drawn from it."""

from collections.abc import Sequence

from msgspec import Struct

from locac_tui.core.search import Hit


class Section(Struct, frozen=True):
    title: str  # empty for the hits of a topic
    hits: Sequence[Hit] = ()
    remarks: Sequence[str] = ()  # facts that no step holds, such as that HEAD has moved
    left_out: int = 0  # how many more hits there are


class Answer(Struct, frozen=True):
    heading: str
    hits: int = 0
    paragraphs: Sequence[str] = ()  # for the model
    sections: Sequence[Section] = ()
    terms: Sequence[str] = ()
    has_more: bool = False

    @property
    def text(self) -> str:
        return "\n\n".join([self.heading, *self.paragraphs])
