"""Reports: one document, as a tree of blocks, and a painter for each format.

`gathering.py` collects a `Report` from the logs, and `document.py` words it as the blocks of `blocks.py`.
`markup.py` paints blocks as Markdown, `fragments.py` as HTML, and `ui/findings/painter.py` in the app.
"""
