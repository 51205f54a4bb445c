use std::io::{SeekFrom, Write};

use super::*;
use crate::{Flavor, GtidSet};

/// A transaction's outcome, then the start of each of its events.
pub(super) fn describe((transaction, events): &(Transaction, Vec<Event>)) -> String {
    let words = |sql: &[u8]| String::from_utf8_lossy(sql).split(' ').take(3).collect::<Vec<_>>().join(" ");
    let outcome = match &transaction.outcome {
        Outcome::XaPrepared(xid) => format!("prepared {xid}"),
        Outcome::XaCommitted(xid) => format!("committed {xid}"),
        Outcome::XaRolledBack(xid) => format!("rolled back {xid}"),
        plain => format!("{plain:?}"),
    };
    let events = events.iter().map(|event| match event {
        Event::Rows(rows) => format!("{:?} {}", rows.kind, rows.table.name),
        Event::RowsQuery(sql) => format!("({})", words(sql)),
        Event::Query { sql, .. } => words(sql),
        Event::Lost(reason) => reason.clone(),
    });
    [outcome].into_iter().chain(events).collect::<Vec<_>>().join("; ")
}

#[test]
fn every_way_to_end_a_transaction_is_told_apart_without_gtids_or_checksums() {
    let log = Log::of("transactions");
    let expected = [
        "Committed; CREATE TABLE t",
        "Committed; (INSERT INTO t); Insert d.t; (UPDATE t SET); Update d.t",
        "Committed; CREATE TABLE \"copy\"; Insert d.copy",
        "Committed; CREATE TABLE plain",
        "Committed; Insert d.plain",
        "prepared X'6b657074',X'6272616e6368',7; Delete d.t",
        "committed X'6b657074',X'6272616e6368',7",
        "prepared X'756e646f6e65',X'',1; Delete d.t",
        "rolled back X'756e646f6e65',X'',1",
        "Committed; Insert d.t",
        "Committed; Update d.t",
        "Committed; INSERT INTO plain",
        "Committed; DELETE FROM copy; INSERT INTO plain",
        "Committed; DELETE FROM t; INSERT INTO plain",
    ];
    assert_eq!(log.transactions.iter().map(describe).collect::<Vec<_>>(), expected);
    let mut end = log.header.end;
    for (transaction, _) in &log.transactions {
        assert_eq!((transaction.start, transaction.gtid, transaction.thread), (end, None, 35));
        end = transaction.end;
    }
}

#[test]
fn header_gives_the_server_and_the_gtids_that_the_first_transaction_follows() {
    for (name, flavor, version) in [
        ("values.mysql57", Flavor::MySql, 50720),
        ("vector", Flavor::MySql, 90600),
        ("mariadb", Flavor::MariaDb, 101119),
    ] {
        let Log { header, transactions, .. } = Log::of(name);
        assert_eq!((header.flavor, header.server_version, header.server_id), (flavor, version, 1));
        let first = transactions[0].0.gtid.unwrap();
        assert!(header.previous_gtids.contains(&crate::Gtid { number: first.number - 1, ..first }), "{name}");
        assert!(!header.previous_gtids.contains(&first), "{name}");
    }
}

#[test]
fn tagged_gtids_add_up_to_what_a_later_file_starts_with() {
    let log = Log::of("mysql");
    let mut gtids = GtidSet::default();
    log.transactions.iter().for_each(|(transaction, _)| gtids.insert(transaction.gtid.unwrap()));
    assert!(gtids.to_string().ends_with(":packed:1-2"), "{gtids}");
    assert!(gtids.is_subset(&Log::of("transactions").header.previous_gtids));
    let times: Vec<_> = log.transactions.iter().map(|(transaction, _)| transaction.time_micros).collect();
    assert!(times.is_sorted_by(|earlier, later| earlier < later));
    assert!(times.iter().all(|micros| (micros / 1_000_000 - log.header.created_seconds).abs() < 5));
}

#[test]
fn outcome_is_found_inside_a_compressed_transaction() {
    let described: Vec<_> = Log::of("mysql").transactions.iter().map(describe).collect();
    assert!(described.contains(&"prepared X'7061636b6564',X'',1; Insert d.documents".to_owned()), "{described:?}");
}

#[test]
fn two_phase_alter_is_a_query_only_where_it_commits() {
    let described: Vec<_> = Log::of("mariadb").transactions.iter().map(describe).collect();
    assert_eq!(
        described[described.len() - 4..],
        ["Committed", "Committed; ALTER TABLE packed", "Committed", "Committed"]
    );
}

#[test]
fn query_comes_with_its_session() {
    let log = Log::of("transactions");
    let context = log.creations().next().unwrap().1;
    assert_eq!((context.database.as_deref(), context.sql_mode), (Some("d"), ddl::sql_mode::ANSI_QUOTES));
    assert_eq!(context.client_collation.name(), "utf8mb4_0900_ai_ci");
    assert_eq!(context.server_collation.name(), "utf8mb3_general_ci");
    assert_eq!(context.default_utf8mb4_collation.as_ref(), Some(&context.client_collation));
}

#[test]
fn unknown_collation_of_a_session_refuses_only_a_table_that_inherits_it() {
    let mut file = binlog("partial");
    let place = find(&file, kind::QUERY);
    let at = place.start + memchr::memmem::find(&file[place.clone()], b"std\x04").unwrap() + 4;
    file[at..at + 6].copy_from_slice(&[0xf4, 1].repeat(3));
    seal(&mut file[place.clone()], place.end as u64, true);
    let log = Log::read(&file).unwrap();
    let (sql, context) = log.creations().next().unwrap();
    assert_eq!(define(sql, context).1, Log::of("partial").def("t"));
    let Statement::CreateTable { name, body: CreateBody::Definition(definition), .. } =
        ddl::parse(sql.as_bytes(), context)
    else {
        panic!("{sql}");
    };
    let refusal = definition.build(&name, &context.server_collation, context).unwrap_err();
    assert_eq!(refusal.to_string(), "the server's collation, of id 500, is not supported");
    assert_eq!(ddl::parse(b"TRUNCATE \xe9", context), Statement::Unrecognized);
}

