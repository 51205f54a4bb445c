//! One of the archive's tables, at a point or over an interval.

use std::sync::Arc;

use datafusion::arrow::datatypes::DataType;
use datafusion::logical_expr::{Expr, LogicalPlan, Operator, lit};
use parking_lot::Mutex;
use rowback_engine::{Ordinal, Point, PointSpec, ScanColumn, Stamp, Table, Versions};
use rowback_formats::{ColumnType, TableName, Value};

use super::view::View;
use crate::Result;
use crate::sql::bind::scope::{Declared, Named, NaturalOrder, Relation};
use crate::sql::bind::{Binder, plan};
use crate::sql::expr::kernel::{Operand, map};
use crate::sql::expr::{Typed, UNSIGNED, logic, text_type};
use crate::sql::scan::TableRows;
use crate::sql::syntax::Travel;

pub(in crate::sql::bind) const COMMIT_TIME: ColumnType = ColumnType::Timestamp { precision: 6 };

pub(super) const ROW_SOURCE: &str = "row_source";

/// A scan of some of a table's versions.
pub(super) struct Scan {
    pub plan: LogicalPlan,
    /// The declared columns, in their order.
    pub columns: Vec<Named>,
    /// Positions in `columns`.
    pub key: Option<Vec<usize>>,
    /// The stamp and the ordinal that opened a version.
    pub from: [Expr; 2],
    /// Those that closed it.
    pub to: [Expr; 2],
    /// In a union, the shard that has a row.
    pub shard: Option<Expr>,
    pub rows: TableRows,
    /// What is projected beside the fields of `rows`.
    computed: Vec<Expr>,
}

impl Scan {
    /// The values of the columns that are not excluded.
    pub(super) fn stored_values(&self) -> impl Iterator<Item = Expr> {
        let columns = self.columns.iter().zip(&self.rows.table.def().columns);
        columns.filter(|(_, declared)| !declared.excluded).map(|(column, _)| column.value.expr.clone())
    }
}

/// Which of a table's versions are read.
#[derive(Clone, Copy)]
pub(in crate::sql::bind) enum When {
    At(Stamp),
    Ever,
    During(Stamp, Stamp),
}

impl Binder {
    /// A table or a view.
    pub(super) fn table(&self, name: &TableName, travel: Option<&Travel>, within: Option<&View>) -> Result<Relation> {
        let when = within.map_or_else(|| self.when(travel), |view| Ok(view.when))?;
        let relation = self.base_table(name, when).or_else(|error| {
            let at = match when {
                When::At(stamp) | When::During(_, stamp) => stamp,
                When::Ever => self.resolve(&PointSpec::Latest)?,
            };
            if self.source.is_view(name, at)? { self.view(name, when, at, within) } else { Err(error) }
        })?;
        match within.and_then(|view| view.star_stamp) {
            Some(defined) => self.as_when_defined(relation, name, defined),
            None => Ok(relation),
        }
    }

    fn when(&self, travel: Option<&Travel>) -> Result<When> {
        Ok(match travel {
            None => When::At(self.session_stamp()?),
            Some(Travel::AsOf(point)) => When::At(self.choose(&self.point_of(point)?)?),
            Some(Travel::All) => When::Ever,
            Some(Travel::Range { since, until, includes_end }) => {
                let (since, until) = (self.point_of(since)?, self.point_of(until)?);
                let until = if *includes_end { until } else { PointSpec::Before(Box::new(until)) };
                self.interval(&since, &until).map(|(since, until)| When::During(since, until))?
            }
        })
    }

    fn base_table(&self, name: &TableName, when: When) -> Result<Relation> {
        let at = match when {
            When::At(stamp) => stamp,
            When::Ever => return self.versions(self.source.history(name, None, None)?),
            When::During(since, until) => return self.versions(self.source.history(name, Some(since), Some(until))?),
        };
        let table = self.source.table(name, at)?;
        if self.annotations.names_row_end && table.def().column_named("row_end").is_none() {
            return self.versions(self.source.history(name, Some(at), Some(at))?);
        }
        self.rows_at(table)
    }

    /// The rows at one point, naturally in key order. In a union that is shard by shard.
    pub(super) fn rows_at(&self, table: Table) -> Result<Relation> {
        let scan = self.scan(table, Versions::Alive)?;
        let key = scan.key.iter().flatten().map(|position| &scan.columns[*position].value);
        let integers = key.take_while(|value| scan.shard.is_none() && value.is_integer());
        let order = NaturalOrder {
            sorted_by: integers.map(|value| value.expr.clone()).collect(),
            plan: plan::extended(
                plan::scan(&scan.rows.table.name().table, TableRows { in_key_order: true, ..scan.rows.clone() })?,
                &scan.computed,
            )?,
        };
        Ok(self.with_period(scan, order))
    }

