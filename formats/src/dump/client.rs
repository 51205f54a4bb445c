//! What the start of a line tells the `mysql` client, before any of it is SQL to a server.

use super::cursor::Cursor;

/// Enough of a piece's start to tell its kind.
pub(super) const LOOKAHEAD_BYTES: usize = 24;

/// One of the client's own commands, which needs no delimiter.
#[derive(Clone, Copy)]
pub(super) enum ClientCommand {
    Use,
    Charset,
    Source,
    Quit,
    /// Any that bears only on what the client prints.
    Display,
}

impl ClientCommand {
    /// The command that `text` starts with, and the rest.
    pub(super) fn of(text: &[u8]) -> Option<(Self, &[u8])> {
        let length = text.iter().take(LOOKAHEAD_BYTES).take_while(|byte| **byte > b' ').count();
        let (word, rest) = text.split_at(length);
        let is_any = |names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name.as_bytes()));
        let command = match word {
            // Nearly every statement is an INSERT.
            [b'I' | b'i', ..] => return None,
            _ if word == b"\\u" || is_any(&["use"]) => Self::Use,
            _ if word == b"\\C" || is_any(&["charset"]) => Self::Charset,
            _ if word == b"\\." || is_any(&["source"]) => Self::Source,
            _ if word == b"\\q" || is_any(&["quit", "exit"]) => Self::Quit,
            _ if is_any(&["warnings", "nowarning", "\\w", "tee", "notee", "\\t", "prompt", "status"]) => Self::Display,
            _ => return None,
        };
        Some((command, rest.trim_ascii()))
    }
}

/// Whether a statement that starts so may have others inside it.
pub(super) fn has_body(mut start: Cursor<'_>) -> bool {
    const BLOCKS: [&str; 8] = ["BEGIN", "IF", "CASE", "LOOP", "WHILE", "REPEAT", "FOR", "DECLARE"];
    if !start.any_keyword(&["CREATE", "ALTER"]) {
        let is_block = { start }.any_keyword(&BLOCKS);
        let is_transaction = { start }.keyword("BEGIN") && !has_more_than_one_word(start);
        return is_block && !is_transaction || start.skip_token() && start.symbol(b':');
    }
    while !start.any_keyword(&["PROCEDURE", "FUNCTION", "TRIGGER", "EVENT", "PACKAGE"]) {
        if start.any_keyword(&["TABLE", "VIEW", "INDEX", "DATABASE", "SCHEMA"]) || !start.skip_token() {
            return false;
        }
    }
    true
}

fn has_more_than_one_word(mut text: Cursor<'_>) -> bool {
    text.skip_token() && text.peek().is_some()
}

/// What mysqldump tells its user gets into a dump by way of `2>&1` or `docker exec -t`. An error is not passed over.
pub(super) fn starts_warning(bytes: &[u8]) -> bool {
    const STARTS: [&[u8]; 4] =
        [b"mysqldump: [Warning]", b"mysqldump: Deprecated", b"Warning: ", b"Enter password: \r\n"];
    STARTS.iter().any(|start| bytes.starts_with(start))
}
