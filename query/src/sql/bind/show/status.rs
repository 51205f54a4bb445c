//! The SHOW statements about the session and the server.

use rowback_formats::ddl::quote_identifier;
use rowback_formats::{Charset, Flavor, Value};

use crate::Result;
use crate::sql::bind::listing::{Field, text};
use crate::sql::bind::scope::Relation;
use crate::sql::bind::{Binder, Warning};
use crate::sql::expr::{UNSIGNED, text_type};

const PRIVILEGES: &str = "SELECT, LOCK TABLES, SHOW VIEW";
const REPLICATION: &str = "REPLICATION SLAVE, REPLICATION CLIENT";

impl Binder {
    /// SHOW VARIABLES and SHOW STATUS.
    pub(super) fn named_values(&self, values: &[(&str, impl ToString)]) -> Result<Relation> {
        let string = &text_type(&Charset::Utf8mb4.default_collation(Flavor::MySql, None));
        self.listing(
            values,
            &[
                ("Variable_name", string, &|(name, _)| text(name)),
                ("Value", string, &|(_, value)| text(value.to_string())),
            ],
        )
    }

    pub(super) fn warnings(&self, only_errors: bool) -> Result<Relation> {
        let string = &text_type(&self.settings.locale.collation);
        let fields: [Field<&Warning>; 3] = [
            ("Level", string, &|warning| text(warning.level)),
            ("Code", &UNSIGNED, &|warning| Value::UInt(warning.code.number().into())),
            ("Message", string, &|warning| text(&warning.message)),
        ];
        self.listing(
            &Vec::from_iter(self.settings.warnings.iter().filter(|warning| !only_errors || warning.level == "Error")),
            &fields,
        )
    }

    pub(super) fn grants(&self) -> Result<Relation> {
        let identity = &self.settings.client.identity;
        let grant = |privileges: &str, on: &str| {
            format!("GRANT {privileges} ON {on}.* TO {}@`%`", quote_identifier(&identity.user))
        };
        let on_all = match (identity.databases.is_none(), identity.may_replicate) {
            (true, true) => grant(&format!("{PRIVILEGES}, {REPLICATION}"), "*"),
            (true, false) => grant(PRIVILEGES, "*"),
            (false, true) => grant(REPLICATION, "*"),
            (false, false) => grant("USAGE", "*"),
        };
        let on_each =
            identity.databases.iter().flatten().map(|database| grant(PRIVILEGES, &quote_identifier(database)));
        let (heading, string) = (format!("Grants for {}@%", identity.user), text_type(&self.settings.locale.collation));
        self.listing(&Vec::from_iter([on_all].into_iter().chain(on_each)), &[(&heading, &string, &|grant| text(grant))])
    }
}
