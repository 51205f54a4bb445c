//! Files as people have them: every usual way to dump, pack, split and pass one database gives the same archive.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use rowback_tests::{Answer, Archive, Flavor, Moment, Rows, Run, Server, Settings, Tool, corpus, repository};
use tempfile::TempDir;

use crate::demo;
use crate::differential::on_each_server;

/// What the workload of types lacks: odd names, no rows, no key, and programs with semicolons in them.
const ODDITIES: &str = r#"
    CREATE TABLE `a.b é` (`x;y` INT, `),(` TEXT); INSERT INTO `a.b é` VALUES (1, 'a;\nb\r\n'), (1, 'a;\nb\r\n');
    CREATE TABLE unfilled (id INT PRIMARY KEY);
    CREATE TABLE counted (id INT AUTO_INCREMENT PRIMARY KEY, n INT); INSERT INTO counted VALUES (5, 1); UPDATE counted SET id = 0;
    CREATE VIEW seen AS SELECT id FROM counted;
    DELIMITER //
    CREATE TRIGGER counting BEFORE INSERT ON counted FOR EACH ROW BEGIN
      SET NEW.n = 7;
      INSERT INTO unfilled VALUES (1);
    END//
    CREATE PROCEDURE wipe() BEGIN
      DELETE FROM counted;
      SELECT ';';
    END//"#;

/// A server that holds database `d`, what it answers, and a folder for files.
struct Fixture<'a> {
    server: &'a Server,
    truth: Vec<(String, Rows)>,
    folder: TempDir,
}

impl<'a> Fixture<'a> {
    fn new(server: &'a Server) -> Result<Self> {
        let types = fs::read_to_string(repository().join("tests/workloads/types.sql"))?;
        let (types, _) = types.split_once("-- snapshot").context("the workload has no snapshot")?;
        server.run(format!("CREATE DATABASE d; USE d; {types} {ODDITIES}"))?;
        server.rotate()?;
        Ok(Self { server, truth: Moment::note(server)?.truth, folder: TempDir::new()? })
    }

    fn dump(&self, options: &str) -> Result<Vec<u8>> {
        Ok(self.server.connect(Tool::Dump).args(options.split(' ')).succeed()?.stdout)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
        write(self.folder.path(), name, contents)
    }

    fn assert_exact(&self, inputs: &[impl AsRef<Path>], flags: &[&str]) -> Result<()> {
        let archive = Archive::new()?;
        archive.command("ingest")?.args(inputs.iter().map(AsRef::as_ref)).args(flags).succeed()?;
        assert_answers(&archive, &self.truth)
    }
}

#[test]
fn each_usual_set_of_dump_options_gives_what_the_server_holds() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let fixture = Fixture::new(server)?;
        let plain = ["d", "--databases d --routines --events", "--hex-blob --complete-insert --skip-extended-insert d"];
        for options in plain.into_iter().chain(["--compact --tz-utc --databases d", "--skip-comments -B d"]) {
            fixture.assert_exact(&[fixture.write("dump.sql", fixture.dump(options)?)?], &[]).context(options)?;
        }
        let dump = fixture.dump("--hex-blob --routines d")?;
        let windows = format!("\u{feff}{}", String::from_utf8(dump.clone())?.replace('\n', "\r\n"));
        for (name, contents) in [("crlf.sql", windows.into_bytes()), ("d.gz", gzip(&dump)?), ("d.zst", zstd(&dump)?)] {
            fixture.assert_exact(&[fixture.write(name, contents)?], &[]).context(name)?;
        }
        let piped = Archive::new()?;
        piped.command("ingest")?.arg("-").feed(&gzip(&dump)?)?.success()?;
        assert_answers(&piped, &fixture.truth).context("standard input")?;

        // `--schema` gives tables alone.
        server.run("DROP VIEW d.seen")?;
        let fixture = Fixture { truth: Moment::note(server)?.truth, ..fixture };
        let schema = fixture.write("tables.sql", fixture.dump("--no-data d")?)?;
        let rows = fixture.write("rows.sql", fixture.dump("--no-create-info d")?)?;
        fixture.assert_exact(&[&rows, &schema], &[]).context("two files")?;
        fixture.assert_exact(&[&rows], &["--schema", &schema.to_string_lossy()]).context("a schema's file")?;
        fixture.assert_exact(&[&rows], &["--schema", &server.url()]).context("a server's schema")?;
        Archive::new()?.ingest(&[&rows])?.ends(1, &["--schema"])?;
        let again = fixture.write("rows-again.sql", fs::read(&rows)?)?;
        Archive::new()?.ingest(&[schema, rows, again])?.ends(1, &["two dumps"]).map(drop)
    })
}

