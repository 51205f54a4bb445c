//! What follows `SHOW`.

use datafusion::sql::sqlparser::ast::{Expr, ObjectName, ObjectNamePart};
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::Token;
use rowback_formats::ObjectKind;

use super::tokens::{take_any, take_words};
use crate::Result;
use crate::sql::refusal::unsupported;

#[derive(Debug)]
pub(crate) enum Show {
    Databases,
    Tables {
        database: Option<String>,
        full: bool,
    },
    Columns {
        table: ObjectName,
        full: bool,
    },
    Index(ObjectName),
    CreateDatabase {
        name: String,
        if_not_exists: bool,
    },
    CreateTable(ObjectName),
    CreateObject(ObjectKind, ObjectName),
    CreateTrigger(ObjectName),
    /// With the database that it names.
    Extract(&'static Extract, Option<String>),
    /// Something of which there is none, with its headings.
    Nothing(&'static str),
    Variables {
        is_global: bool,
    },
    Status,
    Warnings {
        only_errors: bool,
    },
    Grants,
    BinaryLogs,
    BinaryLogStatus,
    ReplicaStatus,
    RecycleBin,
}

#[derive(Debug)]
pub(crate) enum ShowFilter {
    Like(String),
    Where(Box<Expr>),
}

/// A statement that shows some columns of a table of `information_schema`.
#[derive(Debug)]
pub(crate) struct Extract {
    words: &'static [&'static str],
    pub table: &'static str,
    pub condition: Option<&'static str>,
    pub is_of_one_database: bool,
    /// Each a heading, with `=` and the column's name where that differs. A `*` marks the one that LIKE is about.
    pub columns: &'static str,
}

const ROUTINE_COLUMNS: &str = "Db=ROUTINE_SCHEMA,*Name=ROUTINE_NAME,Type=ROUTINE_TYPE,Language=EXTERNAL_LANGUAGE,Definer,\
    Modified=LAST_ALTERED,Created,Security_type,Comment=ROUTINE_COMMENT,character_set_client,collation_connection,\
    Database Collation=DATABASE_COLLATION";

impl Extract {
    pub(crate) const INDEX: Self = Self::of_server(
        &[],
        "STATISTICS",
        "Table=TABLE_NAME,Non_unique,Key_name=INDEX_NAME,Seq_in_index,Column_name,Collation,Cardinality,Sub_part,Packed,\
         Null=NULLABLE,Index_type,Comment,Index_comment,Visible=IS_VISIBLE,Expression",
    );

    const fn of_server(words: &'static [&'static str], table: &'static str, columns: &'static str) -> Self {
        Self { words, table, condition: None, is_of_one_database: false, columns }
    }

    const fn of_database(words: &'static [&'static str], table: &'static str, columns: &'static str) -> Self {
        Self { is_of_one_database: true, ..Self::of_server(words, table, columns) }
    }
}

const EXTRACTS: &[Extract] = &[
    Extract::of_database(
        &["TABLE STATUS"],
        "TABLES",
        "Name=TABLE_NAME,Engine,Version,Row_format,Rows=TABLE_ROWS,Avg_row_length,Data_length,Max_data_length,\
         Index_length,Data_free,Auto_increment,Create_time,Update_time,Check_time,Collation=TABLE_COLLATION,Checksum,\
         Create_options,Comment=TABLE_COMMENT",
    ),
    Extract::of_database(
        &["TRIGGERS"],
        "TRIGGERS",
        "Trigger=TRIGGER_NAME,Event=EVENT_MANIPULATION,*Table=EVENT_OBJECT_TABLE,Statement=ACTION_STATEMENT,\
         Timing=ACTION_TIMING,Created,sql_mode,Definer,character_set_client,collation_connection,\
         Database Collation=DATABASE_COLLATION",
    ),
    Extract::of_database(
        &["EVENTS"],
        "EVENTS",
        "Db=EVENT_SCHEMA,*Name=EVENT_NAME,Definer,Time zone=TIME_ZONE,Type=EVENT_TYPE,Execute at=EXECUTE_AT,\
         Interval value=INTERVAL_VALUE,Interval field=INTERVAL_FIELD,Starts,Ends,Status,Originator,character_set_client,\
         collation_connection,Database Collation=DATABASE_COLLATION",
    ),
    Extract {
        condition: Some("ROUTINE_TYPE = 'FUNCTION'"),
        ..Extract::of_server(&["FUNCTION STATUS"], "ROUTINES", ROUTINE_COLUMNS)
    },
    Extract {
        condition: Some("ROUTINE_TYPE = 'PROCEDURE'"),
        ..Extract::of_server(&["PROCEDURE STATUS"], "ROUTINES", ROUTINE_COLUMNS)
    },
    Extract::of_server(
        &["COLLATION"],
        "COLLATIONS",
        "Collation=COLLATION_NAME,Charset=CHARACTER_SET_NAME,Id,Default=IS_DEFAULT,Compiled=IS_COMPILED,Sortlen,Pad_attribute",
    ),
    Extract::of_server(
        &["CHARACTER SET", "CHAR SET", "CHARSET"],
        "CHARACTER_SETS",
        "Charset=CHARACTER_SET_NAME,Description,Default collation=DEFAULT_COLLATE_NAME,Maxlen",
    ),
    Extract::of_server(&["ENGINES", "STORAGE ENGINES"], "ENGINES", "Engine,Support,Comment,Transactions,XA,Savepoints"),
    Extract::of_server(
        &["PLUGINS"],
        "PLUGINS",
        "Name=PLUGIN_NAME,Status=PLUGIN_STATUS,Type=PLUGIN_TYPE,Library=PLUGIN_LIBRARY,License=PLUGIN_LICENSE",
    ),
    Extract::of_server(&["PROCESSLIST"], "PROCESSLIST", "Id,User,Host,db,Command,Time,State,Info"),
];

