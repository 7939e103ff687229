"""Random programs that cover Python's syntax, and a record of all that running one shows."""

import contextlib
import io
import re
import traceback
import warnings

from hypothesis import strategies as st

PRELUDE = """
import warnings
import numpy as np

class Spy:
    '''Tells of everything that is done to it.'''
    def __init__(self, n): print("init", n); self.n = n
    def __repr__(self): return f"Spy({self.n!r})"
    def __bool__(self): print("bool"); return self.n != 0
    def __len__(self): print("len"); return 2
    def __hash__(self): print("hash"); return 1
    def __iter__(self): print("iter"); self.left = 70; return self
    def __next__(self):
        self.left -= 1
        if self.left < 0: raise StopIteration
        return self.left
    def __getitem__(self, key): print("get", key); return self
    def __setitem__(self, key, value): print("set", key, value)
    def __delitem__(self, key): print("del", key)
    def __add__(self, other): print("add", other); return self
    def __radd__(self, other): print("radd", other); return self
    def __iadd__(self, other): print("iadd", other); return self
    def __lt__(self, other): print("lt", other); return Spy(0)
    def __call__(self, *args, **kwargs): print("call", args, kwargs); return self.__own(1)
    def __own(self, n): return n + 1
    def __getattr__(self, name): print("getattr", name); raise AttributeError(name)
    def __deepcopy__(self, memo): print("deepcopy"); return self
    def __enter__(self): print("enter"); return self
    def __exit__(self, kind, *_): print("exit", kind); return self.n == 1
    @property
    def p(self): print("property"); return self.n

def see(*args, **kwargs):
    print("see", args, kwargs)
    return args[0] if args else 0

def warn(value):
    warnings.warn("careful", stacklevel=2)
    return value

def wrapped(function):
    def wrapper(*args, **kwargs): return function(*args, **kwargs)
    return wrapper

def f(*args, **kwargs): return len(args)
"""
START = "a, b, c = 1, np.arange(3.0), 2\ns, d, items = Spy(2), {'k': 1}, [1, 2, 3]\nk = K = None\n"

# In a template, @e is an expression, @v a variable, @i an iterable, and @b a block.
ATOMS = ["a", "b", "c", "s", "0", "1", "2", "items", "a", "s", "b.mean()", "d['k']", "'t'"]
EXPRESSIONS = [
    "see(@e, @e)", "see(@e, k=@e)", "see(*items, @e, **d)", "see(k=@e, *@i)", "f(@e)", "warn(@e)",
    "s(@e, z=@e)", "s.p", "(@e).p", "(s\n.p)", "(items\n.count(\n@e))", "Spy(@e)", "np.add(@e, 1)",
    "(@e + @e)", "(@e +\n s)", "(-@e)", "(not @e)", "(1 / @e)", "(@e < @e)", "(s < @e < @e)",
    "(@e in items)", "(@e is None)", "(@e and @e)", "(@e or @e)", "(@e if @e else @e)",
    "s[@e]", "s[@e:@e, ::@e]", "s[*items, @e]", "b[@e:]", "b[b > @e]", "items[@e]", "s.loc[@e]",
    "(c := @e)", "f'{see(a)!r:>{c + 3}} {b[0]=}'", "'%s' % (@e,)", "[@e, *items]", "{'k': @e, **d}",
    "[@e for i in @i]", "[j for i in @i if @e for j in (i, 1)]", "{i: @e for i in @i}",
    "{1 for i in @i if @e}", "sum(1 for i in @i if @e)", "list((@e for i in @i))",
    "(lambda x=@e: (x, @e))()", "[g() for g in [lambda: i for i in @i]]", "eval('a')",
    "(1, 2)(@e)", "(a is 1)", "missing", "k.m(@e)", "K(@e)",
]  # fmt: skip
ITERABLES = [
    "items[:3]", "range(2)", "range(2)", "()", "b", "d", "{8, 0, 16, 3}", "zip(b, 'xy')", "None",
    "(1 / n for n in (2, 1, 0))",
]  # fmt: skip
LONG = ["range(300)", "iter(range(70))", "Spy(3)"]
STATEMENTS = [
    "@v = @e", "print(@e)", "see(@e)", "@v = @v = @e", "@v, @v = @e, @e", "@v, *rest = @i",
    "@v += @e", "@v: int = @e", "s[@e] = @e", "s[@e] += @e", "s[@e], @v = @e, @e", "b[0] = @e",
    "d['k'] = @v = @e", "s.m = @e", "s.n += 1", "del s[@e]", "del s[@e], s[1:]", "del @v",
    "assert @e, @e", "assert @e < @e", "raise ValueError(@e)", "items.append(1)", "import math",
    "print(len([1 for i in range(300) if i % 2]), len({i: a for i in iter(range(70))}))",
]  # fmt: skip
COMPOUND = [
    "if @e:\n@b", "if @e < @e:\n@b\nelif not @e and @e:\n@b\nelse:\n@b",
    "for @v in @i:\n@b", "for i in @i:\n@b\n    if @e: break\nelse:\n@b",
    "for i in @l:\n    if i not in (1, 66): continue\n@b\nelse:\n@b",
    "for i in @l:\n    for j in range(2):\n        if j: break\n    else: continue\n"
    "    if i == 66: break\nelse:\n@b\nprint(i)",
    "n = [0]\nwhile (n := [n[0] + 1])[0] < 3 and @e:\n@b\nelse:\n@b",
    "m = iter(range(80))\nwhile next(m, 99) < 70:\n    if a is None: break\nelse:\n@b",
    "for i in range(2):\n    try: see(@e)\n    finally: continue",
    "try:\n@b\nexcept Exception as error:\n    print(repr(error))\nelse:\n@b",
    "try:\n@b\nfinally:\n@b", "try:\n@b\nexcept* TypeError:\n    see(@e)",
    "with Spy(1) as w, Spy(0):\n@b", "with Spy(0) as s[@e]:\n@b",
    "match @e:\n    case [1, *more] if @e < 1: see(more)\n    case int(n) | {'k': n}: see(n)\n"
    "    case _: see(@e)",
    "def f(x=@e, *more, a=1, b=b, c=2):\n    f = see\n@b\n    return @e\nprint(f())",
    "@wrapped\ndef g(x):\n    global a, b, c\n@b\n    return x\ng(@e)",
    "def g(a, b, c):\n    def h():\n        nonlocal a\n        a = @e\n@b\n    h()\n"
    "    return a, sorted(locals())\nprint(g(1, b, 2))",
    "def g(a, b, c):\n    yield @e\n@b\n    yield from @i\nprint(list(g(1, b, 2)))",
    "def g(n): return n and n + g(n - 1)\nprint(g(20), g())",
    "class K(Spy):\n    z = @e\n    def __init__(self, n):\n        super().__init__(@e)\n"
    "    def m(self, x): return super().__add__(x), @e\n    @classmethod\n"
    "    def make(cls): return cls(@e)\nk = K.make()\nprint(k.m(@e))",
    "class Odd:\n    def __init__(self): return @e\nOdd()",
]  # fmt: skip


