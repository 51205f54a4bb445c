//! One part of a table as a Parquet or CSV file.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use rowback_formats::TimeZone;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::bulk_file::BulkFile;
use crate::natural::Converter;
use crate::{Error, Format, Result, ResultColumn, private};

const ROW_GROUP_BYTES: usize = 32 << 20;

/// The positions of the columns that hold a value which Parquet's types lack.
pub(super) type Misfits = BTreeSet<usize>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PartFile {
    pub form: Form,
    pub columns: Vec<ResultColumn>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Form {
    Csv(TimeZone),
    Parquet { as_text: Misfits },
}

/// A [`PartFile`] for a worker to write.
#[derive(Serialize, Deserialize)]
pub(crate) struct FileTask {
    pub(super) file: PartFile,
    /// The client has made it, so a worker that finds it shares the client's disk.
    pub(super) drafts: PathBuf,
}

impl FileTask {
    /// Gives the name of its draft, unless it had to write the file to `out`.
    pub(crate) fn perform(
        &self,
        rows: impl Iterator<Item = Result<RecordBatch>>,
        out: impl Write + Send,
    ) -> Result<(Misfits, Option<Uuid>)> {
        let name = Uuid::new_v4();
        match private::create_new(&self.drafts.join(name.to_string())) {
            Ok(draft) => Ok((self.file.write(rows, BulkFile::new(draft))?, Some(name))),
            Err(_) => Ok((self.file.write(rows, out)?, None)),
        }
    }
}

impl PartFile {
    /// With any misfits, the file is of no use.
    pub(super) fn write(
        &self,
        rows: impl Iterator<Item = Result<RecordBatch>>,
        out: impl Write + Send,
    ) -> Result<Misfits> {
        match &self.form {
            Form::Csv(zone) => self.write_csv(*zone, rows, out).map(|()| Misfits::new()),
            Form::Parquet { as_text } => write_parquet(&Converter::for_parquet(&self.columns, as_text), rows, out),
        }
    }

    fn write_csv(
        &self,
        zone: TimeZone,
        rows: impl Iterator<Item = Result<RecordBatch>>,
        mut out: impl Write,
    ) -> Result<()> {
        let (mut printer, mut text) = (Format::Csv.printer(&self.columns, zone, true), Vec::new());
        for batch in rows {
            printer.print(&batch?, &mut text)?;
            out.write_all(&text).map_err(Error::Output)?;
            text.clear();
        }
        printer.finish(&mut text);
        out.write_all(&text).map_err(Error::Output)
    }
}

fn write_parquet(
    converter: &Converter,
    rows: impl Iterator<Item = Result<RecordBatch>>,
    out: impl Write + Send,
) -> Result<Misfits> {
    let mut misfits = Misfits::new();
    let mut fitting = rows.filter_map(|batch| {
        misfits.extend(batch.iter().flat_map(|batch| converter.misfits(batch)));
        batch.and_then(|batch| misfits.is_empty().then(|| converter.convert(&batch)).transpose()).transpose()
    });
    let sample = fitting.next().transpose()?.unwrap_or_else(|| RecordBatch::new_empty(converter.schema()));
    let properties = rowback_engine::parquet_properties(&sample).build();
    // With Arrow's own schema in the file, readers would choose string views, which many of them handle badly.
    let options = ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(out, sample.schema(), options)?;
    for batch in [Ok(sample)].into_iter().chain(fitting) {
        writer.write(&batch?)?;
        if writer.memory_size() >= ROW_GROUP_BYTES {
            writer.flush()?;
        }
    }
    writer.close()?;
    Ok(misfits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_an_error_of_the_output() {
        let file = PartFile { form: Form::Parquet { as_text: Misfits::new() }, columns: Vec::new() };
        let outcome = file.write(std::iter::empty(), &mut [0; 4][..]);
        assert!(matches!(outcome, Err(Error::Output(_))), "{outcome:?}");
    }
}
