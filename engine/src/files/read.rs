//! Reading chosen columns and rows of a Parquet file, fetching only the pages that hold them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, new_empty_array};
use arrow::datatypes::DataType;
use bytes::Bytes;
use itertools::{Either, Itertools};
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::push_decoder::{ParquetPushDecoder, ParquetPushDecoderBuilder};
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataReader};
use parquet::file::page_index::column_index::ColumnIndexMetaData;

use super::cache::Cache;
use super::checksums::{BLOCK_BYTES, BlockChecksums};
use super::hot::HotPages;
use super::{FieldId, Question, Visible};
use crate::store::{FileRef, Store};
use crate::work::side_by_side;
use crate::{Error, Result};

/// The pages of a file up to this size are read once, and kept with its footer.
const SMALL_FILE_BYTES: u64 = 64 << 10;
const FILES_AT_ONCE: usize = 12;
/// Each column holds a decompressor and its pages. A few at a time use the same memory again, and so fault less of it in.
const COLUMNS_AT_ONCE: usize = 14;

/// Opens files, and remembers their footers. Objects never change, so nothing here goes stale.
#[derive(Clone)]
pub(crate) struct Files {
    store: Store,
    open: Arc<Cache<FileRef, Arc<ParquetFile>>>,
    /// A local folder has the system's own cache.
    blocks: Option<Arc<Blocks>>,
    hot: Arc<HotPages>,
    pub visible: Arc<Cache<Question, Arc<[Visible]>>>,
}

/// Verified blocks, by file and offset.
type Blocks = Cache<(FileRef, u64), Bytes>;

pub(crate) struct ParquetFile {
    store: Store,
    blocks: Option<Arc<Blocks>>,
    hot: Arc<HotPages>,
    file: FileRef,
    metadata: ArrowReaderMetadata,
    positions: HashMap<FieldId, usize>,
    key_field: FieldId,
    checksums: BlockChecksums,
    /// All the pages of a small file.
    contents: Option<Bytes>,
}

impl Files {
    pub(crate) fn new(store: Store, cache_bytes: usize) -> Self {
        let (visible, hot) = (Arc::new(Cache::new(cache_bytes / 8)), Arc::new(HotPages::new(cache_bytes / 4)));
        let cache_bytes = cache_bytes / 8 * 5;
        let blocks = store.is_remote().then(|| Arc::new(Cache::new(cache_bytes / 2)));
        let open = Arc::new(Cache::new(if blocks.is_some() { cache_bytes / 2 } else { cache_bytes }));
        Self { store, open, blocks, hot, visible }
    }

    pub(crate) fn open(&self, file: &FileRef) -> Result<Arc<ParquetFile>> {
        Ok(self.open_all(std::slice::from_ref(file))?.swap_remove(0))
    }

    /// Asks for those that are not at hand side by side.
    pub(crate) fn open_all(&self, files: &[FileRef]) -> Result<Vec<Arc<ParquetFile>>> {
        let mut opened = files.iter().map(|file| self.open.get(file)).collect_vec();
        let wanted = opened.iter().positions(Option::is_none).collect_vec();
        let start = |file: FileRef| (file, if file.footer <= SMALL_FILE_BYTES { 0 } else { file.footer });
        let tails = self.store.get_tails(&wanted.iter().map(|index| start(files[*index])).collect_vec())?;
        for (index, tail) in wanted.into_iter().zip(tails) {
            let file = Arc::new(ParquetFile::new(self, files[index], tail)?);
            self.open.put(files[index], file.clone(), file.memory_bytes());
            opened[index] = Some(file);
        }
        Ok(opened.into_iter().flatten().collect())
    }

    /// Reads from each, side by side where that spares waiting for the store.
    pub(crate) fn read_each<T: Send>(
        &self,
        files: &[Arc<ParquetFile>],
        read: impl Fn(&Arc<ParquetFile>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        match self.store.is_remote() && files.iter().filter(|file| file.contents.is_none()).count() > 1 {
            true => side_by_side(&mut [(); FILES_AT_ONCE], files, |(), file| read(file)),
            false => files.iter().map(read).collect(),
        }
    }

    /// Reads all of a file from the store, against its checksums.
    pub(crate) fn verify(&self, file: &FileRef) -> Result<()> {
        let whole = self.store.get_tails(&[(*file, 0)])?.swap_remove(0);
        if file.footer == 0 { Ok(()) } else { ParquetFile::new(self, *file, whole).map(drop) }
    }
}

impl ParquetFile {
    /// `tail` is the file's footer, or all of the file.
    fn new(files: &Files, file: FileRef, mut tail: Bytes) -> Result<Self> {
        let contents = (tail.len() as u64 == file.length).then(|| tail.split_to(file.footer as usize));
        let mut reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
        let metadata = reader
            .try_parse_sized(&tail, file.length)
            .and_then(|()| ArrowReaderMetadata::try_new(Arc::new(reader.finish()?), ArrowReaderOptions::new()))
            .map_err(|error| damaged(&file, error))?;
        let checksums = BlockChecksums::of(metadata.metadata(), file.footer)
            .ok_or_else(|| damaged(&file, "it lists no checksums"))?;
        let fields = metadata.parquet_schema().root_schema().get_fields().iter().map(|field| field.get_basic_info());
        let positions = fields.enumerate().filter(|(_, info)| info.has_id());
        let positions: HashMap<_, _> =
            positions.map(|(position, info)| (FieldId(info.id() as u32), position)).collect();
        let sorting = metadata.metadata().row_groups().first().and_then(|group| group.sorting_columns()?.first());
        let key = sorting.and_then(|sorting| positions.iter().find(|(_, at)| **at == sorting.column_idx as usize));
        let key_field = key.map_or(FieldId::KEY, |(field, _)| *field);
        if contents.as_ref().is_some_and(|contents| !checksums.verify(0, contents)) {
            return Err(damaged(&file, "it fails its checksum"));
        }
        let (store, blocks, hot) = (files.store.clone(), files.blocks.clone(), files.hot.clone());
        Ok(Self { store, blocks, hot, file, metadata, positions, key_field, checksums, contents })
    }

