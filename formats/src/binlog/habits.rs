//! What rows events show of the settings under which they were logged.

use super::RowsEvent;

impl RowsEvent {
    /// False under `binlog_row_image=MINIMAL` or `NOBLOB`, unless those had nothing to leave out.
    pub fn has_every_column(&self) -> bool {
        let ((first, last, _), count) = (self.parts(), self.table.column_count);
        first.count(count) == count && last.count(count) == count
    }

    /// True under `binlog_row_metadata=FULL`.
    pub fn has_column_names(&self) -> bool {
        self.table.columns.iter().flatten().any(|column| column.name.is_some())
    }
}
