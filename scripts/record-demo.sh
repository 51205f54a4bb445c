#!/bin/sh
# Plays tools/demo/story.sql on a fresh MySQL 8.4, and keeps the dump and the binlog that `rowback demo` embeds.
set -eu
cd "$(dirname "$0")/.."
scripts/install.sh mysql84
. scripts/env.sh

bin="$ROWBACK_DEV/mysql-8.4/bin"
demo=tools/demo
work=$(mktemp -d)
server=
trap '[ -z "$server" ] || kill -9 "$server"; rm -rf "$work"' EXIT

client() {
    program=$1
    shift
    "$bin/$program" --no-defaults --user=root --socket="$work/socket" --default-character-set=utf8mb4 "$@"
}

"$bin/mysqld" --no-defaults --initialize-insecure --user="$(id -un)" --datadir="$work/data" --log-error="$work/log"
printf '[auto]\nserver-uuid=3e11fa47-71ca-11e1-9e33-c80aa9429562\n' >"$work/data/auto.cnf"
"$bin/mysqld" --no-defaults --user="$(id -un)" --datadir="$work/data" --log-error="$work/log" \
    --socket="$work/socket" --skip-networking --mysqlx=OFF --default-time-zone=+00:00 \
    --character-set-server=utf8mb4 --collation-server=utf8mb4_0900_ai_ci \
    --log-bin=binlog --gtid-mode=ON --enforce-gtid-consistency=ON --binlog-rows-query-log-events=ON &
server=$!
until client mysql --execute='DO 0' 2>/dev/null; do
    kill -0 "$server" || { cat "$work/log" >&2 && exit 1; }
    sleep 0.2
done

sed '/^-- snapshot$/,$d' $demo/story.sql | client mysql
client mysqldump --single-transaction --source-data=2 --flush-logs --databases shop >$demo/shop.sql
# A pause after each line gives every commit a second of its own.
sed -e '1,/^-- snapshot$/d' -e '/^--/d' -e 's/;$/; DO SLEEP(2);/' $demo/story.sql | client mysql
client mysql --execute='FLUSH BINARY LOGS'
install -m 644 "$work/data/binlog.000002" $demo/
