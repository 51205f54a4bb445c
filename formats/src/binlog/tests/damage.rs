use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;

fn bounds(log: &Log) -> Vec<Range<u64>> {
    log.transactions.iter().map(|(transaction, _)| transaction.start..transaction.end).collect()
}

#[test]
fn file_cut_at_any_byte_gives_its_whole_transactions() {
    for name in ["partial", "mariadb"] {
        let (file, whole) = (binlog(name), Log::of(name));
        for cut in 4..whole.header.end {
            assert!(matches!(Log::read(&file[..cut as usize]), Err(BinlogError::HeaderCutOff)), "{name} {cut}");
        }
        for cut in whole.header.end..whole.offset {
            let log = Log::read(&file[..cut as usize]).unwrap();
            assert_eq!(bounds(&log), Vec::from_iter(bounds(&whole).into_iter().filter(|bounds| bounds.end <= cut)));
            let dropped_bytes = cut - log.offset;
            assert_eq!(log.ending, if dropped_bytes == 0 { Ending::Open } else { Ending::Truncated { dropped_bytes } });
            assert!(bounds(&whole).iter().all(|bounds| bounds.start >= log.offset || bounds.end <= log.offset));
        }
    }
}

#[test]
fn zeros_after_a_prefix_are_a_truncation() {
    for name in ["vector", "transactions"] {
        let (file, whole) = (binlog(name), Log::of(name));
        let in_rotate = find(&file, kind::ROTATE).start + HEADER_BYTES + 8;
        for cut in (whole.header.end as usize..in_rotate).step_by(3) {
            let sparse = [&file[..cut], &vec![0; file.len() - cut]].concat();
            let log = Log::read(&sparse).unwrap_or_else(|error| panic!("{name} {cut}: {error}"));
            assert_eq!(log.ending, Ending::Truncated { dropped_bytes: file.len() as u64 - log.offset }, "{name} {cut}");
            for (read, real) in log.transactions.iter().zip(&whole.transactions) {
                assert_eq!(format!("{read:?}"), format!("{real:?}"), "{name} {cut}");
            }
            assert!(whole.transactions.get(log.transactions.len()).is_none_or(|(next, _)| next.end > cut as u64));
        }
    }
}

#[test]
fn bytes_after_the_closing_event_are_a_truncation() {
    let log = Log::read(&[&binlog("partial")[..], b"junk"].concat()).unwrap();
    assert_eq!((log.ending, log.transactions.len()), (Ending::Truncated { dropped_bytes: 4 }, 3));
}

#[test]
fn any_flipped_bit_is_an_error_at_its_event() {
    let file = binlog("partial");
    for (_, place) in layout(&file) {
        for at in place.clone() {
            let mut damaged = file.clone();
            damaged[at] ^= 1 << (at % 8);
            match Log::read(&damaged) {
                Err(BinlogError::Checksum { offset } | BinlogError::Corrupt { offset, .. }) => {
                    assert_eq!(offset, place.start as u64);
                }
                other => panic!("byte {at}: {other:?}"),
            }
        }
    }
}

#[test]
fn damaged_algorithm_byte_does_not_switch_checksums_off() {
    let mut file = binlog("partial");
    let algorithm = find(&file, kind::FORMAT_DESCRIPTION).end - 5;
    file[algorithm] = 0;
    assert!(matches!(Log::read(&file), Err(BinlogError::Checksum { offset: 4 })));
}

#[test]
fn overlong_event_with_no_end_offset_is_corrupt_if_the_file_is_closed() {
    let mut file = binlog("mariadb");
    let start = find(&file, kind::TABLE_MAP).start;
    file[start + 9..start + 17].copy_from_slice(&[0, 0, 0, 0x70, 0, 0, 0, 0]);
    assert!(matches!(Log::read(&file), Err(BinlogError::Corrupt { offset, .. }) if offset == start as u64));
    assert!(matches!(Log::read(&file[..file.len() - 1]).unwrap().ending, Ending::Truncated { .. }));
}

#[test]
fn transaction_that_lost_its_commit_is_corrupt() {
    let mut file = binlog("partial");
    let commit = find(&file, kind::COMMIT);
    file[commit.start + 4] = kind::IGNORABLE;
    seal(&mut file[commit.clone()], commit.end as u64, true);
    assert!(matches!(Log::read(&file), Err(BinlogError::Corrupt { offset, .. }) if offset == commit.end as u64));
}

#[test]
fn other_kinds_of_file_are_refused_by_name() {
    assert!(!is_binlog(b"-- MySQL dump") && matches!(Log::read(b"-- MySQL dump"), Err(BinlogError::NotBinlog)));
    assert!(is_binlog(b"\xfdbin\x01") && matches!(Log::read(b"\xfdbin\x01"), Err(BinlogError::Encrypted)));

    let mut file = binlog("mariadb");
    let format = find(&file, kind::FORMAT_DESCRIPTION);
    let encrypted = with_inserted(&file, format.end, &[&event(kind::START_ENCRYPTION, 0, &[1; 17])]);
    assert!(matches!(Log::read(&encrypted), Err(BinlogError::Encrypted)));

    file[format.start + 17] |= 0x40;
    seal(&mut file[format.clone()], format.end as u64, true);
    assert!(matches!(Log::read(&file), Err(BinlogError::RelayLog)));
}

/// A fixture, the places of its events, and its tables.
struct Specimen {
    file: Vec<u8>,
    events: Vec<Range<usize>>,
    tables: Vec<(String, TableDef)>,
}

#[test]
fn mutated_events_with_right_checksums_never_panic() {
    let specimens = Vec::from_iter(WHOLE_FIXTURES.into_iter().chain(["partial", "transactions"]).map(|name| {
        let file = binlog(name);
        let tables = Log::of(name).creations().map(|(sql, context)| define(sql, context)).collect();
        (name, Specimen { events: layout(&file).into_iter().map(|(_, place)| place).collect(), file, tables })
    }));
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff), 0..48u8];
    let edits = prop::collection::vec((any::<Index>(), byte), 1..4);
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 3000, ..ProptestConfig::default() };
    proptest!(config, |(specimen in any::<Index>(), event in any::<Index>(), edits in edits)| {
        let (name, Specimen { file, events, tables }) = specimen.get(&specimens);
        let (mut file, place) = (file.clone(), event.get(events).clone());
        for (at, byte) in edits {
            file[place.start + at.index(place.len())] = byte;
        }
        seal(&mut file[place.clone()], place.end as u64, *name != "transactions");
        if let Ok(log) = Log::read(&file) {
            for (table, def) in tables {
                let events = log.rows_of(table);
                events.iter().for_each(|event| drop(summarize(event)));
                if let Ok(changes) = decode(def, &events) {
                    let mut arrays = changes.values.iter().chain(changes.old_values.iter().flatten());
                    prop_assert!(arrays.all(|array| array.len() == changes.operations.len()));
                }
            }
        }
    });
}
