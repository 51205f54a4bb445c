"""Which characters are equal under a collation of a character set other than Unicode's.

An InnoDB index is asked, since WEIGHT_STRING departs from comparison in some Asian sets.
"""

import collections
import itertools
import string

from server import Collation, Weights

DIGITS, LEADS = range(0x30, 0x3A), range(0x81, 0xFF)


def sequences(charset: str) -> list[bytes]:
    """Every byte sequence that may be a character with an equal."""
    shapes: list[list[range]] = [[range(0x100)]]
    if charset in ("big5", "cp932", "eucjpms", "euckr", "gb18030", "gb2312", "gbk", "sjis", "ujis"):
        shapes.append([LEADS, range(0x40, 0xFF)])
    if charset in ("eucjpms", "ujis"):
        shapes.append([range(0x8F, 0x90), LEADS, LEADS])
    if charset == "gb18030":
        # Unicode's first three planes. The rest have neither case nor pinyin, and are weighed by their codes.
        shapes += [[leads, DIGITS, LEADS, DIGITS] for leads in (range(0x81, 0x85), range(0x90, 0x9B))]
    return [bytes(sequence) for shape in shapes for sequence in itertools.product(*shape)]


def representatives(collation: Collation) -> dict[Weights, Weights]:
    """What stands for each character that does not stand for itself: the least of its equals, or two letters."""
    letters = ",".join(f"('{left}{right}')" for left, right in itertools.product(string.ascii_uppercase, repeat=2))
    converted = f"CONVERT(bytes USING {collation.charset})"
    # latin1 is stored as Unicode.
    code = "HEX(CONVERT({} USING utf32))" if collation.charset == "latin1" else "HEX({})"
    rows = collation.server.ask(f"""
        CREATE TEMPORARY TABLE sequences (bytes VARBINARY(4)) ENGINE MyISAM;
        INSERT INTO sequences VALUES {",".join(f"(X'{data.hex()}')" for data in sequences(collation.charset))};
        DROP TABLE IF EXISTS texts;
        CREATE TABLE texts (value VARCHAR(2) COLLATE {collation.name}, KEY (value)) ENGINE InnoDB;
        INSERT INTO texts SELECT {converted} FROM sequences
        WHERE HEX({converted}) = HEX(bytes) AND CHAR_LENGTH({converted}) = 1;
        INSERT INTO texts VALUES {letters};
        SELECT {code.format("a.value")}, CHAR_LENGTH(b.value), IF(CHAR_LENGTH(b.value) = 1, {code.format("b.value")},
            HEX(b.value))
        FROM texts a STRAIGHT_JOIN texts b FORCE INDEX (value) ON a.value = b.value
        WHERE CHAR_LENGTH(a.value) = 1 AND HEX(a.value) <> HEX(b.value);
        DROP TABLE texts""")
    equals: dict[Weights, list[Weights]] = collections.defaultdict(list)
    for character, length, equal in rows:
        equals[(int(character, 16),)].append((int(equal, 16),) if length == "1" else tuple(bytes.fromhex(equal)))
    least = {one: min([one, *others], key=lambda text: (-len(text), text)) for one, others in equals.items()}
    return {
        one: tuple(least.get((code,), (code,))[0] for code in text) for one, text in least.items() if text != one
    }
