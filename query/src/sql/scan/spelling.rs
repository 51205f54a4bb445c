//! The stored bytes that a text can have, if a collation finds it to start like a constant.
//!
//! Each printable ASCII character has one weight. So for as long as the text is printable ASCII, it must follow the
//! constant character by character; from its first other character on, it may be anything.

use std::ops::Bound::{self, Excluded, Included};
use std::ops::RangeInclusive;

use datafusion::arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use itertools::Itertools;
use rowback_formats::{Collator, Value};

const PRINTABLE: RangeInclusive<u8> = b' '..=b'~';
/// Each letter doubles the spellings, so only the start of a long constant is used.
const MAX_RANGES: usize = 2048;

pub(super) type Range = (Bound<Value<'static>>, Bound<Value<'static>>);

/// A condition that is always true, and tells a scan that only texts which start like one of these are wanted.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct StartsLike {
    collator: Collator,
    starts: Vec<String>,
    signature: Signature,
}

impl StartsLike {
    pub(crate) fn hint(column: Expr, collator: Collator, starts: Vec<String>) -> Expr {
        ScalarUDF::from(Self { collator, starts, signature: Signature::any(1, Volatility::Immutable) })
            .call(vec![column])
    }

    pub(super) fn ranges(&self) -> Vec<Range> {
        let budget = (MAX_RANGES / self.starts.len().max(1)).max(16);
        self.starts.iter().flat_map(|start| ranges_of(start, self.collator, budget)).collect()
    }
}

fn ranges_of(start: &str, collator: Collator, budget: usize) -> Vec<Range> {
    // Trailing spaces may be padding that the text lacks.
    let printable = start.bytes().take_while(|byte| PRINTABLE.contains(byte)).count();
    let (mut spellings, mut ranges) = (vec![Vec::new()], Vec::new());
    let range = |spelling: &[u8], from: &[u8], to: u8| {
        let bytes = |end: &[u8]| Value::Bytes([spelling, end].concat().into());
        (Included(bytes(from)), Excluded(bytes(&[to])))
    };
    for character in start[..printable].trim_end().bytes() {
        if ranges.len() + 4 * spellings.len() > budget {
            break;
        }
        // No byte of UTF-8 is 0xFF.
        ranges.extend(spellings.iter().flat_map(|it| [range(it, &[0], b' '), range(it, &[0x7f], 0xff)]));
        let own = char::from(character).to_string();
        let alike =
            PRINTABLE.filter(|other| collator.compare(&own, char::from(*other).encode_utf8(&mut [0; 4])).is_eq());
        spellings =
            alike.cartesian_product(&spellings).map(|(byte, spelling)| [spelling, &[byte][..]].concat()).collect();
    }
    ranges.extend(spellings.iter().map(|spelling| range(spelling, &[], 0xff)));
    ranges
}

impl ScalarUDFImpl for StartsLike {
    fn name(&self) -> &str {
        "starts_like"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(ColumnarValue::Scalar(true.into()))
    }
}

#[cfg(test)]
mod tests {
    use rowback_formats::Collation;

    use super::*;

    #[test]
    fn every_text_that_equals_a_constant_is_in_its_ranges() {
        let alphabet = ["", "s", "S", "ß", "e", "É", "\u{301}", "\0", "\t", " ", "[", "Å", "y", "Ü", "l", "·", "\x7f"];
        let texts =
            Vec::from_iter(itertools::iproduct!(alphabet, alphabet, alphabet).map(|(a, b, c)| [a, b, c].concat()));
        for name in ["utf8mb4_0900_ai_ci", "utf8mb4_general_ci", "utf8mb4_unicode_ci", "latin1_swedish_ci"] {
            let collator = Collator::new(&Collation::named(name).unwrap()).unwrap();
            for constant in ["ss", "Se", "s e", "e ", "[y", "le", "sÉ", " "] {
                let ranges = ranges_of(constant, collator, MAX_RANGES);
                let is_within = |text: &str| {
                    ranges.iter().any(|range| match range {
                        (Included(Value::Bytes(from)), Excluded(Value::Bytes(to))) => {
                            (&from[..]..&to[..]).contains(&text.as_bytes())
                        }
                        _ => false,
                    })
                };
                for text in texts.iter().filter(|text| collator.compare(text, constant).is_eq()) {
                    assert!(is_within(text), "{text:?} equals {constant:?} under {name}");
                }
                assert!(constant == " " || !is_within("x"));
            }
        }
    }
}
