//! MariaDB with the main table's history in a system-versioned table.

use anyhow::Result;
use rowback_tests::{Flavor, Install, Server, Session, Settings, Tool};

use super::duckdb::DuckDb;
use crate::files::Files;

/// A change's time is this plus its log offset in microseconds.
const EPOCH: &str = "2020-01-01 00:00:00";
/// The end of a current row's period.
const FOREVER: &str = "2038-01-19 03:14:07.999999";

pub(crate) struct MariaDb {
    pub(crate) session: Session,
    /// The table with its clause for mid-history.
    pub(crate) at_middle: String,
    _server: Server,
}

impl MariaDb {
    /// Loads the history in key order, which packs the table more tightly than living through it would.
    pub(crate) fn load(files: &Files) -> Result<Self> {
        let options = ["--innodb-buffer-pool-size=4G", "--innodb-log-file-size=1G", "--skip-log-bin"];
        let settings = Settings { options: options.map(String::from).into(), ..Settings::default() };
        let server = Server::start_with(&Install::of(Flavor::Mariadb)?, &settings)?;

        let (table, versions) = (files.workload.peer_tables()[0], server.data_dir().join("versions.tsv"));
        let mut duckdb = DuckDb::open(files)?;
        duckdb.write_versions(table, EPOCH, FOREVER, &versions)?;
        let columns = duckdb.mysql_columns(table)?;
        let names: Vec<&str> = columns.iter().filter_map(|column| column.split(' ').next()).collect();
        server.run(format!(
            "CREATE DATABASE d; CREATE TABLE d.t ({}, PRIMARY KEY (id)) WITH SYSTEM VERSIONING;
             SET system_versioning_insert_history = ON;
             LOAD DATA INFILE '{}' INTO TABLE d.t ({}, row_start, row_end)",
            columns.join(", "),
            versions.display(),
            names.join(", "),
        ))?;

        let session = Session::open(server.connect(Tool::Client).args(["--batch", "--unbuffered", "-N"]))?;
        let middle = server.run(format!("SELECT '{EPOCH}' + INTERVAL {} MICROSECOND", files.middle.position.offset))?;
        let at_middle = format!("d.t FOR SYSTEM_TIME AS OF TIMESTAMP '{}'", middle.text());
        Ok(Self { session, at_middle, _server: server })
    }
}
