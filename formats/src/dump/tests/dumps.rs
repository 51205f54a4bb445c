//! Files in the forms that mysqldump and mariadb-dump write.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const UUID: &str = "dd69f913-0685-11f2-96e5-02fc00000001";
const SET_ZONE: &str = "/*!40103 SET TIME_ZONE='+00:00' */;";
const POSITION: &str = "-- CHANGE REPLICATION SOURCE TO SOURCE_LOG_FILE='binlog.000007', SOURCE_LOG_POS=334;";

fn mysqldump(body: &str) -> String {
    format!(
        "-- MySQL dump 10.13  Distrib 8.4.2, for Linux (x86_64)
--
-- Host: localhost    Database: shop
-- ------------------------------------------------------
-- Server version\t8.4.2

/*!50503 SET NAMES utf8mb4 */;
/*!40103 SET @OLD_TIME_ZONE=@@TIME_ZONE */;
{SET_ZONE}
/*!40101 SET @OLD_SQL_MODE=@@SQL_MODE, SQL_MODE='NO_AUTO_VALUE_ON_ZERO' */;
/*!40111 SET @OLD_SQL_NOTES=@@SQL_NOTES, SQL_NOTES=0 */;
SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '{UUID}:1-12';
{POSITION}
{body}
/*!40103 SET TIME_ZONE=@OLD_TIME_ZONE */;
/*!40111 SET SQL_NOTES=@OLD_SQL_NOTES */;

-- Dump completed on 2027-01-02  8:31:19
"
    )
}

fn table(name: &str, columns: &str, inserts: &str) -> String {
    format!(
        "DROP TABLE IF EXISTS `{name}`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
CREATE TABLE `{name}` ({columns}) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
--
-- Dumping data for table `{name}`
--
{inserts}
"
    )
}

fn orders() -> String {
    let inserts =
        r"INSERT INTO `t` VALUES (0,'a\'b;\n',_binary '\0\\','2027-01-02 03:04:05'),(-2,'é -- /*',0x41,NULL);";
    mysqldump(&table(
        "t",
        "`id` int NOT NULL AUTO_INCREMENT, `s` text, `b` blob, `at` timestamp NULL, PRIMARY KEY (`id`)",
        inserts,
    ))
}

#[test]
fn a_dump_gives_its_rows_its_server_and_its_moment() {
    let loaded = try_load(orders(), None).unwrap();
    assert_eq!(loaded.rows("t"), ["0|a'b;\n|\0\\|2027-01-02 03:04:05", "-2|é -- /*|A|NULL"]);
    let dump = loaded.dump;
    assert_eq!((dump.flavor, dump.server_version), (Flavor::MySql, Some(80402)));
    assert_eq!(dump.position.unwrap().to_string(), "binlog.000007:334");
    assert_eq!(dump.gtids.unwrap().to_string(), format!("{UUID}:1-12"));
    assert_eq!(dump.completed_on, Some(1_798_878_679));
    assert_eq!(dump.fingerprint, xxhash_rust::xxh3::xxh3_64(orders().as_bytes()));
    assert_eq!(dump.databases, [DumpedDatabase { name: "shop".into(), collation: None, whole: false }]);
}

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    let (plain, windows) = (
        try_load(orders(), None).unwrap(),
        try_load(format!("\u{feff}{}", orders().replace('\n', "\r\n")), None).unwrap(),
    );
    assert_eq!(
        (windows.rows, windows.dump.databases, windows.dump.position),
        (plain.rows, plain.dump.databases, plain.dump.position)
    );
}

#[test]
fn the_programs_warnings_are_passed_over_and_its_errors_are_not() {
    let warned = format!("mysqldump: [Warning] Using a password can be insecure; it's\n{}", orders());
    assert!(looks_like_sql(warned.as_bytes()));
    assert_eq!(load(warned).rows("t").len(), 2);
    assert!(
        failure(orders().replace("INSERT", "mysqldump: Error 2013: Lost connection\nINSERT")).contains("Error 2013")
    );
}

