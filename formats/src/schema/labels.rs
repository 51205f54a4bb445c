//! The labels of an ENUM or a SET that a server may not have shown as they are.
//!
//! Servers write definitions in utf8mb3, with a `?` for each character that it lacks. No row that is stored has such an
//! *unsure* label: it is learned first, or the table is refused.

use arrow::array::Array;

use crate::{Cells, Charset, Column, ColumnType, TableDef, Value};

impl TableDef {
    /// For a definition that a server wrote.
    pub fn doubt_labels(&mut self) {
        use Charset::{Binary, Gb18030, Utf8mb4, Utf16, Utf16le, Utf32};
        for column in &mut self.columns {
            let charset = column.data_type.collation().map(|collation| collation.charset());
            if matches!(charset, Some(Utf8mb4 | Utf16 | Utf16le | Utf32 | Gb18030 | Binary)) {
                let unsure = column.labels().iter().enumerate().filter(|(_, label)| label.contains('?'));
                column.unsure_labels = unsure.map(|(place, _)| place).collect();
            }
        }
    }
}

impl Column {
    fn labels(&self) -> &[String] {
        match &self.data_type {
            ColumnType::Enum { labels, .. } | ColumnType::Set { labels, .. } => labels,
            _ => &[],
        }
    }

    /// The stored value that has just the label at this place.
    pub fn value_of_label(&self, place: usize) -> u64 {
        match self.data_type {
            ColumnType::Set { .. } => 1u64.unbounded_shl(place as u32),
            _ => place as u64 + 1,
        }
    }

    fn has_label(&self, stored: u64, place: usize) -> bool {
        match self.data_type {
            ColumnType::Set { .. } => stored & self.value_of_label(place) != 0,
            _ => stored == self.value_of_label(place),
        }
    }

    pub(crate) fn is_unsure_of(&self, stored: u64) -> bool {
        self.unsure_labels.iter().any(|place| self.has_label(stored, *place))
    }

    /// The places of the unsure labels that any of `values` has.
    pub fn unsure_labels_in(&self, values: &dyn Array) -> Vec<usize> {
        let Some(cells) = Cells::new(values) else { return Vec::new() };
        let is_used = |place: &usize| {
            (0..values.len()).any(|row| matches!(cells.get(row), Value::UInt(stored) if self.has_label(stored, *place)))
        };
        self.unsure_labels.iter().copied().filter(is_used).collect()
    }

    /// Takes in that a row was printed, with no loss, just as this label is shown. False if that may mean another.
    pub fn confirm_label(&mut self, place: usize) -> bool {
        let labels = self.labels();
        let is_alone = labels.iter().filter(|label| Some(*label) == labels.get(place)).count() == 1;
        self.unsure_labels.retain(|other| *other != place || !is_alone);
        is_alone
    }

    /// Takes in what the server prints for a stored value.
    pub fn learn_labels(&mut self, stored: u64, text: &str) {
        let places: Vec<_> = (0..self.labels().len()).filter(|place| self.has_label(stored, *place)).collect();
        let parts: Vec<_> = text.splitn(places.len(), ',').collect();
        if parts.len() == places.len() {
            places.into_iter().zip(parts).for_each(|(place, label)| self.learn_label(place, label));
        }
    }

    pub(crate) fn learn_label(&mut self, place: usize, label: &str) {
        if let ColumnType::Enum { labels, .. } | ColumnType::Set { labels, .. } = &mut self.data_type
            && let Ok(at) = self.unsure_labels.binary_search(&place)
            && let Some(shown) = labels.get_mut(place)
            && *shown == label.replace(|character| character > '\u{ffff}', "?")
        {
            *shown = label.into();
            self.unsure_labels.remove(at);
        }
    }
}
