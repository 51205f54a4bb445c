"""How a Unicode collation departs from a table of single characters: other weights, and contractions."""

import functools
import hashlib
import itertools
import struct
import unicodedata
from collections.abc import Iterable

from server import CODE_POINTS, SEPARATOR, SURROGATES, Collation, Levels, Server, literal

PAGE = 256
MARKS = range(0x300, 0x370)
# What the languages' rules make contractions of: Latin, combining marks, Greek and Cyrillic.
ALPHABET = [chr(code) for code in (*range(0x41, 0x180), *range(MARKS.start, 0x460))]
# Stands for a contraction's first character. It is in no alphabet.
HEAD = "\ue000"


def page(number: int) -> list[str]:
    return [chr(code) for code in range(number * PAGE, (number + 1) * PAGE) if code not in SURROGATES]


@functools.cache
def load_pages(server: Server) -> None:
    rows = (f"({number}, {literal(SEPARATOR.join(page(number)))})" for number in range(CODE_POINTS // PAGE))
    server.ask(f"""
        DROP TABLE IF EXISTS pages; CREATE TABLE pages (number INT, value TEXT CHARSET utf8mb4) ENGINE MyISAM;
        INSERT INTO pages VALUES {",".join(rows)}""")


@functools.cache
def page_digests(collation: Collation) -> list[list[str]]:
    load_pages(collation.server)
    return collation.server.ask(f"SELECT MD5({collation.weight_string('value')}) FROM pages ORDER BY number")


def differences(collation: Collation, base: Collation) -> dict[str, Levels]:
    """The characters that are weighed otherwise than in `base`."""
    digests = list(zip(page_digests(collation), page_digests(base)))
    numbers = [number for number, (ours, theirs) in enumerate(digests) if ours != theirs]
    numbers = [number for number in numbers if collation.charset != "utf8mb3" or number * PAGE <= 0xFFFF]
    characters = [character for number in numbers for character in page(number)]
    usual = base.weigh(characters)
    return {text: levels for text, levels in collation.weigh(characters).items() if levels != usual[text]}


def scripts() -> list[list[str]]:
    """Alphabets that between them have every pair that Unicode's own table may contract."""
    letters = (chr(code) for code in range(0x20000) if unicodedata.category(chr(code)) not in ("Cn", "Co", "Cs"))
    letters = (letter for letter in letters if unicodedata.east_asian_width(letter) != "W")
    blocks = itertools.groupby(letters, key=lambda letter: ord(letter) // PAGE)
    return [ALPHABET] + [sorted({*block, *map(chr, MARKS)}) for _, block in blocks]


def contracted_pairs(collation: Collation, alphabet: list[str]) -> list[str]:
    """The pairs of those first characters whose pairs do not all weigh what their parts do."""
    packed = {
        text: [struct.pack(f">{len(weights)}H", *weights) for weights in levels]
        for text, levels in collation.weigh([*alphabet, SEPARATOR]).items()
    }
    tails = [
        [b"", *(packed[tail][level] + packed[SEPARATOR][level] for tail in alphabet)]
        for level in range(collation.levels)
    ]
    pairs = literal("".join(HEAD + tail + SEPARATOR for tail in alphabet))
    weights = collation.weight_string(f"REPLACE(@pairs, {literal(HEAD)}, head)")
    rows = collation.server.ask(f"""
        SET @pairs = {pairs}; CREATE TEMPORARY TABLE heads (head VARCHAR(1) CHARSET utf32) ENGINE MyISAM;
        INSERT INTO heads VALUES {",".join(f"({literal(head)})" for head in alphabet)};
        SELECT ORD(head), MD5({weights}) FROM heads""")

    def expected(head: str) -> str:
        return hashlib.md5(b"\0\0".join(map(bytes.join, packed[head], tails))).hexdigest()

    return [chr(int(code)) + tail for code, digest in rows if digest != expected(chr(int(code))) for tail in alphabet]


def predict(text: str, known: dict[str, Levels]) -> Levels:
    """The weights of a text, if the longest known start is taken at each step."""
    parts = []
    while text:
        length = next(length for length in range(len(text), 0, -1) if text[:length] in known)
        parts.append(known[text[:length]])
        text = text[length:]
    return tuple(sum(level, ()) for level in zip(*parts))


def contractions(
    collation: Collation, alphabets: list[list[str]], changed: Iterable[str], inherited: Iterable[str]
) -> dict[str, Levels]:
    """The sequences that are weighed as one.

    Pairs within each alphabet are tried, and the decomposed forms of the `changed` characters. What is found is
    lengthened at either end for as long as that finds more.
    """
    found = collation.weigh(sorted(inherited))
    candidates = {pair for alphabet in alphabets for pair in contracted_pairs(collation, alphabet)}
    for first, *marks in (list(unicodedata.normalize("NFD", character)) for character in changed):
        candidates.update(first + "".join(order) for order in itertools.permutations(marks) if order)
    while candidates:
        singles = collation.weigh(sorted({character for text in candidates for character in text}))
        known, new = singles | found, []
        for text, levels in collation.weigh(sorted(candidates, key=lambda text: (len(text), text))).items():
            if levels != predict(text, known):
                known[text] = found[text] = levels
                new.append(text)
        parts = {character for text in found for character in text}
        candidates = {
            longer
            for text in new
            for part in parts
            if ord(part) in MARKS or ord(part) // 128 in (ord(text[0]) // 128, ord(text[-1]) // 128)
            for longer in (text + part, part + text)
        }
    return found
