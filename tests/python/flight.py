"""Drives the ADBC Flight SQL driver on the demo's data. Usage: flight.py PORT PASSWORD CERTIFICATE TLS_ONLY_PORT"""

import datetime
import decimal
import pathlib
import sys

import pyarrow
from adbc_driver_flightsql import dbapi

port, password, certificate, tls_only_port = sys.argv[1:]


def connect(user="rowback", secret=password, scheme="grpc", at=port):
    options = {"username": user, "password": secret}
    if scheme == "grpc+tls":
        options["adbc.flight.sql.client_option.tls_root_certs"] = pathlib.Path(certificate).read_text()
    return dbapi.connect(f"{scheme}://127.0.0.1:{at}", db_kwargs=options, autocommit=True)


def ask(connection, sql, *parameters):
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters or None)
        return cursor.fetch_arrow_table()


def row(connection, sql, *parameters):
    return tuple(column[0].as_py() for column in ask(connection, sql, *parameters).columns)


def refused(words, attempt):
    try:
        attempt()
    except dbapi.Error as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"not refused: {words}")


CANCELLED = "SELECT COUNT(*) FROM orders WHERE status = 'CANCELLED'"

with connect() as db:
    ask(db, "USE shop")
    orders = ask(db, "SELECT * FROM orders")
    text, number = pyarrow.string(), pyarrow.int32()
    assert orders.schema.types == [number, number, text, pyarrow.decimal128(8, 2), text], orders.schema
    assert db.adbc_get_table_schema("orders", db_schema_filter="shop") == orders.schema
    assert row(db, CANCELLED) != (1,)
    ask(db, "SET rowback_as_of = 'binlog.000002:4999'")
    assert row(db, CANCELLED) == (1,)

    values = (-7, 1.5, "'; --", b"\xff", None, decimal.Decimal("-1.20"), datetime.date(2027, 1, 2),
              datetime.datetime(2027, 1, 2, 3, 4, 5, 6), datetime.timedelta(hours=-800))
    assert row(db, "SELECT ?, ?, ?, ?, ?, ?, ?, ?, ?", *values) == values
    assert ask(db, "SELECT id FROM orders AS OF ? WHERE id > ? LIMIT ?", "latest", 2, 3).num_rows == 3

    uneven = "SELECT REPEAT('x', IF(a.id = 1 AND b.id < 9, 3000000, 1)) FROM orders a, orders b ORDER BY a.id, b.id"
    assert max(batch.nbytes for batch in ask(db, uneven).to_batches()) in range(3000000, 4 << 20)

    assert db.adbc_get_info()["vendor_name"] == "Rowback"
    assert db.adbc_get_table_types() == ["TABLE", "VIEW"]
    refused("error 1290", lambda: ask(db, "DELETE FROM orders"))
    refused("error 1054", lambda: ask(db, "SELECT nothing FROM orders"))
    refused("zero or partial date", lambda: ask(db, "SELECT day FROM secret.plans"))
    assert row(db, "SELECT CAST(day AS CHAR) FROM secret.plans") == ("0000-00-00",)
    ask(db, "SET max_execution_time = 50")
    refused("error 3024", lambda: ask(db, "SELECT SLEEP(30)"))

with connect("clerk", "clerical", "grpc+tls", tls_only_port) as db:
    [catalog] = db.adbc_get_objects().read_all().to_pylist()
    [schema] = catalog["catalog_db_schemas"]
    assert [table["table_name"] for table in schema["db_schema_tables"]] == ["customers", "orders"], schema
    refused("error 1142", lambda: ask(db, "SELECT * FROM secret.plans"))

refused("error 1045", lambda: connect(secret="wrong"))
refused("Unavailable", lambda: connect(at=tls_only_port))
refused("error 1045", lambda: ask(dbapi.connect(f"grpc://127.0.0.1:{port}", autocommit=True), "SELECT 1"))
