//! Names and strings as SQL, quoted as the server does in `SHOW CREATE TABLE`.

pub fn quote_identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn quote_table(name: &crate::TableName) -> String {
    format!("{}.{}", quote_identifier(&name.database), quote_identifier(&name.table))
}

/// A comment, a label or a default.
pub(super) fn quote_text(text: &str) -> String {
    quote(text, "''")
}

/// A string within an expression.
pub(super) fn quote_in_expression(text: &str) -> String {
    quote(text, "\\'")
}

fn quote(text: &str, escaped_quote: &str) -> String {
    let mut sql = String::from('\'');
    for character in text.chars() {
        match character {
            '\0' => sql.push_str("\\0"),
            '\n' => sql.push_str("\\n"),
            '\r' => sql.push_str("\\r"),
            '\\' => sql.push_str("\\\\"),
            '\'' => sql.push_str(escaped_quote),
            _ => sql.push(character),
        }
    }
    sql.push('\'');
    sql
}
