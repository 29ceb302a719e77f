"""For each language, which nodes of its syntax tree are definitions, and what they are called."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_Found = tuple[str, str] | None  # a name and a kind
_Rule = Callable[["Node"], _Found]

BLOCK_END = "\x03"  # in bare text, it follows the last line of an indented block
KEPT_SPACE = "\x02"  # It stands for a space in a literal, which is no layout.

_MAX_NAME_BYTES = 200
_TYPE_ARGUMENTS = re.compile(r"(?<!operator)<[^<>]*>")
_MACRO_HEAD = re.compile(
    rb"^([A-Z][A-Z0-9_]{2,80})\((?!void\b)(\w+(?:, ?\w+(?=\)))?)(?:,[^(){};]{0,500})?\)(?=\s{0,9}\{)", re.M
)
_EXPORT_MACRO = re.compile(rb"\b(class|struct) [A-Z][A-Z0-9_]{2,80} (?!final\b)(?=\w+(?: final)?\s{0,9}[:{])")
_FUNCTIONS = (
    *("arrow_function", "function_expression", "generator_function"),
    *("anonymous_function", "func_literal", "lambda_expression"),
)


class Grammar(NamedTuple):
    module: str
    rules: dict[str, _Rule]
    function: str = "language"
    wrappers: tuple[str, ...] = ()  # a definition right inside one of these starts where that does
    decorators: tuple[str, ...] = ()  # these come before a definition, and belong to it
    closed: tuple[str, ...] = ()  # these hold no definition that is worth the walk
    prepare: Callable[[bytes], bytes] = bytes  # it rewrites the source for the parser, and moves no line


def _text(node: "Node | None") -> str:
    return " ".join(((node and node.text) or b"")[:_MAX_NAME_BYTES].decode(errors="replace").split())


def _dotted(node: "Node | None") -> str:
    """`a::B<T>::c` as `a.B.c`."""
    name = _text(node)
    count = 1
    while count:
        name, count = _TYPE_ARGUMENTS.subn("", name)
    return re.sub(r" ?(?:::|\\) ?", ".", name).lstrip(".")


def _named(kind: str, field: str = "name", needs: str = "") -> _Rule:
    """The name is in `field`. Without the field `needs`, the node only mentions or declares it."""

    def rule(node: "Node") -> _Found:
        name = _dotted(node.child_by_field_name(field))
        return (name.strip("'\""), kind) if name and (not needs or node.child_by_field_name(needs)) else None

    return rule


def _kinds(**kinds: str) -> dict[str, _Rule]:
    return {node: _named(kind) for node, kind in kinds.items()}


def _assigned(name_field: str, value_field: str) -> _Rule:
    """A function, class or object of functions that takes its name from what it is assigned to."""

    def rule(node: "Node") -> _Found:
        name = node.child_by_field_name(name_field)
        value = node.child_by_field_name(value_field)
        if not (name and value) or name.type.endswith("_pattern"):
            return None
        if value.type in _FUNCTIONS or (value.type == "call_expression" and _wraps_function(value)):
            kind = "function"
        elif value.type == "class":
            kind = "class"
        elif value.type == "object" and any(map(_is_method, value.named_children)):
            kind = "object"
        else:
            return None
        return _text(name).strip("'\"").replace(".prototype.", ".").removeprefix("this."), kind

    return rule


def _wraps_function(call: "Node") -> bool:
    """As in `handler = wrap(async () => {…})`, but not `names = users.map(user => …)`."""
    callee = call.child_by_field_name("function")
    arguments = call.child_by_field_name("arguments")
    given = arguments.named_children if arguments else []
    return bool(callee and callee.type == "identifier" and given and given[0].type in _FUNCTIONS)


def _is_method(node: "Node") -> bool:
    value = node.child_by_field_name("value")
    return node.type == "method_definition" or bool(value and value.type in _FUNCTIONS)


def _default_export(node: "Node") -> _Found:
    value = node.child_by_field_name("value")
    if value and value.type in (*_FUNCTIONS, "class"):
        return "default", "class" if value.type == "class" else "function"
    return None


def _callback(call: "Node") -> _Found:
    """A call with a string and then a function, such as `app.get("/login", …)`. Routes have no other name."""
    arguments = call.child_by_field_name("arguments")
    if not arguments or not arguments.named_child_count:
        return None
    label, last = (_unwrapped(arguments.named_children[at]) for at in (0, -1))
    if "string" not in label.type or not (last.type in _FUNCTIONS or call.child_by_field_name("block")):
        return None
    callee = call.child_by_field_name("function")
    name = call.child_by_field_name("method") or call.child_by_field_name("name")
    if callee and callee.end_byte - callee.start_byte > 40:  # a chain of calls
        callee = callee.named_children[-1] if callee.named_child_count else None
    return f"{_text(name or callee)}({_text(label)})", "callback"


def _unwrapped(argument: "Node") -> "Node":
    is_wrapped = argument.type == "argument" and argument.named_child_count
    return argument.named_children[-1] if is_wrapped else argument


def _go_method(node: "Node") -> _Found:
    receiver = re.search(r"(\w+)(?:\[.*\])?[ ,]*\)$", _text(node.child_by_field_name("receiver")))
    name = _text(node.child_by_field_name("name"))
    return f"{receiver[1]}.{name}" if receiver else name, "method"


def _go_type(node: "Node") -> _Found:
    shape = node.child_by_field_name("type")
    kinds = {"struct_type": "struct", "interface_type": "interface"}
    return _named(kinds.get(shape.type if shape else "", "type"))(node)


def _rust_impl(node: "Node") -> _Found:
    subject = node.child_by_field_name("type")
    while subject and subject.type == "reference_type":
        subject = subject.child_by_field_name("type")
    return _dotted(subject), "impl"


def _declared_name(node: "Node") -> str:
    """The name at the heart of a C declarator such as `*(*name(int))[3]`."""
    inner = node.child_by_field_name("declarator")
    while inner and inner.type.endswith("declarator"):
        inner = inner.child_by_field_name("declarator") or next(iter(inner.named_children), None)
    return _dotted(inner).partition("()")[0] if inner and inner.type == "operator_cast" else _dotted(inner)


def _without_macros(source: bytes) -> bytes:
    """The parsers stumble over `class EXPORT Name {` and `SYSCALL_DEFINE3(open, …) {`, which are entry points."""

    def as_function(head: re.Match[bytes]) -> bytes:
        return b"void %s$$%s()%s" % (head[1], re.sub(rb", ?", b"$", head[2]), b"\n" * head[0].count(b"\n"))

    return _EXPORT_MACRO.sub(rb"\1 ", _MACRO_HEAD.sub(as_function, source))


def _c_function(node: "Node") -> _Found:
    name, is_macro, arguments = _declared_name(node).partition("$$")
    if is_macro:
        name = f"{name}({arguments.replace('$', ', ')})"
    return (name, "function") if name else None


def _c_typedef(node: "Node") -> _Found:
    shape = node.child_by_field_name("type")
    if shape and shape.child_by_field_name("body") and (name := _declared_name(node)):
        is_same = name == _text(shape.child_by_field_name("name"))
        return None if is_same else (name, shape.type.removesuffix("_specifier"))
    return None


def _operator(node: "Node") -> _Found:
    return (
        f"operator {_text(node.child_by_field_name('operator') or node.child_by_field_name('type'))}",
        "method",
    )


_JAVASCRIPT = {
    **_kinds(
        function_declaration="function",
        generator_function_declaration="function",
        class_declaration="class",
        method_definition="method",
    ),
    "variable_declarator": _assigned("name", "value"),
    "assignment_expression": _assigned("left", "right"),
    "pair": _assigned("key", "value"),
    "field_definition": _assigned("property", "value"),
    "export_statement": _default_export,
    "call_expression": _callback,
}
_TYPESCRIPT = Grammar(
    "tree_sitter_typescript",
    {
        **_JAVASCRIPT,
        **_kinds(
            abstract_class_declaration="class",
            abstract_method_signature="method",
            method_signature="method",
            function_signature="function",
            interface_declaration="interface",
            enum_declaration="enum",
            type_alias_declaration="type",
            internal_module="namespace",
            module="namespace",
        ),
        "public_field_definition": _assigned("name", "value"),
    },
    "language_typescript",
    wrappers=("export_statement",),
    decorators=("decorator",),
)
_C = {
    "function_definition": _c_function,
    "type_definition": _c_typedef,
    "preproc_function_def": _named("macro"),
    **{f"{kind}_specifier": _named(kind, needs="body") for kind in ("struct", "union", "enum", "class")},
}
_C_CLOSED = ("compound_statement", "initializer_list", "preproc_def", "parameter_list")

GRAMMARS = {
    "Python": Grammar(
        "tree_sitter_python",
        _kinds(function_definition="function", class_definition="class"),
        decorators=("decorator",),
        closed=("expression_statement", "return_statement", "parameters"),
    ),
    "JavaScript": Grammar("tree_sitter_javascript", _JAVASCRIPT, wrappers=("export_statement",)),
    "TypeScript": _TYPESCRIPT,
    "TSX": _TYPESCRIPT._replace(function="language_tsx"),
    "Go": Grammar(
        "tree_sitter_go",
        {
            **_kinds(function_declaration="function", type_alias="type"),
            "method_declaration": _go_method,
            "type_spec": _go_type,
            "call_expression": _callback,
        },
    ),
    "Java": Grammar(
        "tree_sitter_java",
        _kinds(
            class_declaration="class",
            interface_declaration="interface",
            annotation_type_declaration="interface",
            enum_declaration="enum",
            record_declaration="record",
            method_declaration="method",
            constructor_declaration="constructor",
            compact_constructor_declaration="constructor",
        ),
    ),
    "C": Grammar("tree_sitter_c", _C, closed=_C_CLOSED, prepare=_without_macros),
    "C++": Grammar(
        "tree_sitter_cpp",
        {**_C, "namespace_definition": _named("namespace")},
        wrappers=("template_declaration",),
        closed=_C_CLOSED,
        prepare=_without_macros,
    ),
    "Rust": Grammar(
        "tree_sitter_rust",
        {
            **_kinds(
                function_item="function",
                function_signature_item="function",
                struct_item="struct",
                enum_item="enum",
                union_item="union",
                trait_item="trait",
                macro_definition="macro",
            ),
            "mod_item": _named("module", needs="body"),
            "impl_item": _rust_impl,
        },
        decorators=("attribute_item",),
        closed=("token_tree",),
    ),
    "PHP": Grammar(
        "tree_sitter_php",
        {
            **_kinds(
                function_definition="function",
                method_declaration="method",
                class_declaration="class",
                interface_declaration="interface",
                trait_declaration="trait",
                enum_declaration="enum",
            ),
            "namespace_definition": _named("namespace", needs="body"),
            "assignment_expression": _assigned("left", "right"),
            **dict.fromkeys(("member_call_expression", "scoped_call_expression"), _callback),
        },
        "language_php",
    ),
    "Ruby": Grammar(
        "tree_sitter_ruby",
        {
            **_kinds(method="method", singleton_method="method", module="module"),
            "class": _named("class"),
            "call": _callback,
        },
    ),
    "C#": Grammar(
        "tree_sitter_c_sharp",
        {
            **_kinds(
                namespace_declaration="namespace",
                class_declaration="class",
                struct_declaration="struct",
                interface_declaration="interface",
                enum_declaration="enum",
                record_declaration="record",
                method_declaration="method",
                constructor_declaration="constructor",
                destructor_declaration="destructor",
                property_declaration="property",
                local_function_statement="function",
            ),
            "indexer_declaration": lambda _: ("this[]", "property"),
            **dict.fromkeys(("operator_declaration", "conversion_operator_declaration"), _operator),
            "invocation_expression": _callback,
        },
    ),
}
