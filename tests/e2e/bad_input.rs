//! Bad input gets an error that names it; nothing panics, and the archive is left as it was.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use rowback_tests::{Archive, Base, Flavor, Install, Minio, Run, Server, Settings};
use tempfile::TempDir;

use crate::demo;
use crate::shop::{Shop, gtid};

/// What `ingest` says of a log that stops short.
const STOPS_SHORT: &str = "last whole transaction";

#[test]
fn a_truncated_binlog_is_read_to_its_last_whole_transaction() -> Result<()> {
    let shop = Shop::record()?;
    let (logs, scratch) = (shop.recording.logs_from_base(), TempDir::new()?);
    let (whole, next) = (shop.paid.position.offset as usize, shop.inserted.position.offset as usize);
    let log = fs::read(&logs[0])?;
    let xid_event_bytes = 31;
    // Inside an event's header, inside the rows, with only the commit missing, and one byte short.
    for length in [whole + 7, next - xid_event_bytes - 9, next - xid_event_bytes, next - 1] {
        let archive = Archive::of(&[&shop.recording.dump])?;
        let cut = write(&scratch, "binlog.000002", &log[..length])?;
        archive.ingest(&[cut])?.ends(0, &["binlog.000002", STOPS_SHORT])?;
        assert_eq!(archive.text("SELECT status FROM shop.orders ORDER BY id")?, "paid\nnew\nnew", "cut at {length}");
        let beyond = format!("SELECT * FROM shop.orders AS OF POSITION '{}'", shop.inserted.position);
        archive.sql(&beyond)?.ends(Archive::REFUSED, &[])?;

        archive.ingest(logs)?.success()?;
        archive.assert_holds(shop.recording.moments_from(Base::Dump)).with_context(|| format!("cut at {length}"))?;
    }
    Ok(())
}

#[test]
fn a_binlog_that_is_cut_off_inside_its_header_is_left_out_with_a_note() -> Result<()> {
    let (log, scratch) = (fs::read(demo::binlog())?, TempDir::new()?);
    let count = "SELECT COUNT(*) FROM shop.orders";
    let expected = demo::archive()?.text(count)?;
    for length in [0, 2, 4, 50, 130] {
        let cut = write(&scratch, "binlog.000003", &log[..length])?;
        for given in [cut.clone(), scratch.path().to_owned()] {
            let archive = Archive::new()?;
            archive.ingest(&[demo::dump(), demo::binlog(), given])?.ends(0, &["binlog.000003", "inside its header"])?;
            assert_eq!(archive.text(count)?, expected);
            assert_rejected(&archive, &cut, &["inside its header"])?;
        }
    }
    Ok(())
}

#[test]
fn a_growing_binlog_is_taken_up_where_it_was_left() -> Result<()> {
    let server = Server::start()?;
    let archive = Archive::new()?;
    server.run("CREATE DATABASE d; CREATE TABLE d.keyless (v INT)")?;
    for rows in 1..=3 {
        server.run("INSERT INTO d.keyless VALUES (1)")?;
        archive.ingest(&[server.data_dir().join("binlog.000001")])?.ends(0, &["binlog.000001", STOPS_SHORT])?;
        assert_eq!(archive.text("SELECT COUNT(*) FROM d.keyless")?, rows.to_string());
    }
    Ok(())
}

#[test]
fn a_failed_checksum_names_the_file_and_the_offset() -> Result<()> {
    let shop = Shop::record()?;
    let mut log = fs::read(&shop.recording.logs_from_base()[0])?;
    let (event, header_bytes) = (shop.paid.position.offset, 19);
    log[event as usize + header_bytes + 2] ^= 0x40;
    let (archive, scratch) = (Archive::of(&[&shop.recording.dump])?, TempDir::new()?);
    assert_rejected(&archive, &write(&scratch, "binlog.000002", &log)?, &["checksum", &event.to_string()])
}

#[test]
fn a_cut_off_dump_is_rejected() -> Result<()> {
    let (dump, scratch) = (fs::read_to_string(demo::dump())?, TempDir::new()?);
    let archive = Archive::of(&[demo::binlog()])?;
    // Inside a definition, inside a string, between two rows, and between two tables.
    for text in ["`city` varchar", "inder'", ",(12,", "DROP TABLE IF EXISTS `orders`"] {
        let length = dump.find(text).with_context(|| format!("no {text:?} in the dump"))?;
        assert_rejected(&archive, &write(&scratch, "cut.sql", &dump.as_bytes()[..length])?, &[]).context(text)?;
    }
    Ok(())
}

