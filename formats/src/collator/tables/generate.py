#!/usr/bin/env -S python3 -B
"""Asks MySQL 8.4 and MariaDB 10.11 about their collations, and writes the tables beside this script.

Usage: generate.py 'mysql --user=root --socket=...' 'mariadb --user=root --socket=...'

The arguments are the commands that reach the two servers, on which it makes and drops a database. It needs zstd, and a
max_allowed_packet of 64M. weights.rs and differences.rs describe the layouts.
"""

import functools
import pathlib
import sys
from collections.abc import Iterator

import classes
import tailorings
import weights
from server import DATABASE, Collation, Levels, Server, Weights, compress

# Those that SQL can sort by. None has contractions, so characters can be weighed one by one.
ORDERED = [
    "latin1_bin",
    "latin1_general_ci",
    "latin1_swedish_ci",
    "utf8mb4_0900_ai_ci",
    "utf8mb4_general_ci",
    "utf8mb4_unicode_520_ci",
    "utf8mb4_unicode_ci",
]
UNICODE = ("ucs2", "utf16", "utf16le", "utf32", "utf8mb3", "utf8mb4")
LEFT_OUT = (
    # These are not weighed piece by piece.
    *("czech_cs", "tis620_thai", "_ja_", "_lt_0900_as_cs"),
    # These would need tables of their own, or have contractions that the search does not reach.
    *("_zh_", "_da_0900_as_cs", "gb18030_unicode", "myanmar_", "thai_520"),
)


def write(name: str, data: bytes) -> None:
    pathlib.Path(__file__).with_name(f"{name}.bin").write_bytes(data)


def write_ordered(collation: Collation) -> None:
    [table] = weights.weigh_all(collation)
    write(collation.name, weights.pack(table, weights.like_itself_only(collation, table)))


def write_levels(collation: Collation, names: list[str | None]) -> None:
    for name, table in zip(names, weights.weigh_all(collation)):
        if name:
            write(name, weights.pack(table, set()))


def line(collation: Collation, name: str, table: str, entries: dict[Weights, Weights]) -> str:
    def numbers(values: Weights) -> str:
        return ".".join(f"{value:x}" for value in values)

    words = [f"{numbers(text)}:{numbers(values)}" for text, values in sorted(entries.items())]
    return " ".join([collation.server.flavor, name, table, *words]) + "\n"


def base_of(collation: Collation, mysql: Server) -> tuple[Collation, list[str]]:
    """The collation that a Unicode one is told from, and the tables of its levels."""
    if "uca1400" in collation.name:
        return Collation(collation.server, "utf8mb4_uca1400_as_cs"), ["1400_letters", "1400_accents", "1400_case"]
    if "0900" in collation.name:
        name = "utf8mb4_0900_as_cs" if collation.levels == 3 else "utf8mb4_0900_ai_ci"
        return Collation(mysql, name), ["900_letters", "900_accents", "900_case"][: collation.levels]
    if collation.rules.startswith(("general", "tolower")):
        return Collation(mysql, "utf8mb4_general_ci"), ["general"]
    if "520" in collation.name:
        return Collation(mysql, "utf8mb4_unicode_520_ci"), ["520"]
    return Collation(mysql, "utf8mb4_unicode_ci"), ["400"]


@functools.cache
def own_contractions(base: Collation) -> dict[str, Levels]:
    """Only MariaDB has taken over those of Unicode's table."""
    return tailorings.contractions(base, tailorings.scripts(), [], []) if "uca1400" in base.name else {}


def unicode_lines(collation: Collation, mysql: Server) -> Iterator[str]:
    base, tables = base_of(collation, mysql)
    changed = tailorings.differences(collation, base)
    entries = changed | tailorings.contractions(collation, [tailorings.ALPHABET], changed, own_contractions(base))
    for level, table in enumerate(tables):
        codes = {tuple(map(ord, text)): levels[level] for text, levels in entries.items()}
        yield line(collation, collation.rules, table, codes)


def lines(collation: Collation, mysql: Server) -> Iterator[str]:
    """Nothing for a collation that is left out, or that equality.rs derives from another."""
    name = collation.name
    if name == "binary" or name.endswith("_bin") or any(part in name for part in ("nopad", *LEFT_OUT)):
        return
    if collation.charset not in UNICODE:
        yield line(collation, name, "codes", classes.representatives(collation))
    elif name.endswith("_as_ci") or ("uca1400" in name and not name.endswith("_as_cs")):
        return
    elif collation.charset == "utf8mb4" or name in ("utf8mb3_general_mysql500_ci", "utf8mb3_tolower_ci"):
        yield from unicode_lines(collation, mysql)


def main() -> None:
    mysql, mariadb = Server("mysql", sys.argv[1]), Server("mariadb", sys.argv[2])
    for name in ORDERED:
        write_ordered(Collation(mysql, name))
    write_levels(Collation(mysql, "utf8mb4_0900_as_cs"), [None, "900_accents", "900_case"])
    write_levels(Collation(mariadb, "utf8mb4_uca1400_as_cs"), ["1400_letters", "1400_accents", "1400_case"])
    collations = mysql.collations() + mariadb.collations()
    write("differences", compress("".join(text for each in collations for text in lines(each, mysql)).encode()))
    for server in (mysql, mariadb):
        server.ask(f"DROP DATABASE {DATABASE}")


if __name__ == "__main__":
    main()
