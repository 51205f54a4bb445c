//! What a table map tells of the collations and labels that a definition is not sure of.

use super::TableMap;
use super::logged_type::LoggedType;
use super::table_map::LoggedColumn;
use crate::{Charset, Collation, Column, ColumnType, Guess, Sizing, TableDef};

impl TableMap {
    /// `def` with what this map shows in place of what was not sure, if it shows anything new.
    pub fn settle(&self, def: &TableDef) -> Option<TableDef> {
        let is_unsure = |column: &Column| column.guess != Guess::Nothing || !column.unsure_labels.is_empty();
        let logged = self.columns.as_ref().ok().filter(|_| def.columns.iter().any(is_unsure))?;
        let mut settled = self.with_collations(def, logged).unwrap_or_else(|| def.clone());
        for (column, logged) in settled.columns.iter_mut().zip(logged) {
            let Some(charset) = column.data_type.collation().map(Collation::charset) else { continue };
            for (place, label) in logged.labels.iter().enumerate() {
                charset.decode(label).into_iter().for_each(|label| column.learn_label(place, &label));
            }
        }
        (settled != *def).then_some(settled)
    }

    /// `None` unless the map shows a collation that is stored like the guessed one.
    fn with_collations(&self, def: &TableDef, logged: &[LoggedColumn]) -> Option<TableDef> {
        let mut pairs = def.columns.iter().zip(logged).filter(|(column, _)| column.guess != Guess::Nothing);
        let (shown, guess) = pairs.find_map(|(column, logged)| self.shown_collation(column, logged))?;
        let mut settled = def.clone();
        for column in settled.columns.iter_mut().filter(|column| column.guess != Guess::Nothing) {
            if let Some(collation) = column.data_type.collation_mut() {
                (collation.charset().is_stored_as_utf8() && shown.charset().is_stored_as_utf8()).then_some(())?;
                let is_binary = collation.is_binary();
                *collation = if is_binary { shown.charset().binary_collation() } else { shown.clone() };
                column.guess = if is_binary { guess.once_binary() } else { guess };
            }
        }
        if settled.guess != Guess::Nothing {
            (settled.collation, settled.guess) = (shown, guess);
        }
        Some(settled)
    }

    /// With how much of it is still a guess.
    fn shown_collation(&self, column: &Column, logged: &LoggedColumn) -> Option<(Collation, Guess)> {
        // The `BINARY` attribute hides the table's collation.
        let ColumnType::Text { sizing, collation } = &column.data_type else { return None };
        (!collation.is_binary()).then_some(())?;
        if let Some(id) = logged.collation_id {
            return Some((Collation::from_id(id.try_into().ok()?)?, Guess::Nothing));
        }
        let (Sizing::Fixed(length) | Sizing::Varying(length)) = *sizing else { return None };
        let (LoggedType::Char { max_bytes } | LoggedType::Varchar { max_bytes, .. }) = logged.logged_type else {
            return None;
        };
        // The few other sets with three or four bytes to a character are soon found out, as their text is not UTF-8.
        let (charset, guess) = match max_bytes.checked_div(length)? {
            1 => (Charset::Latin1, Guess::Charset),
            3 => (Charset::Utf8mb3, Guess::Rules),
            4 => (Charset::Utf8mb4, Guess::Rules),
            _ => return None,
        };
        let usual = || charset.default_collation(self.flavor, self.server_version);
        Some((if charset == collation.charset() { collation.clone() } else { usual() }, guess))
    }
}
