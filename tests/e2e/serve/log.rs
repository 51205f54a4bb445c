//! The kept log under `mysqlbinlog` and mysql-replication, and what is refused of it.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rowback_tests::{
    Archive, Background, Flavor, Install, Run, Served, Server, Settings, Tool, eventually, mysql_replication,
    remote_mysqlbinlog,
};

use super::limits::{Bare, error_number};
use super::{
    CLERK, TABLE, ask, connect, expect_refusals, flags_for, keep_logs, log_in, on_both_kinds, read_remotely, serve_as,
};

const CHANGES: &str = "UPDATE d.t SET v = 11 WHERE id = 1; FLUSH BINARY LOGS; INSERT INTO d.t VALUES (3, 30);
                       DELETE FROM d.t WHERE id = 2; CREATE TABLE d.u (id INT PRIMARY KEY, b LONGBLOB)";

const DECLARATION: &str = "SET @source_binlog_checksum = @@global.binlog_checksum";

fn mysql_84() -> Result<Server> {
    Server::start_with(&Install::of(Flavor::Mysql84)?, &Settings::default())
}

/// What the stock tool prints of the server's own log.
fn read_original(server: &Server, flags: &[&str]) -> Result<String> {
    let mut tool = remote_mysqlbinlog(server.flavor())?;
    tool.args(["--host=127.0.0.1", "--user=root", "-v", "--read-from-remote-server"])
        .arg(format!("--port={}", server.port()));
    Ok(tool.args(flags).succeed()?.text())
}

#[test]
fn stock_tools_read_what_the_server_itself_sends() -> Result<()> {
    on_both_kinds(|install, server| {
        let (archive, copies) = (Archive::new()?, tempfile::tempdir()?);
        if install.flavor != Flavor::Mysql57 {
            server.run("SET GLOBAL binlog_row_metadata = FULL")?;
        }
        server.run(TABLE)?;
        let (middle, held) = (server.position()?, server.gtids()?.context("no GTIDs")?);
        server.run(CHANGES)?;
        let mut follower = archive.follow(&server.url(), &[])?;
        follower.catches_up(&archive, &server)?;
        let (served, from_middle) = (archive.serve(flags_for(install))?, format!("--start-position={}", middle.offset));

        for flags in [&["binlog.000001"][..], &["--to-last-log", "binlog.000001", &from_middle]] {
            let printed = read_remotely(&served, install.flavor, flags)?.success()?.text();
            assert!(printed.contains("@2=11"), "{printed}");
            assert_eq!(printed, read_original(&server, flags)?);
        }
        let into = format!("--result-file={}/", copies.path().display());
        read_remotely(&served, install.flavor, &["--raw", "--to-last-log", &into, "binlog.000001"])?.success()?;
        assert!(fs::read(copies.path().join("binlog.000001"))? == fs::read(server.data_dir().join("binlog.000001"))?);
        assert_eq!(fs::metadata(copies.path().join("binlog.000002"))?.len(), server.position()?.offset);

        let changes = mysql_replication(&served.url(), &[&middle.to_string()])?;
        assert!(changes.iter().all(|changes| changes.contains("DeleteRowsEvent d.t")), "{changes:?}");
        assert_eq!(changes, mysql_replication(&server.url(), &[&middle.to_string()])?);
        let columns =
            |listing: String| Vec::from_iter(listing.lines().map(|row| row.trim_end_matches("\tNo").to_owned()));
        let mut statements =
            vec!["SHOW BINARY LOGS", "SELECT @@server_id, @@log_bin, @@binlog_format, @@binlog_checksum"];
        if install.flavor.is_modern_mysql() {
            assert_eq!(changes, mysql_replication(&served.url(), &["--gtids", &held])?);
            statements.extend([
                "SELECT @@server_uuid, @@gtid_mode, @@global.gtid_executed, @@global.gtid_purged",
                "SHOW GLOBAL VARIABLES WHERE variable_name IN ('binlog_row_image', 'binlog_row_metadata')",
                "SHOW GLOBAL VARIABLES LIKE 'BINLOG\\_CHECKSU_'",
                "SELECT GTID_SUBTRACT(@@global.gtid_executed, CONCAT(@@server_uuid, ':2')), GTID_SUBTRACT('', NULL),
                        GTID_SUBSET(@@global.gtid_executed, ''), GTID_SUBSET('', @@global.gtid_executed)",
            ]);
        }
        for statement in statements {
            assert_eq!(columns(ask(&served, statement)?), columns(server.run(statement)?.text()), "{statement}");
        }
        Ok(())
    })
}

