"""Strategies that damage a file's content."""

import json

from hypothesis import strategies as st

ODD_VALUES = st.sampled_from(
    [None, True, -1, 0, 2**70, 1.5, "", "\ud800", "(", [], [[]], {}, {"a": 1}]
)


@st.composite
def spliced(draw, content):
    start = draw(st.integers(0, len(content)))
    end = draw(st.sampled_from([start, start + 1, start + 40, len(content)]))
    return content[:start] + draw(st.binary(max_size=4)) + content[end:]


@st.composite
def with_an_odd_value(draw, content):
    parent = document = json.loads(content)
    while True:
        key = draw(
            st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent)))
        )
        if not (parent[key] and isinstance(parent[key], dict | list) and draw(st.integers(0, 3))):
            break
        parent = parent[key]
    if draw(st.integers(0, 4)):
        parent[key] = draw(ODD_VALUES)
    else:
        del parent[key]
    return json.dumps(document).encode()


def damaged(content):
    return (
        spliced(content) | with_an_odd_value(content) if content[:1] == b"{" else spliced(content)
    )
