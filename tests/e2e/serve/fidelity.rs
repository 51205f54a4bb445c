//! A client cannot tell Rowback from MySQL 8.4: the same requests go to both.

use std::fs;

use anyhow::{Context, Result, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Params, Row, Value};
use rowback_tests::{Archive, Flavor, Install, Served, Server, Settings, repository};

use super::{connect, text};

const OBJECTS: &str = "
    CREATE DATABASE d; USE d;
    CREATE TABLE parents (id INT UNSIGNED PRIMARY KEY AUTO_INCREMENT, code CHAR(3) NOT NULL UNIQUE COMMENT 'it''s short',
      changed TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3)) COMMENT 'above';
    CREATE TABLE children (id INT PRIMARY KEY, parent INT UNSIGNED, name VARCHAR(20) COLLATE utf8mb4_bin DEFAULT 'x',
      twice INT AS (id * 2), CONSTRAINT positive CHECK (id > 0), UNIQUE KEY pair (parent, name(5) DESC), FULLTEXT (name),
      CONSTRAINT above FOREIGN KEY (parent) REFERENCES parents (id) ON DELETE CASCADE) ROW_FORMAT=COMPACT;
    CREATE TABLE parted (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (9), PARTITION high VALUES LESS THAN MAXVALUE);
    CREATE SQL SECURITY INVOKER VIEW codes AS SELECT code FROM parents WHERE id > 1 WITH LOCAL CHECK OPTION;
    CREATE TRIGGER naming BEFORE INSERT ON children FOR EACH ROW SET NEW.name = 'y';
    CREATE PROCEDURE pass(IN a INT, OUT b VARCHAR(3)) COMMENT 'on' READS SQL DATA SELECT 1;
    CREATE FUNCTION half(a DECIMAL(4,2)) RETURNS DOUBLE DETERMINISTIC RETURN a / 2;
    CREATE EVENT tick ON SCHEDULE EVERY 2 DAY STARTS '2037-01-01 00:00:00' DISABLE DO SELECT 1;
    INSERT INTO parents (code) VALUES ('a'), ('b'); INSERT INTO children (id, parent) VALUES (1, 1);
    INSERT INTO parted VALUES (1), (10);";

/// Each with the column that names its database.
const INFORMATION: [(&str, &str); 13] = [
    ("SCHEMATA", "SCHEMA_NAME"),
    ("TABLES", "TABLE_SCHEMA"),
    ("COLUMNS", "TABLE_SCHEMA"),
    ("VIEWS", "TABLE_SCHEMA"),
    ("STATISTICS", "TABLE_SCHEMA"),
    ("KEY_COLUMN_USAGE", "TABLE_SCHEMA"),
    ("TABLE_CONSTRAINTS", "TABLE_SCHEMA"),
    ("REFERENTIAL_CONSTRAINTS", "CONSTRAINT_SCHEMA"),
    ("CHECK_CONSTRAINTS", "CONSTRAINT_SCHEMA"),
    ("TRIGGERS", "TRIGGER_SCHEMA"),
    ("ROUTINES", "ROUTINE_SCHEMA"),
    ("PARAMETERS", "SPECIFIC_SCHEMA"),
    ("EVENTS", "EVENT_SCHEMA"),
];

/// What the log does not tell, and what differs because nothing can be written.
const NOT_COMPARED: &str = "TABLE_ROWS ROWS AVG_ROW_LENGTH DATA_LENGTH MAX_DATA_LENGTH INDEX_LENGTH DATA_FREE AUTO_INCREMENT \
    CREATE_TIME UPDATE_TIME CARDINALITY CREATED MODIFIED LAST_ALTERED ORIGINATOR PRIVILEGES IS_UPDATABLE NODEGROUP";

struct Twins {
    real: Conn,
    ours: Conn,
    _running: (Server, Archive, Served),
}

impl Twins {
    async fn start() -> Result<Self> {
        let types = fs::read_to_string(repository().join("tests/workloads/types.sql"))?;
        Self::with(&format!("{OBJECTS}\n{}", types.split_once("-- snapshot").context("no snapshot")?.0)).await
    }

    async fn with(script: &str) -> Result<Self> {
        let server = Server::start_with(&Install::of(Flavor::Mysql84)?, &Settings::default())?;
        server.run(script)?;
        let archive = Archive::new()?;
        archive.snapshot(&server)?;
        let served = archive.serve(&[])?;
        let (real, ours) =
            (connect(&format!("{}/d", server.url())).await?, connect(&format!("{}/d", served.url())).await?);
        let mut twins = Self { real, ours, _running: (server, archive, served) };
        twins.agree("SET time_zone = '+05:30'").await?;
        Ok(twins)
    }