#[test]
fn a_transaction_is_left_out_of_files_and_of_a_dump() -> Result<()> {
    on_both_kinds(|install, server| {
        let (archive, out) = (Archive::new()?, tempfile::tempdir()?);
        server.run(TABLE)?;
        server.run("UPDATE d.t SET v = 666")?;
        let (bad, after) = (server.gtids()?.context("no GTIDs")?.replace(":1-", ":"), server.position()?);
        server.run("INSERT INTO d.t VALUES (3, 30)")?;
        archive.follow_once(&server.url(), &[])?.success()?;
        let absent = if install.flavor == Flavor::Mariadb { "5-1-99".into() } else { format!("{bad}9") };
        let mut write = archive.command("binlog")?;
        write.arg("--out").arg(out.path()).args(["--exclude-gtids", &bad, "--exclude-gtids", &absent]);
        let files = write.outcome()?.ends(0, &["these files have no", "to leave out"])?.text();
        let print = |flags: &[&str]| {
            install
                .command(Tool::Binlog)
                .args(["--verify-binlog-checksum", "-v"])
                .args(flags)
                .args(files.lines())
                .succeed()
        };
        assert!(print(&[&format!("--start-position={}", after.offset)])?.text().contains("@2=30"));
        let mut scripts = vec![print(&[])?];
        if install.flavor.is_modern_mysql() {
            let served = archive.serve(&[])?;
            let mut tool = served.mysqlbinlog(install.flavor)?;
            tool.args(["--read-from-remote-source=BINLOG-DUMP-GTIDS", "-v", "--exclude-gtids", &bad, "binlog.000001"]);
            scripts.push(tool.succeed()?);
        }
        for script in scripts {
            assert!(!script.text().contains("=666"), "{}", script.text());
            server.reset()?;
            server.run(&script.stdout)?;
            assert_eq!(server.run("SELECT GROUP_CONCAT(v ORDER BY id) FROM d.t")?.text(), "10,20,30");
        }
        Ok(())
    })
}

#[test]
fn commits_arrive_at_once_while_another_consumer_is_stuck() -> Result<()> {
    let (server, archive, copies) = (mysql_84()?, Archive::new()?, tempfile::tempdir()?);
    server.run(format!("{TABLE}; {CHANGES}"))?;
    // One event that takes two packets, and is more than a socket holds.
    server.run("INSERT INTO d.u VALUES (1, REPEAT('x', 17 << 20)); DROP TABLE d.u; FLUSH BINARY LOGS")?;
    let mut follower = archive.follow(&server.url(), &[])?;
    follower.catches_up(&archive, &server)?;
    let served = archive.serve(&["--query-timeout=1s", "--idle-timeout=1s"])?;
    let mut stuck = Bare::log_in(&served)?;
    stuck.write(0, &[b"\x03", DECLARATION.as_bytes()].concat())?;
    stuck.read()?;
    stuck.write(0, &dump_command(4, "binlog.000002"))?;

    let mut tool = served.mysqlbinlog(Flavor::Mysql84)?;
    tool.args(["--read-from-remote-server", "--raw", "--stop-never", "binlog.000001"]).current_dir(copies.path());
    let mut tail = Background(tool.stdin(Stdio::null()).stderr(Stdio::piped()).spawn()?);
    let arrives = || {
        let end = server.position()?;
        eventually("it arrives", || {
            Ok(fs::metadata(copies.path().join(&end.file)).is_ok_and(|it| it.len() == end.offset))
        })
    };
    arrives()?;
    assert!(fs::read(copies.path().join("binlog.000002"))? == fs::read(server.data_dir().join("binlog.000002"))?);
    let mut delays = Vec::new();
    for _ in 0..5 {
        let begun = Instant::now();
        server.run("UPDATE d.t SET v = v + 1")?;
        delays.push(arrives().map(|()| begun.elapsed())?);
    }
    // The median, as the machine may be busy with other tests.
    delays.sort();
    assert!(delays[2] < Duration::from_secs(2), "{delays:?}");

    let dumps = "SELECT id FROM information_schema.processlist WHERE command = 'Binlog Dump' AND time >= 2 ORDER BY id";
    eventually("both have outlasted the limits", || Ok(ask(&served, dumps)?.lines().count() == 2))?;
    for (id, kill) in ask(&served, dumps)?.lines().zip(["KILL", "KILL QUERY"]) {
        ask(&served, &format!("{kill} {id}"))?;
    }
    let said = std::io::read_to_string(tail.0.stderr.take().context("no pipe")?)?;
    assert!(said.contains("interrupted"), "{said}");
    eventually("both have ended", || Ok(ask(&served, dumps)?.is_empty()))
}

