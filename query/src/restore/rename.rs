//! The names that databases and tables get on the server.

use rowback_formats::TableName;

use crate::{Error, Result};

/// Old and new names. A database's have an empty table.
#[derive(Debug)]
pub(super) struct Renames(Vec<[TableName; 2]>);

impl Renames {
    /// A table's new name may leave out its database.
    pub(super) fn parse(texts: &[String], stored: impl Fn(&str) -> String) -> Result<Self> {
        let parse = |text: &String| {
            let (old, new) = text.split_once('=').filter(|(old, new)| !old.is_empty() && !new.is_empty())?;
            let pair = match (stored(old).split_once('.'), new.split_once('.')) {
                (None, None) => [TableName::new(stored(old), ""), TableName::new(new, "")],
                (Some((database, table)), None) => [TableName::new(database, table), TableName::new(database, new)],
                (Some((database, table)), Some(new)) if !new.1.is_empty() => {
                    [TableName::new(database, table), TableName::new(new.0, new.1)]
                }
                _ => return None,
            };
            Some(pair).filter(|[old, new]| old != new)
        };
        let wrong =
            |text| Error::Usage(format!("--rename {text} is not like shop=shop_then, or shop.orders=shop.orders_then"));
        texts.iter().map(|text| parse(text).ok_or_else(|| wrong(text))).collect::<Result<_>>().map(Self)
    }

    pub(super) fn apply(&self, name: &TableName) -> TableName {
        let own = self.0.iter().find(|[old, _]| old == name).map(|[_, new]| new.clone());
        let database = self.0.iter().find(|[old, _]| old.table.is_empty() && old.database == name.database);
        own.unwrap_or_else(|| TableName::new(database.map_or(&name.database, |[_, new]| &new.database), &name.table))
    }

    pub(super) fn moves(&self, name: &TableName) -> bool {
        self.apply(name) != *name
    }

    /// For what is renamed.
    pub(super) fn patterns(&self) -> Vec<String> {
        self.0
            .iter()
            .map(|[old, _]| if old.table.is_empty() { format!("{}.*", old.database) } else { old.to_string() })
            .collect()
    }

    /// A mistyped name must not send a table to the place that it was to be kept from.
    pub(super) fn check_all_used<'a>(&self, names: impl Iterator<Item = &'a TableName> + Clone) -> Result<()> {
        let is_idle = |old: &TableName| {
            !names.clone().any(|name| name == old || (old.table.is_empty() && name.database == old.database))
        };
        match self.0.iter().zip(self.patterns()).find(|([old, _], _)| is_idle(old)) {
            Some((_, pattern)) => {
                Err(Error::Failed(format!("--rename names {pattern}, and nothing of it is being restored")))
            }
            None => Ok(()),
        }
    }
}
