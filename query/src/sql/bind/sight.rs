//! A source as one user may see it. Whatever a statement learns of the archive's tables, it learns here.

use std::cell::OnceCell;
use std::ops::Deref;
use std::sync::Arc;

use rowback_engine::{self as engine, Database, Logging, LostTable, Source, SourceStatus, Stamp, Table, Unknown};
use rowback_formats::{ObjectKind, StoredObject, TableDef, TableName};

use super::information::is_information_schema;
use crate::sql::clients::Client;
use crate::{Code, Result};

pub(super) struct Sight {
    source: Source,
    client: Arc<Client>,
    logging: OnceCell<Logging>,
}

impl Sight {
    pub(super) fn new(source: Source, client: Arc<Client>) -> Self {
        Self { source, client, logging: OnceCell::new() }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.client.identity.databases.is_none()
    }

    /// For what tells of every database at once, such as the text of statements.
    pub(super) fn whole(&self) -> Result<&Source> {
        let user = &self.client.identity.user;
        let denial = || Code::TableDenied.error(format!("the archive's own tables are denied to the user '{user}'"));
        self.is_whole().then_some(&self.source).ok_or_else(denial)
    }

    fn sees(&self, database: &str) -> bool {
        let is_this = |allowed: &String| self.source.stored_name(allowed) == self.source.stored_name(database);
        self.client.identity.databases.as_ref().is_none_or(|allowed| allowed.iter().any(is_this))
            || is_information_schema(database)
    }

    /// The answer is the same whether the database exists or not.
    pub(super) fn require_database(&self, database: &str) -> Result<()> {
        let user = &self.client.identity.user;
        let denial = || Code::DatabaseDenied.error(format!("access denied for user '{user}' to database '{database}'"));
        self.sees(database).then_some(()).ok_or_else(denial)
    }

    pub(super) fn require_table(&self, name: &TableName) -> Result<()> {
        let user = &self.client.identity.user;
        let denial = || Code::TableDenied.error(format!("SELECT command denied to user '{user}' for table '{name}'"));
        self.sees(&name.database).then_some(()).ok_or_else(denial)
    }

    /// Looks something up by name. Why that fails can name another database's table, or quote a statement.
    fn look_up<T>(&self, name: &TableName, find: impl FnOnce(&Source) -> engine::Result<T>) -> Result<T> {
        self.require_table(name)?;
        find(&self.source).map_err(|error| match error {
            _ if self.is_whole() => error.into(),
            engine::Error::NoSuchTable { table, point, .. } => {
                engine::Error::NoSuchTable { table, point, hint: None }.into()
            }
            engine::Error::Unknown(unknown) => {
                let cause = "told only to a user who is not limited to databases".into();
                engine::Error::from(Unknown { cause, remedy: None, ..*unknown }).into()
            }
            other => other.into(),
        })
    }

    pub(super) fn table(&self, name: &TableName, at: Stamp) -> Result<Table> {
        self.look_up(name, |source| source.table(name, at))
    }

    /// A history follows its table through a RENAME, which may lead out of sight.
    pub(super) fn history(&self, name: &TableName, since: Option<Stamp>, until: Option<Stamp>) -> Result<Table> {
        let table = self.look_up(name, |source| source.history(name, since, until))?;
        if table.names().all(|name| self.sees(&name.database)) {
            return Ok(table);
        }
        Err(Code::TableDenied.error(format!("for a part of that interval, {name} was in a database that is denied")))
    }

    pub(super) fn definition(&self, name: &TableName, at: Stamp) -> Result<Arc<TableDef>> {
        self.look_up(name, |source| source.definition(name, at))
    }

    pub(super) fn object(&self, kind: ObjectKind, name: &TableName, at: Stamp) -> Result<StoredObject> {
        self.look_up(name, |source| source.object(kind, name, at))
    }

    pub(super) fn is_view(&self, name: &TableName, at: Stamp) -> Result<bool> {
        self.look_up(name, |source| source.is_view(name, at))
    }

    pub(super) fn databases(&self, at: Stamp) -> Result<Vec<Database>> {
        Ok(self.seen(self.source.databases(at)?, |database| &database.name))
    }

    pub(super) fn table_names(&self, at: Stamp) -> Result<Vec<TableName>> {
        Ok(self.seen(self.source.table_names(at)?, |name| &name.database))
    }

    pub(super) fn objects(&self, at: Stamp) -> Result<Vec<(ObjectKind, TableName, engine::Result<StoredObject>)>> {
        Ok(self.seen(self.source.objects(at)?, |(_, name, _)| &name.database))
    }

    pub(super) fn recycle_bin(&self) -> Result<Vec<LostTable>> {
        Ok(self.seen(self.source.recycle_bin()?, |lost| &lost.name.database))
    }

    /// How far the log is stored, with nothing on tables.
    pub(super) fn progress(&self) -> Result<SourceStatus> {
        Ok(SourceStatus { tables: Vec::new(), ..self.source.status()? })
    }

    /// The log is read for it once.
    pub(super) fn logging(&self) -> Result<Logging> {
        let logging = self.logging.get().map_or_else(|| self.source.logging(), |logging| Ok(*logging))?;
        Ok(*self.logging.get_or_init(|| logging))
    }

    /// Whether a database had a table at any time.
    pub(super) fn ever_had(&self, database: &str) -> Result<bool> {
        self.require_database(database)?;
        Ok(self.source.past_definitions()?.iter().any(|(name, _)| name.database == database))
    }

    fn seen<T>(&self, mut items: Vec<T>, database: impl Fn(&T) -> &String) -> Vec<T> {
        items.retain(|item| self.sees(database(item)));
        items
    }
}

impl Deref for Sight {
    type Target = Source;

    fn deref(&self) -> &Source {
        &self.source
    }
}
