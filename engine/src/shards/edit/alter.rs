//! A part whose definition has changed.
//!
//! A union is altered when its first part is, if every row still fits then. An ALTER that is stricter waits for the
//! last part. Meanwhile the rows of the parts that differ are converted.

use std::sync::Arc;

use itertools::Itertools;
use rowback_formats::ddl::{self, Statement};
use rowback_formats::{Column, TableDef};

use super::{Edit, Text};
use crate::Result;
use crate::catalog::{Cut, EraId, Fit, Level, Part, Shape};
use crate::key::Identity;
use crate::shards::definitions::{
    Mapping, for_union, in_union_ids, is_stricter, keeps_values, match_names, signature, widened,
};
use crate::shards::unions::{PENDING, PartId, parts_of};
use crate::source::absent_value;

/// How a part came by its definition.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub old: Option<&'a TableDef>,
    pub keeps_ids: bool,
    pub text: Option<Text<'a>>,
}

impl Edit<'_> {
    /// Gives an unlisted part its new name and definition. False if its rows had to be written anew, from `earlier`.
    pub(super) fn refit(&mut self, id: PartId, shape: &Shape, change: Change<'_>, earlier: &Cut) -> Result<bool> {
        let (before, name) = (self.unions.part(id).clone(), self.unions.era(id.0).last_shape().name.clone());
        let def = shape.def.as_ref().map(|def| for_union(def, &shape.name, &name, &self.unions.routes));
        if def.is_some() && (before.fit().columns.is_empty() || self.unions.shape(id.0).is_none()) {
            self.evict(id, earlier.clone());
            return self.admit(before.shard, &shape.name).map(|()| false);
        }
        let mut part =
            Part { fits: vec![Fit { from: PENDING, name: shape.name.clone(), columns: Vec::new() }], ..before.clone() };
        let mut keeps_rows = true;
        if let Some(def) = &def {
            let carried = def.columns.iter().map(|column| change.earlier_position(column, before.fit())).collect_vec();
            let mapping = carried.iter().map(|position| before.fit().columns[(*position)?].1).collect();
            let text = change.text.filter(|_| shape.name == name && self.unions.routes.leaves_alone(&name.database));
            let is_told = self.place(id.0, &mut part, def, mapping, Some((id, text)))?;
            let union = self.unions.shape(id.0).map(|(_, def)| def.columns.as_slice()).unwrap_or_default();
            keeps_rows = is_told || union.iter().all(|it| change.keeps(it, [before.fit(), part.fit()], def, &carried));
        }
        let id = if keeps_rows {
            let is_same = (&before.fit().name, &before.fit().columns) == (&part.fit().name, &part.fit().columns);
            part.fits = before.fits.iter().cloned().chain(part.fits.into_iter().filter(|_| !is_same)).collect();
            if part != before {
                *self.unions.part_mut(id) = part;
            }
            self.list(id);
            id
        } else {
            self.evict(id, earlier.clone());
            self.enter(id.0, part)
        };
        self.note_name(id);
        Ok(keeps_rows)
    }

    /// Finds a place in the union for each of a part's columns, and alters that as needed. `stored` is the part as it
    /// was, if it is not new. Says whether consumers have been given the very statement that changed it.
    pub(super) fn place(
        &mut self,
        era: EraId,
        part: &mut Part,
        own: &TableDef,
        mut mapping: Mapping,
        stored: Option<(PartId, Option<Text<'_>>)>,
    ) -> Result<bool> {
        let Some(union) = self.unions.shape(era).map(|(_, def)| def.clone()) else { return Ok(false) };
        let (new, mut is_told) = (signature(own, self.unions.source.flavor), false);
        if std::mem::replace(&mut part.signature, new) != new {
            if let Some((level, def)) = self.level_reached(era, part, stored.map(|(id, _)| id)) {
                mapping.fill(None);
                match_names(&mut mapping, own, def);
                part.level = Some(level);
                // The union may have become stricter since, before this part was there to wait for.
                if stored.is_none() {
                    self.alter(era, widened(&union, &in_union_ids(own, &mapping, &union, |_| false)), None)?;
                }
            } else {
                match_names(&mut mapping, own, &union);
                is_told = self.make_room(era, part, (own, &mapping), stored)?;
                if let Some((_, def)) = self.unions.shape(era) {
                    match_names(&mut mapping, own, def);
                }
            }
            if let Some((column, _)) = own.columns.iter().zip(&mapping).find(|(_, id)| id.is_none()) {
                self.lose(format!("the column `{}` of {} has no place in its union", column.name, part.fit().name));
            }
        }
        part.fits[0].columns = own.columns.iter().map(|column| column.name.clone()).zip(mapping).collect();
        Ok(is_told)
    }

    /// The parts of a union that are there on their shards, but for one.
    fn others(&self, era: EraId, own: Option<PartId>) -> impl Iterator<Item = (PartId, &Part)> {
        parts_of(self.unions.era(era)).filter(move |(id, part)| Some(*id) != own && part.last.is_none())
    }

    /// The level that a part has caught up with, and the union's definition there. One that is behind goes through the
    /// levels in turn. What all parts have, the union must have now.
    fn level_reached(&self, era: EraId, part: &Part, id: Option<PartId>) -> Option<(usize, &TableDef)> {
        let is_last = self.others(era, id).all(|(_, other)| other.signature == part.signature);
        let (era, flavor) = (self.unions.era(era), self.unions.source.flavor);
        let is_present = |Level { stamp, .. }: &Level| {
            let shape = era.last_shape();
            (*stamp == shape.from && *stamp != PENDING)
                || shape.def.as_ref().is_some_and(|def| signature(def, flavor) == part.signature)
        };
        let later = era.union.levels.iter().enumerate().skip(part.level.map_or(0, |level| level + 1));
        let mut alike = later.filter(|(_, level)| level.signature == part.signature);
        let (index, level) = if part.level.is_some() && !is_last { alike.next() } else { alike.next_back() }?;
        let counts = !is_last || (index + 1 == era.union.levels.len() && is_present(level));
        counts.then_some(index).zip(era.shape_at(level.stamp).def.as_deref())
    }

    /// Gives the union a part's definition if it can have that yet, and else only room for the part's rows.
    fn make_room(
        &mut self,
        era: EraId,
        part: &mut Part,
        (own, mapping): (&TableDef, &Mapping),
        stored: Option<(PartId, Option<Text<'_>>)>,
    ) -> Result<bool> {
        let ((id, text), Some((_, union))) = (stored.unzip(), self.unions.shape(era)) else { return Ok(false) };
        let (others, next_level) = (self.others(era, id).collect_vec(), self.unions.era(era).union.levels.len());
        let is_last = others.iter().all(|(_, other)| other.signature == part.signature);
        let is_only_others = |column| {
            id.is_none_or(|id| self.unions.part(id).fit().position(column).is_none())
                && others.iter().any(|(_, other)| other.fit().position(column).is_some())
        };
        let proposal = in_union_ids(own, mapping, union, |column| !is_last && is_only_others(column));
        let is_leader = part.level.is_some_and(|level| level + 1 == next_level);
        if !is_last && (!is_leader || is_stricter(union, &proposal)) {
            return self.alter(era, widened(union, &in_union_ids(own, mapping, union, |_| false)), text.flatten());
        }
        let followers = others.iter().filter(|_| is_last).map(|(id, _)| *id).collect_vec();
        let is_told = self.alter(era, proposal, text.flatten())?;
        let era = self.unions.era_mut(era);
        era.union.levels.push(Level { signature: part.signature, stamp: era.last_shape().from });
        part.level = Some(next_level);
        followers.into_iter().for_each(|id| self.unions.part_mut(id).level = part.level);
        Ok(is_told)
    }

    /// The union's new definition is what its consumers will make of the statement. Says whether that is `text`.
    fn alter(&mut self, era: EraId, mut target: TableDef, text: Option<Text<'_>>) -> Result<bool> {
        let Some((name, def)) = self.unions.shape(era).map(|(name, def)| (name.clone(), def.clone())) else {
            return Ok(false);
        };
        let flavor = self.unions.source.flavor;
        self.name_apart(&mut target, &name);
        let target = &target;
        let Some(own_sql) = def.alter_statement(target, &name, flavor) else { return Ok(false) };
        let (context, collation) = (self.context(&name.database), self.collation_of(&name.database));
        let outcome = |Text { sql, context }: Text<'_>| match ddl::parse(sql, context) {
            Statement::AlterTable { rename_to: None, other_tables, alter, .. } if other_tables.is_empty() => {
                let altered = alter.apply(&name, &def, collation.as_ref().unwrap_or(&def.collation), context);
                altered.map(|altered| altered.def).map_err(|error| error.to_string())
            }
            _ => Err("it is not understood".into()),
        };
        let is_target = |def: &TableDef| {
            let mut apart = def.clone();
            self.name_apart(&mut apart, &name);
            apart == *def && signature(def, flavor) == signature(target, flavor)
        };
        let as_logged = text.and_then(|text| Some((text, outcome(text).ok().filter(is_target)?)));
        let (is_told, own) = (as_logged.is_some(), Text { sql: own_sql.as_bytes(), context: &context });
        match as_logged.map_or_else(|| outcome(own).map(|def| (own, def)), Ok) {
            Ok((text, def)) => {
                let from = self.emit(text, std::slice::from_ref(&name))?;
                let era = self.unions.era_mut(era);
                era.identity = Identity::of(&def, &[], &[]);
                era.reshape(Shape { from, name, def: Some(Arc::new(def)) });
            }
            Err(why) => self.lose(format!("{name} cannot be altered as its shard's table was, by {own_sql}: {why}")),
        }
        Ok(is_told)
    }
}

impl Change<'_> {
    /// Where a column was in the part's fit.
    fn earlier_position(&self, column: &Column, fit: &Fit) -> Option<usize> {
        let name = match self.old.filter(|_| self.keeps_ids) {
            Some(old) => &old.column(column.id)?.name,
            None => &column.name,
        };
        fit.columns.iter().position(|(own, _)| own == name)
    }

    /// Whether consumers have, in one of the union's columns, what the part's rows now hold there.
    fn keeps(&self, column: &Column, [old_fit, fit]: [&Fit; 2], own: &TableDef, carried: &[Option<usize>]) -> bool {
        match (old_fit.position(column.id), fit.position(column.id)) {
            (None, None) => true,
            _ if column.is_generated() => true,
            (Some(_), None) => false,
            (None, Some(new)) => {
                carried[new].is_none()
                    && own.columns[new].fill.is_some()
                    && own.columns[new].fill == absent_value(column)
            }
            (Some(old), Some(new)) => {
                let (was, is) = (self.old.and_then(|def| def.columns.get(old)), &own.columns[new]);
                carried[new] == Some(old)
                    && (is.data_type == column.data_type
                        || was.is_none_or(|was| keeps_values(&was.data_type, &is.data_type)))
            }
        }
    }
}
