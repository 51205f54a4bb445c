//! Running through a file's statements, and those of the files that it sources.

use std::io::{self, Read};
use std::sync::Arc;

use super::mydumper::{FileRole, Metadata};
use super::script::{Request, Script};
use super::split::{Piece, Splitter};
use super::{Dump, DumpError, DumpProblem, Rows};
use crate::{TableDef, TableName, TimeZone};

/// Neighbouring INSERT statements are gathered until they weigh this much.
const ROWS_TARGET_BYTES: usize = 512 << 10;
/// How many files deep a script may `source` others.
const MAX_SOURCE_DEPTH: usize = 16;

type Opener<R> = Box<dyn Fn(&str) -> io::Result<R>>;

/// Reads a dump from start to end, in memory bounded by its longest statement.
pub struct DumpReader<R> {
    splitter: Splitter<R>,
    /// The files that are being run by `source`, with their names.
    sourced: Vec<(String, Splitter<R>)>,
    open: Opener<R>,
    has_quit: bool,
    is_last_file: bool,
    script: Script,
    gathered: Option<Rows>,
    released: Vec<Rows>,
    /// Of the files before this one.
    earlier_fingerprint: u64,
}

impl<R: Read> DumpReader<R> {
    /// `database` is for tables that come before any USE statement. It wins over the header's comment.
    pub fn new(input: R, database: Option<String>) -> Self {
        Self {
            splitter: Splitter::new(input),
            sourced: Vec::new(),
            open: Box::new(|_| Err(io::ErrorKind::Unsupported.into())),
            has_quit: false,
            is_last_file: true,
            script: Script::new(database),
            gathered: None,
            released: Vec::new(),
            earlier_fingerprint: 0,
        }
    }

    /// Gives the way to open the files that the input runs with `source`.
    pub fn set_opener(&mut self, open: impl Fn(&str) -> io::Result<R> + 'static) {
        self.open = Box::new(open);
    }

    /// Names the zone of TIMESTAMP values for which the file sets none.
    pub fn with_time_zone(mut self, zone: TimeZone) -> Self {
        self.script.set_default_zone(zone);
        self
    }

    /// Gives definitions for the tables that the input fills without creating them.
    pub fn with_definitions(mut self, tables: impl IntoIterator<Item = (TableName, Arc<TableDef>)>) -> Self {
        self.script.borrow_definitions(tables);
        self
    }

    /// Says that the files to come are those of a folder that mydumper wrote.
    pub fn with_mydumper(mut self, metadata: &Metadata) -> Self {
        self.script.begin_mydumper(metadata);
        self
    }

    /// After [`Self::end_file`], goes on with another file of the same snapshot, in a new session.
    pub fn next_file(&mut self, input: R, is_last: bool) {
        self.earlier_fingerprint = self.fingerprint().rotate_left(1);
        (self.splitter, self.has_quit, self.is_last_file) = (Splitter::new(input), false, is_last);
    }

    /// The same for one of mydumper's files, whose name gave its role and its database.
    pub fn next_mydumper_file(&mut self, input: R, role: FileRole, database: &str) {
        self.next_file(input, true);
        self.script.use_database(database);
        if role == FileRole::Programs {
            // In place of DELIMITER, it puts a space after each semicolon that ends a line of a body.
            self.splitter.set_delimiter(b";\n".to_vec());
        }
    }

    /// The next rows, or `None` at the end of the input.
    pub fn next_rows(&mut self) -> Result<Option<Rows>, DumpError> {
        loop {
            if self.released.is_empty() {
                self.released = self.script.release_rows(false);
            }
            if let Some(rows) = self.released.pop() {
                return Ok(Some(rows));
            }
            match self.step().map_err(|error| self.within_sourced(error))? {
                Step::Finished(rows) => return Ok(Some(rows)),
                Step::Made => {}
                Step::End => break,
            }
        }
        self.released = self.script.release_rows(self.is_last_file);
        Ok(self.gathered.take().or_else(|| self.released.pop()))
    }

    /// How many bytes of the input have been dealt with.
    pub fn offset(&self) -> u64 {
        self.splitter.offset()
    }

    /// Skips any rows that are left, and checks that the dump is whole.
    pub fn finish(mut self) -> Result<Dump, DumpError> {
        self.end_file()?;
        let fingerprint = self.fingerprint();
        Ok(self.script.finish(fingerprint))
    }

    /// Skips any rows that are left in this file, and checks that it is whole.
    pub fn end_file(&mut self) -> Result<(), DumpError> {
        while self.next_rows()?.is_some() {}
        self.script.end_file().map_err(|problem| problem.at(self.offset()))
    }

    fn step(&mut self) -> Result<Step, DumpError> {
        if self.script.read_on()? {
            return Ok(Step::Made);
        }
        let Some(piece) = self.next_piece()? else { return Ok(Step::End) };
        let Some((plan, values)) = self.script.run(piece)? else { return Ok(Step::Made) };
        let finished = self.gathered.take_if(|rows| !rows.follows(&plan) || rows.size_bytes() >= ROWS_TARGET_BYTES);
        self.gathered.get_or_insert_with(|| Rows::printed(plan)).add(values);
        Ok(finished.map_or(Step::Made, Step::Finished))
    }

    fn next_piece(&mut self) -> Result<Option<Piece>, DumpError> {
        let offset = self.sourced.last().map_or(&self.splitter, |(_, splitter)| splitter).offset();
        match self.script.take_request() {
            Some(Request::Run(text)) => {
                return Ok(Some(Piece { is_comment: false, lacks_delimiter: false, text: text.into(), offset }));
            }
            Some(Request::Source(name)) => {
                let input = match self.sourced.len() {
                    ..MAX_SOURCE_DEPTH => (self.open)(&name).map_err(|error| error.to_string()),
                    _ => Err(format!("files source others over {MAX_SOURCE_DEPTH} deep")),
                };
                let input = input.map_err(|cause| DumpProblem::Unsourced { name: name.clone(), cause }.at(offset))?;
                self.sourced.push((name, Splitter::new(input)));
            }
            // It ends only the file that it is in.
            Some(Request::Quit) => self.has_quit = !self.leave_sourced(),
            None => {}
        }
        while !self.has_quit {
            let splitter = self.sourced.last_mut().map_or(&mut self.splitter, |(_, splitter)| splitter);
            let piece = splitter.next_piece(self.script.dialect())?;
            if piece.is_some() || !self.leave_sourced() {
                return Ok(piece);
            }
        }
        Ok(None)
    }

    /// False if no file is being sourced.
    fn leave_sourced(&mut self) -> bool {
        let Some((_, splitter)) = self.sourced.pop() else { return false };
        self.earlier_fingerprint = (self.earlier_fingerprint ^ splitter.fingerprint()).rotate_left(1);
        true
    }

    fn within_sourced(&self, error: DumpError) -> DumpError {
        match self.sourced.last() {
            Some((name, _)) => DumpProblem::InSourced { name: name.clone(), error: error.into() }.at(self.offset()),
            None => error,
        }
    }

    fn fingerprint(&self) -> u64 {
        self.earlier_fingerprint ^ self.splitter.fingerprint()
    }
}

enum Step {
    Made,
    /// These rows are no longer being gathered.
    Finished(Rows),
    End,
}
