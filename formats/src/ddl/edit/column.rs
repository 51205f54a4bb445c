//! One column: its type, its default, and what it gives the rows that are older than it.

use super::Editor;
use crate::ddl::DdlError;
use crate::ddl::collation::converted_type;
use crate::ddl::convert::{Fitting, convert_value};
use crate::ddl::error::Result;
use crate::ddl::quote::quote_text;
use crate::ddl::syntax::{Adjustment, ColumnSpec, DefaultSpec};
use crate::literal::coerce;
use crate::{
    Charset, Collation, Column, ColumnDefault, ColumnId, ColumnType, Generated, Guess, Literal, TableDef, TimeZone,
    Value,
};

impl Editor<'_> {
    /// `convert_to` overrides the column's own character set.
    pub(super) fn build_column(
        &self,
        id: ColumnId,
        spec: &ColumnSpec,
        table: &TableDef,
        convert_to: Option<&Collation>,
    ) -> Result<Column> {
        let (said, table_collation) = (&spec.attributes, &table.collation);
        let collation = said.collation.resolve(table_collation, self.database_collation, self.context)?;
        // SHOW CREATE TABLE repeats the table's collation on columns that never named it.
        let repeats_table = said.collation.charset.is_none() && !said.collation.binary && collation == *table_collation;
        let converted = convert_to.filter(|_| collation.charset() != Charset::Binary);
        let data_type = spec.data_type.resolve(converted.cloned().unwrap_or(collation))?;
        let guess = match data_type.collation().is_some() && !said.collation.names_charset() && convert_to.is_none() {
            true if said.collation.binary => table.guess.once_binary(),
            true => table.guess,
            false => Guess::Nothing,
        };
        if let ColumnType::Enum { labels, .. } | ColumnType::Set { labels, .. } = &data_type
            && guess == Guess::Charset
            && labels.iter().any(|label| label.contains('?'))
        {
            return Err(DdlError::Unsupported(format!(
                "a label of {} that its database's character set may lack",
                spec.name
            )));
        }
        let is_required = self.has_implicit_defaults(&data_type) && said.generated.is_none();
        if said.generated.as_ref().is_some_and(Generated::is_period_bound) && data_type.precision() != 6 {
            return Err(DdlError::Unsupported("system versioning by transaction id, which logs no rows,".into()));
        }
        let mut column = Column {
            nullable: said.nullable.unwrap_or(!is_required),
            invisible: said.invisible,
            on_update_now: said.on_update_now,
            auto_increment: said.auto_increment,
            generated: said.generated.clone(),
            comment: said.comment.clone(),
            display_width: said.display_width,
            explicit_collation: self.context.is_mysql_8() && data_type.collation().is_some() && !repeats_table,
            guess,
            srid: said.srid,
            compressed: said.compressed,
            unversioned: said.versioned == Some(false),
            check: said.check.clone(),
            ..Column::new(id, &spec.name, data_type)
        };
        column.default = said.default.as_ref().and_then(|default| self.default(default, &column.data_type));
        if let Some(DefaultSpec::Expression { constant: Some(literal), .. }) = &said.default {
            column.fill = self.stored_form(literal, &column.data_type);
        }
        Ok(column)
    }

    pub(super) fn adjust_column(&self, column: &mut Column, adjustment: &Adjustment) {
        match adjustment {
            Adjustment::Rename(name) => column.name.clone_from(name),
            Adjustment::SetDefault(default) => column.default = self.default(default, &column.data_type),
            Adjustment::DropDefault => {
                column.default = (column.nullable && !self.context.is_mariadb()).then_some(ColumnDefault::Dropped);
            }
            Adjustment::SetInvisible(invisible) => column.invisible = *invisible,
        }
    }

    fn default(&self, spec: &DefaultSpec, data_type: &ColumnType) -> Option<ColumnDefault> {
        let is_temporal = matches!(data_type, ColumnType::DateTime { .. } | ColumnType::Timestamp { .. });
        match spec {
            DefaultSpec::Constant(Literal::Null) => None,
            // Outside strict mode MySQL takes an empty default on these types, and forgets it.
            DefaultSpec::Constant(_) if !self.context.is_mariadb() && data_type.is_kept_as_blob() => None,
            DefaultSpec::Constant(literal) => Some(match self.stored_form(literal, data_type) {
                Some(value) => ColumnDefault::Value(value),
                None => ColumnDefault::Literal(literal_sql(literal)),
            }),
            DefaultSpec::Now(precision) if is_temporal && precision.is_none_or(|it| it >= data_type.precision()) => {
                Some(ColumnDefault::Now)
            }
            DefaultSpec::Now(precision) => {
                Some(ColumnDefault::Expression(format!("current_timestamp({})", precision.unwrap_or(0))))
            }
            DefaultSpec::Expression { sql, .. } => Some(ColumnDefault::Expression(sql.clone())),
        }
    }

    fn stored_form(&self, literal: &Literal<'_>, data_type: &ColumnType) -> Option<Value<'static>> {
        // MariaDB keeps the default of a TEXT or a BLOB as SQL, and reads it back in another character set.
        if let Literal::String { bytes, charset } = literal
            && self.context.is_mariadb()
            && data_type.is_large()
            && !bytes.is_ascii()
            && (data_type.collation().is_none() || *charset != self.context.client_collation.charset())
        {
            return None;
        }
        let in_zone = |zone| coerce(literal, data_type, &zone).ok().map(Value::into_owned);
        let stored = match self.context.zone() {
            Some(zone) => in_zone(zone),
            None => in_zone(TimeZone::UTC).filter(|value| in_zone(TimeZone::fixed(-3600)).as_ref() == Some(value)),
        };
        stored.or_else(|| self.with_shorter_fraction(literal, data_type))
    }

    fn with_shorter_fraction(&self, literal: &Literal<'_>, to: &ColumnType) -> Option<Value<'static>> {
        let from = match to {
            ColumnType::Time { .. } => &ColumnType::Time { precision: 6 },
            ColumnType::DateTime { .. } | ColumnType::Timestamp { .. } => &ColumnType::DateTime { precision: 6 },
            _ => return None,
        };
        Fitting { from, to, context: self.context }.fit(&coerce(literal, from, &TimeZone::UTC).ok()?)
    }

    fn has_implicit_defaults(&self, data_type: &ColumnType) -> bool {
        !self.context.explicit_defaults_for_timestamp && matches!(data_type, ColumnType::Timestamp { .. })
    }

    /// Without `explicit_defaults_for_timestamp`, a table's first TIMESTAMP follows the clock and others start at zero.
    pub(super) fn give_timestamps_defaults(&self, columns: &mut [Column]) {
        let timestamps = columns.iter_mut().filter(|column| self.has_implicit_defaults(&column.data_type));
        for (index, column) in timestamps.enumerate() {
            if !column.nullable && column.default.is_none() && !column.is_generated() {
                let follows_clock = index == 0 && !column.on_update_now;
                column.on_update_now |= follows_clock;
                column.default =
                    Some(if follows_clock { ColumnDefault::Now } else { ColumnDefault::Value(Value::Int(0)) });
            }
        }
    }

    pub(super) fn settle_fills(&self, def: &mut TableDef) {
        for column in def.columns.iter_mut().filter(|column| !column.nullable) {
            column.fill.take_if(|fill| *fill == Value::Null);
        }
        for column in def.columns.iter_mut().filter(|column| column.id >= self.old.next_column_id) {
            column.fill = match &column.default {
                _ if column.is_generated() || column.auto_increment => None,
                Some(ColumnDefault::Now) => self.context.now(&column.data_type),
                Some(ColumnDefault::Expression(_)) => column.fill.take(),
                _ => column.constant_default().map(Value::into_owned),
            };
        }
    }
}

/// The column after `CONVERT TO CHARACTER SET`.
pub(super) fn convert_text(column: &mut Column, to: &Collation) -> Result<()> {
    let data_type = converted_type(&column.data_type, to)?;
    let from = std::mem::replace(&mut column.data_type, data_type);
    column.guess = Guess::Nothing;
    if let Some(ColumnDefault::Value(value)) = &column.default {
        column.default = convert_value(value, &from, &column.data_type, None).map(ColumnDefault::Value);
    }
    column.fill = column.fill.take().and_then(|fill| convert_value(&fill, &from, &column.data_type, None));
    Ok(())
}

fn literal_sql(literal: &Literal<'_>) -> String {
    match literal {
        Literal::Number(digits) => digits.to_string(),
        Literal::String { bytes, charset } => match charset.decode(bytes) {
            Ok(text) => quote_text(&text),
            Err(_) => format!("_{charset} x'{}'", hex::encode(bytes)),
        },
        Literal::Hex(bytes) | Literal::Bit(bytes) => format!("x'{}'", hex::encode(bytes)),
        Literal::Null | Literal::Boolean(_) => literal.to_string(),
    }
}