impl Show {
    /// That which may have a time-travel clause.
    pub(super) fn table(&self) -> Option<&ObjectName> {
        match self {
            Self::Columns { table, .. } | Self::CreateTable(table) => Some(table),
            _ => None,
        }
    }
}

pub(super) fn parse_show(parser: &mut Parser) -> Result<Show> {
    let (full, is_global) = (take_words(parser, "FULL"), take_words(parser, "GLOBAL"));
    take_any(parser, &["SESSION", "LOCAL"]);
    if let Some(extract) = EXTRACTS.iter().find(|extract| take_any(parser, extract.words)) {
        return Ok(Show::Extract(extract, if extract.is_of_one_database { parse_database(parser)? } else { None }));
    }
    Ok(if take_any(parser, &["DATABASES", "SCHEMAS"]) {
        Show::Databases
    } else if take_words(parser, "TABLES") {
        Show::Tables { database: parse_database(parser)?, full }
    } else if take_any(parser, &["COLUMNS", "FIELDS"]) {
        Show::Columns { table: parse_table(parser)?, full }
    } else if take_any(parser, &["INDEX", "INDEXES", "KEYS"]) {
        Show::Index(parse_table(parser)?)
    } else if take_words(parser, "VARIABLES") {
        Show::Variables { is_global }
    } else if take_words(parser, "STATUS") {
        Show::Status
    } else if let Some(word) = ["WARNINGS", "ERRORS"].into_iter().find(|word| take_words(parser, word)) {
        Show::Warnings { only_errors: word == "ERRORS" }
    } else if take_any(parser, &["GRANTS FOR CURRENT_USER", "GRANTS"]) {
        if parser.consume_token(&Token::LParen) {
            parser.expect_token(&Token::RParen)?;
        }
        Show::Grants
    } else if take_any(parser, &["BINARY LOGS", "MASTER LOGS"]) {
        Show::BinaryLogs
    } else if take_any(parser, &["BINARY LOG STATUS", "BINLOG STATUS", "MASTER STATUS"]) {
        Show::BinaryLogStatus
    } else if take_any(parser, &["REPLICA STATUS", "SLAVE STATUS"]) {
        Show::ReplicaStatus
    } else if take_words(parser, "RECYCLEBIN") {
        Show::RecycleBin
    } else if take_words(parser, "OPEN TABLES") {
        parse_database(parser)?;
        Show::Nothing("Database,Table,In_use,Name_locked")
    } else if take_words(parser, "PRIVILEGES") {
        Show::Nothing("Privilege,Context,Comment")
    } else {
        parse_create(parser)?
    })
}

fn parse_create(parser: &mut Parser) -> Result<Show> {
    if take_any(parser, &["CREATE DATABASE", "CREATE SCHEMA"]) {
        let if_not_exists = take_words(parser, "IF NOT EXISTS");
        Ok(Show::CreateDatabase { name: parser.parse_identifier()?.value, if_not_exists })
    } else if take_words(parser, "CREATE TABLE") {
        Ok(Show::CreateTable(parser.parse_object_name(false)?))
    } else if take_words(parser, "CREATE TRIGGER") {
        Ok(Show::CreateTrigger(parser.parse_object_name(false)?))
    } else if let Some(kind) =
        ObjectKind::ALL.into_iter().rfind(|kind| take_words(parser, &format!("CREATE {}", kind.keyword())))
    {
        Ok(Show::CreateObject(kind, parser.parse_object_name(false)?))
    } else {
        let words = (0..3).map_while(|n| match &parser.peek_nth_token_ref(n).token {
            Token::Word(word) => Some(format!(" {word}")),
            _ => None,
        });
        Err(unsupported(format!("SHOW{}", words.collect::<String>())))
    }
}

fn parse_database(parser: &mut Parser) -> Result<Option<String>> {
    Ok(take_any(parser, &["FROM", "IN"]).then(|| parser.parse_identifier()).transpose()?.map(|name| name.value))
}

fn parse_table(parser: &mut Parser) -> Result<ObjectName> {
    if !take_any(parser, &["FROM", "IN"]) {
        parser.expected_ref::<()>("FROM", parser.peek_token_ref())?;
    }
    let mut table = parser.parse_object_name(false)?;
    if let Some(database) = parse_database(parser)? {
        table.0.splice(..table.0.len().saturating_sub(1), [ObjectNamePart::Identifier(database.as_str().into())]);
    }
    Ok(table)
}

pub(super) fn parse_filter(parser: &mut Parser) -> Result<Option<ShowFilter>> {
    Ok(if take_words(parser, "LIKE") {
        Some(ShowFilter::Like(parser.parse_literal_string()?))
    } else if take_words(parser, "WHERE") {
        Some(ShowFilter::Where(Box::new(parser.parse_expr()?)))
    } else {
        None
    })
}
