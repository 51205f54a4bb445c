"""Prints the rows of a DuckDB query, with tabs between their values. Usage: tiles.py SQL"""

import sys

import duckdb

duckdb.execute("SET autoinstall_known_extensions = false")
for row in duckdb.sql(sys.argv[1]).fetchall():
    print(*row, sep="\t")
