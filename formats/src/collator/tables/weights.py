"""The weights of every code point, laid out as weights.rs describes."""

import collections
import struct

from server import CODE_POINTS, Collation, Weights, compress

# For what the character set cannot hold: equal to nothing that it can.
FOREIGN = (0xFFFF,)
ASCENDING, LIKE_ITSELF_ONLY = 0x100, 0x200


def weigh_all(collation: Collation) -> list[list[Weights]]:
    """For each level, each code point's weights."""
    text = "CHAR(code USING utf32)"
    rows = collation.server.ask(f"""
        WITH RECURSIVE codes (code) AS (SELECT 0 UNION ALL SELECT code + 1 FROM codes WHERE code + 1 < {CODE_POINTS})
        SELECT code, {collation.weighing(text)} FROM codes
        WHERE code NOT BETWEEN 0xD800 AND 0xDFFF AND ORD(CONVERT({collation.text(text)} USING utf32)) = code""")
    levels: list[list[Weights]] = [[FOREIGN] * CODE_POINTS for _ in range(collation.levels)]
    for code, hexadecimal in rows:
        for level, weights in zip(levels, collation.read(hexadecimal)):
            level[int(code)] = weights
    return levels


def like_itself_only(collation: Collation, weights: list[Weights]) -> set[int]:
    """The code points that LIKE tells from all others, although `=` does not."""

    def like(left: int, right: int) -> str:
        return " LIKE ".join(collation.text(f"CHAR({code} USING utf32)") for code in (left, right))

    equals = collections.defaultdict(list)
    for code, weight in enumerate(weights):
        equals[weight].append(code)
    equals.pop(FOREIGN, None)
    apart: set[int] = set()
    questions = []
    for codes in equals.values():
        # A whole range beyond the collation's repertoire shares one weight, and a sample speaks for it.
        if len(codes) > 0xFFFF:
            [[matched]] = collation.server.ask(f"SELECT {like(codes[-1], codes[-2])}")
            apart.update(codes if matched == "0" else [])
        elif len(codes) > 1:
            for code in codes:
                tests = [like(code, other) for other in codes[:5] if other != code and chr(other) not in "%_\\"]
                questions.append(f"SELECT {code}, {' OR '.join(tests) or 1};")
    return apart | {int(code) for code, matched in collation.server.ask("\n".join(questions)) if matched == "0"}


def pack(weights: list[Weights], apart: set[int]) -> bytes:
    def run_length(first: int, step: int) -> int:
        base, length = weights[first], 1
        while first + length < CODE_POINTS and length < 0xFFFF and (first + length in apart) == (first in apart):
            if weights[first + length] != (base[:-1] + (base[-1] + length,) if step and base else base):
                break
            length += 1
        return length

    words, first = [], 0
    while first < CODE_POINTS:
        length, step = max((run_length(first, step), step) for step in (0, 1))
        flags = LIKE_ITSELF_ONLY * (first in apart) | ASCENDING * step
        words += [length, len(weights[first]) | flags, *weights[first]]
        first += length
    assert all(len(weight) <= 1 for weight in weights[:128])
    ascii_weights = struct.pack(">128H", *(weight[0] + 1 if weight else 0 for weight in weights[:128]))
    return ascii_weights + compress(struct.pack(f">{len(words)}H", *words))
