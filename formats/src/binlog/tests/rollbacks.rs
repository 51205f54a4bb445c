use super::transactions::describe;
use super::*;

/// The transactions that log rows of `t`, or logged some.
fn transactional(log: &Log) -> Vec<String> {
    let described = log.transactions.iter().map(describe);
    let described = described.map(|text| text.replace("(INSERT INTO t); Insert d.t", "+"));
    described.filter(|text| !text.contains("plain") && !text.contains("CREATE")).collect()
}

#[test]
fn rolled_back_rows_are_dropped_unless_a_trigger_may_have_hidden_the_savepoint() {
    let log = Log::of("rollbacks");
    let described = transactional(&log);
    let expected = ["Committed; +; +; +; +", "Committed", "Committed; +", "prepared X'78',X'',1; +"];
    assert_eq!(described[..4], expected);
    assert!(described[5].starts_with("RolledBack; "), "{described:?}");
    assert_eq!(log.rows_of("plain").len(), 6);
}

#[test]
fn rollback_holds_in_a_transaction_too_large_to_hold() {
    let file = binlog("rollbacks");
    let events = layout(&file);
    let delete = events.iter().position(|(kind, _)| *kind == kind::DELETE_V1).unwrap();
    let statement = [&file[events[delete - 1].1.clone()], &file[events[delete].1.clone()]];
    let larger = with_inserted(&file, events[delete].1.end, &statement.repeat(5000));
    assert_eq!(transactional(&Log::read(&larger).unwrap()), transactional(&Log::of("rollbacks")));
}
