//! Telling a dump or a script from other files, by how it starts.

use super::client::starts_warning;
use super::cursor::Cursor;
use super::split::BYTE_ORDER_MARK;
use crate::dialect::Dialect;

/// Whether a file that starts with `head` is the output of mysqldump or mariadb-dump, with its comments.
pub fn is_dump(head: &[u8]) -> bool {
    let mut lines = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).split(|byte| *byte == b'\n').take(2);
    lines.any(|line| line.starts_with(b"-- MySQL dump ") || line.starts_with(b"-- MariaDB dump "))
}

/// Whether a file that starts with `head` could be a dump or a script.
pub fn looks_like_sql(head: &[u8]) -> bool {
    const FIRST_WORDS: &str = "SET USE CREATE DROP INSERT REPLACE ALTER LOCK START BEGIN DELIMITER CHANGE TRUNCATE \
        UPDATE DELETE GRANT SELECT SHOW FLUSH RENAME CALL SOURCE WARNINGS CHARSET";
    let head = head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(head).trim_ascii_start();
    let mut cursor = Cursor::new(head, Dialect::default());
    match head {
        [b'/', b'*', ..] => true,
        _ if starts_warning(head) => memchr::memmem::find(head, b"/*!").is_some(),
        // Dashes that run into a word open a key or a certificate, which an error must not quote.
        [b'-', b'-', ..] => head.iter().find(|byte| **byte != b'-').is_none_or(|byte| *byte <= b' '),
        // Shell scripts and notes start with this too.
        [b'#', ..] if memchr::memmem::find(head, b"/*!").is_some() => true,
        _ => FIRST_WORDS.split(' ').any(|word| cursor.keyword(word)),
    }
}