#[test]
fn a_folder_of_dumps_is_read_however_they_divide_the_tables() -> Result<()> {
    let server = Server::start()?;
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (n INT); INSERT INTO d.t VALUES (1); CREATE TABLE d.unfilled (n INT);
         CREATE DATABASE e; CREATE TABLE e.t (n INT, twice INT AS (n * 2) STORED /*!50700 PRIMARY KEY */); INSERT INTO e.t (n) VALUES (2)",
    )?;
    let truth = Moment::note(&server)?.truth;
    let layouts: [&[(&str, &str)]; 4] = [
        &[("d_t.sql", "d t"), ("d_u.sql", "d unfilled"), ("e.dump", "e"), ("d_routines.sql", "-R -d -t d")],
        &[("d-data.sql", "-t d"), ("d-schema.sql", "-d d"), ("e-data.sql", "-t e"), ("e-schema.sql", "-d e")],
        &[("full.sql", "-B d e"), ("schema.sql", "-d -B d e")],
        &[("rows.sql", "-t --compact -B d e"), ("schema.sql", "-d -B d e")],
    ];
    for layout in layouts {
        let fixture = Fixture { server: &server, truth: truth.clone(), folder: TempDir::new()? };
        layout.iter().try_for_each(|(name, options)| fixture.write(name, fixture.dump(options)?).map(drop))?;
        fixture.assert_exact(&[fixture.folder.path()], &[]).context(layout[0].0)?;
    }
    let folder = TempDir::new()?;
    server.dump(&folder.path().join("dump.sql"))?;
    write(folder.path(), "additions.sql", "INSERT INTO d.t VALUES (7);")?;
    assert_eq!(Archive::of(&[folder.path()])?.text("SELECT n FROM d.t ORDER BY n")?, "1\n7");
    Ok(())
}

#[test]
fn a_table_whose_key_a_dump_left_out_is_followed_through_the_log() -> Result<()> {
    let (server, folder) = (Server::start()?, TempDir::new()?);
    if server.flavor() == Flavor::Mariadb {
        rowback_tests::leave_out("a generated primary key", "MariaDB has none");
        return Ok(());
    }
    server.run(
        "CREATE DATABASE d; CREATE TABLE d.t (n INT, s TEXT, twice INT AS (n * 2) STORED PRIMARY KEY);
         INSERT INTO d.t (n, s) VALUES (1, 'a'), (2, 'b'), (3, 'c'); FLUSH BINARY LOGS",
    )?;
    let dump = folder.path().join("dump.sql");
    server.dump(&dump)?;
    server.run("UPDATE d.t SET n = 7 WHERE n = 1; UPDATE d.t SET s = 'z' WHERE n > 2; DELETE FROM d.t WHERE n = 2")?;
    let archive = Archive::of(&[dump, server.copy_logs(folder.path())?.remove(1)])?;
    assert_answers(&archive, &Moment::note(&server)?.truth)?;

    // Such an image has only the key.
    server.run("SET binlog_row_image = MINIMAL; DELETE FROM d.t WHERE n = 3")?;
    archive.ingest(&server.copy_logs(folder.path())?[1..])?.success()?;
    archive.sql("SELECT n FROM d.t")?.ends(Archive::REFUSED, &["d.t"]).map(drop)
}

#[test]
fn a_mydumper_folder_is_joined_to_packed_logs() -> Result<()> {
    on_each_server(&Settings::default(), |server| {
        let fixture = Fixture::new(server)?;
        let folder = fixture.folder.path().join("dump");
        let mut mydumper = Command::new("mydumper");
        mydumper.arg("--defaults-file=/dev/null").arg("--socket").arg(server.data_dir().with_file_name("socket"));
        mydumper.args(["--user=root", "--database=d", "--compress", "--triggers", "--routines", "--rows=2"]);
        mydumper.arg("--outputdir").arg(&folder).succeed()?;
        fixture.assert_exact(&[&folder], &[])?;

        // Debian's mydumper asks for the position in words that MySQL 8.4 has dropped.
        if matches!(server.flavor(), Flavor::Mysql84 | Flavor::Mysql96) {
            let at = server.position()?;
            let place = format!("[source]\n# SOURCE_LOG_FILE = \"{}\"\n# SOURCE_LOG_POS = {}", at.file, at.offset);
            write(&folder, "metadata", format!("# Started dump at: x\n{place}\n# Finished dump at: x\n"))?;
        }
        server.run("UPDATE d.integers SET id = -id; UPDATE d.texts SET c = 'new'; DELETE FROM d.`a.b é` LIMIT 1")?;
        let open_log = fs::read(server.data_dir().join("binlog.000002"))?;
        let archive = Archive::of(&[&folder, &fixture.write("binlog.000002.zst", zstd(&open_log)?)?])?;
        assert_answers(&archive, &Moment::note(server)?.truth)?;

        write(&folder, "metadata", "Started dump at: 2027-01-02 00:00:00\n")?;
        Archive::new()?.ingest(&[folder])?.ends(1, &["metadata", "cut off"]).map(drop)
    })
}

