//! What a file says of where it came from: the program that wrote it, the server, and the moment.

use super::DumpProblem;
use super::cursor::Cursor;
use super::mydumper::Metadata;
use super::session::{Session, Setting};
use crate::dialect::Dialect;
use crate::literal::parse_date_time;
use crate::temporal::MICROS_PER_SECOND;
use crate::{Flavor, GtidSet, Literal, Position, parse_version};

#[derive(Default)]
pub(super) struct Provenance {
    is_mariadb: bool,
    pub(super) server_version: Option<u32>,
    /// From the header's "Database:".
    pub(super) database: Option<String>,
    pub(super) completed_on: Option<i64>,
    pub(super) follows_gtids: bool,
    is_phpmyadmin: bool,
    /// A file may be several dumps and scripts, joined.
    earlier_parts: Vec<Part>,
    part: Part,
}

#[derive(Default)]
struct Part {
    author: Author,
    moment: Moment,
    /// Whether its positions are a replica's in its source's log.
    is_of_replica: bool,
    changes_rows: bool,
    /// Whether a comment names a program that only borrows mysqldump's first lines.
    names_exporter: bool,
    /// The last line of a part whose first lines promise one.
    awaited: Option<Ending>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    /// HeidiSQL, Sequel Ace and SQLyog save and restore `sql_notes` as mysqldump does.
    RestoredNotes,
    /// phpMyAdmin's, if it began a transaction.
    Commit,
    /// mysqlpump's.
    EndTime,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Moment {
    pub(super) position: Option<Position>,
    pub(super) gtids: Option<GtidSet>,
}

/// Who wrote a part, by how it began. That tells how it must end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Author {
    /// A person or another program.
    #[default]
    Unknown,
    /// Its folder as a whole says whether it was finished.
    Mydumper,
    /// `mysqldump --compact`: no header and no trailer.
    CompactDump,
    /// `mysqldump --skip-comments`, which ends by restoring `sql_notes`.
    UncommentedDump,
    /// It ends with "Dump completed".
    Dump,
}

impl Author {
    /// Whether its rows are as a server printed them, and it says so where a table has none.
    pub(super) fn prints_values(self) -> bool {
        self != Self::Unknown
    }
}

impl Provenance {
    pub(super) fn flavor(&self) -> Flavor {
        if self.is_mariadb { Flavor::MariaDb } else { Flavor::MySql }
    }

    /// The version that reads the file: the one that wrote it, else a recent one.
    pub(super) fn effective_version(&self) -> u32 {
        self.server_version.unwrap_or(if self.is_mariadb { 101_100 } else { Dialect::default().server_version })
    }

    pub(super) fn author(&self) -> Author {
        self.part.author
    }

    /// Tells apart the dumps and scripts that the input is made of.
    pub(super) fn part_number(&self) -> usize {
        self.earlier_parts.len()
    }

    /// Whether a person may have written this part.
    pub(super) fn is_handwritten(&self) -> bool {
        self.author() == Author::Unknown && !self.is_phpmyadmin && self.part.awaited.is_none()
    }

    /// All of a folder's files are one part.
    pub(super) fn begin_mydumper(&mut self, metadata: &Metadata) {
        self.begin_part(Author::Mydumper);
        self.part.moment = Moment { position: metadata.position.clone(), gtids: metadata.gtids.clone() };
        (self.is_mariadb, self.completed_on) = (metadata.is_mariadb, metadata.completed_on);
    }

    pub(super) fn end_file(&mut self) -> Result<(), DumpProblem> {
        self.check_part_is_whole()?;
        if self.author() != Author::Mydumper {
            self.begin_part(Author::Unknown);
        }
        self.is_phpmyadmin = false;
        Ok(())
    }

    pub(super) fn note_row_change(&mut self) {
        self.part.changes_rows = true;
    }

    pub(super) fn note_transaction(&mut self, starts: bool, commits: bool) {
        if starts && self.is_phpmyadmin {
            self.part.awaited = Some(Ending::Commit);
        } else if commits {
            self.note_ending(Ending::Commit);
        }
    }

    /// Takes a comment line without its dashes.
    pub(super) fn note_comment(&mut self, comment: &str) -> Result<(), DumpProblem> {
        const EXPORTERS: [&str; 4] = ["HeidiSQL", "Sequel Ace", "Sequel Pro", "SQLyog"];
        const REPLICA_SIGNS: [&str; 4] =
            ["(the source for this replica)", "(the master of this slave)", "from SHOW SLAVE STATUS", "dump-slave"];
        self.part.names_exporter |= EXPORTERS.iter().any(|name| comment.contains(name));
        if comment.starts_with("MySQL dump ") || comment.starts_with("MariaDB dump ") {
            self.check_part_is_whole()?;
            self.begin_part(Author::Dump);
            // Older ones read the set after their snapshot has begun.
            let version = comment.split_once("Distrib ").and_then(|(_, version)| parse_version(version));
            self.follows_gtids = version.is_some_and(|version| version >= 80032) && !comment.contains("MariaDB");
        } else if let Some(rest) = comment.strip_prefix("Dump completed") {
            self.completed_on = rest.strip_prefix(" on ").and_then(parse_completion);
            self.begin_part(Author::Unknown);
        } else if comment.starts_with("Dump created by MySQL pump") {
            self.part.awaited = Some(Ending::EndTime);
        } else if comment.starts_with("Dump end time") {
            self.note_ending(Ending::EndTime);
        } else if let Some(version) = comment.strip_prefix("Server version") {
            self.is_mariadb = version.contains("MariaDB");
            self.server_version = parse_version(version.trim_start_matches([':', ' ', '\t']));
        } else if let Some((_, name)) = comment.strip_prefix("Host: ").and_then(|rest| rest.split_once("Database: ")) {
            self.database = Some(name.to_owned());
        } else if let Some(name) = comment.lines().find_map(named_database).filter(|_| self.database.is_none()) {
            self.database = Some(name.to_owned());
        } else if comment == "phpMyAdmin SQL Dump" {
            self.is_phpmyadmin = true;
        } else if self.is_phpmyadmin && self.database.is_none() && comment.ends_with('`') {
            // Its comments are in the user's language, but the first that quotes a name is about the database.
            self.database = comment.split_once(": `").map(|(_, name)| name.trim_end_matches('`').to_owned());
        } else if comment.starts_with("/*M!") && self.server_version.is_none() {
            self.is_mariadb = true;
        } else if REPLICA_SIGNS.iter().any(|sign| comment.contains(sign)) {
            self.part.is_of_replica = true;
        }
        Ok(())
    }

