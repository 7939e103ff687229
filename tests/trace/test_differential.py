"""A program shows the same with the extension as without it."""

import os
import sys

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from programs import PRELUDE, programs, shows

EXAMPLES = int(os.environ.get("LEAKLINT_EXAMPLES", "60"))


def assert_same(notebook, cells):
    records, variables = [], notebook.shell.user_ns
    start = dict(variables)
    for command in ("unload_ext", "load_ext"):
        notebook.run(f"%{command} leaklint", PRELUDE)
        records.append(shows(notebook, cells))
        variables.clear()
        variables.update(start)
    assert records[1] == records[0]
    assert "fault" not in notebook.shown


@settings(
    max_examples=EXAMPLES,
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(cells=programs())
def test_generated_programs(notebook, cells):
    assert_same(notebook, cells)


def nested(header, depth):
    return "".join(f"{' ' * level}{header}\n" for level in range(depth)) + " " * depth + "see(a)"


CORNERS = {
    "long literal": "print(sum([" + "a + 1, -2, " * 2500 + "]))",
    "long chain": "print(b" + ".copy()" * 200 + ")",
    "long sum": "print(a" + " + a" * 600 + ")",
    "many branches": "if a == 0: pass\n" + "elif a == 2: pass\n" * 300 + "else: see(a)",
    "nested loops": nested("for i in range(1):", 19),
    "too many loops": nested("for i in range(1):", 25),
    "nested else": "".join(f"{' ' * n}while not a: pass\n{' ' * n}else:\n" for n in range(40))
    + " " * 40
    + "see(a)",
    "global in a loop": "def g():\n for i in range(2):\n  global a\n  a = i + 5\ng()",
    "iterator without __iter__": "class It:\n def __next__(self): raise StopIteration\n"
    "class Of:\n def __iter__(self): return It()\nfor i in Of(): pass",
    "method of a metaclass": "class M(type):\n def m(cls, x): return cls, x\n"
    "class C(metaclass=M): pass\nprint(C.m(1))",
    "__getattribute__": "class C:\n def m(self): return 1\n"
    " def __getattribute__(self, name):\n  return (lambda: 2) if name == 'm' else type(self)\n"
    "print(C().m())",
    "function that deletes itself": "class C:\n def m(self):\n  del C.m\n  return see(1)\nC().m()",
    "generator closed by break": "def g():\n try: yield from range(99)\n finally: see('closed')\n"
    "for i in g():\n if i == 80: break\nsee('after')",
    "resize": "x = np.zeros(3)\nx.sum()\nx.resize(5)\n"
    "for n in range(6, 400):\n x.resize(n)\n x[-1] = x.sum() + 1\nprint(x.size)",
    "empty cell within a cell": "get_ipython().run_cell('')\nsee(a + 1)",
    "warning shown once": "warnings.simplefilter('default')\ndef g(): warn(1)\ndef h(): pass\n"
    "g(); h(); b.mean(); g()",
    "error in a loop": "def g():\n while a:\n  see(a)\n  b.nothing\nfor i in b:\n see(i)\n g()",
    "huge range": "for i in range(10**30):\n if i > 20: break",
    "no dimensions": "[i for i in np.array(1)]",
    "await": "import asyncio\nfor i in range(2): see(await asyncio.sleep(0, b.sum()))",
}


@pytest.mark.parametrize("name", CORNERS)
def test_corners(notebook, name):
    assert_same(notebook, [CORNERS[name]])


NEWER_SYNTAX = {
    "type parameters": (
        (3, 12),
        "type Pair[T] = tuple[T, see(a)]\ndef g[T](x: T) -> T: return x + b.sum()\n"
        "print(g(a), Pair.__value__)",
    ),
    "template strings": (
        (3, 14),
        "for part in t'{see(a) + 1!r:>{a + 4}} and {b.sum()=}': print(part)",
    ),
    "deferred annotations": (
        (3, 14),
        "def g(x: see(a + 1)) -> Missing:\n def h(y: see(x)): pass\n return h\n"
        "for i in range(40):\n n: see(i) = a + i\nprint(g(a).__annotations__)",
    ),
    "except without brackets": (
        (3, 14),
        "try: b.nothing\nexcept KeyError, AttributeError: see(a)",
    ),
    "unpacking in comprehensions": (
        (3, 15),
        "print([*range(see(i % 3)) for i in range(90)], {**{i % 7: a + i} for i in range(90)})\n"
        "print({*[a, i] for i in range(4)})\np, q = (*[see(a), i] for i in [2])\n"
        "[*a for i in range(2)]",
    ),
    "lazy imports": (
        (3, 15),
        "lazy import no_such_module\nlazy from math import floor\n"
        "def g(): return floor(a + b.sum()) if a else no_such_module\n"
        "for i in range(40): i or see(g()) if a else no_such_module.x\n"
        "print(type(globals()['no_such_module']))\nno_such_module.x",
    ),
}


@pytest.mark.parametrize("name", NEWER_SYNTAX)
def test_newer_syntax(notebook, name):
    version, source = NEWER_SYNTAX[name]
    if sys.version_info < version:
        pytest.skip("this Python does not have that syntax")
    compile(source, name, "exec")
    assert_same(notebook, [source])
