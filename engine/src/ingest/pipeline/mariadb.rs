//! Where MariaDB's rows can be trusted only after a look at their statement's text.

use rowback_formats::{Flavor, IndexKind};

use super::chunk::{Route, Target};
use super::{Pipeline, Text};
use crate::catalog::Cause;
use crate::{Ordinal, Stamp};

impl Pipeline {
    /// MariaDB logs a REPLACE as an update of the columns that it names. Only the statement's text can rule that out,
    /// and it does not if the table was written by a trigger, a routine or through a view.
    pub(super) fn may_be_replace_on_mariadb(&self, table: &str, (stamp, ordinal): (Stamp, Ordinal)) -> bool {
        if self.timeline.draft.source.flavor != Flavor::MariaDb {
            return false;
        }
        let Some(text) = self.text.as_ref().filter(|text| text.statement == (stamp, ordinal.statement())) else {
            return true;
        };
        let mut words = text.sql.split(u8::is_ascii_whitespace);
        words.any(|word| word.rsplit(|byte| *byte == b'/').take(1).any(|end| end.eq_ignore_ascii_case(b"REPLACE")))
            || !text.sql.windows(table.len().max(1)).any(|word| word.eq_ignore_ascii_case(table.as_bytes()))
    }

    /// When `CREATE TABLE … IGNORE SELECT` skips a duplicate, MariaDB's InnoDB can drop rows that it has logged. The
    /// log shows no trace of a duplicate, and only the statement's text shows the `IGNORE`.
    pub(super) fn doubt_ignoring_copy(&mut self, route: &Route, statement: (Stamp, u32)) {
        let has_ignore = |text: &Text| {
            let mut words = text.sql.split(|byte| !byte.is_ascii_alphabetic() && *byte != b'_');
            words.any(|word| word.eq_ignore_ascii_case(b"IGNORE"))
        };
        for Target { era, def, .. } in &route.targets {
            if self.timeline.draft[*era].from == statement.0
                && def.engine == "InnoDB"
                && def.indexes.iter().any(|index| matches!(index.kind, IndexKind::Primary | IndexKind::Unique))
                && self.text.as_ref().filter(|text| text.statement == statement).is_none_or(has_ignore)
            {
                let why = "MariaDB can lose rows that it logs for CREATE TABLE … IGNORE SELECT, which may have made it";
                self.timeline.halt(*era, statement.0, Cause::Event(why.into()));
            }
        }
    }
}
