//! Comparing two definitions of a table, in all that a log tells for certain.

use itertools::Itertools;
use rowback_formats::ddl::quote_identifier;
use rowback_formats::{Column, ColumnDefault, ColumnType, Flavor, Guess, IndexPart, TableDef, same_name};

use super::SchemaDifference;

/// Whether the rows of one can be read as the other's.
pub(super) fn has_same_columns(ours: &TableDef, theirs: &TableDef) -> bool {
    let is_same = |ours: &Column, theirs: &Column| {
        let storage = |column: &Column| column.data_type.collation().map(|collation| collation.charset());
        ours.guess == Guess::Charset
            || plain_type(ours, ours) == plain_type(theirs, ours) && storage(ours) == storage(theirs)
    };
    ours.columns.len() == theirs.columns.len()
        && ours.columns.iter().all(|own| theirs.column_named(&own.name).is_some_and(|other| is_same(own, other)))
}

pub(super) fn compare(
    ours: &TableDef,
    theirs: &TableDef,
    knows_triggers: bool,
    flavor: Flavor,
) -> Vec<SchemaDifference> {
    let [archived, live] = [ours, theirs].map(|def| parts(def, ours, knows_triggers, flavor));
    let find = |parts: &[(String, String)], name: &str| {
        parts.iter().find(|(part, _)| same_name(part, name)).map(|(_, text)| text.clone())
    };
    let names = archived.iter().chain(&live).map(|(part, _)| part).unique_by(|part| part.to_lowercase());
    let sides = names.map(|part| SchemaDifference {
        part: part.clone(),
        archive: find(&archived, part),
        server: find(&live, part),
    });
    let mut differences = sides.filter(|sides| sides.archive != sides.server).collect_vec();
    let order = |def: &TableDef| def.columns.iter().map(|column| column.name.to_lowercase()).join(", ");
    if has_same_columns(ours, theirs) && order(ours) != order(theirs) {
        let (archive, server) = (Some(order(ours)), Some(order(theirs)));
        differences.push(SchemaDifference { part: "the order of columns".into(), archive, server });
    }
    differences
}

/// Each with its name. Servers rewrite expressions, so those are left out. `archived` says what else is not known.
fn parts(def: &TableDef, archived: &TableDef, knows_triggers: bool, flavor: Flavor) -> Vec<(String, String)> {
    let named = |kind: &str, name: &str, text: String| (format!("{kind} {}", quote_identifier(name)), text);
    let columns = def.columns.iter().map(|column| {
        named("column", &column.name, describe(column, archived.column_named(&column.name).unwrap_or(column), flavor))
    });
    let indexes = def.indexes.iter().map(|index| {
        let part = |part: &IndexPart| match part {
            IndexPart::Column { column, prefix, .. } => {
                let name = def.column(*column).map(|column| column.name.to_lowercase()).unwrap_or_default();
                prefix.map_or(name.clone(), |length| format!("{name}({length})"))
            }
            IndexPart::Expression { .. } => "an expression".into(),
        };
        named(
            "index",
            &index.name,
            format!("{:?} ({})", index.kind, index.parts.iter().map(part).join(", ")).to_lowercase(),
        )
    });
    let foreign_keys = def.foreign_keys.iter().map(|key| {
        let columns = key.columns.iter().filter_map(|id| def.column(*id)).map(|it| it.name.to_lowercase()).join(", ");
        let actions = [("delete", key.on_delete), ("update", key.on_update)].into_iter().filter(|(_, it)| it.acts());
        let actions = actions.map(|(event, action)| format!(", {action:?} on {event}")).join("");
        named("foreign key", &key.name, format!("({columns}) to {}{actions}", key.parent))
    });
    let checks = def.checks.iter().map(|check| named("check", &check.name, "a check".into()));
    let triggers =
        def.triggers.iter().filter(|_| knows_triggers).map(|it| named("trigger", &it.name, "a trigger".into()));
    let partitions = def.partitioning.iter().flat_map(|it| &it.partitions).filter(|it| it.values.is_some());
    let partitions = partitions.map(|partition| named("partition", &partition.name, "a partition".into()));
    let engine = ("the engine".into(), def.engine.to_lowercase());
    columns.chain(indexes).chain(foreign_keys).chain(checks).chain(triggers).chain(partitions).chain([engine]).collect()
}

fn describe(column: &Column, archived: &Column, flavor: Flavor) -> String {
    let collation = column.data_type.collation().filter(|_| archived.guess == Guess::Nothing);
    let is_constant =
        |column: &Column| !matches!(column.default, Some(ColumnDefault::Expression(_) | ColumnDefault::Literal(_)));
    let default = column.default_text(flavor, 0).filter(|_| is_constant(column) && is_constant(archived));
    let words = [
        Some(plain_type(column, archived)),
        collation.map(|collation| format!("COLLATE {collation}")),
        column.generated.as_ref().map(|generated| if generated.stored { "STORED" } else { "VIRTUAL" }.into()),
        (!column.nullable).then(|| "NOT NULL".into()),
        default.map(|default| format!("DEFAULT {default}")),
        column.auto_increment.then(|| "AUTO_INCREMENT".into()),
    ];
    words.into_iter().flatten().join(" ")
}

/// Without a display width, or labels of which a server prints only a part.
fn plain_type(column: &Column, archived: &Column) -> String {
    match &column.data_type {
        ColumnType::Enum { labels, .. } | ColumnType::Set { labels, .. }
            if !column.unsure_labels.is_empty() || !archived.unsure_labels.is_empty() =>
        {
            format!("{} labels", labels.len())
        }
        data_type => Column::new(column.id, "", data_type.clone()).type_text(),
    }
}
