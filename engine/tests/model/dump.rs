//! Writes what `mysqldump --single-transaction --source-data=2` would.

use itertools::Itertools;

use rowback_tests::Binlog;

use crate::model::{DATABASE, Moment, Row, project};

const ROWS_PER_INSERT: usize = 50;

#[derive(Debug)]
pub(crate) struct Dump {
    pub moment: usize,
    /// Absent for a dump of the whole database.
    pub only: Option<&'static str>,
}

impl Dump {
    pub(crate) fn holds(&self, name: &str) -> bool {
        self.only.is_none_or(|only| only == name)
    }

    pub(crate) fn text(&self, moments: &[Moment]) -> String {
        let moment = &moments[self.moment];
        let (gtids, position) = (Binlog::gtid_set(moment.commits), moment.position());
        let mut text = format!(
            "-- MySQL dump 10.13  Distrib 8.4.2, for Linux (x86_64)\n--\n-- Host: localhost    Database: {DATABASE}\n\
             -- Server version\t8.4.2\n\n/*!50503 SET NAMES utf8mb4 */;\n\
             SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '{gtids}';\n\
             -- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='{}', SOURCE_LOG_POS={};\n",
            position.file, position.offset
        );
        if self.only.is_none() {
            text += &format!("--\n-- Current Database: `{DATABASE}`\n--\n\n");
            text += &format!("CREATE DATABASE /*!32312 IF NOT EXISTS*/ `{DATABASE}`;\n\nUSE `{DATABASE}`;\n");
        }
        for (name, table) in moment.tables.iter().filter(|(name, _)| self.holds(name)) {
            text += &format!("DROP TABLE IF EXISTS `{name}`;\n{};\n", table.create_statement(name));
            text += &format!("--\n-- Dumping data for table `{name}`\n--\n\nLOCK TABLES `{name}` WRITE;\n");
            let values = |row: &Row| format!("({})", project(row, &table.column_ids()).iter().join(","));
            for rows in table.rows.chunks(ROWS_PER_INSERT) {
                text += &format!("INSERT INTO `{name}` VALUES {};\n", rows.iter().map(values).join(","));
            }
            text += "UNLOCK TABLES;\n";
        }
        text + "\n-- Dump completed on 2027-01-02 14:25:26\n"
    }
}
