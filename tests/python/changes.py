"""Prints what mysql-replication reads of a log, a line for each GTID, statement and row.

Usage: changes.py URL FILE:OFFSET | changes.py URL --gtids SET
"""

import sys
import urllib.parse

from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.event import GtidEvent, QueryEvent
from pymysqlreplication.row_event import RowsEvent

url = urllib.parse.urlparse(sys.argv[1])
if sys.argv[2] == "--gtids":
    start = {"auto_position": sys.argv[3]}
else:
    file, offset = sys.argv[2].rsplit(":", 1)
    start = {"log_file": file, "log_pos": int(offset), "resume_stream": True}
stream = BinLogStreamReader(
    {"host": url.hostname, "port": url.port, "user": url.username, "password": url.password or ""},
    server_id=77,
    report_slave="changes.py",
    verify_checksum=True,
    enable_logging=False,
    **start,
)
for event in stream:
    if event._is_event_valid is False:
        sys.exit(f"the event before {stream.log_file}:{stream.log_pos} fails its checksum")
    if isinstance(event, GtidEvent):
        print("gtid", event.gtid)
    elif isinstance(event, QueryEvent):
        print("query", " ".join(event.query.split()))
    elif isinstance(event, RowsEvent):
        for row in event.rows:
            images = (image for name, image in row.items() if name.endswith("values"))
            print(type(event).__name__, f"{event.schema}.{event.table}", *images)
