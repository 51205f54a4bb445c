use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const A: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
const B: &str = "9f0c1d2e-0000-11e1-9e33-c80aa9429562";

fn set(text: &str) -> GtidSet {
    text.parse().unwrap()
}

fn gtid(text: &str) -> Gtid {
    text.parse().unwrap()
}

#[test]
fn gtids_and_origins_of_both_families_round_trip() {
    for (origin, separator) in [(A.to_owned(), ':'), (format!("{A}:repair_7"), ':'), ("4-12".to_owned(), '-')] {
        let text = format!("{origin}{separator}23");
        assert_eq!(gtid(&text), Gtid { origin: origin.parse().unwrap(), number: 23 });
        assert_eq!(gtid(&text).to_string(), text);
    }
}

#[test]
fn malformed_gtids_and_sets_are_refused() {
    for text in [format!("{A}-5"), format!("{A}:0"), format!("{A}:1-2"), "0-1:5".into(), "0-1".into(), "".into()] {
        assert!(text.parse::<Gtid>().is_err(), "{text}");
    }
    for suffix in ["", ":", ":0", ":5-3", ":tag", ":1:ta-g:2", &format!(":{}:1", "t".repeat(33))] {
        assert!(format!("{A}{suffix}").parse::<GtidSet>().is_err(), "{suffix}");
    }
}

#[test]
fn set_is_printed_in_order_with_tags_under_their_server() {
    let parsed = set(&format!("{B}:7,\n{}:Late:2:early:1-3,{A}:9:4-5:1-3", A.to_uppercase()));
    assert_eq!(parsed.to_string(), format!("{A}:1-5:9:early:1-3:late:2,{B}:7"));
    assert_eq!(serde_json::from_value::<GtidSet>(serde_json::to_value(&parsed).unwrap()).unwrap(), parsed);
}

#[test]
fn mariadb_position_holds_earlier_numbers_of_any_server() {
    let mut position = GtidSet::up_to([gtid("0-2-9"), gtid("0-1-5"), gtid("3-1-1")]);
    assert_eq!(position, set("0-2-9,3-1-1"));
    assert!(position.contains(&gtid("0-1-4")) && !position.contains(&gtid("0-2-10")));
    position.insert(gtid("0-7-10"));
    assert_eq!(position.to_string(), "0-7-10,3-1-1");
    let later = position.difference(&set("0-1-5,3-1-1"));
    assert_eq!((later.to_string(), later.last()), ("0-7:6-10".to_owned(), Some(gtid("0-7-10"))));
    assert_eq!(set("0-7:6-10"), later);
}

#[test]
fn only_needs_one_member_and_last_one_origin() {
    assert_eq!(set(&format!("{A}:5")).only(), Some(gtid(&format!("{A}:5"))));
    assert_eq!(set(&format!("{A}:3:5")).only(), None);
    assert_eq!(set(&format!("{A}:5,{B}:5")).last(), None);
}

#[test]
fn tags_of_one_server_share_an_origin() {
    assert!(set(&format!("{A}:one:1")).shares_origin(&set(&format!("{A}:another:5,{B}:1"))));
    assert!(!set(&format!("{A}:1")).shares_origin(&set(&format!("{B}:1"))));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn set_operations_agree_with_plain_sets(
        left in prop::collection::vec(1..24u64, 0..20),
        right in prop::collection::vec(1..24u64, 0..20),
    ) {
        let origin = A.parse().unwrap();
        let build = |numbers: Vec<u64>| {
            let mut set = GtidSet::default();
            numbers.into_iter().for_each(|number| set.insert(Gtid { origin, number }));
            set
        };
        let (plain_left, plain_right) = (BTreeSet::from_iter(left.clone()), BTreeSet::from_iter(right.clone()));
        let (mut left, right) = (build(left), build(right));
        for number in 1..24 {
            prop_assert_eq!(left.contains(&Gtid { origin, number }), plain_left.contains(&number));
        }
        prop_assert_eq!(left.difference(&right), build(plain_left.difference(&plain_right).copied().collect()));
        prop_assert_eq!(left.is_subset(&right), plain_left.is_subset(&plain_right));
        prop_assert_eq!(left.intersects(&right), !plain_left.is_disjoint(&plain_right));
        left.union_with(&right);
        prop_assert_eq!(set(&left.to_string()), build(plain_left.union(&plain_right).copied().collect()));
    }
}
