"""Tells a file's language from its name, or from its first line."""

import re

_ENDINGS = {
    "Python": "py pyw pyi ipynb",
    "JavaScript": "js mjs cjs jsx",
    "TypeScript": "ts mts cts",
    "TSX": "tsx",
    "Go": "go",
    "Java": "java",
    "C": "c h",
    "C++": "cc cpp cxx c++ hh hpp hxx h++ ipp tcc",
    "Rust": "rs",
    "PHP": "php phtml",
    "Ruby": "rb rake gemspec ru",
    "C#": "cs",
    "Assembly": "s asm",
    "CSS": "css scss less",
    "Dart": "dart",
    "Elixir": "ex exs",
    "HTML": "html htm",
    "JSON": "json",
    "Kotlin": "kt kts",
    "Lua": "lua",
    "Markdown": "md",
    "Objective-C": "m mm",
    "Perl": "pl pm",
    "PowerShell": "ps1",
    "reStructuredText": "rst",
    "Scala": "scala",
    "Shell": "sh bash zsh",
    "Solidity": "sol",
    "SQL": "sql",
    "Svelte": "svelte",
    "Swift": "swift",
    "Terraform": "tf",
    "Text": "txt",
    "TOML": "toml",
    "Vue": "vue",
    "XML": "xml",
    "YAML": "yaml yml",
}
_BY_ENDING = {ending: language for language, endings in _ENDINGS.items() for ending in endings.split()}
_INTERPRETERS = {"python": "Python", "node": "JavaScript", "ruby": "Ruby", "php": "PHP"}
_FIRST_LINE = re.compile(r"(?:#!.{0,100}?\b|<\?(?=php))(python|node|ruby|php)")
_CPP_HEADER = re.compile(r"^[ \t]{0,20}(?:namespace\b[\w: ]*\{?$|template ?<|class \w|public:)", re.MULTILINE)


def language_of(path: str, text: str = "") -> str:
    """Its name, or "". With `text`, scripts are known too, and so are the `.h` files that hold C++."""
    _, dot, ending = path.rpartition("/")[2].lower().rpartition(".")
    if dot and ending in _BY_ENDING:
        return "C++" if ending == "h" and _CPP_HEADER.search(text) else _BY_ENDING[ending]
    return _INTERPRETERS[first[1]] if (first := _FIRST_LINE.match(text)) else ""