    /// The versions in an interval, naturally by key and then by age.
    fn versions(&self, table: Table) -> Result<Relation> {
        let scan = self.scan(table, Versions::During)?;
        let key = scan.key.iter().flatten().map(|position| &scan.columns[*position].value.expr);
        let keys = key.chain(&scan.from).map(|expr| expr.clone().sort(true, true)).collect();
        let order = NaturalOrder { plan: self.sort(scan.plan.clone(), keys)?, sorted_by: Vec::new() };
        Ok(self.with_period(scan, order))
    }

    /// Adds `row_start`, `row_end`, `row_gtid` and a union's `row_source`, unless the table has columns of those names.
    fn with_period(&self, scan: Scan, order: NaturalOrder) -> Relation {
        let Scan { plan, mut columns, from: [from, from_ordinal], to: [to, _], shard, rows, .. } = scan;
        // No transaction wrote a version that a snapshot or an ALTER began.
        let is_of_base = logic::binary(from_ordinal, Operator::Eq, lit(Ordinal::BASE.0));
        let written = logic::case([(is_of_base, lit(Stamp::OPEN.0))], from.clone());
        let period = [
            ("row_start", self.commit_time(from)),
            ("row_end", self.commit_time(to)),
            ("row_gtid", self.commit_gtid(written)),
        ];
        let period = period
            .into_iter()
            .chain(shard.map(|shard| (ROW_SOURCE, self.shard_name(shard))))
            .filter(|(name, _)| rows.table.def().column_named(name).is_none());
        columns.extend(period.map(|(name, value)| Named { is_in_star: false, ..Named::new(name, value) }));
        Relation { natural_order: Some(order), ..Relation::new(plan, columns) }
    }

    pub(super) fn scan(&self, table: Table, versions: Versions) -> Result<Scan> {
        use ScanColumn::{From, FromOrdinal, To, ToOrdinal};
        let def = Arc::clone(table.def());
        let declared = def.columns.iter().map(|column| (column.name.as_str(), column.data_type.arrow_type()));
        let bounds = ["_from", "_from_ordinal", "_to", "_to_ordinal"].map(|name| (name, DataType::UInt64));
        let values = def.columns.iter().map(|column| ScanColumn::Value(column.id));
        let shard = table.is_union().then_some(ScanColumn::Source);
        let rows = TableRows {
            archive: self.archive.clone(),
            table,
            versions,
            columns: values.chain([From, FromOrdinal, To, ToOrdinal]).chain(shard).collect(),
            schema: self.scan_schema(declared.chain(bounds).chain(shard.map(|_| ("_source", DataType::Utf8View)))),
            in_key_order: false,
            caveats: Arc::clone(&self.caveats),
        };
        let plan = plan::scan(&rows.table.name().table, rows.clone())?;
        let fields = plan::columns_of(&plan);
        let [from, to] = [0, 2].map(|offset| [0, 1].map(|part| fields[def.columns.len() + offset + part].clone()));
        let shard = shard.and(fields.last().cloned());
        let columns = def.columns.iter().zip(fields).map(|(column, field)| Named {
            is_in_star: !column.invisible && !column.excluded,
            declared: if column.nullable { Declared::Nullable } else { Declared::NotNull },
            ..Named::new(&column.name, Typed::column(field, column.known_type()))
        });
        let mut columns: Vec<_> = columns.collect();
        let computed = self.compute_generated(&rows.table, &mut columns);
        let position = |id| def.columns.iter().position(|column| column.id == id && !column.excluded);
        let key = def.key_columns().and_then(|key| key.into_iter().map(position).collect());
        Ok(Scan { plan: plan::extended(plan, &computed)?, columns, key, from, to, shard, rows, computed })
    }

    pub(super) fn shard_name(&self, shard: Expr) -> Typed {
        Typed::column(shard, text_type(&self.settings.locale.collation))
    }

    pub(super) fn commit_time(&self, stamp: Expr) -> Typed {
        self.of_commit("commit_time", stamp, COMMIT_TIME, |point| point.time_micros.map(Value::Int))
    }

    pub(super) fn commit_gtid(&self, stamp: Expr) -> Typed {
        self.of_commit("commit_gtid", stamp, text_type(&self.settings.locale.collation), |point| {
            point.gtid.map(|gtid| Value::Bytes(gtid.to_string().into_bytes().into()))
        })
    }

    /// Something that the commit log says of a stamp. NULL for the end of a version that has not ended.
    fn of_commit(
        &self,
        name: &str,
        stamp: Expr,
        result: ColumnType,
        read: fn(Point) -> Option<Value<'static>>,
    ) -> Typed {
        let commits = Mutex::new(self.source.commits());
        map(name, [Typed::new(stamp, UNSIGNED)], result, move |[stamp]| match Stamp(stamp.integer() as u64) {
            Stamp::OPEN => Ok(Value::Null),
            stamp => Ok(read(commits.lock().at(stamp)?).unwrap_or(Value::Null)),
        })
    }
}
