"""Prints what DuckDB and pyarrow make of a table's exported files. Usage: exported.py FOLDER"""

import sys

import duckdb
import pyarrow.parquet

duckdb.execute("SET autoinstall_known_extensions = false")
files = duckdb.read_parquet(f"{sys.argv[1]}/*.parquet")
print(*files.types, sep=", ")
table = pyarrow.parquet.read_table(sys.argv[1])
print(*table.schema.types, sep=", ")
assert files.to_arrow_table().cast(table.schema) == table
print(*table.drop_columns("stamp").to_pylist()[0].values(), sep=", ")
