//! Views, as they were defined at the point at which their tables are read.

use rowback_engine::Stamp;
use rowback_formats::{ObjectKind, StoredObject, TableName, same_name};

use super::table::When;
use crate::sql::bind::Binder;
use crate::sql::bind::scope::{Named, Outside, Relation};
use crate::sql::refusal::{invalid, refuse_any, unsupported};
use crate::sql::syntax::{self, Annotations, Quoting, ast};
use crate::{Error, Result};

/// As in MySQL.
const MAX_NAME_CHARACTERS: usize = 64;
const MAX_NESTED_VIEWS: usize = 32;

/// Modes under which text that has these words means something else.
const OTHER_READINGS: [(&str, &str); 3] = [("PIPES_AS_CONCAT", "||"), ("HIGH_NOT_PRECEDENCE", ""), ("ORACLE", "")];

/// What the query of a view has in place of the statement's and the session's.
pub(in crate::sql::bind) struct View<'a> {
    database: &'a str,
    pub annotations: &'a Annotations,
    pub when: When,
    /// When it was defined, if the text leaves it to that time to say which columns are meant.
    pub star_stamp: Option<Stamp>,
    depth: usize,
}

impl Binder {
    /// The columns of a view, with their names and types.
    pub(super) fn view_columns(&self, name: &TableName, at: Stamp) -> Result<Vec<Named>> {
        Ok(self.view(name, When::At(at), at, None)?.columns)
    }

    /// Its definition is that of `at`.
    pub(in crate::sql::bind) fn view(
        &self,
        name: &TableName,
        when: When,
        at: Stamp,
        within: Option<&View>,
    ) -> Result<Relation> {
        let depth = within.map_or(0, |view| view.depth + 1);
        refuse_any(&[(depth >= MAX_NESTED_VIEWS, &format!("nesting more than {MAX_NESTED_VIEWS} views"))])?;
        let object = self.source.object(ObjectKind::View, name, at)?;
        self.view_of(&object, when, at, depth).map_err(|error| match error {
            Error::Sql(code, message) if depth == 0 => code.error(format!("{message}, in the view {name}")),
            other => other,
        })
    }

    /// The refusal for a call that names a stored function, if it does.
    pub(in crate::sql::bind) fn stored_function(&self, name: &ast::ObjectName, within: Option<&View>) -> Option<Error> {
        let name = self.name_within(name, within).ok()?;
        let at = match within {
            Some(View { when: When::At(at) | When::During(_, at), .. }) => *at,
            _ => self.resolve(&self.settings.as_of).ok()?,
        };
        self.source.object(ObjectKind::Function, &name, at).ok()?;
        Some(unsupported(format!("running the stored function {name}")))
    }

    /// A name that has no database is in the view's own.
    pub(super) fn name_within(&self, name: &ast::ObjectName, within: Option<&View>) -> Result<TableName> {
        match (within, &syntax::name_parts(name)[..]) {
            (Some(view), &[own]) => self.table_name(&vec![ast::Ident::new(view.database), own.into()].into()),
            _ => self.table_name(name),
        }
    }

    fn view_of(&self, object: &StoredObject, when: When, at: Stamp, depth: usize) -> Result<Relation> {
        let has_mode = |mode| object.sql_mode.split(',').any(|own| own == mode);
        for (mode, text) in OTHER_READINGS {
            let is_read_otherwise = has_mode(mode) && object.body().contains(text);
            refuse_any(&[(is_read_otherwise, &format!("text that was written under the mode {mode}"))])?;
        }
        let definition = syntax::parse_view(&object.name.table, object.body(), Quoting::of(&object.sql_mode))?;
        let star_stamp = definition.has_star.then(|| self.source.view_defined(&object.name, at)).transpose()?.flatten();
        let view =
            View { database: &object.default_database, annotations: &definition.annotations, when, star_stamp, depth };
        let mut relation = self.table_of(&definition.query, Outside { view: Some(&view), ..Outside::default() })?;
        for (column, number) in relation.columns.iter_mut().zip(1..) {
            if column.name.chars().count() > MAX_NAME_CHARACTERS || column.name.is_empty() || column.name.ends_with(' ')
            {
                column.name = format!("Name_exp_{number}");
            }
        }
        relation.is_materialized |= object.is_temporary_table_view();
        self.as_derived(relation, &definition.alias)
    }

    /// A view's `*` stands for the columns that a table had when the view was defined.
    pub(super) fn as_when_defined(&self, mut relation: Relation, name: &TableName, defined: Stamp) -> Result<Relation> {
        let names: Vec<_> = if self.source.is_view(name, defined)? {
            self.view_columns(name, defined)?.into_iter().map(|column| column.name).collect()
        } else {
            let def = self.source.definition(name, defined)?;
            def.columns.iter().filter(|column| !column.invisible).map(|column| column.name.clone()).collect()
        };
        if let Some(lost) = names.iter().find(|name| !relation.columns.iter().any(|it| same_name(&it.name, name))) {
            return Err(invalid(format!("{name} no longer has the column '{lost}'")));
        }
        let place = |column: &Named| names.iter().position(|name| same_name(name, &column.name));
        relation.columns.iter_mut().for_each(|column| column.is_in_star = place(column).is_some());
        relation.columns.sort_by_key(place);
        Ok(relation)
    }
}