#[test]
fn a_file_of_another_kind_is_rejected() -> Result<()> {
    let (archive, scratch) = (demo::archive()?, TempDir::new()?);
    let files: [(&str, &[u8]); 5] = [
        ("picture.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
        ("notes.sql", b"Remember to take a dump before the upgrade.\n"),
        ("empty.sql", b""),
        ("binlog.000003", b"<html>404 Not Found</html>"),
        ("binlog.000004", b"\xfebin and then something that is no event at all, though it is long enough to be one"),
    ];
    for (name, contents) in files {
        assert_rejected(&archive, &write(&scratch, name, contents)?, &[])?;
    }
    assert_rejected(&archive, &scratch.path().join("absent.sql"), &[])
}

#[test]
fn another_servers_log_is_rejected() -> Result<()> {
    let ours = Shop::record()?;
    let install = &Install::selected()?[0];
    // Two MySQL servers differ by UUID even where their ids are the same. MariaDB has only the id.
    let options = (install.flavor == Flavor::Mariadb).then(|| "--server-id=2".to_owned()).into_iter().collect();
    let theirs = Shop::record_on(&Server::start_with(install, &Settings { options, ..Settings::default() })?)?;
    let archive = Archive::of(&[&ours.recording.dump, &ours.recording.logs_from_base()[0]])?;
    // A name that the archive has, and the one that it expects next.
    theirs.recording.logs_from_base()[..2].iter().try_for_each(|log| assert_rejected(&archive, log, &["server"]))
}

#[test]
fn a_point_outside_what_is_known_is_refused() -> Result<()> {
    let shop = Shop::record()?;
    let archive = Archive::of(&[&shop.recording.dump, &shop.recording.logs_from_base()[0]])?;
    let (gtid, position) = (gtid(&shop.deleted)?, shop.deleted.position.to_string());
    let at = |point: &str| archive.sql_command()?.args(["--as-of", point, "SELECT * FROM shop.orders"]).outcome();
    for point in ["2001-01-01 00:00:00", "2099-01-01 00:00:00", "binlog.000001:200", &position, &gtid] {
        assert_eq!(at(point)?.ends(Archive::REFUSED, &[point])?.text(), "");
    }
    at("2099-01-01")?.ends(2, &["2099-01-01 00:00:00", "2099-01-01 23:59:59"])?;
    at("teatime")?.ends(2, &["teatime"]).map(drop)
}

#[test]
fn random_damage_to_a_binlog_never_gives_a_state_that_did_not_exist() -> Result<()> {
    let (log, scratch) = (fs::read(demo::binlog())?, TempDir::new()?);
    let (base, whole) = (Archive::of(&[demo::dump()])?, demo::archive()?);
    let orders = "SELECT * FROM shop.orders ORDER BY id";
    let mut random = StdRng::seed_from_u64(3);
    for _ in 0..25 {
        let (offset, bits) = (random.random_range(0..log.len()), random.random_range(1..=u8::MAX));
        let mut damaged = log.clone();
        damaged[offset] ^= bits;
        let archive = base.copy()?;
        let outcome = archive.ingest(&[write(&scratch, "binlog.000002", &damaged)?])?;
        if outcome.status == 0 {
            // A damaged length looks like a file cut short. What was read must then be true, and the rest must fit on.
            archive.ingest(&[demo::binlog()])?.success()?;
            assert_eq!(archive.text(orders)?, whole.text(orders)?, "byte {offset} ^ {bits}");
        } else {
            outcome.ends(1, &["binlog.000002"])?;
            assert_eq!(archive.objects()?, base.objects()?, "byte {offset} ^ {bits}");
        }
    }
    Ok(())
}

/// `ingest` fails, names the file and says `words`, and changes nothing.
fn assert_rejected(archive: &Archive, file: &Path, words: &[&str]) -> Result<()> {
    let before = archive.objects()?;
    let name = file.file_name().context("no file name")?.to_string_lossy();
    archive.ingest(&[file])?.ends(1, &[&name])?.ends(1, words)?;
    assert_eq!(archive.objects()?, before, "{name} changed the archive");
    Ok(())
}

fn write(folder: &TempDir, name: &str, contents: &[u8]) -> Result<PathBuf> {
    let path = folder.path().join(name);
    fs::write(&path, contents)?;
    Ok(path)
}

#[test]
fn a_mistaken_location_or_store_setting_is_named() -> Result<()> {
    let status = |location: &str, settings: &[(&str, &str)]| {
        let (archive, keys) = (Archive::new()?, [("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")]);
        archive.command("status")?.args(["--archive", location]).envs(keys).envs(settings.to_vec()).outcome()
    };
    status("~/archive", &[])?.ends(2, &["only a shell"])?;
    status("s3:/bucket/x", &[])?.ends(2, &["s3://bucket/prefix"])?;
    status("s3://bucket/x", &[("AWS_ENDPOINT", "127.0.0.1:9")])?.ends(2, &["AWS_ENDPOINT must be a URL"])?;
    let blank = [("AWS_ENDPOINT", "http://127.0.0.1:9"), ("AWS_REGION", "us east")];
    status("s3://bucket/x", &blank)?.ends(2, &["AWS_REGION has a blank"])?;
    let Some(minio) = Minio::start("a store's settings")? else { return Ok(()) };
    let mut bucket = Minio::bucket_at(minio.port());
    bucket.environment.iter_mut().for_each(|(_, value)| value.push('\r'));
    Archive::in_bucket(bucket)?.command("status")?.outcome()?.ends(1, &["no archive"]).map(drop)
}
