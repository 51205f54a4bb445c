//! The versions that changes opened or closed, with those of each key together.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, UInt64Array};
use itertools::Itertools;
use rowback_formats::Column;

use super::Table;
use crate::error::Doing;
use crate::files::{FieldId, Files, KeyedRows, Overlap, SortedFile, disjoin, merge_range};
use crate::key::{Identity, Key, KeyRange, sort_order};
use crate::store::{ObjectKind, Staging, Store, Stowing};
use crate::work::Jobs;
use crate::{Archive, Constraint, Error, Ordinal, Result, ScanColumn, ScanRequest, ScanUnit, Stamp, Unknown, Versions};

const BOUNDS: [(ScanColumn, FieldId); 4] = [
    (ScanColumn::From, FieldId::FROM),
    (ScanColumn::FromOrdinal, FieldId::FROM_ORDINAL),
    (ScanColumn::To, FieldId::TO),
    (ScanColumn::ToOrdinal, FieldId::TO_ORDINAL),
];

/// Whole keys are handed on once they weigh as much as this many files.
const FILES_PER_PART: usize = 2;

/// All versions of some keys.
#[derive(Default)]
pub struct ChangedVersions {
    /// Each has the stamp and the ordinal that opened a version, those that closed it, and then the columns.
    pub parts: Vec<Vec<ArrayRef>>,
    /// Parts and their rows, in key order.
    pub order: Vec<(usize, usize)>,
    /// Each key's place in `order`.
    pub keys: Vec<Range<usize>>,
}

struct Read {
    unit: ScanUnit,
    versions: Versions,
    /// Whether no later read has a key of this one, or of an earlier one.
    ends_keys: bool,
}

/// What has been read and not yet handed on.
#[derive(Default)]
struct Gathering {
    held: Vec<KeyedRows>,
    held_bytes: usize,
    overflow: Option<Overflow>,
}

/// Sorts what does not fit in memory, in files of its own.
struct Overflow {
    files: Files,
    staging: Staging,
    pieces: Vec<SortedFile>,
    _folder: tempfile::TempDir,
}

impl Table {
    /// Hands `take` the [`Versions::Changed`], a range of keys at a time. For a table with no key, each row that is
    /// there in the end comes once more, as a version that no change opened or closed.
    pub fn changed_versions<E: From<Error>>(
        &self,
        columns: &[Column],
        constraints: Vec<Constraint>,
        mut take: impl FnMut(ChangedVersions) -> Result<(), E>,
    ) -> Result<(), E> {
        let (archive, columns) = (self.source().archive(), Arc::<[Column]>::from(columns));
        let (mut jobs, mut gathering) = (Jobs::new(archive.budget()), Gathering::default());
        let mut reads = self.changed_reads(&columns, constraints)?.into_iter();
        loop {
            let (parts, ends_keys) = match reads.next() {
                Some(read) => {
                    let (archive, identity, columns) = (archive.clone(), self.identity().clone(), columns.clone());
                    let job = move || Ok((read.perform(&archive, &identity, &columns)?, read.ends_keys));
                    jobs.push(job)?.unwrap_or_default()
                }
                None if let Some(done) = jobs.pop()? => done,
                None => return gathering.hand_on(archive, &columns, &mut take),
            };
            gathering.add(archive, parts, &columns)?;
            if ends_keys && gathering.is_worth_handing_on(archive) {
                std::mem::take(&mut gathering).hand_on(archive, &columns, &mut take)?;
            }
        }
    }

    fn changed_reads(&self, columns: &[Column], constraints: Vec<Constraint>) -> Result<Vec<Read>> {
        if self.key().is_some_and(|key| !key.iter().all(|id| self.always_had(*id))) {
            let subject = format!("the rows of {} cannot be told apart", self.name());
            let remedy = "rowback restore --rename, to look at the table of that time";
            return Err(Unknown::new(subject, "its key was added later").with_remedy(remedy).into());
        }
        let values = columns.iter().map(|column| ScanColumn::Value(column.id));
        let columns = BOUNDS.iter().map(|(column, _)| *column).chain(values).collect();
        let (request, mut reads) = (ScanRequest { columns, constraints, ..ScanRequest::default() }, Vec::new());
        for versions in [Versions::Changed].into_iter().chain(self.key().is_none().then_some(Versions::Alive)) {
            let plan = self.plan_known(&ScanRequest { versions, ..request.clone() })?;
            reads.extend(plan.units.into_iter().map(|unit| Read { unit, versions, ends_keys: false }));
        }
        // Another era, or another shard, can store the same row under another key.
        if self.eras.len() == 1 && !self.is_union() {
            reads.sort_by(|left, right| left.unit.first_key().cmp(&right.unit.first_key()));
            let mut covered = KeyRange { from: Key::default(), to: Some(Key::default()) };
            for next in 1..reads.len() {
                covered = covered.hull(&reads[next - 1].unit.hull());
                reads[next - 1].ends_keys = !covered.overlaps(&reads[next].unit.hull());
            }
        }
        Ok(reads)
    }
}