@st.composite
def programs(draw):
    def pick(options):
        return draw(st.sampled_from(options))

    def expand(template, depth):
        def part(match):
            kind = match.group(1)
            if kind == "e":
                return expand(pick(ATOMS + EXPRESSIONS if depth > 1 else ATOMS), min(depth, 3) - 1)
            if kind == "b":
                return re.sub(r"(?m)^", "    ", statement(depth - 1))
            return pick({"v": ["a", "c", "a", "b"], "i": ITERABLES, "l": LONG}[kind])

        return re.sub(r"@([evibl])\b", part, template)

    def statement(depth):
        return expand(pick(STATEMENTS + COMPOUND if depth > 1 else STATEMENTS), max(depth, 2))

    return [statement(3) for _ in range(4)]


def shows(notebook, cells):
    """Output, warnings, errors with their marks, and the variables, after each cell."""
    record, shell = [], notebook.shell
    shell.showtraceback = shell.showsyntaxerror = lambda *_, **__: None
    for cell in [START, *cells]:
        with (
            contextlib.redirect_stdout(io.StringIO()) as output,
            warnings.catch_warnings(record=True) as caught,
        ):
            warnings.simplefilter("always")
            result = notebook.run(cell + "\npass", fails=True)
        error = result.error_before_exec or result.error_in_exec
        record.append(
            {
                "output": output.getvalue(),
                "warnings": [(w.category, str(w.message), w.lineno) for w in caught],
                "error": _described(error),
                "variables": {name: repr(shell.user_ns.get(name)) for name in "abcds"},
            }
        )
    text = "\n".join(f"{what}: {shown}" for cell in record for what, shown in cell.items())
    return re.sub(r"0x\w+|ipython-input-[\w-]+", "", text).splitlines()


def _described(error):
    if error is None:
        return None
    frames = traceback.extract_tb(error.__traceback__)
    marks = [(f.name, f.lineno, f.end_lineno, f.colno, f.end_colno) for f in frames]
    # Where a library's file is long, IPython shows the line that each frame ended on.
    ended = [frame.f_lineno for frame, _ in traceback.walk_tb(error.__traceback__)]
    return repr(error), marks, ended, _described(error.__context__)