    fn memory_bytes(&self) -> usize {
        // The Arrow schema and its reader's plan take about as much again as the footer.
        2 * self.metadata.metadata().memory_size() + self.contents.as_ref().map_or(0, |_| self.file.length as usize)
    }

    pub(super) fn reference(&self) -> FileRef {
        self.file
    }

    pub(crate) fn rows(&self) -> usize {
        self.metadata.metadata().file_metadata().num_rows() as usize
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = FieldId> {
        self.positions.keys().copied()
    }

    pub(crate) fn has(&self, field: FieldId) -> bool {
        self.positions.contains_key(&field)
    }

    pub(crate) fn select(&self, rows: impl IntoIterator<Item = Range<usize>>) -> RowSelection {
        RowSelection::from_consecutive_ranges(rows.into_iter(), self.rows())
    }

    pub(crate) fn select_all(&self) -> RowSelection {
        self.select(std::iter::once(0..self.rows()))
    }

    /// That of the column by which its rows are sorted.
    pub(super) fn key_field(&self) -> FieldId {
        self.key_field
    }

    pub(super) fn data_type(&self, field: FieldId) -> Option<&DataType> {
        Some(self.metadata.schema().field(*self.positions.get(&field)?).data_type())
    }

    pub(super) fn column_index(&self, field: FieldId) -> Option<&ColumnIndexMetaData> {
        let metadata = self.metadata.metadata();
        metadata.offset_index().and(metadata.column_index())?.first()?.get(*self.positions.get(&field)?)
    }

    pub(super) fn pages(&self, field: FieldId) -> impl Iterator<Item = Range<usize>> {
        let index = self.metadata.metadata().offset_index().and_then(|groups| groups.first());
        let index = index.zip(self.positions.get(&field)).and_then(|(columns, position)| columns.get(*position));
        let starts =
            index.into_iter().flat_map(|index| index.page_locations()).map(|page| page.first_row_index as usize);
        starts.clone().zip(starts.skip(1).chain([self.rows()])).map(|(start, end)| start..end)
    }

    /// One array for each of `fields`, with all of the selected rows.
    pub(crate) fn read(self: &Arc<Self>, fields: &[FieldId], rows: &RowSelection) -> Result<Vec<ArrayRef>> {
        if fields.is_empty() || !rows.selects_any() {
            let empty = |at| new_empty_array(self.metadata.schema().field(at).data_type());
            return Ok(self.positions_of(fields)?.into_iter().map(empty).collect());
        }
        self.hot.read(self, fields, rows)?.map_or_else(|| self.decode(fields, rows), Ok)
    }

    pub(crate) fn read_array<const N: usize>(
        self: &Arc<Self>,
        fields: [FieldId; N],
        rows: &RowSelection,
    ) -> Result<[ArrayRef; N]> {
        let arrays = self.read(&fields, rows)?;
        Ok(std::array::from_fn(|index| arrays[index].clone()))
    }

    /// As [`Self::read`], `batch_rows` at a time.
    pub(crate) fn stream(
        self: &Arc<Self>,
        fields: &[FieldId],
        rows: &RowSelection,
        batch_rows: usize,
    ) -> Result<impl Iterator<Item = Result<Vec<ArrayRef>>> + use<>> {
        Ok(match (1..=batch_rows).contains(&rows.row_count()) {
            true => Either::Left(std::iter::once(self.read(fields, rows))),
            false => Either::Right(self.decoder(fields, rows, batch_rows)?),
        })
    }

    /// There must be a row. A remote store is asked for all the pages together.
    pub(super) fn decode(self: &Arc<Self>, fields: &[FieldId], rows: &RowSelection) -> Result<Vec<ArrayRef>> {
        let together = if self.store.is_remote() { usize::MAX } else { COLUMNS_AT_ONCE };
        let decode = |fields| {
            let arrays = self.decoder(fields, rows, rows.row_count())?.next_arrays()?;
            arrays.ok_or_else(|| damaged(&self.file, "it lacks rows"))
        };
        fields.chunks(together).map(decode).flatten_ok().collect()
    }

    fn decoder(self: &Arc<Self>, fields: &[FieldId], rows: &RowSelection, batch_rows: usize) -> Result<Stream> {
        let positions = self.positions_of(fields)?;
        let mut projected = positions.clone();
        projected.sort_unstable();
        projected.dedup();
        let mut builder = ParquetPushDecoderBuilder::new_with_metadata(self.metadata.clone())
            .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), projected.iter().copied()))
            .with_batch_size(batch_rows);
        if rows.row_count() < self.rows() {
            builder = builder.with_row_selection(rows.clone());
        }
        Ok(Stream {
            decoder: builder.build().map_err(|error| damaged(&self.file, error))?,
            order: positions.iter().map(|position| projected.partition_point(|other| other < position)).collect(),
            file: self.clone(),
        })
    }

    fn positions_of(&self, fields: &[FieldId]) -> Result<Vec<usize>> {
        let position =
            |field| self.positions.get(field).copied().ok_or_else(|| damaged(&self.file, "a column is missing"));
        fields.iter().map(position).collect()
    }

    fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let within = |bytes: &Bytes, start: u64, range: &Range<u64>| {
            bytes.slice((range.start - start) as usize..(range.end - start) as usize)
        };
        if let Some(contents) = &self.contents {
            return Ok(ranges.iter().map(|range| within(contents, 0, range)).collect());
        }
        let join = |left: Range<u64>, right: Range<u64>| match (left.start..=left.end).contains(&right.start) {
            true => Ok(left.start..left.end.max(right.end)),
            false => Err((left, right)),
        };
        let spans: Vec<_> = ranges
            .iter()
            .map(|range| self.checksums.widen(range))
            .sorted_by_key(|span| span.start)
            .coalesce(join)
            .collect();
        let blocks = self.fetch_blocks(&spans)?;
        let cut = |range: &Range<u64>| {
            let span = spans.partition_point(|span| span.end < range.end);
            within(&blocks[span], spans[span].start, range)
        };
        Ok(ranges.iter().map(cut).collect())
    }

    /// Each span is of whole blocks. It comes from the cache if all of them are there.
    fn fetch_blocks(&self, spans: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let starts = |span: &Range<u64>| span.clone().step_by(BLOCK_BYTES as usize).map(|start| (self.file, start));
        let cached = |span| {
            let cache = self.blocks.as_ref()?;
            Some(Bytes::from(starts(span).map(|key| cache.get(&key)).collect::<Option<Vec<_>>>()?.concat()))
        };
        let mut found = spans.iter().map(cached).collect_vec();
        let wanted = found.iter().positions(Option::is_none).collect_vec();
        if !wanted.is_empty() {
            let fetched =
                self.store.get_ranges(&self.file, &wanted.iter().map(|at| spans[*at].clone()).collect_vec())?;
            for (at, blocks) in wanted.into_iter().zip(fetched) {
                if !self.checksums.verify(spans[at].start, &blocks) {
                    return Err(damaged(&self.file, "it fails its checksum"));
                }
                if let Some(cache) = &self.blocks {
                    // A copy, as a slice would hold on to all that came with it.
                    for (key, block) in starts(&spans[at]).zip(blocks.chunks(BLOCK_BYTES as usize)) {
                        cache.put(key, Bytes::copy_from_slice(block), block.len());
                    }
                }
                found[at] = Some(blocks);
            }
        }
        Ok(found.into_iter().flatten().collect())
    }
}

struct Stream {
    file: Arc<ParquetFile>,
    decoder: ParquetPushDecoder,
    /// Where each field that was asked for is in the decoder's batches.
    order: Vec<usize>,
}

impl Stream {
    fn next_arrays(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        let damaged = |error| damaged(&self.file.file, error);
        loop {
            match self.decoder.try_decode().map_err(damaged)? {
                DecodeResult::NeedsData(ranges) => {
                    let bytes = self.file.fetch(&ranges)?;
                    self.decoder.push_ranges(ranges, bytes).map_err(damaged)?;
                }
                DecodeResult::Data(batch) => {
                    return Ok(Some(self.order.iter().map(|at| batch.column(*at).clone()).collect()));
                }
                DecodeResult::Finished => return Ok(None),
            }
        }
    }
}

impl Iterator for Stream {
    type Item = Result<Vec<ArrayRef>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_arrays().transpose()
    }
}

fn damaged(file: &FileRef, problem: impl std::fmt::Display) -> Error {
    Error::Unreadable(format!("{}: {problem}", file.object.path()))
}
