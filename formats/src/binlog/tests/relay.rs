use super::*;

/// A relay log of a replica that connected at `offset`, and was sent the events that start in `sent`.
fn relay_log(source: &[u8], offset: usize, sent: Range<usize>) -> Vec<u8> {
    let mut rotate = event(kind::ROTATE, 0x20, &[&(offset as u64).to_le_bytes()[..], b"source.000007"].concat());
    let mut format = source[find(source, kind::FORMAT_DESCRIPTION)].to_vec();
    seal(&mut rotate, 0, true);
    seal(&mut format, 0, true);
    let events = layout(source).into_iter();
    let events = events.filter(|(kind, place)| sent.contains(&place.start) && *kind != kind::ANNOTATE_ROWS);
    [&source[..4], &rotate, &format]
        .into_iter()
        .chain(events.map(|(_, place)| &source[place]))
        .flatten()
        .copied()
        .collect()
}

/// The start of each rebuilt part, and its transactions.
fn rebuild(relay_logs: &[Vec<u8>]) -> Result<Vec<(u64, Vec<Transaction>)>, BinlogError> {
    let mut relay = Relay::new(|| Ok(Cursor::new(Vec::new())));
    relay_logs.iter().try_for_each(|log| relay.read(&log[..], true))?;
    let read = |part: RelayedLog<_>| {
        assert_eq!(part.name.as_deref(), Some("source.000007"));
        let mut reader = BinlogReader::open(part.file)?;
        reader.seek(part.first_offset)?;
        Ok((part.start, Log::read_on(&mut reader)?.transactions.into_iter().map(|(whole, _)| whole).collect()))
    };
    relay.finish()?.into_iter().map(read).collect()
}

/// A MariaDB binlog, its transactions that have rows, and where the longest of them is.
fn source() -> (Vec<u8>, Vec<Transaction>, usize) {
    let all = Log::of("rollbacks").transactions.into_iter().map(|(whole, _)| whole);
    let transactions: Vec<_> = all.skip(4).collect();
    let longest = (0..transactions.len()).max_by_key(|index| transactions[*index].end - transactions[*index].start);
    (binlog("rollbacks"), transactions, longest.unwrap())
}

#[test]
fn transaction_that_is_sent_again_after_a_reconnection_counts_once() {
    let (file, transactions, longest) = source();
    let (first, again) = (transactions[0].start as usize, transactions[longest].start as usize);
    let logs = [relay_log(&file, first, first..again + 500), relay_log(&file, again, again..file.len())];
    assert_eq!(rebuild(&logs).unwrap(), [(first as u64, transactions)]);
}

#[test]
fn events_that_were_not_relayed_split_the_file_at_whole_transactions() {
    let (file, transactions, longest) = source();
    let (before, after) = (&transactions[..longest], &transactions[longest + 1..]);
    let (first, cut) = (before[0].start as usize, transactions[longest].start as usize + 500);
    let events = layout(&file).into_iter();
    let resumed = events.filter(|(kind, _)| *kind == kind::TABLE_MAP).find(|(_, map)| map.start > cut + 300);
    let resumed = resumed.unwrap().1.start;
    let logs = [relay_log(&file, first, first..cut), relay_log(&file, resumed, resumed..file.len())];
    assert_eq!(rebuild(&logs).unwrap(), [(before[0].start, before.to_vec()), (after[0].start, after.to_vec())]);
}

#[test]
fn damaged_event_is_named_by_its_offset_in_the_relay_log() {
    let (file, transactions, _) = source();
    let first = transactions[0].start as usize;
    let mut log = relay_log(&file, first, first..file.len());
    let place = find(&log, kind::TABLE_MAP);
    log[place.start + 13] ^= 1;
    assert!(matches!(rebuild(&[log]), Err(BinlogError::Checksum { offset }) if offset == place.start as u64));
}
