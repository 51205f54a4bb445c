//! What a session's user may do in every database.

use super::Session;
use crate::Result;
use crate::filter::is_system_schema;

/// Whether the user holds a privilege in every database but the server's own.
pub(crate) fn has_global_grant(session: &mut Session, privilege: &str) -> Result<bool> {
    Ok(is_global(&session.query::<String>("SHOW GRANTS")?, privilege))
}

/// Under `partial_revokes`, a global privilege can be taken back for one database.
fn is_global(grants: &[impl AsRef<str>], privilege: &str) -> bool {
    let scopes = |verb| grants.iter().filter_map(move |line| scope(line.as_ref().strip_prefix(verb)?, privilege));
    let is_system =
        |scope: &str| scope.split_once(".* ").is_some_and(|(name, _)| is_system_schema(name.trim_matches('`')));
    scopes("GRANT ").any(|scope| scope.starts_with("*.* ")) && scopes("REVOKE ").all(is_system)
}

/// What follows `ON`, if the list before it has the privilege.
fn scope<'a>(line: &'a str, privilege: &str) -> Option<&'a str> {
    let (listed, scope) = line.split_once(" ON ")?;
    listed.split(',').any(|held| [privilege, "ALL PRIVILEGES"].contains(&held.trim())).then_some(scope)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_privilege_that_is_revoked_for_a_users_database_is_not_global() {
        let grants = [
            "GRANT SELECT, EVENT, TRIGGER ON *.* TO `me`@`%`",
            "GRANT LOCK TABLES ON `shop`.* TO `me`@`%`",
            "REVOKE SELECT ON `payroll`.* FROM `me`@`%`",
            "REVOKE TRIGGER ON `mysql`.* FROM `me`@`%`",
        ];
        let held = ["SELECT", "LOCK TABLES", "EVENT", "TRIGGER"].map(|privilege| is_global(&grants, privilege));
        assert_eq!(held, [false, false, true, true]);
        assert!(is_global(&["GRANT ALL PRIVILEGES ON *.* TO `me`@`%` WITH GRANT OPTION"], "SELECT"));
    }
}
