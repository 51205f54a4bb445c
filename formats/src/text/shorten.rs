//! Shortening statements and values for messages.

/// The start of a statement, on one line.
pub fn one_line(sql: &str, max_chars: usize) -> String {
    let spaced = sql.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars()));
    spaced.skip(1).take(max_chars).collect()
}

/// The start of a text, with an ellipsis if there is more.
pub fn abridged(text: &str, max_chars: usize) -> String {
    text.char_indices().nth(max_chars).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// The start of some bytes, and the ellipsis to put after it if there are more.
pub(crate) fn cut_bytes(bytes: &[u8], max_bytes: usize) -> (&[u8], &'static str) {
    if bytes.len() > max_bytes { (&bytes[..max_bytes], "…") } else { (bytes, "") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_are_cut_by_characters() {
        assert_eq!(one_line(" DROP\n\tTABLE  été ", 12), "DROP TABLE é");
        assert_eq!([2, 3].map(|limit| abridged("été", limit)), ["ét…", "été"]);
    }
}
