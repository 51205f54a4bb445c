//! The table of results, in Markdown.

use std::fmt::{self, Display};
use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Amount {
    Time(Duration),
    Bytes(u64),
}

impl Amount {
    fn number(self) -> f64 {
        match self {
            Self::Time(time) => time.as_secs_f64(),
            Self::Bytes(bytes) => bytes as f64,
        }
    }
}

impl Display for Amount {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let number = self.number();
        match self {
            Self::Time(_) if number >= 1.0 => write!(formatter, "{number:.2} s"),
            Self::Time(_) => write!(formatter, "{:.1} ms", number * 1e3),
            Self::Bytes(_) => write!(formatter, "{:.1} MB", number / 1e6),
        }
    }
}

/// The ratio that a job must reach, and the one to aim for. Times give speed-ups; sizes give our share of the peer's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    pub(crate) must: f64,
    pub(crate) aim: f64,
}

pub(crate) struct Row {
    pub(crate) job: String,
    pub(crate) peer: String,
    pub(crate) theirs: Amount,
    pub(crate) ours: Amount,
    /// Ours before compaction, where `ours` is after it.
    pub(crate) fresh: Option<Amount>,
    pub(crate) target: Target,
}

impl Row {
    pub(crate) fn timed(job: &str, peer: &str, theirs: Duration, ours: Duration, target: Target) -> Self {
        Self::new(job, peer, Amount::Time(theirs), Amount::Time(ours), target)
    }

    pub(crate) fn new(job: &str, peer: &str, theirs: Amount, ours: Amount, target: Target) -> Self {
        Self { job: job.to_owned(), peer: peer.to_owned(), theirs, ours, fresh: None, target }
    }

    pub(crate) fn beside_fresh(self, fresh: Amount) -> Self {
        Self { fresh: Some(fresh), ..self }
    }

    fn ratio(&self, ours: Amount) -> f64 {
        match ours {
            Amount::Time(_) => self.theirs.number() / ours.number(),
            Amount::Bytes(_) => ours.number() / self.theirs.number(),
        }
    }

    fn reaches(&self, target: f64) -> bool {
        match self.ours {
            Amount::Time(_) => self.ratio(self.ours) >= target,
            Amount::Bytes(_) => self.ratio(self.ours) <= target,
        }
    }

    fn cells(&self) -> [String; 9] {
        let Target { must, aim } = self.target;
        let verdict = match (self.reaches(must), self.reaches(aim)) {
            (false, _) => "MISSED",
            (true, false) => "reached",
            (true, true) => "aim reached",
        };
        [
            self.job.clone(),
            self.peer.clone(),
            self.theirs.to_string(),
            self.ours.to_string(),
            format!("{:.2}x", self.ratio(self.ours)),
            format!("{must}x"),
            format!("{aim}x"),
            verdict.to_owned(),
            self.fresh.map(|fresh| format!("{fresh} ({:.2}x)", self.ratio(fresh))).unwrap_or_default(),
        ]
    }
}

pub(crate) fn table(rows: &[Row]) -> String {
    let header = ["Job", "Peer", "Peer's", "Rowback's", "Ratio", "Must reach", "Aim for", "Result", "Uncompacted"];
    let mut lines = vec![header.map(String::from)];
    lines.extend(rows.iter().map(Row::cells));
    let widths: [usize; 9] =
        std::array::from_fn(|column| lines.iter().map(|line| line[column].len()).fold(0, usize::max));
    lines.insert(1, widths.map(|width| "-".repeat(width)));
    let render = |line: &[String; 9]| {
        line.iter().zip(widths).map(|(cell, width)| format!("| {cell:width$} ")).collect::<String>() + "|\n"
    };
    lines.iter().map(render).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_must_be_short_and_a_size_small() {
        let seconds = Duration::from_secs;
        let verdict = |row: Row| row.cells()[7].clone();
        let speed = Target { must: 5.0, aim: 10.0 };
        assert_eq!(verdict(Row::timed("", "", seconds(10), seconds(3), speed)), "MISSED");
        assert_eq!(verdict(Row::timed("", "", seconds(10), seconds(2), speed)), "reached");
        let size = |ours| Row::new("", "", Amount::Bytes(100), Amount::Bytes(ours), Target { must: 0.75, aim: 0.65 });
        assert_eq!(verdict(size(80)), "MISSED");
        assert_eq!(verdict(size(60)), "aim reached");
    }
}
