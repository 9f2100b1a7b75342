"""What is indexed for a handoff, and what a typed search looks for, as PostgreSQL's text search
reads them: a `tsvector` and a `tsquery`.

PostgreSQL's own parser depends on the server's locale and knows neither amounts nor Chinese, so
the terms are made here, and in the same way for both sides:

- All text is without case or accents, and amounts have one spelling: `1.234,50` is `1234.5`.
- Short values, such as names and ids, are trigrams with their positions, so a search matches any
  part of them.
- Long text is words, which are far fewer, and a search matches their start. Only what looks like an
  id gets trigrams.
- In scripts without spaces, each pair of neighbouring characters counts as a word.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from handoffs.domain.labels import is_field_name

SEARCHED_LENGTH = 200_000
SHORT_VALUE = 200
ID_LENGTH = 7  # in long text, a word of this length with a digit in it is taken for an id
WORD_LENGTH = 40
MOST_TYPED = 12
_SHORT_WORD = 9
# PostgreSQL keeps 16,383 positions, 256 of them for one term, and 1 MB for a vector. Short values
# that could pass those limits are indexed as long text too.
_SURELY_FITS = 1000
_POSITIONS = 16_000
_WORD_BYTES = 700_000

_LETTERS = dict(
    zip("łøđðħıŧæœþ", ["l", "o", "d", "d", "h", "i", "t", "ae", "oe", "th"], strict=True)
)
# Thai and Lao, Myanmar, Khmer, kana, Han and Hangul.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\U00020000-\U000323af]+"
)
_PUNCTUATED_NUMBER = re.compile(r"[0-9](?<![0-9]{2})[0-9]*+(?:[.,'][0-9]++)+")
_SPACED_NUMBER = re.compile(r"(?<![\w.,-])[1-9][0-9]{0,2}(?: [0-9]{3}\b)+(?:[.,][0-9]+)?")
_SPACED_THOUSANDS = re.compile(r" [0-9]{3}\b")  # a quick test for the above
# An account or phone number, such as `DE89 3704 0044`.
_GROUPED = re.compile(r"\b[A-Z]{0,2}[0-9]{2,6}(?: [0-9A-Z]{1,6}\b){2,}")
_ID_ENDING = re.compile("[0-9a-f]{6,32}")
_ID_IN_LINK = re.compile(r"(?<!\S)(?:\S*/handoffs/|urn:uuid:)([0-9a-f-]{36})\S*")
_NO_LEADING_ZERO = re.compile(r"-?[.,]([0-9]+)")
_DIGIT = re.compile("[0-9]")
_CURRENCY = "(?:usd|eur|gbp|jpy|cny|chf|cad|aud|nzd|inr|brl|mxn|pln|sek|nok|dkk|czk|zar|zl|kr|円)"
_PRICE = re.compile(rf"{_CURRENCY}?([0-9][0-9.,']*){_CURRENCY}?")
# A request may name its currency elsewhere, or not at all.
_CURRENCY_APART = re.compile(rf"(?<!\S){_CURRENCY} (?=[0-9])|(?<=[0-9]) {_CURRENCY}(?!\S)")
# Thousands are grouped in threes, or in India in twos before the last three.
_AMOUNTS = [
    re.compile(rf"([0-9]+|[1-9][0-9]{{0,2}}(?:[{group}'][0-9]{{2,3}})*[{group}'][0-9]{{3}})"
               rf"(?:[{point}]([0-9]+))?")
    for group, point in ((",", "."), (".", ","))
]  # fmt: skip


class _Folding(dict[int, str]):
    """For `str.translate`. A symbol becomes a hyphen, and the separators in numbers stay."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if char in ".,'’ʼ":
            folded = char if char.isascii() else "'"
        elif char.isspace() or char in "、。":
            folded = " "
        elif char.isdecimal():
            folded = str(unicodedata.decimal(char))
        elif (category := unicodedata.category(char))[0] == "M" or category == "Cf":
            folded = ""  # an accent, or something invisible
        elif not char.isalnum():
            folded = "-"
        else:
            parts = unicodedata.normalize("NFKD", char.casefold()).casefold()
            letters = "".join(_LETTERS.get(part, part) for part in parts if part.isalnum())
            folded = unicodedata.normalize("NFC", letters)  # which joins Hangul again
        if len(self) < 50_000:
            self[code] = folded
        return folded


_FOLDING = _Folding()
_SPLIT = str.maketrans(".,'-", "    ")
_JOIN = str.maketrans("", "", ".,'-")


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_FOLDING)


