//! Cutting a script into statements while it is still arriving.

/// Is fed text in pieces of any size, and yields each statement once its `;` has come.
///
/// Statements of nothing but blanks and comments are dropped.
#[derive(Debug, Default)]
pub struct StatementSplitter {
    text: String,
    /// Where the unfinished statement starts in `text`.
    start: usize,
    scanned: usize,
    place: Place,
    has_content: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Place {
    #[default]
    Code,
    Quoted(u8),
    LineComment,
    BlockComment,
}

impl StatementSplitter {
    /// Adds the next piece of the script, and returns the statements that it completes, without their `;`.
    pub fn push(&mut self, text: &str) -> Vec<String> {
        self.text.drain(..self.start);
        self.scanned -= std::mem::take(&mut self.start);
        self.text.push_str(text);
        std::iter::from_fn(|| self.next_statement()).collect()
    }

    fn next_statement(&mut self) -> Option<String> {
        loop {
            let length = self.step()?;
            let is_end = self.place == Place::Code && self.text.as_bytes()[self.scanned] == b';';
            self.scanned += length;
            if is_end {
                let start = std::mem::replace(&mut self.start, self.scanned);
                if std::mem::take(&mut self.has_content) {
                    return Some(self.text[start..self.scanned - 1].trim().to_owned());
                }
            }
        }
    }

    /// Whether no statement has been begun.
    pub fn is_empty(&self) -> bool {
        !self.has_content && self.place != Place::BlockComment && self.scanned == self.text.len()
    }

    /// Ends the script, and returns a last statement that lacks its `;`.
    pub fn finish(mut self) -> Option<String> {
        self.push("\n");
        (!self.is_empty()).then(|| self.text[self.start..].trim().to_owned())
    }

    /// Reads the next piece and returns its length. `None` if only more text can tell what it is.
    fn step(&mut self) -> Option<usize> {
        let (place, length) = match (self.place, &self.text.as_bytes()[self.scanned..]) {
            (_, [])
            | (Place::Code, b"-" | b"--" | b"/" | b"/*")
            | (Place::BlockComment, b"*")
            | (Place::Quoted(b'\'' | b'"'), b"\\") => return None,
            (Place::Code, [b'#', ..] | [b'-', b'-', 0..=b' ', ..]) => (Place::LineComment, 1),
            (Place::Code, [b'/', b'*', next, ..]) => {
                self.has_content |= *next == b'!';
                (Place::BlockComment, 2)
            }
            (Place::Code, [byte, ..]) => {
                self.has_content |= !byte.is_ascii_whitespace() && *byte != b';';
                (if b"'\"`".contains(byte) { Place::Quoted(*byte) } else { Place::Code }, 1)
            }
            (Place::Quoted(b'\'' | b'"'), [b'\\', ..]) => (self.place, 2),
            (Place::Quoted(quote), [byte, ..]) if *byte == quote => (Place::Code, 1),
            (Place::LineComment, [b'\n', ..]) => (Place::Code, 1),
            (Place::BlockComment, [b'*', b'/', ..]) => (Place::Code, 2),
            (place, _) => (place, 1),
        };
        self.place = place;
        Some(length)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn semicolons_in_quotes_and_comments_do_not_split_however_the_text_is_cut() {
        let script = "SELECT 'a;\\';é', `b;\\`; -- c;\n;/* d; */ SELECT 1--1 # e;\n; SELECT \"f;\"\"\" -- end";
        let expected = ["SELECT 'a;\\';é', `b;\\`", "/* d; */ SELECT 1--1 # e;", "SELECT \"f;\"\"\" -- end"];
        for (cut, _) in script.char_indices() {
            let (mut splitter, mut statements) = (StatementSplitter::default(), Vec::new());
            for piece in [&script[..cut], &script[cut..]] {
                statements.extend(splitter.push(piece));
            }
            statements.extend(splitter.finish());
            assert_eq!(statements, expected, "cut at {cut}");
        }
    }

    #[test]
    fn a_trailing_comment_is_no_statement() {
        let mut splitter = StatementSplitter::default();
        assert_eq!(splitter.push("SELECT 1; -- done"), ["SELECT 1"]);
        assert_eq!(splitter.finish(), None);
    }
}
