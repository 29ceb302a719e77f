"""Outlines of a short sample in each language, of real source, and of text that is made to break the parser."""

import ast
import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from locac_tui.target.outlines import outline as outlines
from locac_tui.target.outlines.outline import Definition, outline_of, outlines_of

# Each sample is followed by its outline.
SAMPLES = {
    "a.py": """\
class A:
    @property
    async def f(self):
        def inner(): pass
        return "def no(): pass"
---
1-5 class A; 2-5 method A.f; 4-4 function A.f.inner""",
    "a.js": """\
export class A {
  #f() {}
  g = () => 1;
}
const h = wrap(async (req) => {});
const names = users.map((user) => user.name);
A.prototype.i = function () {};
app.post("/login", guard, (req, res) => {
  res.end();
});
module.exports = { j() {}, k: () => 1 };
export default function () {}
---
1-4 class A; 2-2 method A.#f; 3-3 method A.g; 5-5 function h; 7-7 function A.i; 8-10 callback app.post("/login"); \
11-11 object module.exports; 11-11 method module.exports.j; 11-11 method module.exports.k; 12-12 function default""",
    "a.ts": """\
@Controller()
export class A<T> {
  @Get(":id")
  find(id: string): T { return <T>id; }
}
namespace N { export interface I { f(): void } }
type U = A<1>;
---
1-5 class A; 3-4 method A.find; 6-6 namespace N; 6-6 interface N.I; 6-6 method N.I.f; 7-7 type U""",
    "a.tsx": """\
export const Page = ({ html }: Props) => (
  <div dangerouslySetInnerHTML={{ __html: html }} />
);
---
1-3 function Page""",
    "a.go": """\
package a
type S[T any] struct{}
func (s *S[T]) Get() {}
func main() {
	http.HandleFunc("/", func(w W, r *R) {})
}
---
2-2 struct S; 3-3 method S.Get; 4-6 function main; 5-5 callback main.http.HandleFunc("/")""",
    "A.java": """\
class A {
  A() {}
  @Override
  public <T> void f(T t) {}
  record R(int x) {}
}
---
1-6 class A; 2-2 constructor A.A; 3-4 method A.f; 5-5 record A.R""",
    "a.c": """\
#define MIN(a, b) a
typedef struct { int x; } point;
struct list *declared(struct list *);
static char *(*pick(int n))(void)
{
}
SYSCALL_DEFINE2(chmod, const char __user *, name,
                umode_t, mode)
{
}
int last(void) {}
---
1-1 macro MIN; 2-2 struct point; 4-6 function pick; 7-10 function SYSCALL_DEFINE2(chmod); 11-11 function last""",
    "a.h": """\
namespace n {
class API_EXPORT A : public B {
  bool operator<(const A &o) { return 1; }
};
template <class T>
T &Box<T>::get() {}
}
TEST(Box, holds) {}
---
1-7 namespace n; 2-4 class n.A; 3-3 method n.A.operator<; 5-6 function n.Box.get; 8-8 function TEST(Box, holds)""",
    "a.rs": """\
#[derive(Debug)]
/// A box.
struct S<T>(T);
impl<T> fmt::Display for S<T> {
    fn fmt(&self) {}
}
impl<'a> Read for &'a mut S<u8> { fn read() {} }
mod elsewhere;
---
1-3 struct S; 4-6 impl S; 5-5 method S.fmt; 7-7 impl S; 7-7 method S.read""",
    "a.php": """\
<p>function no() {}</p><?php
namespace App;
class A {
  #[Route("/")]
  public function f() {}
}
Route::get('/x', function () {});
---
3-6 class A; 4-5 method A.f; 7-7 callback get('/x')""",
    "a.rb": """\
module M
  class A::B < C
    def self.f; end
    def ok?
    end
  end
end
get '/x' do
end
---
1-7 module M; 2-6 class M.A.B; 3-3 method M.A.B.f; 4-5 method M.A.B.ok?; 8-9 callback get('/x')""",
    "A.cs": """\
namespace N;
class A {
  [HttpGet]
  public int F() => 1;
  int P { get; set; }
  public static A operator +(A a, A b) => a;
}
---
2-7 class A; 3-4 method A.F; 5-5 property A.P; 6-6 method A.operator +""",
    "bin/tool": "#!/usr/bin/env python3\ndef main(): pass\n---\n2-2 function main",
}
# For real source: its files, and the lines on which a function plainly starts, as an indent and a name.
_JAVA_LIKE = r"([ \t]+)(?:public|private|protected) [\w<>\[\], ]+ (\w+)\([^;=\n]*\)[\w ,]*\s*\{\s*$"
_SCRIPT = r"( *)(?:export )?(?:async )?function (\w+)\(.*\{$"
REAL = {
    "c": ("*.c", r"()(\w+)\(.*\)\n\{$"),
    "cpp": ("*.cc", r"( *)(?:inline )?[\w:]+ (\w+)\(.*\) \{$"),
    "csharp": ("*.cs", _JAVA_LIKE),
    "go": ("*.go", r"()func (?:\(.*?\) )?(\w+)\(.*\{$"),
    "java": ("*.java", _JAVA_LIKE),
    "javascript": ("*.js", _SCRIPT),
    "php": ("*.php", r"( *)(?:\w+ )*function (\w+)\(.*\)\n *\{$"),
    "ruby": ("*.rb", r"( *)def (?:self\.)?(\w++[?!=]?)(?!\.)[^;\n]*(?<! end)$"),
    "rust": ("*.rs", r"( *)(?:pub\S* )?(?:const |unsafe )*fn (\w+).*\{$"),
    "tsx": ("src/*.tsx", r"()export const (\w+) = \((?:\{|.*=> \{)$"),
    "typescript": ("src/*.ts", _SCRIPT),
}