def _amounts(number: str) -> list[str]:
    """What a number can mean: `5.420` is 5.42, or in Germany 5420. A date means nothing."""
    found = (pattern.fullmatch(number) for pattern in _AMOUNTS if len(number) <= WORD_LENGTH)
    parts = ((int(each[1].translate(_JOIN)), (each[2] or "").rstrip("0")) for each in found if each)
    return list(dict.fromkeys(f"{whole}.{cents}".rstrip(".") for whole, cents in parts))


def _read(folded: str) -> tuple[list[list[str]], list[str]]:
    """The meanings of each amount in a text, and the words around them."""
    amounts = []

    def take(number: re.Match[str]) -> str:
        if meanings := _amounts(number[0]):
            amounts.append(meanings)
        return " " if meanings else number[0]

    rest = _PUNCTUATED_NUMBER.sub(take, folded)
    if not rest.isascii():
        rest = _UNSPACED.sub(lambda run: _pairs(run[0]), rest)
    return amounts, [word[:WORD_LENGTH] for word in rest.translate(_SPLIT).split()]


def _pairs(text: str) -> str:
    return f" {' '.join(text[at : at + 2] for at in range(len(text)))} "


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        # A key can be data, such as a part number. A field's name would match every handoff.
        for key, item in value.items():
            if not is_field_name(key):
                yield key
            yield from _texts(item)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, Decimal) and abs(value.adjusted()) < WORD_LENGTH:
        # The extra zero keeps 5.420 from being read as a number of thousands.
        yield f"{value:f}" + "0" * (value.as_tuple().exponent == -3)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


@lru_cache(maxsize=4096)
def kind_term(workflow: str, kind: str) -> str:
    """Indexed with a handoff's words, so a search can keep to some kinds. Nobody can type it."""
    return "_" + hashlib.sha256(f"{workflow}\n{kind}".encode()).hexdigest()[:10]


def id_terms(id: str) -> list[str]:
    """For an id in hex. Those made at about the same time differ only towards their end."""
    return [id, _backwards(id)]


def _backwards(id: str) -> str:
    return f"_r{id[::-1]}"


def to_vector(values: Any, *, also: Iterable[str] = ()) -> str:
    """For all the text and numbers in `values`. `also` are terms to index as they are."""
    short: list[str] = []
    long: list[str] = []
    for text in _texts(values):
        (short if len(text) <= SHORT_VALUE else long).append(text)
    lines = "\n".join(short)[:SEARCHED_LENGTH]
    fields, grouped = _fold(lines), [n.replace(" ", "").lower() for n in _GROUPED.findall(lines)]
    prose = _fold(" ".join(long)[: max(SEARCHED_LENGTH - len(fields), 0)])
    if len(fields) > _SURELY_FITS:
        prose = f"{fields} {prose}"
    plain, other = _plain_and_other(prose)
    (amounts, starts), (more, words) = _read(fields), _read(" ".join(other))
    amounts += more + _spaced_amounts(fields) + _spaced_amounts(prose)
    numbers = [each for meanings in amounts for amount in meanings for each in _with_whole(amount)]
    # Trigrams can find neither a whole number nor the first two letters of a word.
    starts = [word if word.isdigit() else word[:2] for word in starts]
    terms = dict.fromkeys([*also, *starts, *numbers, *words])
    listed = " ".join([*terms, *plain]).encode()[:_WORD_BYTES].decode(errors="ignore")
    ids = [run for run in other if ID_LENGTH <= len(run) < WORD_LENGTH and _DIGIT.search(run)]
    return " ".join([listed, *_trigrams([*fields.split(), *ids, *grouped])])


def _plain_and_other(text: str) -> tuple[set[str], set[str]]:
    """Most of a text is plain words, which need no closer reading. That halves the time."""
    runs = set(text.split())
    other = {run for run in runs if len(run) >= ID_LENGTH or not (run.isalnum() and run.isascii())}
    # A checksum or an encoded file is one long word, and nobody types more than its start.
    cut = {run[:WORD_LENGTH] if run.isalnum() and run.isascii() else run for run in other}
    return runs - other, cut


def _spaced_amounts(text: str) -> list[list[str]]:
    """Such as `1 234,50`. These may be separate numbers too, so their words are also indexed."""
    found = _SPACED_NUMBER.findall(text) if _SPACED_THOUSANDS.search(text) else []
    return [_amounts(number.replace(" ", "'")) for number in found]


def _with_whole(amount: str) -> tuple[str, str]:
    return amount, amount.partition(".")[0]


