import tomllib

import tomli_w
from hypothesis import given, strategies as st

from studio.library.toml.spans import toml_spans

TEXT = st.text(alphabet="ab é\"'\\#[]{}=,.\n\t\u2028\u00a0", max_size=8)
VALUES = st.recursive(
    TEXT | st.integers() | st.booleans() | st.floats(allow_nan=False) | st.datetimes() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=12,
)

BY_HAND = '''
# a comment with "quotes" = [and brackets]
dotted . "key.one" . 'two' = 1.5e3  # trailing
when = 1979-05-27 07:32:00Z
quotes = """a "" b \\""" c"""""
literal = \'\'\'it's \\ '' here\'\'\'\'\'
empty = ""
list = [ # comment
  "a", # another
  [1, 2,], { x.y = [], z = {} },
]
[[item]]
name = "first"
[[item.part]]
name = "inner"
[item.detail]
size = 1
[[item]]
[[item.part]]
name = "other"
'''


def walk(value, path=()):
    if path:
        yield path, value
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(inner, (*path, key))


def assert_spans_agree(text):
    spans, found = toml_spans(text), dict(walk(tomllib.loads(text)))
    assert spans.keys() == found.keys()
    for path, value in found.items():
        span = spans[path]
        is_header = isinstance(value, dict | list) and text[span.start] not in "[{"
        if not is_header:
            assert tomllib.loads(f"k = {text[span.start : span.end]}")["k"] == value
        if isinstance(path[-1], str):
            assert list(tomllib.loads(f"{text[span.key_start : span.key_end]} = 1")) == [path[-1]]


def test_forms_that_no_writer_produces():
    assert_spans_agree(BY_HAND)


@given(st.dictionaries(TEXT, VALUES, max_size=4), st.booleans())
def test_every_span_reads_back_as_tomllib_reads_it(table, multiline):
    assert_spans_agree(tomli_w.dumps(table, multiline_strings=multiline))


@given(st.integers(0, len(BY_HAND)), st.integers(0, 12), TEXT)
def test_broken_text_gives_spans_inside_it(at, cut, typed):
    text = BY_HAND[:at] + typed + BY_HAND[at + cut :]
    assert all(0 <= offset <= len(text) for span in toml_spans(text).values() for offset in span)