def shown(outline):
    return "; ".join(f"{each.first}-{each.last} {each.kind} {each.name}" for each in outline.definitions)


def real_sources(language, glob):
    folder = Path(os.environ.get("LOCAC_TEST_SOURCES", "/nonexistent"), language)
    if not folder.is_dir():
        pytest.skip("run `bash .ci/sources FOLDER`, and name the folder in LOCAC_TEST_SOURCES")
    return {str(path): path.read_text(errors="replace") for path in sorted(folder.rglob(glob))}


@pytest.fixture
def children(monkeypatch):
    started, start = [], asyncio.create_subprocess_exec

    async def record(*arguments, **options):
        started.append(await start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", record)
    monkeypatch.setattr(outlines, "_cache", outlines._Cache())
    return started


async def test_each_language_is_outlined_by_one_child_and_then_from_the_cache(children):
    samples = {path: sample.split("---\n") for path, sample in SAMPLES.items()}
    for ending in ("\n", "\r\n", "\r"):
        found = await outlines_of(
            (f"{len(ending)}/{path}", text.replace("\n", ending)) for path, (text, _) in samples.items()
        )
        assert list(map(shown, found)) == [expected for _, expected in samples.values()]
        assert not any(each.partial or each.absent for each in found)
    assert len(children) == 1 and children[0].returncode is not None


@pytest.mark.parametrize("language", REAL)
async def test_real_functions_start_and_end_where_their_indentation_says(language):
    glob, start = REAL[language]
    sources, checked = real_sources(language, glob), 0
    for (path, text), outline in zip(sources.items(), await outlines_of(sources.items()), strict=True):
        assert not outline.absent, path
        for match in re.finditer(f"^{start}", text, re.MULTILINE):
            indent = match[1].expandtabs(4)
            line = text.count("\n", 0, match.start()) + 1
            after = enumerate(text.expandtabs(4).split("\n")[line:], line + 1)
            last = next(
                number for number, row in after if re.match(rf"{indent}(?:\}}[;,)]*|end)\s*(?://.*)?$", row)
            )
            found = outline.enclosing(line)
            assert found and (found.name.rpartition(".")[2], found.last) == (match[2], last), (path, line)
            checked += 1
    assert checked >= 4


async def test_real_python_is_outlined_as_python_itself_reads_it():
    for path, text in real_sources("python", "bottle.py").items():
        kinds = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
        nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, kinds)]
        expected = {(node.name, [*node.decorator_list, node][0].lineno, node.end_lineno) for node in nodes}
        found = (await outline_of(path, text)).definitions
        assert {(each.name.rpartition(".")[2], each.first, each.last) for each in found} == expected
    assert len(expected) > 300


async def test_a_line_is_inside_the_innermost_definition_that_has_it_alone():
    outline = await outline_of(
        "a.js", "class A {\n f() {\n }\n g() {} h() {}\n}\n\nfunction i() {} function j() {}"
    )
    names = [each and each.name for each in map(outline.enclosing, range(1, 9))]
    assert names == ["A", "A.f", "A.f", "A", "A", None, None, None]
    assert outline.named("A::f") == outline.named(" f() ") == [Definition("A.f", "method", 2, 3, 1)]


async def test_a_file_that_breaks_the_parser_costs_only_its_own_outline(children, monkeypatch):
    monkeypatch.setattr(outlines, "MAX_SECONDS", 0.4)
    sources = {
        "deep.py": "".join(f"{' ' * depth}if a:\n" for depth in range(600)) + " " * 600 + "'x'\n",
        "slow.js": "f(a);" * 1_500_000,
        "large.py": "#" * (outlines.MAX_CHARS + 1),
        "a.kt": "fun f() {}",
        "broken.py": "def f(): pass\n\udc80\0 ) (",
        "chain.js": "function f() { a" + ".b()" * 10_000 + " }",
    }
    found = await outlines_of(sources.items())
    assert [each.absent for each in found[:4]] == [
        "it crashed the parser",
        "it took the parser too long",
        "it has more than 10,000,000 characters",
        "locac has no parser for Kotlin",
    ]
    assert [(shown(each), each.partial) for each in found[4:]] == [
        ("1-1 function f", True),
        ("1-1 function f", False),
    ]
    assert await outlines_of(sources.items()) == found and len(children) == 3


async def test_when_time_runs_out_the_child_ends_and_nothing_false_is_cached(children):
    sources = [("a.js", "f(a);" * 1_500_000), ("a.py", "def f(): pass")]
    assert [each.absent for each in await outlines_of(sources, timeout_s=0.3)] == ["time ran out"] * 2
    assert all(child.returncode is not None for child in children)
    assert (await outline_of(*sources[1])).definitions


def test_no_parser_is_loaded_into_locac_itself():
    code = (
        "import asyncio, sys; from locac_tui.target.outlines.outline import outline_of;"
        "assert asyncio.run(outline_of('a.go', 'func f() {}')).definitions;"
        "assert not [name for name in sys.modules if name.startswith('tree_sitter')]"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
