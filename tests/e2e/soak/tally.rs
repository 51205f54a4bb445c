//! What the trials on one server came to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;

const CAUSE_CHARS: usize = 150;

#[derive(Default)]
pub(super) struct Tally {
    /// Statements that the server ran, and that it gave an error for.
    pub accepted: u64,
    pub rejected: u64,
    /// Answers, each a whole table at one moment.
    pub exact: u64,
    refusals: BTreeMap<String, u64>,
}

impl Tally {
    pub(super) fn refused(&self) -> u64 {
        self.refusals.values().sum()
    }

    pub(super) fn note_refusal(&mut self, message: &str) {
        *self.refusals.entry(general_cause(message)).or_default() += 1;
    }
}

/// The cause less its position, its quoted statement, and the generator's names, which all have digits.
fn general_cause(message: &str) -> String {
    let cause = message.lines().find_map(|line| line.trim().strip_prefix("cause: ")).unwrap_or(message);
    let cause = cause.strip_prefix("at ").and_then(|rest| rest.split_once(", ")).map_or(cause, |(_, rest)| rest);
    let cause =
        ["(ALTER ", "(CREATE ", "(RENAME "].iter().fold(cause, |text, sql| text.split(sql).next().unwrap_or(text));
    let words =
        cause.split_whitespace().map(|word| if word.contains(|c: char| c.is_ascii_digit()) { "…" } else { word });
    words.collect::<Vec<_>>().join(" ").chars().take(CAUSE_CHARS).collect()
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self { accepted, rejected, exact, .. }, refused) = (self, self.refused());
        write!(
            f,
            "{accepted} statements, and {rejected} that the server rejected; {exact} answers exact, {refused} refused"
        )?;
        let mut causes: Vec<_> = self.refusals.iter().collect();
        causes.sort_by_key(|(_, count)| Reverse(**count));
        causes.into_iter().try_for_each(|(cause, count)| write!(f, "\n{count:6}  {cause}"))
    }
}
