//! Indexes and constraints.

use rowback_engine::Stamp;
use rowback_formats::{
    ColumnId, Flavor, ForeignKey, Index, IndexKind, IndexPart, ReferenceAction, TableDef, TableName,
};

use super::{Binder, Row, row};

pub(super) fn statistics(name: &TableName, def: &TableDef) -> Vec<Row> {
    let parts = def.indexes.iter().flat_map(|index| index.parts.iter().enumerate().map(move |each| (index, each)));
    let rows = parts.map(|(index, (position, part))| {
        let (column, prefix, expression, descending) = match part {
            IndexPart::Column { column, prefix, descending } => (def.column(*column), *prefix, None, descending),
            IndexPart::Expression { sql, descending } => (None, None, Some(sql), descending),
        };
        let is_nullable = column.is_none_or(|column| column.nullable);
        let kind = match index.kind {
            IndexKind::Fulltext => "FULLTEXT",
            IndexKind::Spatial => "SPATIAL",
            _ if def.engine == "MEMORY" => index.options.algorithm.as_deref().unwrap_or("HASH"),
            _ => "BTREE",
        };
        row! {
            TABLE_SCHEMA: &name.database,
            TABLE_NAME: &name.table,
            NON_UNIQUE: u64::from(!is_unique(index)),
            INDEX_SCHEMA: &name.database,
            INDEX_NAME: &index.name,
            SEQ_IN_INDEX: position + 1,
            COLUMN_NAME: column.map(|column| &column.name),
            COLLATION: ["BTREE", "SPATIAL"].contains(&kind).then_some(if *descending { "D" } else { "A" }),
            SUB_PART: prefix.map(u64::from).or((index.kind == IndexKind::Spatial).then_some(32)),
            NULLABLE: if is_nullable { "YES" } else { "" },
            INDEX_TYPE: kind,
            COMMENT: "",
            INDEX_COMMENT: &index.options.comment,
            IS_VISIBLE: !index.options.invisible,
            EXPRESSION: expression,
        }
    });
    rows.collect()
}

pub(super) fn constraints(name: &TableName, def: &TableDef, flavor: Flavor) -> Vec<Row> {
    let describe = |constraint: &str, kind: &str, is_enforced: bool| {
        [of_constraint(name, constraint), row! { CONSTRAINT_TYPE: kind, ENFORCED: is_enforced }].concat()
    };
    let unique = def.indexes.iter().filter(|index| is_unique(index));
    let unique = unique.map(|index| {
        describe(&index.name, if index.kind == IndexKind::Primary { "PRIMARY KEY" } else { "UNIQUE" }, true)
    });
    let foreign = def.foreign_keys.iter().map(|key| describe(&key.name, "FOREIGN KEY", true));
    let checks = def.named_checks(name, flavor).into_iter().map(|check| describe(&check.name, "CHECK", check.enforced));
    unique.chain(foreign).chain(checks).collect()
}

pub(super) fn checks(name: &TableName, def: &TableDef, flavor: Flavor) -> Vec<Row> {
    let checks = def.named_checks(name, flavor).into_iter();
    checks.map(|check| [of_constraint(name, &check.name), row! { CHECK_CLAUSE: check.expression }].concat()).collect()
}

impl Binder {
    pub(super) fn key_column_rows(&self, name: &TableName, def: &TableDef, at: Stamp) -> Vec<Row> {
        let usage = |constraint: &str, position: usize, id: ColumnId| {
            let column = def.column(id).map(|column| &column.name);
            [of_constraint(name, constraint), row! { COLUMN_NAME: column, ORDINAL_POSITION: position + 1 }].concat()
        };
        let mut rows = Vec::new();
        for index in def.indexes.iter().filter(|index| is_unique(index)) {
            let columns =
                index.parts.iter().enumerate().filter_map(|(position, part)| Some((position, part.column()?)));
            rows.extend(columns.map(|(position, id)| usage(&index.name, position, id)));
        }
        for key in &def.foreign_keys {
            let parent_columns = self.parent_columns(key, at);
            rows.extend(key.columns.iter().enumerate().map(|(position, id)| {
                let parent = row! {
                    POSITION_IN_UNIQUE_CONSTRAINT: position + 1,
                    REFERENCED_TABLE_SCHEMA: &key.parent.database,
                    REFERENCED_TABLE_NAME: &key.parent.table,
                    REFERENCED_COLUMN_NAME: parent_columns.get(position),
                };
                [usage(&key.name, position, *id), parent].concat()
            }));
        }
        rows
    }

    fn parent_columns(&self, key: &ForeignKey, at: Stamp) -> Vec<String> {
        let parent = key.parent_columns.is_empty().then(|| self.source.definition(&key.parent, at).ok()).flatten();
        let names = |parent: &TableDef| {
            key.referenced(parent).into_iter().filter_map(|id| Some(parent.column(id)?.name.clone())).collect()
        };
        parent.as_deref().map_or_else(|| key.parent_columns.clone(), names)
    }

    pub(super) fn reference_rows(&self, name: &TableName, def: &TableDef, at: Stamp) -> Vec<Row> {
        let describe = |key: &ForeignKey| {
            let parent_index = self.source.definition(&key.parent, at).ok().and_then(|parent| {
                let columns = Vec::from_iter(key.referenced(&parent).into_iter().map(Some));
                let leads =
                    |index: &&Index| index.parts.iter().take(columns.len()).map(IndexPart::column).eq(columns.clone());
                parent.indexes.iter().find(leads).map(|index| index.name.clone())
            });
            let own = row! {
                UNIQUE_CONSTRAINT_SCHEMA: &key.parent.database,
                UNIQUE_CONSTRAINT_NAME: parent_index,
                MATCH_OPTION: "NONE",
                UPDATE_RULE: rule(key.on_update),
                DELETE_RULE: rule(key.on_delete),
                REFERENCED_TABLE_NAME: &key.parent.table,
            };
            [of_constraint(name, &key.name), own].concat()
        };
        def.foreign_keys.iter().map(describe).collect()
    }
}

fn of_constraint(table: &TableName, constraint: &str) -> Row {
    row! { CONSTRAINT_SCHEMA: &table.database, CONSTRAINT_NAME: constraint, TABLE_SCHEMA: &table.database, TABLE_NAME: &table.table }
}

fn is_unique(index: &Index) -> bool {
    matches!(index.kind, IndexKind::Primary | IndexKind::Unique)
}

fn rule(action: ReferenceAction) -> &'static str {
    match action {
        ReferenceAction::NoAction => "NO ACTION",
        ReferenceAction::Restrict => "RESTRICT",
        ReferenceAction::Cascade => "CASCADE",
        ReferenceAction::SetNull => "SET NULL",
        ReferenceAction::SetDefault => "SET DEFAULT",
    }
}