#[test]
fn a_dump_cut_anywhere_before_its_trailer_is_an_error() {
    let file = orders();
    for length in "-- MySQL dump 1".len()..file.find(" completed").unwrap() {
        assert!(try_load(&file.as_bytes()[..length], None).is_err(), "cut at {length}");
    }
    let insert = file.find("INSERT").unwrap();
    assert!(failure(&file[..insert + 30]).starts_with(&format!("at byte {insert}: the dump is cut off")));
}

#[test]
fn a_dump_without_comments_is_known_to_be_cut_off_by_its_settings() {
    let file: String = orders().split_inclusive('\n').filter(|line| !line.starts_with("--")).collect();
    assert_eq!(load(&file).rows("t").len(), 2);
    assert!(failure(&file[..file.find("INSERT").unwrap()]).contains("cut off"));
    assert!(try_load(&file, None).err().unwrap().to_string().contains("--database"));
}

#[test]
fn mariadb_gives_its_gtid_at_the_end_and_its_generated_values() {
    let body = table(
        "t",
        "`a` int(11), `g` int(11) GENERATED ALWAYS AS (`a` + 1) STORED",
        "INSERT INTO `t` VALUES\n(1,2),\n(2,3);",
    );
    let loaded = load(format!(
        "/*M!999999\\- enable the sandbox mode */ \n-- MariaDB dump 10.19\n-- Server version\t10.11.19-MariaDB-log
CHANGE MASTER TO MASTER_LOG_FILE='binlog.000001', MASTER_LOG_POS=2331;
{body}-- SET GLOBAL gtid_slave_pos='0-2-10';\n-- Dump completed\n"
    ));
    assert_eq!(loaded.rows("t"), ["1|2", "2|3"]);
    assert_eq!((loaded.dump.flavor, loaded.dump.server_version), (Flavor::MariaDb, Some(101_119)));
    assert_eq!((loaded.dump.position.unwrap().offset, loaded.dump.gtids.unwrap().to_string()), (2331, "0-2-10".into()));
}

#[test]
fn printed_values_are_kept_and_what_they_lack_is_reported() {
    let columns = "`f` float, `j` json, `m` float(10,2), `g` int GENERATED ALWAYS AS (1) STORED";
    let loaded =
        load(mysqldump(&table("t", columns, "INSERT INTO `t` (`f`, `j`, `m`) VALUES (-0,'[2.50]',100000000.00);")));
    assert_eq!(loaded.rows("t"), ["-0|[2.50]|100000000.00|NULL"]);
    let table = &loaded.dump.tables[0];
    assert_eq!((&table.inexact_columns, &table.omitted_columns), (&vec![ColumnId(1)], &vec![ColumnId(4)]));
}

#[test]
fn options_that_leave_rows_out_or_in_doubt_make_them_unknown() {
    let empty = table("empty", "`a` int", "");
    let filtered = table("filtered", "`a` int", "-- WHERE:  a=1\nINSERT INTO `filtered` VALUES (1);");
    assert_eq!(
        load(mysqldump(&format!("{empty}{filtered}CREATE TABLE `bare` (`a` int);"))).unknowns(),
        ["filtered", "bare"]
    );

    let local = orders().replace(SET_ZONE, "");
    assert_eq!(load(&local).unknowns(), ["t"]);
    let mut reader = DumpReader::new(local.as_bytes(), None).with_time_zone(TimeZone::fixed(3600));
    assert_eq!(decode(&reader.next_rows().unwrap().unwrap()).unwrap()[0][3], crate::Value::Int(1_798_855_445_000_000));
}

#[test]
fn a_position_that_is_not_that_of_all_the_rows_is_dropped() {
    let replica = orders().replace(POSITION, &format!("-- Position (the source for this replica)\n{POSITION}"));
    let later = mysqldump(&table("u", "`a` int", "")).replace("POS=334", "POS=999");
    for file in [replica, orders() + &later, orders() + "INSERT INTO t (id) VALUES (9);"] {
        assert_eq!(load(file).dump.position, None);
    }
    let definitions = mysqldump("CREATE TABLE `u` (`a` int);").replace("POS=334", "POS=1");
    let joined = load(definitions + &mysqldump("INSERT INTO `u` VALUES (1);"));
    assert_eq!(joined.rows("u"), ["1"]);
    assert_eq!(joined.dump.position.unwrap().offset, 334);
}

