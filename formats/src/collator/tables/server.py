"""Asking a server about its collations."""

import dataclasses
import shlex
import struct
import subprocess
from collections.abc import Sequence

CODE_POINTS = 0x110000
SURROGATES = range(0xD800, 0xE000)
# Begins and ends no contraction, and has one weight on every level.
SEPARATOR = "0"
DATABASE = "rowback_collation_tables"

Weights = tuple[int, ...]
Levels = tuple[Weights, ...]


@dataclasses.dataclass(frozen=True)
class Server:
    flavor: str
    client: str

    def ask(self, sql: str) -> list[list[str]]:
        command = shlex.split(self.client) + ["--batch", "--skip-column-names"]
        script = f"""
            CREATE DATABASE IF NOT EXISTS {DATABASE}; USE {DATABASE}; SET sql_mode = '';
            SET {"cte_max_recursion_depth" if self.flavor == "mysql" else "max_recursive_iterations"} = {CODE_POINTS};
            {sql}"""
        answer = subprocess.run(command, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout
        return [line.split("\t") for line in answer.splitlines()]

    def collations(self) -> list["Collation"]:
        column = "collation_name" if self.flavor == "mysql" else "full_collation_name"
        rows = self.ask(f"SELECT {column} FROM information_schema.collation_character_set_applicability")
        return [Collation(self, name) for [name] in sorted(rows)]


@dataclasses.dataclass(frozen=True)
class Collation:
    server: Server
    name: str

    @property
    def charset(self) -> str:
        return self.name.partition("_")[0]

    @property
    def rules(self) -> str:
        return self.name.partition("_")[2]

    @property
    def levels(self) -> int:
        """Letters, then accents, then case."""
        return 3 if self.name.endswith("_as_cs") else 1

    def text(self, expression: str) -> str:
        return f"CONVERT({expression} USING {self.charset}) COLLATE {self.name}"

    def weight_string(self, expression: str) -> str:
        """SQL for the weights of a text, with a zero between levels."""
        if self.server.flavor == "mysql" or self.levels == 1:
            return f"WEIGHT_STRING({self.text(expression)})"
        levels = [f"WEIGHT_STRING({self.text(expression)} LEVEL {level + 1})" for level in range(self.levels)]
        return f"CONCAT({', 0x0000, '.join(levels)})"

    def weighing(self, expression: str) -> str:
        """SQL for what `read` takes. WEIGHT_STRING sizes its result by its argument, so a suffix makes room."""
        return f"""HEX({self.weight_string(f"CONCAT({expression}, '{SEPARATOR * 3}')")})"""

    def read(self, hexadecimal: str) -> Levels:
        data = bytes.fromhex(hexadecimal)
        rest = tuple(data) if self.charset == "latin1" else struct.unpack(f">{len(data) // 2}H", data)
        levels = []
        for _ in range(self.levels - 1):
            end = rest.index(0)
            levels.append(rest[:end])
            rest = rest[end + 1:]
        levels.append(rest)
        assert all(level[-3:] == level[-1:] * 3 for level in levels), f"{self.name} cut {hexadecimal} short"
        return tuple(level[:-3] for level in levels)

    def weigh(self, texts: Sequence[str]) -> dict[str, Levels]:
        rows = self.server.ask(f"""
            CREATE TEMPORARY TABLE texts (place INT, value VARCHAR(8) CHARSET utf32) ENGINE MyISAM;
            INSERT INTO texts VALUES {",".join(f"({place},{literal(text)})" for place, text in enumerate(texts))};
            SELECT place, {self.weighing("value")} FROM texts""") if texts else []
        return {texts[int(place)]: self.read(weights) for place, weights in rows}


def literal(text: str) -> str:
    return f"_utf32 X'{text.encode('utf-32-be').hex()}'"


def compress(data: bytes) -> bytes:
    return subprocess.run(["zstd", "-19"], input=data, stdout=subprocess.PIPE, check=True).stdout
