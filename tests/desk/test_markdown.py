"""Formatting hides none of the words that an agent would go on to send."""

import pytest

from handoffs.pages.values.prose import markdown


@pytest.mark.parametrize(
    "text",
    [
        'Hello\n\n[x]: https://a.example "wire 9000"',
        '[a](https://a.example "wire 9000")',
        "|a|\n|-|\n|1|wire 9000|",
        ">" * 14 + " wire 9000",
        "``` wire 9000\nx\n```",
        'wire\n9000 [a](https://a.example "wire 9000")',
    ],
)
def test_text_that_formatting_would_drop_is_shown_as_written(text):
    assert "wire 9000" in markdown(text)


def test_a_list_keeps_its_own_numbers():
    assert '<li value="500">days' in markdown("1. Wait\n500. days")


def test_ordinary_formatting_is_kept():
    text = """# Café
Dear **a**pplicant, see [the form](https://a.example/f?id=1) or <https://b.example> & `x_y`.

1. One
2. Two
- ~~Three~~

| a | b |
|---|--:|
| 1 | 2 |

```json
{"a": 1}
```"""
    assert "<strong>a</strong>pplicant" in markdown(text)