#[test]
fn scripts_run_by_name_unless_one_needs_anothers_tables() -> Result<()> {
    let folder = TempDir::new()?;
    let scripts = [
        ("data.sql", "INSERT INTO t VALUES (1, '2027-01-02 08:00:00')"),
        ("schema.sql", "CREATE DATABASE d; USE d; CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP NULL);"),
        ("v10.sql", "INSERT INTO t VALUES (2, NULL, 2);"),
        ("v9.sql", "ALTER TABLE t ADD n INT DEFAULT 9;"),
    ];
    scripts.iter().try_for_each(|(name, sql)| write(folder.path(), name, sql).map(drop))?;
    let archive = Archive::new()?;
    archive.ingest(&[folder.path()])?.ends(0, &["taken for UTC", "no semicolon", "no log position"])?;
    assert_eq!(archive.text("SELECT * FROM d.t ORDER BY id")?, "1\t2027-01-02 08:00:00\t9\n2\tNULL\t2");
    archive.command("ingest")?.arg(folder.path()).arg("--time-zone=+08:00").succeed()?;
    assert_eq!(archive.text("SELECT at FROM d.t WHERE id = 1")?, "2027-01-02 00:00:00");
    Ok(())
}

#[test]
fn a_phpmyadmin_export_gets_its_keys_after_its_rows() -> Result<()> {
    let export = "-- phpMyAdmin SQL Dump\n-- Server version: 10.4.32-MariaDB\n
        SET SQL_MODE = \"NO_AUTO_VALUE_ON_ZERO\"; START TRANSACTION; SET time_zone = \"+00:00\"; /*!40101 SET NAMES utf8mb4 */;
--\n-- Database: `shop`\n--
        CREATE TABLE `t` (`id` int(11) NOT NULL, `b` blob) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
        INSERT INTO `t` (`id`, `b`) VALUES\n(0, 0x6869),\n(4, '');
        CREATE TABLE `v` (\n`id` int(11)\n); DROP TABLE IF EXISTS `v`;
        CREATE ALGORITHM=UNDEFINED DEFINER=`root`@`localhost` SQL SECURITY DEFINER VIEW `v`  AS SELECT `id` FROM `t` ;
        ALTER TABLE `t`\n  ADD PRIMARY KEY (`id`);
        ALTER TABLE `t`\n  MODIFY `id` int(11) NOT NULL AUTO_INCREMENT, AUTO_INCREMENT=5; COMMIT;";
    let archive = Archive::new()?;
    archive.command("ingest")?.arg("-").feed(export.as_bytes())?.success()?;
    assert_eq!(archive.text("SELECT * FROM shop.t ORDER BY id")?, "0\thi\n4\t");
    let (cut, _) = export.split_once("CREATE TABLE `v`").context("the export has no view")?;
    Archive::new()?.command("ingest")?.arg("-").feed(cut.as_bytes())?.ends(1, &["cut off"]).map(drop)
}

#[test]
fn a_cut_off_packed_file_is_rejected() -> Result<()> {
    let folder = TempDir::new()?;
    for (name, plain) in [("dump.sql", demo::dump()), ("binlog.000002", demo::binlog())] {
        for (ending, packed) in [("gz", gzip(&fs::read(&plain)?)?), ("zst", zstd(&fs::read(&plain)?)?)] {
            let cut = write(folder.path(), &format!("{name}.{ending}"), &packed[..packed.len() - 3])?;
            Archive::new()?.ingest(&[cut])?.ends(1, &[name])?;
        }
    }
    Ok(())
}

