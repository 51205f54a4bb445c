//! The session's database, and the collations of databases.

use rowback_engine::{Database, Stamp};
use rowback_formats::{Charset, Collation};

use crate::sql::bind::Binder;
use crate::{Code, Error, Result};

impl Binder {
    /// A database may be used if it exists at the session's point or had a table at any.
    pub(in crate::sql::bind) fn use_database(&mut self, name: &str) -> Result<()> {
        let name = self.source.stored_name(name);
        self.source.require_database(&name)?;
        let exists = self.is_own_database(&name)
            || self.source.databases(self.resolve(&self.settings.as_of)?)?.iter().any(|known| known.name == name)
            || self.source.ever_had(&name)?;
        if !exists {
            return Err(unknown_database(&name));
        }
        self.settings.database = Some(name);
        Ok(())
    }

    /// That of the current database, or the server's where there is none or it is not known.
    pub(super) fn database_collation(&self) -> Result<Collation> {
        self.collation_of(self.settings.database.as_deref().unwrap_or_default(), self.resolve(&self.settings.as_of)?)
    }

    pub(in crate::sql::bind) fn collation_of(&self, database: &str, at: Stamp) -> Result<Collation> {
        Ok(self.collation_among(&self.source.databases(at)?, database))
    }

    pub(in crate::sql::bind) fn collation_among(&self, databases: &[Database], name: &str) -> Collation {
        let database = databases.iter().find(|database| database.name == name);
        database.and_then(|database| database.collation.clone()).unwrap_or_else(|| self.server_collation())
    }

    pub(in crate::sql::bind) fn server_collation(&self) -> Collation {
        Charset::Utf8mb4.default_collation(self.source.flavor(), self.source.server_version())
    }
}

pub(in crate::sql::bind) fn unknown_database(name: &str) -> Error {
    Code::UnknownDatabase.error(format!("unknown database '{name}'"))
}
