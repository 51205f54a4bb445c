//! The expected answers are those of MySQL 8.4.

use std::cmp::Ordering::{Equal, Greater, Less};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Collator;

const NAMES: [&str; 10] = [
    "utf8mb4_0900_ai_ci",
    "utf8mb4_0900_bin",
    "utf8mb4_bin",
    "utf8mb4_general_ci",
    "utf8mb4_general_nopad_ci",
    "utf8mb4_unicode_ci",
    "utf8mb4_unicode_520_ci",
    "latin1_bin",
    "latin1_general_ci",
    "latin1_swedish_ci",
];

fn collator(name: &str) -> Collator {
    Collator::named(name).unwrap()
}

#[test]
fn collations_with_other_rules_are_refused() {
    for name in ["utf8mb4_0900_as_cs", "utf8mb4_turkish_ci", "latin1_german2_ci", "gbk_bin", "binary"] {
        assert_eq!(Collator::named(name), None, "{name}");
    }
}

#[test]
fn strings_compare_as_on_the_server() {
    for (name, left, right, order) in [
        ("utf8mb4_0900_ai_ci", "Straße", "STRASSE", Equal),
        ("utf8mb4_0900_ai_ci", "a ", "a", Greater),
        ("utf8mb4_0900_ai_ci", "a\0b", "ab", Equal),
        ("utf8mb4_0900_ai_ci", "_", "0", Less),
        ("utf8mb4_0900_ai_ci", "и\u{306}", "й", Less),
        ("utf8mb4_0900_ai_ci", "한", "\u{1112}\u{1161}\u{11ab}", Equal),
        ("utf8mb4_0900_ai_ci", "😀", "😁", Less),
        ("utf8mb4_general_ci", "ß", "s", Equal),
        ("utf8mb4_general_ci", "_", "z", Greater),
        ("utf8mb4_general_ci", "😀", "😁", Equal),
        ("utf8mb4_unicode_ci", "ß", "ss\u{a0} ", Equal),
        ("utf8mb4_unicode_ci", "a\t", "a", Less),
        ("utf8mb4_bin", "a  ", "a", Equal),
        ("utf8mb4_bin", "a \t", "a", Less),
        ("utf8mb4_0900_bin", "a\t", "a", Greater),
        ("latin1_swedish_ci", "ü", "Y", Equal),
        ("latin1_swedish_ci", "å", "z", Greater),
        ("latin1_bin", "€", "é", Less),
    ] {
        assert_eq!(collator(name).compare(left, right), order, "{left:?} and {right:?} under {name}");
    }
}

#[test]
fn like_goes_character_by_character() {
    for (name, text, pattern, matched) in [
        ("utf8mb4_0900_ai_ci", "Café", "c_fe", true),
        ("utf8mb4_0900_ai_ci", "ß", "ss", false),
        ("utf8mb4_0900_ai_ci", "一", "\u{2f00}", false),
        ("utf8mb4_0900_ai_ci", "abcabd", "%AB_%d", true),
        ("utf8mb4_0900_ai_ci", "50%", "50\\%", true),
        ("utf8mb4_0900_ai_ci", "500", "50\\%", false),
        ("utf8mb4_0900_ai_ci", "a\\", "a\\", true),
        ("utf8mb4_general_ci", "a ", "a", false),
        ("utf8mb4_general_ci", "😀", "😁", true),
        ("utf8mb4_unicode_ci", "😀", "😁", false),
        ("utf8mb4_bin", "Café", "caf%", false),
    ] {
        assert_eq!(collator(name).like(text, pattern, Some('\\')), matched, "{text:?} like {pattern:?} under {name}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn sort_keys_order_as_their_strings(texts in prop::collection::vec("[aAsß \t\0é\u{a0}\u{301}中😀\u{10ffff}]{0,4}", 8)) {
        for collator in NAMES.map(collator) {
            let keys = texts.iter().map(|text| {
                let mut key = Vec::new();
                collator.write_sort_key(text, &mut key);
                (text, key)
            });
            let keys: Vec<_> = keys.collect();
            for (left, left_key) in &keys {
                for (right, right_key) in &keys {
                    prop_assert_eq!(left_key.cmp(right_key), collator.compare(left, right), "{:?} {:?}", left, right);
                }
            }
        }
    }
}