impl Gathering {
    fn add(&mut self, archive: &Archive, parts: Vec<KeyedRows>, columns: &Arc<[Column]>) -> Result<()> {
        self.held_bytes += parts.iter().map(KeyedRows::decoded_bytes).sum::<usize>();
        self.held.extend(parts);
        // Sorting takes as much again.
        if 2 * self.held_bytes > archive.budget().mirror_bytes / 2 {
            let mut overflow = self.overflow.take().map_or_else(|| Overflow::new(archive), Ok)?;
            overflow.add(archive, std::mem::take(&mut self.held), columns)?;
            (self.overflow, self.held_bytes) = (Some(overflow), 0);
        }
        Ok(())
    }

    fn is_worth_handing_on(&self, archive: &Archive) -> bool {
        self.overflow.is_some() || self.held_bytes >= FILES_PER_PART * archive.budget().file_bytes
    }

    fn hand_on<E: From<Error>>(
        self,
        archive: &Archive,
        columns: &Arc<[Column]>,
        take: &mut impl FnMut(ChangedVersions) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(mut overflow) = self.overflow else { return take(gather(self.held, columns)?) };
        overflow.add(archive, self.held, columns)?;
        for piece in overflow.sorted(archive, columns)? {
            let rows = merge_range(&overflow.files, &[piece.file], &KeyRange::default(), columns)?;
            take(gather(rows.into_iter().collect(), columns)?)?;
        }
        Ok(())
    }
}

impl Overflow {
    fn new(archive: &Archive) -> Result<Self> {
        let folder = tempfile::tempdir_in(archive.scratch_dir()).doing(|| "making a temporary folder")?;
        let store = Store::open(&folder.path().to_string_lossy())?;
        let staging = Staging::new(store.clone(), Stowing::BULK, archive.stop().clone());
        Ok(Self {
            files: Files::new(store, archive.budget().cache_bytes / 4),
            staging,
            pieces: Vec::new(),
            _folder: folder,
        })
    }

    fn add(&mut self, archive: &Archive, parts: Vec<KeyedRows>, columns: &Arc<[Column]>) -> Result<()> {
        let mut bytes = 0;
        let groups = parts.into_iter().chunk_by(|rows| {
            bytes += rows.decoded_bytes();
            bytes / archive.budget().file_bytes
        });
        let (staging, columns) = (self.staging.clone(), columns.clone());
        let write =
            move |group: Vec<_>| KeyedRows::sorted(&group, &columns)?.write(ObjectKind::Tile, &columns, &staging);
        self.pieces.extend(Jobs::map(archive.budget(), groups.into_iter().map(|(_, group)| group.collect()), write)?);
        Ok(())
    }

    fn sorted(&mut self, archive: &Archive, columns: &Arc<[Column]>) -> Result<Vec<SortedFile>> {
        let (files, staging, columns) = (self.files.clone(), self.staging.clone(), columns.clone());
        let merge = move |overlap: Overlap| {
            overlap.merged(&files, &columns)?.map(|rows| rows.write(ObjectKind::Tile, &columns, &staging)).transpose()
        };
        let (pieces, budget) = (std::mem::take(&mut self.pieces), archive.budget());
        let sorted = disjoin(pieces, 1, &self.staging, budget.file_bytes, |all| Jobs::map(budget, all, merge.clone()))?;
        self.staging.flush().map(|()| sorted)
    }
}

impl Read {
    fn perform(&self, archive: &Archive, identity: &Identity, columns: &[Column]) -> Result<Vec<KeyedRows>> {
        let keyed = |batch: Result<RecordBatch>| {
            let (_, mut bounds, count) = batch?.into_parts();
            let values = bounds.split_off(BOUNDS.len());
            if self.versions == Versions::Alive {
                let constant = |value| Arc::new(UInt64Array::from_value(value, count)) as ArrayRef;
                bounds = [Stamp::ZERO.0, Ordinal::BASE.0, Stamp::OPEN.0, Ordinal::BASE.0].map(constant).into();
            }
            let mut rows = KeyedRows::new(identity.keys(columns, &values)?, columns, values);
            rows.fields.extend(BOUNDS.iter().map(|(_, field)| *field).zip(bounds));
            Ok(rows)
        };
        archive.read(&self.unit, None).map(keyed).filter_ok(|rows| rows.len() > 0).collect()
    }
}

fn gather(parts: Vec<KeyedRows>, columns: &[Column]) -> Result<ChangedVersions> {
    let order = sort_order(&parts.iter().map(|part| &part.keys).collect_vec());
    let (mut start, key) = (0, |(part, row): &(usize, usize)| parts[*part].keys.value(*row));
    let keys = order.chunk_by(|left, right| key(left) == key(right)).map(|group| {
        start += group.len();
        start - group.len()..start
    });
    let keys = keys.collect();
    let fields = || BOUNDS.iter().map(|(_, field)| *field).chain(columns.iter().map(|it| FieldId::value(it.id)));
    let parts = parts.iter().map(|part| fields().map(|field| part.field(field).cloned()).collect()).try_collect()?;
    Ok(ChangedVersions { parts, order, keys })
}