    /// On the rows in the text protocol, in any order, and on the headings.
    async fn agree(&mut self, sql: &str) -> Result<()> {
        let cells = |row: Row| {
            let names = Vec::from_iter(row.columns_ref().iter().map(|column| column.name_str().into_owned()));
            let cells = names.into_iter().zip(row.unwrap());
            let compared =
                cells.filter(|(name, _)| !NOT_COMPARED.split(' ').any(|other| other.eq_ignore_ascii_case(name)));
            compared.map(|(name, value)| format!("{name}={} ", value.as_sql(false))).collect::<String>()
        };
        let (real, ours) =
            (self.real.query_map(sql, cells).await?, self.ours.query_map(sql, cells).await.context(sql.to_owned())?);
        let lone = |these: &[String], those: &[String]| {
            these.iter().find(|row| !those.contains(row)).map(|row| format!("{row:.900}"))
        };
        let (lacking, extra) = (lone(&real, &ours), lone(&ours, &real));
        ensure!(real.len() == ours.len() && lacking.is_none(), "{sql}\n  MySQL:   {lacking:?}\n  Rowback: {extra:?}");
        Ok(())
    }

    async fn agree_on_columns(&mut self, sql: &str) -> Result<()> {
        let (real, ours) = (self.real.prep(sql).await?, self.ours.prep(sql).await?);
        ensure!(real.columns().len() == ours.columns().len(), "{sql}");
        for (real, ours) in real.columns().iter().zip(ours.columns().iter()) {
            ensure!(real == ours, "{sql}\n  MySQL:   {real:?}\n  Rowback: {ours:?}");
        }
        Ok(())
    }

    /// In the binary protocol.
    async fn agree_prepared(&mut self, sql: &str, parameters: Vec<Value>) -> Result<()> {
        let parameters = if parameters.is_empty() { Params::Empty } else { Params::Positional(parameters) };
        let real = self.real.exec_map(sql, parameters.clone(), Row::unwrap).await?;
        let ours = self.ours.exec_map(sql, parameters, Row::unwrap).await.context(sql.to_owned())?;
        let shown = |rows: &[Vec<Value>]| String::from_iter(rows.iter().flatten().map(|it| it.as_sql(false) + " "));
        ensure!(
            !real.is_empty() && real == ours,
            "{sql}\n  MySQL:   {:.900}\n  Rowback: {:.900}",
            shown(&real),
            shown(&ours)
        );
        Ok(())
    }
}

/// Many drivers send every parameter as text, and some choose by what they are told.
#[tokio::test]
async fn a_parameter_takes_the_type_of_the_values_beside_it() -> Result<()> {
    let bills = "CREATE DATABASE d; CREATE TABLE d.bills (id INT PRIMARY KEY, cents BIGINT, total DECIMAL(8,2), rate DOUBLE, due DATE, slot TIME);
        INSERT INTO d.bills VALUES (1, 98695, 986.95, 9, '2024-02-01', '09:30'), (2, 297139, 2971.35, 10, '2024-10-01', '100:00'),
        (3, NULL, NULL, NULL, NULL, NULL)";
    let mut twins = Twins::with(bills).await?;
    let cases: [(&str, &[&str]); 18] = [
        ("total * ?, total + ?, total / ?, ? / total, cents * ?", &["1.5", "2", "3", "100", "0.25"]),
        ("COALESCE(total, ?), IF(id = 3, ?, total), GREATEST(total, ?)", &["0", "1.5", "1000"]),
        (
            "SUM(total * ?), AVG(total - ?), MAX(total > ?), MAX(total IN (?, ?))",
            &["1.19", "1", "1000", "1", "986.950"],
        ),
        ("MAX(COALESCE(cents, ?)), MAX(IFNULL(rate, ?))", &["0", "-1.5"]),
        ("ROUND(MAX(GREATEST(total, ?)), 2), MIN(LEAST(cents, ?))", &["0", " 1000000"]),
        ("SUM(COALESCE(cents, ?) > ?)", &["0", "5000"]),
        ("MAX(IF(id = 3, ?, cents)), MAX(CASE WHEN id < 3 THEN cents ELSE ? END)", &["99", "99"]),
        ("ROUND(total * ?, 2), ROUND(total * (1 + ?), 2)", &["1.5", "0.5"]),
        ("cents / ?, cents + ?, cents DIV ?, MOD(cents, ?)", &["3", "-1", "7", "7"]),
        ("cents * ?, id = ?, id = ?", &["1e2", "1x", ""]),
        ("CAST(ROUND(?, 0) AS SIGNED)", &["2.5"]),
        ("COALESCE(due, ?), GREATEST(due, ?), COALESCE(slot, ?)", &["2024-6-1", "2024-6-1", "9:00"]),
        ("? BETWEEN due AND COALESCE(due + INTERVAL 9 MONTH, ?)", &["2024-06-01", "9999-12-31"]),
        ("cents + 9007199254740992 IN (?, ?)", &["9007199254839688", "0"]),
        ("CASE id + 0 WHEN ? THEN 'one' END", &["01"]),
        ("SUM(? = '' OR due >= ?)", &["", ""]),
        ("NTILE(?) OVER (ORDER BY id), LAG(id, ?) OVER (ORDER BY id)", &["2", "1"]),
        ("COALESCE(CONCAT(id), ?), ?", &["01", "01"]),
    ];
    twins.agree_prepared("SELECT total * ?, cents * ? FROM bills", vec![2.into(), (-2).into()]).await?;
    for (columns, texts) in cases {
        let (sql, is_count) = (format!("SELECT {columns} FROM bills"), columns.starts_with("NTILE"));
        let sent = |text: &&str| text.parse::<i64>().ok().filter(|_| is_count).map_or(Value::from(text), Value::from);
        twins.agree_prepared(&sql, texts.iter().map(sent).collect()).await?;
    }
    let sql =
        "SELECT cents / ?, total * ? FROM bills WHERE rate > ? AND due BETWEEN ? AND ? AND id IN (?) AND slot < ?";
    let types = |it: mysql_async::Statement| Vec::from_iter(it.params().iter().map(|mark| mark.column_type()));
    assert_eq!(types(twins.ours.prep(sql).await?), types(twins.real.prep(sql).await?));
    Ok(())
}

