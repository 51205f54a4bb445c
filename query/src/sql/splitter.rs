//! Cutting a script into statements while it is still arriving.

/// Is fed text in pieces of any size, and yields each statement once its end has come. As in the `mysql` client, that
/// is `;`, `\g` or `\G`, and for `USE` also the end of the line.
///
/// Statements of nothing but blanks and comments are dropped.
#[derive(Debug, Default)]
pub struct StatementSplitter {
    text: String,
    /// Where the unfinished statement starts in `text`.
    start: usize,
    scanned: usize,
    place: Place,
    /// How far from `start` its first word is.
    content: Option<usize>,
}

/// One statement of a script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScriptStatement {
    /// Without what ended it.
    pub sql: String,
    /// Whether it ended in `\G`, which asks for [`Format::Vertical`](crate::Format::Vertical).
    pub is_vertical: bool,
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
    /// Adds the next piece of the script, and returns the statements that it completes.
    pub fn push(&mut self, text: &str) -> Vec<ScriptStatement> {
        self.text.drain(..self.start);
        self.scanned -= std::mem::take(&mut self.start);
        self.text.push_str(text);
        std::iter::from_fn(|| self.next_statement()).collect()
    }

    fn next_statement(&mut self) -> Option<ScriptStatement> {
        loop {
            let end = self.scanned;
            self.scanned += self.step()?;
            let (is_end, is_vertical) = match &self.text.as_bytes()[end..self.scanned] {
                _ if self.place != Place::Code => continue,
                b";" | b"\\g" => (true, false),
                b"\\G" => (true, true),
                piece => (piece == b"\n" && self.is_whole_use(), false),
            };
            if is_end {
                let start = std::mem::replace(&mut self.start, self.scanned);
                if self.content.take().is_some() {
                    return Some(ScriptStatement { sql: self.text[start..end].trim().to_owned(), is_vertical });
                }
            }
        }
    }

    fn is_whole_use(&self) -> bool {
        let code = self.content.map_or("", |content| &self.text[self.start + content..self.scanned]);
        code.split_at_checked(3).is_some_and(|(word, rest)| {
            // It is asked after each line, so only the last can be news.
            let has_name = || rest.rsplit('\n').take(2).any(|line| !line.trim().is_empty());
            word.eq_ignore_ascii_case("USE") && rest.starts_with([' ', '\t', '`']) && has_name()
        })
    }

    /// Whether no statement has been begun.
    pub fn is_empty(&self) -> bool {
        self.content.is_none() && self.place != Place::BlockComment && self.scanned == self.text.len()
    }

    /// Ends the script, and returns a last statement that lacks its `;`.
    pub fn finish(mut self) -> Option<ScriptStatement> {
        let ended_by_line = self.push("\n").pop();
        let rest = || ScriptStatement { sql: self.text[self.start..].trim().to_owned(), is_vertical: false };
        ended_by_line.or_else(|| (!self.is_empty()).then(rest))
    }

    /// Reads the next piece and returns its length. `None` if only more text can tell what it is.
    fn step(&mut self) -> Option<usize> {
        let here = self.scanned - self.start;
        let (place, length) = match (self.place, &self.text.as_bytes()[self.scanned..]) {
            (_, [])
            | (Place::Code, b"-" | b"--" | b"/" | b"/*" | b"\\")
            | (Place::BlockComment, b"*")
            | (Place::Quoted(b'\'' | b'"'), b"\\") => return None,
            (Place::Code, [b'#', ..] | [b'-', b'-', 0..=b' ', ..]) => (Place::LineComment, 1),
            (Place::Code, [b'/', b'*', next, ..]) => {
                self.content = self.content.or((*next == b'!').then_some(here));
                (Place::BlockComment, 2)
            }
            (Place::Code, [b'\\', b'g' | b'G', ..]) => (Place::Code, 2),
            (Place::Code, [byte, ..]) => {
                self.content = self.content.or((!byte.is_ascii_whitespace() && *byte != b';').then_some(here));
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
        assert_splits(script, &expected.map(|sql| (sql, false)));
    }

    #[test]
    fn the_clients_own_endings_end_statements() {
        let script = "-- é\nuse a\nSELECT '\\G',\nuse_it\\GSELECT 2\\g\nUSE `b`;\nuse c";
        let vertical = ("SELECT '\\G',\nuse_it", true);
        assert_splits(
            script,
            &[("-- é\nuse a", false), vertical, ("SELECT 2", false), ("USE `b`", false), ("use c", false)],
        );
    }

    fn assert_splits(script: &str, expected: &[(&str, bool)]) {
        for (cut, _) in script.char_indices() {
            let (mut splitter, mut statements) = (StatementSplitter::default(), Vec::new());
            for piece in [&script[..cut], &script[cut..]] {
                statements.extend(splitter.push(piece));
            }
            statements.extend(splitter.finish());
            let found: Vec<_> = statements.iter().map(|each| (each.sql.as_str(), each.is_vertical)).collect();
            assert_eq!(found, expected, "cut at {cut}");
        }
    }

    #[test]
    fn a_trailing_comment_is_no_statement() {
        let mut splitter = StatementSplitter::default();
        assert_eq!(splitter.push("SELECT 1; -- done").len(), 1);
        assert_eq!(splitter.finish(), None);
    }
}
