//! What a table map tells of the collations that a definition had to guess.

use super::TableMap;
use super::logged_type::LoggedType;
use super::table_map::LoggedColumn;
use crate::{Charset, Collation, Column, ColumnType, Sizing, TableDef};

impl TableMap {
    /// `def` with the collation that this map shows in place of a guessed one, if it shows one that is stored alike.
    pub fn settle_collations(&self, def: &TableDef) -> Option<TableDef> {
        let mut pairs = def.columns.iter().zip(self.columns.as_ref().ok()?).filter(|(it, _)| it.collation_is_guess);
        let shown = pairs.find_map(|(column, logged)| self.shown_collation(column, logged))?;
        let mut settled = def.clone();
        for column in settled.columns.iter_mut().filter(|column| column.collation_is_guess) {
            if let ColumnType::Text { collation, .. }
            | ColumnType::Enum { collation, .. }
            | ColumnType::Set { collation, .. } = &mut column.data_type
            {
                (collation.charset().is_stored_as_utf8() && shown.charset().is_stored_as_utf8()).then_some(())?;
                *collation = if is_binary(collation) { shown.charset().binary_collation() } else { shown.clone() };
            }
            column.collation_is_guess = false;
        }
        if std::mem::take(&mut settled.collation_is_guess) {
            settled.collation = shown;
        }
        Some(settled)
    }

    fn shown_collation(&self, column: &Column, logged: &LoggedColumn) -> Option<Collation> {
        // The `BINARY` attribute hides the table's collation.
        let ColumnType::Text { sizing, collation } = &column.data_type else { return None };
        (!is_binary(collation)).then_some(())?;
        if let Some(id) = logged.collation_id {
            return Collation::from_id(id.try_into().ok()?);
        }
        let (Sizing::Fixed(length) | Sizing::Varying(length)) = *sizing else { return None };
        let (LoggedType::Char { max_bytes } | LoggedType::Varchar { max_bytes, .. }) = logged.logged_type else {
            return None;
        };
        // The few other sets with so many bytes to a character are soon found out, as their text is not UTF-8.
        let charset = match max_bytes.checked_div(length)? {
            3 => Charset::Utf8mb3,
            4 => Charset::Utf8mb4,
            _ => return None,
        };
        Some(match charset == collation.charset() {
            true => collation.clone(),
            false => charset.default_collation(self.flavor, self.server_version),
        })
    }
}

fn is_binary(collation: &Collation) -> bool {
    *collation == collation.charset().binary_collation()
}
