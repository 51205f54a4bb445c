//! Comparing two definitions of a table. A log has expressions as they were written and a server as it prints them, so
//! those are compared only between servers.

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

pub(crate) fn compare(
    ours: &TableDef,
    theirs: &TableDef,
    knows_triggers: bool,
    flavor: Flavor,
) -> Vec<SchemaDifference> {
    let mut differences = differing([ours, theirs].map(|def| parts(def, ours, knows_triggers, flavor)));
    let order = |def: &TableDef| def.columns.iter().map(|column| column.name.to_lowercase()).join(", ");
    if has_same_columns(ours, theirs) && order(ours) != order(theirs) {
        let (archive, server) = (Some(order(ours)), Some(order(theirs)));
        differences.push(SchemaDifference { part: "the order of columns".into(), archive, server });
    }
    differences
}

/// The rest of two definitions that [`compare`] finds equal, and that servers of one release have printed.
pub(super) fn compare_texts(source: &TableDef, replica: &TableDef, flavor: Flavor) -> Vec<SchemaDifference> {
    let mut differences = differing([source, replica].map(|def| texts(def, flavor)));
    // One of the two users may see none.
    let hides_triggers = source.triggers.is_empty() || replica.triggers.is_empty();
    differences.retain(|it| !(hides_triggers && it.part.starts_with("trigger")));
    differences
}

fn differing([ours, theirs]: [Vec<(String, String)>; 2]) -> Vec<SchemaDifference> {
    let find = |parts: &[(String, String)], name: &str| {
        parts.iter().find(|(part, _)| same_name(part, name)).map(|(_, text)| text.clone())
    };
    let names = ours.iter().chain(&theirs).map(|(part, _)| part).unique_by(|part| part.to_lowercase());
    let sides = names.map(|part| SchemaDifference {
        part: part.clone(),
        archive: find(&ours, part),
        server: find(&theirs, part),
    });
    sides.filter(|sides| sides.archive != sides.server).collect()
}

fn named(kind: &str, name: &str, text: String) -> (String, String) {
    (format!("{kind} {}", quote_identifier(name)), text)
}

fn texts(def: &TableDef, flavor: Flavor) -> Vec<(String, String)> {
    let columns = def.columns.iter().map(|column| {
        let generated = column.generated.iter().map(|it| format!("AS ({})", it.expression));
        let default = column.default_text(flavor, 0).map(|default| format!("DEFAULT {default}"));
        let comment = (!column.comment.is_empty()).then(|| format!("COMMENT {}", column.comment));
        named("column", &column.name, generated.chain(default).chain(comment).join(" "))
    });
    let indexes = def.indexes.iter().map(|index| {
        let parts = index.parts.iter().filter_map(|part| match part {
            IndexPart::Expression { sql, .. } => Some(sql),
            IndexPart::Column { .. } => None,
        });
        named("index", &index.name, parts.chain(&index.options.parser).join(", "))
    });
    let keys = def.foreign_keys.iter().map(|key| named("foreign key", &key.name, key.parent_columns.join(", ")));
    let checks = def.checks.iter().map(|check| {
        named(
            "check",
            &check.name,
            format!("{}{}", check.expression, if check.enforced { "" } else { " NOT ENFORCED" }),
        )
    });
    let triggers = def.triggers.iter().map(|it| named("trigger", &it.name, it.bare_body()));
    let partitioning = def.partitioning.iter().flat_map(|it| {
        let schemes = [(Some(&it.scheme), it.count), (it.subpartition_scheme.as_ref(), it.subpartition_count)];
        let scheme = schemes
            .iter()
            .flat_map(|(scheme, count)| scheme.cloned().into_iter().chain(count.map(|it| it.to_string())));
        let bounds = it.partitions.iter().map(|it| named("partition", &it.name, it.values.clone().unwrap_or_default()));
        bounds.chain([("the partitioning".into(), scheme.collect_vec().join(" "))])
    });
    let options = def.options.iter().filter(|(name, _)| *name != "AUTO_INCREMENT" && !name.ends_with(" DIRECTORY"));
    let options = options.map(|(name, value)| (format!("the option {name}"), value.clone()));
    columns.chain(indexes).chain(keys).chain(checks).chain(triggers).chain(partitioning).chain(options).collect()
}

/// Each with its name. `archived` says what else is not known.
fn parts(def: &TableDef, archived: &TableDef, knows_triggers: bool, flavor: Flavor) -> Vec<(String, String)> {
    let columns = def.columns.iter().map(|column| {
        named("column", &column.name, describe(column, archived.column_named(&column.name).unwrap_or(column), flavor))
    });
    let indexes = def.indexes.iter().map(|index| {
        let part = |part: &IndexPart| match part {
            IndexPart::Column { column, prefix, descending } => {
                let name = def.column(*column).map(|column| column.name.to_lowercase()).unwrap_or_default();
                prefix.map_or(name.clone(), |length| format!("{name}({length})"))
                    + if *descending { " desc" } else { "" }
            }
            IndexPart::Expression { .. } => "an expression".into(),
        };
        let (parts, hidden) =
            (index.parts.iter().map(part).join(", "), if index.options.invisible { " invisible" } else { "" });
        named("index", &index.name, format!("{:?} ({parts}){hidden}", index.kind).to_lowercase())
    });
    let foreign_keys = def.foreign_keys.iter().map(|key| {
        let columns = key.columns.iter().filter_map(|id| def.column(*id)).map(|it| it.name.to_lowercase()).join(", ");
        let actions = [("delete", key.on_delete), ("update", key.on_update)].into_iter().filter(|(_, it)| it.acts());
        let actions = actions.map(|(event, action)| format!(", {action:?} on {event}")).join("");
        named("foreign key", &key.name, format!("({columns}) to {}{actions}", key.parent))
    });
    let checks = def.checks.iter().map(|check| named("check", &check.name, "a check".into()));
    let triggers = def.triggers.iter().filter(|_| knows_triggers).map(|it| named("trigger", &it.name, it.moment()));
    let partitions = def.partitioning.iter().flat_map(|it| &it.partitions).filter(|it| it.values.is_some());
    let partitions = partitions.map(|partition| named("partition", &partition.name, "a partition".into()));
    let whole = [
        Some(("the engine", def.engine.to_lowercase())),
        (archived.guess == Guess::Nothing).then(|| ("the default collation", def.collation.to_string())),
        def.partitioning.as_ref().map(|_| ("the partitioning", "partitions".into())),
    ];
    let whole = whole.into_iter().flatten().map(|(part, text)| (part.to_owned(), text));
    columns.chain(indexes).chain(foreign_keys).chain(checks).chain(triggers).chain(partitions).chain(whole).collect()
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
        column.on_update_now.then(|| "ON UPDATE CURRENT_TIMESTAMP".into()),
        column.invisible.then(|| "INVISIBLE".into()),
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
