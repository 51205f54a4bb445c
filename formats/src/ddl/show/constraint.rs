//! The lines for indexes, foreign keys and checks in `SHOW CREATE TABLE`.

use super::join_words;
use crate::ddl::quote::quote_text;
use crate::ddl::quote_identifier;
use crate::{Check, ColumnId, Flavor, ForeignKey, Index, IndexKind, IndexPart, ReferenceAction, TableDef};

impl TableDef {
    pub fn index_clause(&self, index: &Index, flavor: Flavor) -> String {
        let name = quote_identifier(&index.name);
        let heading = match index.kind {
            IndexKind::Primary => "PRIMARY KEY".into(),
            IndexKind::Unique => format!("UNIQUE KEY {name}"),
            IndexKind::Plain => format!("KEY {name}"),
            IndexKind::Fulltext => format!("FULLTEXT KEY {name}"),
            IndexKind::Spatial => format!("SPATIAL KEY {name}"),
        };
        let parts: Vec<_> = index.parts.iter().map(|part| index_part(self, part)).collect();
        let options = &index.options;
        join_words([
            Some(format!("{heading} ({})", parts.join(","))),
            options.algorithm.as_ref().map(|algorithm| format!("USING {algorithm}")),
            (options.key_block_size > 0).then(|| format!("KEY_BLOCK_SIZE={}", options.key_block_size)),
            (!options.comment.is_empty()).then(|| format!("COMMENT {}", quote_text(&options.comment))),
            options.invisible.then(|| if flavor == Flavor::MySql { "/*!80000 INVISIBLE */" } else { "IGNORED" }.into()),
            options.parser.as_ref().map(|parser| format!("/*!50100 WITH PARSER {} */ ", quote_identifier(parser))),
        ])
    }

    /// For this table in `database`.
    pub fn foreign_key_clause(&self, key: &ForeignKey, database: &str, flavor: Flavor) -> String {
        let columns: Vec<_> = key.columns.iter().map(|id| column_name(self, *id)).collect();
        let parent_columns: Vec<_> = key.parent_columns.iter().map(|name| quote_identifier(name)).collect();
        let mut parent = quote_identifier(&key.parent.table);
        if key.parent.database != database {
            parent = format!("{}.{parent}", quote_identifier(&key.parent.database));
        }
        join_words([
            Some(format!(
                "CONSTRAINT {} FOREIGN KEY ({}) REFERENCES {parent}",
                quote_identifier(&key.name),
                columns.join(", ")
            )),
            (!parent_columns.is_empty()).then(|| format!("({})", parent_columns.join(", "))),
            action_text(key.on_delete, flavor).map(|action| format!("ON DELETE {action}")),
            action_text(key.on_update, flavor).map(|action| format!("ON UPDATE {action}")),
        ])
    }
}

impl Check {
    pub fn clause(&self) -> String {
        let enforcement = if self.enforced { "" } else { " /*!80016 NOT ENFORCED */" };
        format!("CONSTRAINT {} CHECK ({}){enforcement}", quote_identifier(&self.name), self.expression)
    }
}

fn index_part(def: &TableDef, part: &IndexPart) -> String {
    let (IndexPart::Column { descending, .. } | IndexPart::Expression { descending, .. }) = part;
    let text = match part {
        IndexPart::Column { column, prefix: Some(prefix), .. } => format!("{}({prefix})", column_name(def, *column)),
        IndexPart::Column { column, .. } => column_name(def, *column),
        IndexPart::Expression { sql, .. } => format!("({sql})"),
    };
    text + if *descending { " DESC" } else { "" }
}

/// `None` for the server's default.
fn action_text(action: ReferenceAction, flavor: Flavor) -> Option<&'static str> {
    match action {
        ReferenceAction::NoAction => (flavor != Flavor::MySql).then_some("NO ACTION"),
        ReferenceAction::Restrict => (flavor != Flavor::MariaDb).then_some("RESTRICT"),
        ReferenceAction::Cascade => Some("CASCADE"),
        ReferenceAction::SetNull => Some("SET NULL"),
        ReferenceAction::SetDefault => Some("SET DEFAULT"),
    }
}

fn column_name(def: &TableDef, id: ColumnId) -> String {
    quote_identifier(def.column(id).map_or("", |column| &column.name))
}