#[tokio::test]
async fn every_type_has_the_servers_description_and_values_in_both_protocols() -> Result<()> {
    let mut twins = Twins::start().await?;
    for table in text(&mut twins.real, "SHOW TABLES").await?.split(", ").filter(|table| *table != "codes") {
        let sql = format!("SELECT * FROM {table} AS t ORDER BY id");
        twins.agree_on_columns(&sql.replace("ORDER BY id", "")).await?;
        twins.agree(&sql).await?;
        twins.agree_prepared(&sql, Vec::new()).await?;
    }
    twins
        .agree_on_columns("SELECT p.code AS label, c.id FROM parents p LEFT JOIN children c ON c.parent = p.id")
        .await?;

    let derived = "SELECT x.n, x.n + 1, p.id FROM parents p JOIN (SELECT COUNT(*) AS n FROM children) x";
    let tables = |it: mysql_async::Statement| Vec::from_iter(it.columns().iter().map(|it| it.table_str().into_owned()));
    assert_eq!(tables(twins.ours.prep(derived).await?), tables(twins.real.prep(derived).await?));

    let (date, time) = (Value::Date(2024, 2, 29, 1, 2, 3, 456_700), Value::Time(true, 34, 22, 59, 59, 0));
    twins.agree_prepared("SELECT id FROM times WHERE at4 = ? OR t0 = ?", vec![date, time]).await?;
    twins
        .agree_prepared(
            "SELECT id FROM integers WHERE j = ? OR a = ? OR b <=> ?",
            vec![u64::MAX.into(), (-128).into(), Value::NULL],
        )
        .await?;
    twins
        .agree_prepared("SELECT id FROM fractions WHERE fixed = ? OR money = ?", vec![1.5.into(), "1.00".into()])
        .await?;
    twins
        .agree_prepared(
            "SELECT id FROM texts WHERE long_v = ? OR c = ?",
            vec![r#"QUOTE' double" slash\ "#.into(), "' OR ''='".into()],
        )
        .await?;
    twins.agree_prepared("SELECT id FROM bytes WHERE tiny = ?", vec![vec![0x80_u8].into()]).await?;
    twins.agree_prepared("SELECT id FROM fractions ORDER BY id LIMIT ?, ?", vec![1.into(), 2.into()]).await?;

    for charset in ["latin1", "utf8mb3", "ascii", "binary", "NULL"] {
        twins.agree(&format!("SET character_set_results = {charset}")).await?;
        twins.agree("SELECT * FROM texts").await?;
        twins.agree("SELECT * FROM choices").await?;
    }
    Ok(())
}

#[tokio::test]
async fn information_schema_and_show_say_what_the_server_does() -> Result<()> {
    let mut twins = Twins::start().await?;
    for (table, database) in INFORMATION {
        twins.agree(&format!("SELECT * FROM information_schema.{table} WHERE {database} = 'd'")).await?;
    }
    for sql in [
        "SELECT * FROM information_schema.partitions WHERE table_schema = 'd' AND table_name LIKE 'par%'",
        "SELECT table_name, column_name AS own FROM INFORMATION_SCHEMA.columns WHERE table_schema = DATABASE() AND column_name = 'CODE'",
        "SHOW FULL TABLES",
        "SHOW TABLE STATUS LIKE 'par%'",
        "SHOW FULL COLUMNS FROM children",
        "DESCRIBE codes",
        "SHOW INDEX FROM children FROM d",
        "SHOW TRIGGERS LIKE 'child%'",
        "SHOW EVENTS",
        "SHOW PROCEDURE STATUS WHERE Db = 'd'",
        "SHOW FUNCTION STATUS LIKE 'half'",
        "SHOW CREATE FUNCTION half",
        "SHOW COLLATION WHERE Charset IN ('latin1', 'utf8mb4')",
        "SHOW VARIABLES LIKE 'auto\\_increment%'",
        "SELECT @@session.auto_increment_increment, @@character_set_client, @@character_set_results, @@init_connect, \
         @@lower_case_table_names, @@net_write_timeout, @@sql_mode, @@time_zone, @@transaction_isolation, @@autocommit, @nothing",
    ] {
        twins.agree(sql).await?;
    }
    Ok(())
}
