//! Results in the form that `mysql --batch` prints, and many of them from one script.

use std::fmt::{self, Debug};

const END_QUERY: &str = "SELECT 1 AS end_of_answer";
const END_OUTPUT: [&[u8]; 2] = [b"end_of_answer\n", b"1\n"];
const SHOWN_ROWS: usize = 3;
const SHOWN_BYTES: usize = 400;

/// What the archive gave for one query.
#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Rows(Rows),
    /// Exit status 3, and the message.
    Refused(String),
}

/// A result, byte for byte but for the order of its rows. An empty result has no header either.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Rows {
    header: Vec<u8>,
    sorted: Vec<Vec<u8>>,
}

impl Rows {
    /// Reads the output of one query.
    pub fn parse(output: &[u8]) -> Self {
        Self::from_lines(&lines(output))
    }

    /// The same rows, cut short.
    pub fn first_fields(&self, count: usize) -> Self {
        let cut = |line: &Vec<u8>| line.split(|byte| *byte == b'\t').take(count).collect::<Vec<_>>().join(&b'\t');
        Self { header: cut(&self.header), sorted: self.sorted.iter().map(cut).collect() }
    }

    /// How `self` departs from `truth`, in a few lines.
    pub fn difference(&self, truth: &Self) -> String {
        let mut report = format!("{} rows for the server's {}", self.sorted.len(), truth.sorted.len());
        if self.header != truth.header {
            report += &format!("\n  header:  {}\n  true:    {}", show(&self.header), show(&truth.header));
        }
        for (label, these, those) in [("extra:  ", self, truth), ("missing:", truth, self)] {
            let surplus = these.sorted.chunk_by(|a, b| a == b).filter(|same| same.len() > those.count(&same[0]));
            for same in surplus.take(SHOWN_ROWS) {
                report += &format!("\n  {label} {}", show(&same[0]));
            }
        }
        report
    }

    fn count(&self, row: &Vec<u8>) -> usize {
        self.sorted.partition_point(|other| other <= row) - self.sorted.partition_point(|other| other < row)
    }

    fn from_lines(lines: &[&[u8]]) -> Self {
        let Some((header, rows)) = lines.split_first() else { return Self::default() };
        let mut sorted: Vec<Vec<u8>> = rows.iter().map(|row| row.to_vec()).collect();
        sorted.sort();
        Self { header: header.to_vec(), sorted }
    }
}

impl Debug for Rows {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entry(&show(&self.header)).entries(self.sorted.iter().map(|row| show(row))).finish()
    }
}

/// One script that runs the queries in turn, and marks where each one's output ends.
pub(crate) fn script(queries: &[String]) -> String {
    queries.iter().map(|query| format!("{query};\n{END_QUERY};\n")).collect()
}

/// The whole answers in the output of [`script`].
pub(crate) fn split(output: &[u8]) -> Vec<Rows> {
    let lines = lines(output);
    let mut rest = lines.as_slice();
    let mut answers = Vec::new();
    while let Some(end) = rest.windows(END_OUTPUT.len()).position(|window| window == END_OUTPUT) {
        answers.push(Rows::from_lines(&rest[..end]));
        rest = &rest[end + END_OUTPUT.len()..];
    }
    answers
}

fn lines(output: &[u8]) -> Vec<&[u8]> {
    output.split_inclusive(|byte| *byte == b'\n').collect()
}

fn show(line: &[u8]) -> String {
    line[..line.len().min(SHOWN_BYTES)].escape_ascii().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_of_rows_is_ignored_but_copies_and_header_are_not() {
        let truth = Rows::parse(b"v\na\na\nb\n");
        assert_eq!(Rows::parse(b"v\nb\na\na\n"), truth);
        assert_ne!(Rows::parse(b"w\na\na\nb\n"), truth);
        let difference = Rows::parse(b"v\na\nb\nb\n").difference(&truth);
        assert_eq!(difference, "3 rows for the server's 3\n  extra:   b\\n\n  missing: a\\n");
    }

    #[test]
    fn split_keeps_empty_answers_and_drops_an_unfinished_one() {
        let answers = split(b"v\n1\nend_of_answer\n1\nend_of_answer\n1\nv\n2\n");
        assert_eq!(answers, [Rows::parse(b"v\n1\n"), Rows::default()]);
    }
}