def _trigrams(runs: list[str]) -> Iterator[str]:
    """Punctuation is left out, so `A-1007` and `A1007` find each other."""
    position = 1
    for run in dict.fromkeys(runs):
        joined = run[:SHORT_VALUE]
        if not run.isalnum():
            if _PUNCTUATED_NUMBER.fullmatch(bare := run.strip(".,'-")) and _amounts(bare):
                continue
            joined = joined.translate(_JOIN)
        if position + len(joined) > _POSITIONS:
            return
        yield from [f"~{joined[at : at + 3]}:{position + at}" for at in range(len(joined) - 2)]
        position += len(joined) + 1


class Query(NamedTuple):
    """A term, or a combination of queries."""

    text: str  # as a `tsquery`. A term that ends in `:*` is a prefix.
    parts: tuple["Query", ...] = ()
    needs_all: bool = False  # of its parts, and not just one

    def terms(self) -> set[str]:
        return {term for part in self.parts for term in part.terms()} if self.parts else {self.text}

    def among(self, having: Mapping[str, int]) -> int:
        """The bitmap of those that may match, from the bitmap of those having each term."""
        if not self.parts:
            return having.get(self.text, 0)
        bits = -1 if self.needs_all else 0
        for part in self.parts:
            if not self.needs_all:
                bits |= part.among(having)
            elif not (bits := bits & part.among(having)):
                break
        return bits


def any_of(*parts: Query) -> Query:
    return (
        Query(f"({' | '.join(part.text for part in parts)})", parts=parts)
        if parts[1:]
        else parts[0]
    )


def _all_of(*parts: Query) -> Query:
    text = f"({' & '.join(part.text for part in parts)})"
    return Query(text, parts=parts, needs_all=True) if parts[1:] else parts[0]


def to_queries(typed: str) -> list[Query]:
    """One for each word that was typed. A handoff must match them all."""
    text = _CURRENCY_APART.sub(" ", " ".join(_fold(_ID_IN_LINK.sub(r"\1", typed)).split()))
    wanted = []
    for number in _SPACED_NUMBER.findall(text):
        apart = _all_of(*_runs(*number.split()))
        wanted.append(any_of(*map(Query, _amounts(number.replace(" ", "'"))), apart))
    wanted += _runs(*_SPACED_NUMBER.sub(" ", text).split())
    return list(dict.fromkeys(wanted))[:MOST_TYPED]


def _runs(*runs: str) -> list[Query]:
    return [any_of(*ways) for ways in map(_ways, runs) if ways]


def _ways(run: str) -> list[Query]:
    """To read what was typed between two spaces: an amount, or words with punctuation between."""
    if fraction := _NO_LEADING_ZERO.fullmatch(run):
        return _runs(f"0.{fraction[1]}", fraction[1])
    run = run.strip(".,'-")
    if _PUNCTUATED_NUMBER.fullmatch(run) and (meanings := _amounts(run)):
        return list(map(Query, meanings))
    amounts, words = _read(run)
    # The last character of an unspaced run is in the pair before it already.
    words = [w for n, w in enumerate(words) if not (n and _is_pair_ending(words[n - 1], w))]
    parts = [*(any_of(*map(Query, meanings)) for meanings in amounts), *map(_word, words)]
    if not parts:
        return []
    ways = [_all_of(*parts), _word(run.translate(_JOIN))] if parts[1:] else parts
    if (price := _PRICE.fullmatch(run)) and price[1] != run:
        ways += _ways(price[1])
    return ways


def _is_pair_ending(before: str, word: str) -> bool:
    return len(before) == 2 and before[1] == word and bool(_UNSPACED.fullmatch(before))


def _word(word: str) -> Query:
    """One letter or two digits start too many words to look through them all."""
    word = word[:WORD_LENGTH]
    start = Query(f"{word}:*")
    if _ID_ENDING.fullmatch(word):
        return any_of(start, _inside(word), Query(f"{_backwards(word)}:*"))
    if len(word) >= 3:
        return any_of(start, _inside(word))
    is_whole = (len(word) == 1 or word.isdigit()) and not _UNSPACED.match(word)
    return Query(word) if is_whole else start


def _inside(text: str) -> Query:
    """Trigrams that cover the text, at their distances from each other."""
    last = len(text) - 3
    phrase = " <3> ".join(f"~{text[at : at + 3]}" for at in range(0, last + 1, 3))
    phrase += f" <{last % 3}> ~{text[last:]}" if last % 3 else ""
    # Bitmaps know no distances, so there a short text needs the trigrams in between as well.
    starts = [*range(0, last, 1 if len(text) <= _SHORT_WORD else 3), last]
    return Query(
        phrase, parts=tuple(Query(f"~{text[at : at + 3]}") for at in starts), needs_all=True
    )