    /// Takes the name of a variable that was just set.
    pub(super) fn note_variable(&mut self, name: &str, session: &Session) -> Result<(), DumpProblem> {
        match (name, session.get(name)) {
            ("@saved_cs_client", _) => self.part.author = self.part.author.max(Author::CompactDump),
            ("@old_sql_notes", _) if self.part.names_exporter && self.author() == Author::Unknown => {
                self.part.awaited = Some(Ending::RestoredNotes)
            }
            ("@old_sql_notes", _) => self.part.author = self.part.author.max(Author::UncommentedDump),
            ("sql_notes", setting)
                if *setting != Setting::Text("0".into()) && self.author() == Author::UncommentedDump =>
            {
                self.begin_part(Author::Unknown);
            }
            ("sql_notes", setting) if *setting != Setting::Text("0".into()) => self.note_ending(Ending::RestoredNotes),
            ("global.gtid_purged" | "global.gtid_slave_pos", Setting::Text(gtids)) => {
                let gtids = gtids.trim_start_matches('+').parse();
                self.part.moment.gtids = Some(gtids.map_err(|_| DumpProblem::UnknownSetting("the GTID position"))?);
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes what follows CHANGE in `CHANGE MASTER TO` or `CHANGE REPLICATION SOURCE TO`.
    pub(super) fn note_change_source(&mut self, mut cursor: Cursor<'_>) {
        let (mut file, mut offset) = (None, None);
        loop {
            if cursor.any_keyword(&["MASTER_LOG_FILE", "SOURCE_LOG_FILE"]) && cursor.symbol(b'=') {
                if let Some(Literal::String { bytes, .. }) = cursor.literal(&mut Vec::new()) {
                    file = String::from_utf8(bytes.into_owned()).ok().filter(|file| !file.is_empty());
                }
            } else if cursor.any_keyword(&["MASTER_LOG_POS", "SOURCE_LOG_POS"]) && cursor.symbol(b'=') {
                offset = cursor.name().and_then(|digits| digits.parse().ok());
            } else if cursor.any_keyword(&["MASTER_HOST", "SOURCE_HOST", "CHANNEL"]) {
                self.part.is_of_replica = true;
            } else if !cursor.skip_token() {
                break;
            }
        }
        if let (Some(file), Some(offset)) = (file, offset) {
            self.part.moment.position = Some(Position { file, offset });
        }
    }

    /// The moment of all the file's rows, if they have one.
    pub(super) fn finish(&mut self) -> Moment {
        self.begin_part(Author::Unknown);
        let has_rows = self.earlier_parts.iter().any(|part| part.changes_rows);
        let counts = |part: &&Part| if has_rows { part.changes_rows } else { part.author != Author::Unknown };
        let mut moments = self.earlier_parts.iter().filter(counts).map(|part| &part.moment);
        let first = moments.next().cloned().unwrap_or_default();
        if moments.all(|moment| *moment == first) { first } else { Moment::default() }
    }

    fn note_ending(&mut self, ending: Ending) {
        self.part.awaited.take_if(|awaited| *awaited == ending);
    }

    fn check_part_is_whole(&self) -> Result<(), DumpProblem> {
        if self.author() >= Author::UncommentedDump || self.part.awaited.is_some() {
            Err(DumpProblem::CutOffBeforeTrailer)
        } else {
            Ok(())
        }
    }

    fn begin_part(&mut self, author: Author) {
        let mut ended = std::mem::replace(&mut self.part, Part { author, ..Part::default() });
        if ended.is_of_replica {
            ended.moment.position = None;
        }
        self.earlier_parts.push(ended);
    }
}

/// The database that a line of Sequel Ace's or Navicat's header names.
fn named_database(line: &str) -> Option<&str> {
    let (label, name) = line.split_once(':')?;
    ["# Database", "Source Schema", "Source Database"].contains(&label.trim()).then_some(name.trim())
}

/// Seconds since 1970, as if the time were in UTC.
pub(super) fn parse_completion(time: &str) -> Option<i64> {
    parse_date_time(time.replace("  ", " ").as_bytes()).map(|(time, _)| time.encode() / MICROS_PER_SECOND)
}
