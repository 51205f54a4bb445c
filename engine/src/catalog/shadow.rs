//! The names of tables that are filled to take another's place: gh-ost's `_t_gho`, pt-online-schema-change's `_t_new`,
//! and those of our own restores.

use rowback_formats::TableName;

/// The tools cut a table's name short so that theirs stay within this.
const MAX_NAME_CHARS: usize = 64;

/// The start of the names of the tables that a restore makes for its own use.
pub const WORK_TABLE_PREFIX: &str = "_rowback_";
/// So much of a table's name leaves room for the `_chk_N` that the server adds to name a constraint.
const WORK_STEM_CHARS: usize = 30;

/// The name under which a restore fills `table`. It shows whose rows they are, so that an archive of that server can keep
/// out what it excludes.
pub fn work_table(table: &TableName, tag: u64) -> TableName {
    let stem = format!("{:.WORK_STEM_CHARS$}", table.table);
    // A name cannot end in a blank.
    TableName::new(&table.database, format!("{WORK_TABLE_PREFIX}{tag:016x}_{stem}_"))
}

/// The table that `name` is the [`work_table`] of, and whether that may be only the start of its name.
pub(crate) fn stem_of_work(name: &TableName) -> Option<(TableName, bool)> {
    let (_, stem) = name.table.strip_prefix(WORK_TABLE_PREFIX)?.strip_suffix('_')?.split_once('_')?;
    Some((TableName::new(&name.database, stem), stem.chars().count() == WORK_STEM_CHARS))
}

/// The table that `name` would be the new copy of.
pub(crate) fn shadowed_table(name: &TableName) -> Option<TableName> {
    let stem = name.table.strip_suffix("_gho").or_else(|| name.table.strip_suffix("_new"))?;
    Some(TableName::new(&name.database, stem.strip_prefix('_')?))
}

/// The tables beside which one of the tools may have made `name`: as a copy, as its notes, or to put the table aside.
pub(crate) fn stems_of_helper(name: &TableName) -> Vec<TableName> {
    let stem = ["_gho", "_ghc", "_del", "_new", "_old"].iter().find_map(|suffix| name.table.strip_suffix(suffix));
    let stems = stem.into_iter().chain(stem.and_then(undated));
    let unpadded = stems.flat_map(|stem| std::iter::successors(Some(stem), |stem| stem.strip_prefix('_')).skip(1));
    unpadded.map(|stem| TableName::new(&name.database, stem)).collect()
}

/// Whether the stems of a helper's name may be only the start of its table's.
pub(crate) fn may_be_cut(name: &TableName) -> bool {
    name.table.chars().count() == MAX_NAME_CHARS
}

/// Whether `name` is that of a copy that is to take the place of `table`.
pub(crate) fn is_shadow_of(name: &TableName, table: &TableName) -> bool {
    shadowed_table(name).is_some_and(|stem| stands_for(&stem.table, name, table))
}

/// Whether `name` is one under which `table` is put aside when its copy takes over.
pub(crate) fn is_retired_name_of(name: &TableName, table: &TableName) -> bool {
    let stem = name.table.strip_suffix("_del").or_else(|| name.table.strip_suffix("_old"));
    let stem = stem.and_then(|stem| stem.strip_prefix('_'));
    stem.into_iter().chain(stem.and_then(undated)).any(|stem| stands_for(stem, name, table))
}

/// Without the time that gh-ost may have added.
fn undated(stem: &str) -> Option<&str> {
    let (stem, time) = stem.rsplit_once('_')?;
    (time.len() == 14 && time.bytes().all(|it| it.is_ascii_digit())).then_some(stem)
}

/// pt-online-schema-change puts more underscores in front while a name is taken.
fn stands_for(stem: &str, name: &TableName, table: &TableName) -> bool {
    let is_cut = may_be_cut(name) && table.table.starts_with(stem);
    let is_whole = stem.strip_suffix(&table.table).is_some_and(|padding| padding.bytes().all(|byte| byte == b'_'));
    name.database == table.database && (is_whole || is_cut)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_work_table_shows_as_much_of_its_tables_name_as_fits() {
        let stem = |table: &str| stem_of_work(&work_table(&TableName::new("d", table), u64::MAX)).unwrap();
        assert_eq!(stem("_a_b_"), (TableName::new("d", "_a_b_"), false));
        assert_eq!(stem(&"é".repeat(64)), (TableName::new("d", "é".repeat(30)), true));
    }

    #[test]
    fn only_the_tools_names_are_recognised() {
        let name = |table: &str| TableName::new("d", table);
        let shadows = ["_t_gho", "_t_new", "___t_new", "t_new", "_at_new", "_t_next"];
        assert_eq!(shadows.map(|it| is_shadow_of(&name(it), &name("t"))), [true, true, true, false, false, false]);
        let retired = ["_t_del", "_t_20270102142526_del", "__t_old", "t_old", "_t_2027_del"];
        assert_eq!(retired.map(|it| is_retired_name_of(&name(it), &name("t"))), [true, true, true, false, false]);
        assert!(is_shadow_of(&name(&format!("_{}_gho", "x".repeat(59))), &name(&"x".repeat(64))));
    }
}
