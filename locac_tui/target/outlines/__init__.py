"""The definitions in source code. Callers use `outline.py`; tree-sitter is loaded only in `parser.py`, a child."""
