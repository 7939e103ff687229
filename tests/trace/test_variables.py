import ast

import pytest

from leaklint.trace.syntax import writes
from leaklint.trace.variables import reads


@pytest.mark.parametrize(
    ("loop", "expected"),
    [
        ("for i in r:\n a, b = f(i)\n c = a + b", "i a b c"),
        ("for i in r:\n a = a + i", "i"),
        ("for i in r:\n print(a)\n a = i", "i"),
        ("for i in r:\n if i: a = 1\n b = a", "i b"),
        ("for i in r:\n a += i\n b[i] = a\n c, d[c] = a", "i"),
        ("for i in r:\n a = [a for a in a]", "i"),
        ("for a[0] in r:\n a = 1", ""),
        ("for i in r:\n a = i\nelse:\n print(a)", "i"),
        ("while a:\n a = f()", ""),
    ],
)
def test_a_temporary_is_set_before_it_is_read(loop, expected):
    node = ast.parse(loop).body[0]
    assert set(writes(node)) - reads(node) == set(expected.split())
