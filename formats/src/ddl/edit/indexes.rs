//! A table's indexes: their parts, the names that the server makes up, and its order for them.

use super::columns::column_id;
use super::{Editor, missing};
use crate::ddl::DdlError;
use crate::ddl::error::Result;
use crate::ddl::syntax::{Change, Constraint, IndexSpec, PartSpec};
use crate::schema::same_name;
use crate::{ColumnType, Index, IndexKind, IndexPart, Sizing, TableDef};

/// Four times what any server allows.
const MAX_INDEXES: usize = 512;

impl Editor<'_> {
    pub(super) fn edit_indexes(&self, def: &mut TableDef, changes: &[&Change], added: &[&Constraint]) -> Result<()> {
        let mut indexes = std::mem::take(&mut def.indexes);
        adjust(&mut indexes, changes)?;
        for constraint in added {
            match constraint {
                Constraint::Index(spec) => indexes.push(build(def, spec)?),
                Constraint::ForeignKey(key) => {
                    let name = key.name.clone().or_else(|| key.index_name.clone());
                    let spec = IndexSpec { name, ..IndexSpec::on_columns(IndexKind::Plain, &key.columns) };
                    indexes.push(Index { implicit: true, ..build(def, &spec)? });
                }
                Constraint::Check { .. } => {}
            }
        }
        if indexes.len() > MAX_INDEXES {
            return Err(DdlError::Unsupported(format!("a table with over {MAX_INDEXES} indexes")));
        }
        // The server leaves the definition alone for a mere `RENAME TO`, or a dump's `DISABLE KEYS`.
        if !changes.is_empty() {
            indexes.iter_mut().for_each(|index| self.fit_to_columns(def, index));
        }
        indexes.iter_mut().for_each(|index| super::versioning::end_with_period(def, index));
        indexes.retain(|index| !index.parts.is_empty());
        for index in without_needless(indexes) {
            add(def, index)?;
        }
        if !self.context.is_mariadb() || !added.is_empty() {
            let mut indexes = std::mem::take(&mut def.indexes);
            indexes.sort_by_key(|index| self.rank(def, index));
            def.indexes = indexes;
        }
        Ok(())
    }

    fn fit_to_columns(&self, def: &TableDef, index: &mut Index) {
        let takes_prefixes = !matches!(index.kind, IndexKind::Fulltext | IndexKind::Spatial);
        index.parts.retain_mut(|part| {
            let IndexPart::Column { column, prefix, .. } = part else { return true };
            let Some(column) = def.column(*column) else { return false };
            *prefix = prefix.filter(|length| takes_prefixes && is_prefix_of(*length, &column.data_type));
            true
        });
        if self.context.is_mariadb() && index.kind == IndexKind::Unique && def.engine != "MEMORY" {
            let was_needed = self.old.indexes.iter().any(|old| old.name == index.name && self.old.is_long_unique(old));
            if needs_hash(def, index) {
                index.options.algorithm = Some("HASH".into());
            } else if was_needed {
                index.options.algorithm = None;
            }
        } else if self.context.is_mysql_8() && def.engine != "MEMORY" {
            index.options.algorithm.take_if(|algorithm| algorithm != "BTREE");
            index.options.key_block_size = 0;
        }
    }

    /// Unique indexes come first, and of those the ones most fit to be the primary key.
    fn rank(&self, def: &TableDef, index: &Index) -> (u8, bool, bool, bool) {
        let is_nullable = |part: &IndexPart| part.column().and_then(|id| def.column(id)).is_none_or(|it| it.nullable);
        let is_prefix = |part: &IndexPart| matches!(part, IndexPart::Column { prefix: Some(_), .. });
        match index.kind {
            IndexKind::Primary => (0, false, false, false),
            IndexKind::Unique => {
                let is_long = self.context.is_mariadb() && def.is_long_unique(index);
                (1, is_long, index.parts.iter().any(is_nullable), index.parts.iter().any(is_prefix))
            }
            IndexKind::Plain | IndexKind::Spatial => (2, false, false, false),
            IndexKind::Fulltext => (3, false, false, false),
        }
    }
}

/// Applies `RENAME INDEX` and `ALTER INDEX`.
fn adjust(indexes: &mut [Index], changes: &[&Change]) -> Result<()> {
    let old_names: Vec<_> = indexes.iter().map(|index| index.name.clone()).collect();
    for change in changes {
        let (Change::RenameIndex { name, if_exists, .. } | Change::SetIndexInvisible { name, if_exists, .. }) = change
        else {
            continue;
        };
        match (indexes.iter_mut().zip(&old_names).find(|(_, old_name)| same_name(old_name, name)), change) {
            (Some((index, _)), Change::RenameIndex { to, .. }) => (index.name, index.implicit) = (to.clone(), false),
            (Some((index, _)), Change::SetIndexInvisible { invisible, .. }) => index.options.invisible = *invisible,
            _ if *if_exists => {}
            _ => return Err(missing("index", name)),
        }
    }
    Ok(())
}

