//! What one of several files defines and what it relies on, which settles the order to read them in.

use std::collections::HashSet;
use std::io::Read;

use super::client::ClientCommand;
use super::cursor::Cursor;
use super::insert::{Header, table_name};
use super::split::{Piece, Splitter};
use crate::TableName;
use crate::ddl::{self, Context, CreateBody, Statement};
use crate::dialect::Dialect;

/// Tables go by their bare names, since a file's database may depend on the file before it.
#[derive(Debug, Default)]
pub struct Outline {
    /// Whether a program wrote it, with both definitions and rows. The rest of such a file is not looked at.
    pub stands_alone: bool,
    pub created_databases: Vec<String>,
    pub created_tables: HashSet<String>,
    /// The tables that it uses without having created them.
    pub needed_tables: HashSet<String>,
    /// The files that it has the client run, as it names them.
    pub sourced: Vec<String>,
    /// Whether a dump program wrote it.
    pub is_exported: bool,
}

impl Outline {
    /// Stops at a fault, which is left for [`DumpReader`](super::DumpReader) to report.
    pub fn of(input: impl Read) -> Self {
        let (mut outline, mut splitter) = (Self::default(), Splitter::new(input));
        while let Ok(Some(piece)) = splitter.next_piece(Dialect::default()) {
            let Some(filled) = outline.note(&piece) else { continue };
            outline.need(filled);
            if outline.is_exported {
                outline.stands_alone = outline.needed_tables.is_empty();
                break;
            }
        }
        outline
    }

    /// Returns the table whose rows the piece gives or announces.
    fn note(&mut self, piece: &Piece) -> Option<TableName> {
        const EXPORTS: [&[u8]; 4] =
            [b"-- MySQL dump", b"-- MariaDB dump", b"-- phpMyAdmin SQL Dump", b"/*!40101 SET @saved_cs_client"];
        let dialect = Dialect::default();
        self.is_exported |= EXPORTS.iter().any(|start| piece.text.starts_with(start));
        if piece.is_comment {
            let name = piece.text.strip_prefix(b"-- Dumping data for table ")?;
            return table_name(&mut Cursor::new(name, dialect), "");
        }
        if let Some((ClientCommand::Source, name)) = ClientCommand::of(&piece.text) {
            self.sourced.push(String::from_utf8_lossy(name).into_owned());
        } else if let Some(header) = Header::parse(&mut Cursor::new(&piece.text, dialect), "") {
            return Some(header.name);
        }
        let context = Context { database: Some("any".into()), ..Context::new(dialect.flavor, dialect.server_version) };
        match ddl::parse(&piece.text, &context) {
            Statement::CreateDatabase { name, .. } => self.created_databases.push(name),
            Statement::CreateTable { name, body, .. } => {
                if let CreateBody::Like(model) = body {
                    self.need(model);
                }
                self.created_tables.insert(name.table);
            }
            Statement::AlterTable { name, .. }
            | Statement::Truncate(name)
            | Statement::CreateTrigger { table: name, .. } => self.need(name),
            Statement::Write { tables, .. } => tables.into_iter().for_each(|name| self.need(name)),
            Statement::RenameTables(pairs) => {
                for (from, to) in pairs {
                    self.need(from);
                    self.created_tables.insert(to.table);
                }
            }
            _ => {}
        }
        None
    }

    fn need(&mut self, name: TableName) {
        if !self.created_tables.contains(&name.table) {
            self.needed_tables.insert(name.table);
        }
    }
}
