//! Holding new exclusions against a server's names, before anything that a mistyped one lets through is stored.

use itertools::Itertools;

use super::survey::{self, SurveyedTable};
use crate::exclusions::Exclusions;
use crate::server::{Server, Session};
use crate::{Error, Result, TableFilter};

/// Notes on the rules that name nothing yet. A column that its table lacks is an error.
pub(crate) fn review_exclusions(
    (session, server): (&mut Session, &Server),
    given: &Exclusions,
    stored: &Exclusions,
) -> Result<Vec<String>> {
    let (rules, mut notes) = (given.beyond(stored).collect_vec(), Vec::new());
    let tables = if rules.is_empty() { Vec::new() } else { survey::list(session, &TableFilter::default())?.1 };
    for rule in rules {
        let covered = tables.iter().filter(|table| rule.covers(&table.name)).collect_vec();
        if covered.is_empty() {
            notes.push(rule.idle_table());
        } else if !rule.is_of_tables() {
            let may_have = |table: &&SurveyedTable| {
                let def = survey::define(session, server, table)?.ok();
                Ok::<_, Error>(def.is_none_or(|def| rule.applies_to(&table.name, Some(&def))))
            };
            if !covered.iter().map(may_have).process_results(|mut each| each.any(|may| may))? {
                notes.push(rule.judge_idle_column(true)?);
            }
        }
    }
    Ok(notes)
}
