#!/usr/bin/env python3
"""Asks a MySQL 8 server for every character's collation weights, and writes the tables beside this script.

Usage: generate.py mysql --user=root --socket=...    (the command that reaches the server; needs zstd too)

weights.rs describes the layout. None of these collations has contractions, so characters can be weighed one by one.
"""

import collections
import pathlib
import struct
import subprocess
import sys

COLLATIONS = [
    "latin1_bin",
    "latin1_general_ci",
    "latin1_swedish_ci",
    "utf8mb4_0900_ai_ci",
    "utf8mb4_general_ci",
    "utf8mb4_unicode_520_ci",
    "utf8mb4_unicode_ci",
]
CODE_POINTS = 0x110000
# For what the character set cannot hold: equal to nothing that it can.
FOREIGN = (0xFFFF,)
ASCENDING, LIKE_ITSELF_ONLY = 0x100, 0x200


def ask(sql):
    command = sys.argv[1:] + ["--batch", "--skip-column-names"]
    answer = subprocess.run(command, input=sql, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [line.split("\t") for line in answer.splitlines()]


def character(code, collation):
    return f"CONVERT(CHAR({code} USING utf32) USING {collation.split('_')[0]}) COLLATE {collation}"


def weigh(collation):
    """Each code point's weights."""
    text = character("code", collation)
    digits = 2 if collation.startswith("latin1") else 4
    # WEIGHT_STRING sizes its result by its argument, so the suffix makes room for long expansions.
    rows = ask(f"""
        SET cte_max_recursion_depth = {CODE_POINTS};
        WITH RECURSIVE codes (code) AS (SELECT 0 UNION ALL SELECT code + 1 FROM codes WHERE code + 1 < {CODE_POINTS})
        SELECT code, HEX(WEIGHT_STRING(CONCAT({text}, 'aaa'))) FROM codes
        WHERE code NOT BETWEEN 0xD800 AND 0xDFFF AND ORD(CONVERT({text} USING utf32)) = code""")
    weights = [FOREIGN] * CODE_POINTS
    for code, hexadecimal in rows:
        starts = range(0, len(hexadecimal) - 3 * digits, digits)
        weights[int(code)] = tuple(int(hexadecimal[start : start + digits], 16) for start in starts)
    return weights


def like_itself_only(collation, weights):
    """The code points that LIKE tells from all others, although `=` does not."""
    equals = collections.defaultdict(list)
    for code, weight in enumerate(weights):
        equals[weight].append(code)
    equals.pop(FOREIGN, None)
    apart, questions = set(), []
    for codes in equals.values():
        # A whole range beyond the collation's repertoire shares one weight, and a sample speaks for it.
        if len(codes) > 0xFFFF:
            [[matched]] = ask(f"SELECT {character(codes[-1], collation)} LIKE {character(codes[-2], collation)}")
            apart.update(codes if matched == "0" else [])
        elif len(codes) > 1:
            for code in codes:
                others = [other for other in codes[:5] if other != code and chr(other) not in "%_\\"]
                tests = [f"{character(code, collation)} LIKE {character(other, collation)}" for other in others]
                questions.append(f"SELECT {code}, {' OR '.join(tests) or 1};")
    return apart | {int(code) for code, matched in ask("\n".join(questions)) if matched == "0"}


def pack(weights, apart):
    words, first = [], 0
    while first < CODE_POINTS:
        base, flags = weights[first], LIKE_ITSELF_ONLY * (first in apart)

        def run_length(step):
            length = 1
            while first + length < CODE_POINTS and length < 0xFFFF and (first + length in apart) == (first in apart):
                if weights[first + length] != base[:-1] + tuple(last + step * length for last in base[-1:]):
                    break
                length += 1
            return length

        length, step = max((run_length(step), step) for step in (0, 1))
        words += [length, len(base) | flags | ASCENDING * step, *base]
        first += length
    runs = struct.pack(f">{len(words)}H", *words)
    assert all(len(weight) <= 1 for weight in weights[:128])
    ascii_weights = struct.pack(">128H", *(weight[0] + 1 if weight else 0 for weight in weights[:128]))
    return ascii_weights + subprocess.run(["zstd", "-19"], input=runs, stdout=subprocess.PIPE, check=True).stdout


for name in COLLATIONS:
    table = weigh(name)
    pathlib.Path(__file__).with_name(f"{name}.bin").write_bytes(pack(table, like_itself_only(name, table)))
