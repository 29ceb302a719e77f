"""The baseline: a bare Textual app with one Input."""

from textual.app import App
from textual.widgets import Input


class Bare(App):
    def compose(self):
        yield Input()


Bare().run()