/// The index's name is empty if the server is to choose it.
fn build(def: &TableDef, spec: &IndexSpec) -> Result<Index> {
    let part = |part: &PartSpec| match part {
        PartSpec::Column { name, prefix, descending } => {
            Ok(IndexPart::Column { column: column_id(def, name)?, prefix: *prefix, descending: *descending })
        }
        PartSpec::Expression { sql, descending } => {
            Ok(IndexPart::Expression { sql: sql.clone(), descending: *descending })
        }
    };
    Ok(Index {
        name: if spec.kind == IndexKind::Primary { "PRIMARY".into() } else { spec.name.clone().unwrap_or_default() },
        kind: spec.kind,
        parts: spec.parts.iter().map(part).collect::<Result<_>>()?,
        options: spec.options.clone(),
        implicit: false,
    })
}

fn is_prefix_of(length: u32, data_type: &ColumnType) -> bool {
    match data_type.sizing() {
        Some(Sizing::Large(_)) => true,
        Some(sizing) => u64::from(length) < sizing.max_length(),
        None => matches!(data_type, ColumnType::Geometry { .. }),
    }
}

/// MariaDB keeps a unique key that is too long for its engine as a hash.
fn needs_hash(def: &TableDef, index: &Index) -> bool {
    let bytes = |part: &IndexPart| {
        let IndexPart::Column { column, prefix, .. } = part else { return None };
        let data_type = &def.column(*column)?.data_type;
        let per_character = data_type.charset().max_bytes_per_char();
        Some(match (prefix, data_type.sizing()) {
            (Some(prefix), _) => Sizing::Fixed(*prefix).max_bytes(per_character),
            (None, Some(Sizing::Large(_))) => u32::MAX.into(),
            (None, Some(sizing)) => sizing.max_bytes(per_character),
            (None, None) => data_type.arrow_type().primitive_width()? as u64,
        })
    };
    index.parts.iter().filter_map(bytes).sum::<u64>() > if def.engine == "MyISAM" { 1000 } else { 3072 }
}

/// Drops each index made for a foreign key whose columns another index starts with.
fn without_needless(indexes: Vec<Index>) -> Vec<Index> {
    let whole_column = |part: &IndexPart| match part {
        IndexPart::Column { column, prefix: None, .. } => Some(*column),
        _ => None,
    };
    let is_served_by = |index: &Index, other: &Index| {
        let first_columns = other.parts.iter().take(index.parts.len()).map(whole_column);
        index.implicit && index.parts.iter().map(whole_column).eq(first_columns)
    };
    let mut kept: Vec<Index> = Vec::new();
    for index in indexes {
        match kept.iter().position(|earlier| is_served_by(earlier, &index) || is_served_by(&index, earlier)) {
            Some(position) if is_served_by(&kept[position], &index) => drop(kept.remove(position)),
            Some(_) => continue,
            None => {}
        }
        kept.push(index);
    }
    kept
}

fn add(def: &mut TableDef, mut index: Index) -> Result<()> {
    if index.name.is_empty() {
        index.name = unused_name(def, &index);
    }
    // A dump does not say which indexes were made for foreign keys, so one of those may have outlived the server's.
    let serves_foreign_key = |old: &Index| {
        let columns = || old.parts.iter().map(IndexPart::column);
        old.kind == IndexKind::Plain
            && def.foreign_keys.iter().any(|key| columns().eq(key.columns.iter().copied().map(Some)))
    };
    match def.indexes.iter().position(|old| same_name(&old.name, &index.name)) {
        Some(position) if serves_foreign_key(&def.indexes[position]) => drop(def.indexes.remove(position)),
        Some(_) => return Err(DdlError::Mismatch(format!("it would have two indexes named {}", index.name))),
        None => {}
    }
    if index.kind == IndexKind::Primary {
        for column in def.columns.iter_mut().filter(|it| index.parts.iter().any(|part| part.column() == Some(it.id))) {
            column.nullable = false;
        }
    }
    def.indexes.push(index);
    Ok(())
}

/// The first column's name, numbered if it is taken.
fn unused_name(def: &TableDef, index: &Index) -> String {
    let columns: Option<Vec<_>> = index.parts.iter().map(|part| def.column(part.column()?)).collect();
    let stem = columns.as_deref().and_then(<[_]>::first).map_or("functional_index", |column| &column.name);
    let is_taken = |name: &str| same_name(name, "PRIMARY") || def.indexes.iter().any(|it| same_name(&it.name, name));
    let mut names = std::iter::once(stem.to_owned()).chain((2..).map(|number| format!("{stem}_{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}