#[test]
fn small_statements_are_gathered_by_table() {
    let inserts = |name: &str| table(name, "`a` int", &format!("INSERT INTO `{name}` VALUES (1);\n").repeat(500));
    let file = mysqldump(&(inserts("t") + &inserts("u")));
    let mut reader = DumpReader::new(file.as_bytes(), None);
    let batches =
        std::iter::from_fn(|| reader.next_rows().unwrap()).map(|rows| (rows.table, decode(&rows).unwrap().len()));
    assert_eq!(batches.collect::<Vec<_>>(), [(0, 500), (1, 500)]);
}

#[test]
fn a_bad_value_is_reported_with_its_column_and_offset() {
    let file = mysqldump(&table("t", "`a` tinyint", "INSERT INTO `t` VALUES (1),(300);"));
    let offset = file.find("300").unwrap();
    assert_eq!(failure(file), format!("at byte {offset}: column d.t.a: the value 300 is out of the column's range"));
}

#[test]
fn a_document_is_refused_for_its_depth_and_not_for_its_breadth() {
    let file =
        |document: String| mysqldump(&table("t", "`j` json", &format!("INSERT INTO `t` VALUES ('1'),('{document}');")));
    let broad = format!(r#"["\\"{}"{}]"#, "[".repeat(200), ", []".repeat(200));
    assert_eq!(load(file(broad)).rows("t").len(), 2);
    assert!(failure(file("[".repeat(129) + &"]".repeat(129))).contains("128"));
}

#[test]
fn a_second_byte_that_looks_like_a_backslash_escapes_nothing() {
    let file = b"SET NAMES gbk; CREATE TABLE t (s text); INSERT INTO t VALUES ('\x95\x5c'),('\x95\x5c\\'');";
    assert_eq!(load(file).rows("t"), ["昞", "昞'"]);
}

fn overwritten_byte() -> impl Strategy<Value = (prop::sample::Index, u8)> {
    (any::<prop::sample::Index>(), prop::sample::select(&b"'\"`\\(),;-/*#\n 0x\xff"[..]))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_dump_never_panics(damage in prop::collection::vec(overwritten_byte(), 1..4)) {
        let mut file = orders().into_bytes();
        for (place, byte) in damage {
            *place.get_mut(&mut file) = byte;
        }
        let _ = try_load(file, None);
    }

    #[test]
    fn a_script_whose_words_are_shuffled_never_panics(swaps in prop::collection::vec(any::<[prop::sample::Index; 2]>(), 1..4)) {
        let script = "CREATE TABLE t ( id int AUTO_INCREMENT PRIMARY KEY , s char(9) UNIQUE , g point ) ; SET @a = 1 ;
            INSERT IGNORE t VALUES ( NULL , 'a' , POINT( 1 , 2 ) ) , ( ) ; REPLACE t SET id = @a , s = CONCAT( 'b' , - 1 ) ;
            INSERT t ( id ) VALUES ( 1 ) ON DUPLICATE KEY UPDATE s = VALUES( id ) ; ALTER TABLE t DROP g , ADD n int FIRST ;
            UPDATE t SET n = id * 2 WHERE s IN ( 'a' , ( SELECT s FROM t LIMIT 1 ) ) ; DELETE FROM t WHERE NOT n IS NULL ;
            INSERT t SELECT * FROM t ; ROLLBACK ; TRUNCATE t ;";
        let mut words: Vec<_> = script.split_whitespace().collect();
        for [from, to] in swaps {
            *to.get_mut(&mut words) = *from.get(&words);
        }
        let _ = try_load(words.join(" "), Some("d"));
    }
}