#[test]
fn text_that_its_character_set_lacks_costs_only_its_table() -> Result<()> {
    let script = b"CREATE DATABASE d; USE d; CREATE TABLE good (s TEXT); CREATE TABLE bad (s TEXT CHARSET ascii);
        /*!40101 SET @saved_cs_client = @@character_set_client */; SET NAMES binary;
        INSERT INTO `good` VALUES ('a'); INSERT INTO `bad` VALUES ('\xe9');";
    let dumped = Archive::new()?;
    dumped.command("ingest")?.arg("-").feed(script)?.success()?;
    let assert_only_bad_is_refused = |archive: &Archive| {
        assert_eq!(archive.text("SELECT s FROM d.good")?, "a");
        archive.sql("SELECT s FROM d.bad")?.ends(Archive::REFUSED, &["d.bad", "column"]).map(drop)
    };
    assert_only_bad_is_refused(&dumped)?;

    on_each_server(&Settings::default(), |server| {
        let stored = server.run(
            "CREATE DATABASE d; USE d; CREATE TABLE good (s TEXT); CREATE TABLE bad (s TEXT CHARSET ascii);
             SET sql_mode = ''; INSERT INTO good VALUES ('a'); INSERT INTO bad VALUES (x'e9'); SELECT HEX(s) FROM bad",
        )?;
        let live = Archive::new()?;
        live.snapshot(server)?;
        // Recent versions of MySQL drop the byte.
        if stored.text() == "E9" { assert_only_bad_is_refused(&live) } else { Ok(()) }
    })
}

#[test]
fn the_dumps_of_the_corpus_give_what_a_server_loads_from_them() -> Result<()> {
    let Some(corpus) = corpus("the dumps of the corpus") else { return Ok(()) };
    let server = Server::start()?;
    let (sakila, mydumper) = (corpus.join("test_db/sakila"), corpus.join("tidb-lightning"));
    for part in ["schema", "data"] {
        server.run(fs::read(sakila.join(format!("sakila-mv-{part}.sql")))?)?;
    }
    server.run(fs::read(mydumper.join("mocker_test-schema-create.sql"))?)?;
    for table in ["i", "report_case_high_risk", "tbl_autoid", "tbl_multi_index"] {
        for ending in ["-schema", ""] {
            let script = fs::read(mydumper.join(format!("mocker_test.{table}{ending}.sql")))?;
            server.run([&b"USE mocker_test;"[..], &script].concat())?;
        }
    }
    let archive = Archive::of(&[sakila, mydumper])?;
    let mut truth = Moment::note(&server)?.truth;
    truth.retain(|(query, _)| !query.contains("film_text"));
    // The script does not say which server it is for, and has a column in a comment that only MySQL runs.
    truth.retain(|(query, _)| server.flavor() != Flavor::Mariadb || !query.contains("`address`"));
    archive.sql("SELECT * FROM sakila.film_text")?.ends(Archive::REFUSED, &["trigger"])?;
    assert_answers(&archive, &truth)
}

#[test]
fn each_binlog_of_the_corpus_lists_its_rows_with_no_schema() -> Result<()> {
    let Some(corpus) = corpus("the binlogs of the corpus") else { return Ok(()) };
    for folder in ["apecloud", "mysql-binlog-connector-java", "rust_mysql_common"] {
        for entry in fs::read_dir(corpus.join(folder))? {
            let (log, archive) = (entry?.path(), Archive::new()?);
            if fs::read(&log)?.starts_with(b"\xfebin") {
                let report = archive.command("ingest")?.arg(&log).arg("--format=json").succeed()?.stdout;
                let changes = serde_json::from_slice::<serde_json::Value>(&report)?["changes"].to_string();
                let listed = archive.text("SELECT COALESCE(SUM(row_count), 0) FROM rowback.statements")?;
                assert_eq!(listed, changes, "{}", log.display());
            }
        }
    }
    Ok(())
}

fn assert_answers(archive: &Archive, truth: &[(String, Rows)]) -> Result<()> {
    let queries: Vec<_> = truth.iter().map(|(query, _)| query.clone()).collect();
    for ((query, truth), answer) in truth.iter().zip(archive.answers(&queries)?) {
        match answer {
            Answer::Rows(rows) => ensure!(rows == *truth, "WRONG ANSWER to {query}\n{}", rows.difference(truth)),
            Answer::Refused(message) => anyhow::bail!("{query}\n{message}"),
        }
    }
    Ok(())
}

fn gzip(plain: &[u8]) -> Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(plain)?;
    Ok(encoder.finish()?)
}

fn zstd(plain: &[u8]) -> Result<Vec<u8>> {
    Ok(zstd::encode_all(plain, 1)?)
}

fn write(folder: &Path, name: &str, contents: impl AsRef<[u8]>) -> Result<PathBuf> {
    fs::write(folder.join(name), contents)?;
    Ok(folder.join(name))
}
