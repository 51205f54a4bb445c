//! `information_schema`, as of the session's point.

pub(super) fn is_information_schema(database: &str) -> bool {
    database.eq_ignore_ascii_case("information_schema")
}