#[tokio::test]
async fn what_is_not_kept_or_not_granted_is_refused() -> Result<()> {
    let (server, archive, folder) = (mysql_84()?, Archive::new()?, tempfile::tempdir()?);
    let uuid = server.run(format!("{TABLE}; SELECT @@server_uuid"))?.text();
    server.run("FLUSH BINARY LOGS; UPDATE d.t SET v = v + 1;".repeat(4))?;
    // The files 2 to 5 hold the transactions 4 to 7. The first is not kept, and the fourth is missing.
    let logs = server.copy_logs(folder.path())?;
    archive.ingest(&logs[..1])?.success()?;
    let users = format!(
        "{CLERK}\n[serve.users.reader]\npassword = 'read'\n[serve.users.copier]\npassword = 'copy'\nreplication = true"
    );
    let served = serve_as(&archive, &users, &[])?;
    let refused = |command: &[u8], words: &str| {
        let (code, message) = dump(&served, DECLARATION, command)?.err().context(words.to_owned())?;
        ensure!(code == 1236 && message.contains(words), "{code} {message}\n  in place of: {words}");
        Ok(())
    };
    archive.command("serve")?.arg("--announce-mariadb").outcome()?.ends(2, &["is MySQL"])?;
    refused(&dump_command(4, ""), "ingest --keep-log")?;
    expect_refusals(&mut connect(&served.url()).await?, &[("SHOW BINARY LOGS", 1381)]).await?;
    keep_logs(&archive, &[&logs[1], &logs[2], &logs[4]])?;

    refused(&dump_command(4, "binlog.000001"), "binlog.000001 are not kept")?;
    refused(&dump_command(4, ""), "binlog.000004 is missing")?;
    refused(&dump_command(4, "binlog.000004"), "no file binlog.000004")?;
    refused(&dump_command(4, "\u{1}/.."), "no file")?;
    refused(&dump_command(1 << 20, "binlog.000005"), "beyond the end")?;
    let bytes = fs::read(&logs[4])?;
    let (mut starts, mut start) = (Vec::new(), 4);
    while let Some(length) = bytes.get(start + 9..start + 13) {
        starts.push(start);
        start += u32::from_le_bytes(length.try_into()?) as usize;
    }
    for (index, start) in starts.iter().enumerate() {
        let events = dump(&served, DECLARATION, &dump_command(*start as u32, "binlog.000005"))?;
        // After a rotate event and the format description.
        assert!(events.is_ok_and(|events| events[2..].concat() == bytes[starts[index.max(1)]..]), "from {start}");
        refused(&dump_command(*start as u32 - 1, "binlog.000005"), "no event starts at")?;
    }
    let (code, message) = dump(&served, "SET @a = 1", &dump_command(4, "binlog.000005"))?.err().context("checksums")?;
    assert!(code == 1236 && message.contains("@source_binlog_checksum"), "{message}");

    let holding = |last| gtid_dump_command(&[(&uuid, last)]);
    refused(&holding(2)?, &format!("lacks {uuid}:3-6"))?;
    refused(&holding(4)?, "binlog.000004 is missing")?;
    refused(&holding(9)?, &format!("log lacks: {uuid}:8-9"))?;
    // It hears how far the log was passed over, and then the file's rotate event.
    let passed = dump(&served, DECLARATION, &holding(7)?)?.ok().context("refused")?;
    let [.., heartbeat, rotate] = &passed[..] else { bail!("{passed:?}") };
    assert!(
        heartbeat[4] == 27 && heartbeat[13..17] == ((bytes.len() - rotate.len()) as u32).to_le_bytes(),
        "{passed:?}"
    );
    // A replica may have transactions of its own.
    let command = gtid_dump_command(&[(&uuid, 6), ("ffffffff-0000-0000-0000-000000000000", 3)])?;
    assert!(dump(&served, DECLARATION, &command)?.is_ok_and(|events| events[2..].concat() == bytes[starts[1]..]));
    assert_eq!(ask(&served, "SELECT @@global.gtid_purged")?, format!("{uuid}:1-6"));
    for length in [1, 6, 12, 22, 30, command.len() - 1] {
        assert!(matches!(dump(&served, DECLARATION, &command[..length])?, Err((1835, _))), "cut to {length}");
    }

    for (user, password) in [("clerk", "clerical"), ("reader", "read")] {
        let mut tool = served.mysqlbinlog(Flavor::Mysql84)?;
        tool.args(["--read-from-remote-server", "binlog.000005", "--user", user]).env("MYSQL_PWD", password);
        tool.outcome()?.ends(1, &["access denied", "replication = true"])?;
        expect_refusals(&mut log_in(&served, user, password).await?, &[("SHOW BINARY LOGS", 1227)]).await?;
    }
    let mut tool = served.mysqlbinlog(Flavor::Mysql84)?;
    tool.args(["--read-from-remote-server", "-v", "binlog.000005", "--user=copier"]).env("MYSQL_PWD", "copy");
    assert!(tool.succeed()?.text().contains("@2=14"));
    Ok(())
}

