"""Prints what SQLAlchemy and PyMySQL make of a database. Usage: reflection.py URL [POINT]"""

import sys

import sqlalchemy

options = {"init_command": f"SET rowback_as_of = '{sys.argv[2]}'"} if len(sys.argv) > 2 else {}
engine = sqlalchemy.create_engine(sys.argv[1].replace("mysql:", "mysql+pymysql:"), connect_args=options)
inspector = sqlalchemy.inspect(engine)
print(inspector.get_view_names(), inspector.has_table("orders"), inspector.has_table("nothing"))
metadata = sqlalchemy.MetaData()
metadata.reflect(engine)
with engine.connect() as connection:
    for table in metadata.sorted_tables:
        print(sqlalchemy.schema.CreateTable(table).compile(engine), inspector.get_indexes(table.name))
        print(connection.execute(table.select().order_by(table.c.id)).all())
    echo = sqlalchemy.text("SELECT HEX(:bytes), :text, :number + 1")
    print(connection.execute(echo, {"bytes": b"\xff'\0\\", "text": "it's \\ é", "number": -3}).all())