#[test]
fn logged_duration_exposes_a_time_that_the_client_set() {
    let log = Log::of("rollbacks");
    let [.., (with_query, _), (without, _)] = &log.transactions[..] else { panic!() };
    assert!((with_query.time_micros / 1_000_000 - log.header.created_seconds).abs() < 5);
    assert_eq!(with_query.earliest_micros, Some(with_query.time_micros));
    assert_eq!((without.time_micros, without.earliest_micros), (2_100_000_000_000_000, None));
}

#[test]
fn mariadb_logs_explicit_timestamp_defaults_among_its_options() {
    let log = Log::of("mariadb");
    assert_eq!(
        Vec::from_iter(log.creations().map(|(_, context)| context.explicit_defaults_for_timestamp)),
        [true, false]
    );
}

#[test]
fn fingerprint_ignores_growth_and_the_in_use_flag_but_not_the_file() {
    let mut file = binlog("mysql");
    let closed = Log::of("mysql").header;
    file[4 + 17] |= 1;
    assert_eq!(
        Log::read(&file[..1000]).unwrap().header,
        crate::binlog::FileHeader { is_in_use: true, ..closed.clone() }
    );
    assert_ne!(Log::of("values.mysql84").header.fingerprint, closed.fingerprint);
}

#[test]
fn closing_rotate_names_the_next_file_from_either_end() {
    for name in ["transactions", "mariadb"] {
        let (file, log) = (binlog(name), Log::of(name));
        let Ending::Rotated { next_file, .. } = log.ending else { panic!("{:?}", log.ending) };
        assert!(next_file.strip_prefix("binlog.").unwrap().parse::<u32>().is_ok());
        assert_eq!((next_file_name(Cursor::new(&file)), log.offset), (Some(next_file), file.len() as u64));
        assert_eq!(next_file_name(Cursor::new(&file[..file.len() - 1])), None);
    }
}

#[test]
fn stop_event_ends_the_file() {
    let mut file = binlog("vector");
    file.truncate(find(&file, kind::ROTATE).start);
    append(&mut file, &event(kind::STOP, 0, &[]));
    assert_eq!(Log::read(&file).unwrap().ending, Ending::Stopped { time_seconds: 0 });
}

#[test]
fn incident_or_unknown_event_is_a_loss_unless_marked_ignorable() {
    let file = binlog("vector");
    let (between, inside) = (find(&file, kind::GTID).start, find(&file, kind::TABLE_MAP).start);
    let describe_with = |offset, event: Vec<u8>| -> Vec<_> {
        Log::read(&with_inserted(&file, offset, &[&event])).unwrap().transactions.iter().map(describe).collect()
    };
    let incident = describe_with(between, event(kind::INCIDENT, 0, b"\x01\x00\x04lost"));
    assert_eq!(incident[0], format!("Committed; the server logged an incident at offset {between}: lost"));
    let unknown = describe_with(inside, event(99, 0, b"?"));
    assert_eq!(unknown[2], format!("Committed; the event at offset {inside} is of unknown type 99; Insert d.parent"));
    assert_eq!(describe_with(between, event(99, 0x80, b"?")), incident[1..]);
}

#[test]
fn transaction_too_large_to_hold_is_read_again_or_skipped() {
    const COPIES: usize = 20_000;
    let file = binlog("vector");
    let statement = [&file[find(&file, kind::TABLE_MAP)], &file[find(&file, kind::INSERT)]];
    let file = with_inserted(&file, find(&file, kind::TABLE_MAP).start, &statement.repeat(COPIES));
    let log = Log::read(&file).unwrap();
    assert_eq!(log.transactions.iter().map(|(_, events)| events.len()).collect::<Vec<_>>()[..4], [1, 1, COPIES + 1, 1]);

    let mut reader = BinlogReader::open(Cursor::new(&file)).unwrap();
    reader.seek(log.transactions[2].0.start).unwrap();
    assert_eq!(reader.next_transaction().unwrap().as_ref(), Some(&log.transactions[2].0));
    assert!(reader.next_event().unwrap().is_some());
    assert_eq!(reader.next_transaction().unwrap().as_ref(), Some(&log.transactions[3].0));
}

#[test]
fn offsets_go_on_past_four_gibibytes() {
    let (file, log) = (binlog("vector"), Log::of("vector"));
    let shift = (1 << 32) - 500;
    let mut sparse = tempfile::tempfile().unwrap();
    sparse.write_all(&file[..log.header.end as usize]).unwrap();
    sparse.seek(SeekFrom::Current(shift as i64)).unwrap();
    for (_, place) in layout(&file).into_iter().skip(2) {
        let mut event = file[place.clone()].to_vec();
        seal(&mut event, place.end as u64 + shift, true);
        sparse.write_all(&event).unwrap();
    }
    let mut reader = BinlogReader::open(sparse).unwrap();
    reader.seek(log.header.end + shift).unwrap();
    let ends = |log: Log, shift| log.transactions.iter().map(|(whole, _)| whole.end - shift).collect::<Vec<_>>();
    assert_eq!(ends(Log::read_on(&mut reader).unwrap(), shift), ends(log, 0));
}