#[test]
fn gtids_that_may_be_other_transactions_are_refused() -> Result<()> {
    on_both_kinds(|install, server| {
        let archive = Archive::new()?;
        server.run(TABLE)?;
        archive.follow_once(&server.url(), &[])?.success()?;
        let served = archive.serve(&[])?;
        let (first_set, is_mariadb) = (server.gtids()?.context("no GTIDs")?, install.flavor == Flavor::Mariadb);
        let ask_after = |gtids: &str| match gtids.split_once(":1-") {
            Some((uuid, last)) => dump(&served, DECLARATION, &gtid_dump_command(&[(uuid, last.parse()?)])?),
            None => {
                let state = format!("{DECLARATION}, @mariadb_slave_capability = 4, @slave_connect_state = '{gtids}'");
                dump(&served, &state, &dump_command(4, ""))
            }
        };
        let is_refused =
            |gtids: &str, words| Ok::<_, anyhow::Error>(ask_after(gtids)?.is_err_and(|it| it.1.contains(words)));
        assert!(ask_after(&first_set)?.is_ok());
        assert!(!is_mariadb || is_refused("0-5-3", "the consumer has 0-5-3, where the source has 0-1-3")?);
        server.administer("RESET MASTER")?;
        server.run("FLUSH BINARY LOGS")?;
        archive.follow_once(&server.url(), &[])?.success()?;
        assert!(is_refused(&first_set, "the source's log lacks")?);
        server.run("UPDATE d.t SET v = v + 1;".repeat(4))?;
        archive.follow_once(&server.url(), &[])?.success()?;
        assert!(is_refused(&first_set, "ambiguous")?);
        assert!(ask_after(&server.gtids()?.context("no GTIDs")?)?.is_ok());
        Ok(())
    })
}

/// `COM_BINLOG_DUMP`, up to the end of what is stored.
fn dump_command(offset: u32, file: &str) -> Vec<u8> {
    [&[0x12][..], &offset.to_le_bytes(), &[1, 0, 7, 0, 0, 0], file.as_bytes()].concat()
}

/// `COM_BINLOG_DUMP_GTID` likewise, from one who has each of these servers' transactions up to a number.
fn gtid_dump_command(held: &[(&str, u64)]) -> Result<Vec<u8>> {
    let mut set = (held.len() as u64).to_le_bytes().to_vec();
    for (uuid, last) in held {
        set.extend(u128::from_str_radix(&uuid.replace('-', ""), 16)?.to_be_bytes());
        set.extend([1, 1, last + 1].map(u64::to_le_bytes).as_flattened());
    }
    Ok([&b"\x1e\x01\0\x07\0\0\0\0\0\0\0"[..], &4u64.to_le_bytes(), &(set.len() as u32).to_le_bytes(), &set].concat())
}

type Refusal = (u16, String);

/// The events that answer a command, sent after a statement.
fn dump(served: &Served, statement: &str, command: &[u8]) -> Result<Result<Vec<Vec<u8>>, Refusal>> {
    let (mut client, mut events) = (Bare::log_in(served)?, Vec::new());
    client.write(0, &[b"\x03", statement.as_bytes()].concat())?;
    client.read()?;
    client.write(0, command)?;
    loop {
        match &client.read()?[..] {
            [0, event @ ..] => events.push(event.to_vec()),
            [0xfe, ..] => return Ok(Ok(events)),
            error => return Ok(Err((error_number(error)?, String::from_utf8_lossy(error).into_owned()))),
        }
    }
}
