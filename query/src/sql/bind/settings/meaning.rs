//! The settings that go to a worker with a statement.

use rowback_engine::PointSpec;
use serde::{Deserialize, Serialize};

use super::{Modes, Settings};
use crate::sql::expr::Locale;

/// The settings that a statement's functions can hold on to without saying so in their names.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sql) struct Meaning {
    source: Option<String>,
    database: Option<String>,
    as_of: PointSpec,
    locale: Locale,
    modes: Modes,
    group_concat_max_len: u64,
    is_for_print: bool,
}

impl Settings {
    pub(in crate::sql) fn meaning(&self) -> Meaning {
        let Self { source, database, as_of, locale, modes, group_concat_max_len, is_for_print, .. } = self.clone();
        Meaning { source, database, as_of, locale, modes, group_concat_max_len, is_for_print }
    }

    pub(in crate::sql) fn meaning_as(&self, meaning: &Meaning) -> Self {
        let Meaning { source, database, as_of, locale, modes, group_concat_max_len, is_for_print } = meaning.clone();
        Self { source, database, as_of, locale, modes, group_concat_max_len, is_for_print, ..self.clone() }
    }
}
