//! Under every collation that a server lists, texts are equal exactly when it says so, or the collation is refused.
//! Under those that queries take, texts are also in its order.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;

use anyhow::{Context, Result, bail, ensure};
use rand::prelude::*;
use rowback_formats::{Charset, Collation, Collator, Equality};
use rowback_tests::{Archive, Base, Flavor, History, Install, Run, Server, Settings};

/// The collations that docs/limits.md names as refused, by parts of their names.
const REFUSED: [&str; 8] =
    ["czech_cs", "thai_", "myanmar_", "_ja_", "_zh_", "gb18030_unicode", "da_0900_as_cs", "lt_0900_as_cs"];

/// Spellings that some collation takes for the same, or nearly.
const FAMILIES: [&str; 20] = [
    "a|A|á|Á|a\u{301}|ä|Ä|a\u{308}|å|a\u{30a}|\u{212b}|aa|Aa|aA|AA|ae|AE|æ|ą|ª|ａ",
    "a|â|a\u{302}|ậ|Ậ|a\u{323}\u{302}|a\u{302}\u{323}|ạ\u{302}|â\u{323}|ă|ắ",
    "c|C|č|c\u{30c}|ç|ch|Ch|cH|CH|c\0h|cs|Cs|ccs|cscs|CCS",
    "d|đ|ð|dz|Dz|ǳ|dž|Dž|ǆ|ǅ|dz\u{30c}|d\0ž|dzs|ddzs|dzsdzs",
    "i|I|ı|İ|i\u{307}|I\u{307}|í|ì|i\u{307}\u{300}|î|j|J|y|Y|ü|ij|ĳ",
    "l|L|ł|ll|Ll|lL|l\0l|l·|l\u{387}|ŀ|lj|LJ|ǉ|ly|lly|n|ñ|n\u{303}|nj|ǌ",
    "o|O|ö|Ö|o\u{308}|ő|ø|oe|OE|œ|õ|ơ|u|ü|ue|ű|v|w",
    "s|S|ß|ẞ|ss|SS|ſ|š|ş|ș|sz|ssz|þ|th",
    "е|Е|ё|Ё|е\u{308}|и|й|Й|и\u{306}|і|ї|і\u{308}|г|ґ|ѓ",
    "σ|ς|Σ|α|ά|Ά|α\u{301}|µ|μ",
    "ا|آ|ا\u{653}|أ|ي|ی|ك|ک|ﻻ|لا|\u{fdfa}|א|אַ",
    "เก|กเ|เ\0ก|เก่|ำ|\u{e4d}า|ເກ|ກເ",
    "ො|\u{dd9}\u{dcf}|ෝ|\u{dd9}\u{dcf}\u{dca}|\u{f77}|\u{fb2}\u{f71}\u{f80}|\u{fb2}\u{f81}|\u{f73}|\u{f71}\u{f72}",
    "か|カ|ｶ|が|か\u{3099}|ヵ|ー|ゝ",
    "한|\u{1112}\u{1161}\u{11ab}|하\u{11ab}|갂|갵|一|\u{2f00}|㈠|中|\u{f900}|\u{8c48}",
    "😀|😁|\u{fffd}|𝐚|𐐀|𐐨|\u{20000}|\u{10ffff}|\u{378}",
    "| |  |\u{a0}|\u{3000}|\t| \t|\0| \0|\0 | \u{301}",
    "|\0|\u{1}|\u{ad}|\u{200b}|\u{200d}|\u{301}|\u{308}|\u{34f}|\u{feff}",
    "1|¹|１|①|½|1⁄2|-|‐|_|\\|¥|[|{|~|`|@",
    "| ",
];
const WORDS: usize = 100;
const SPELLINGS_OF_A_WORD: usize = 6;

#[test]
fn texts_are_equal_and_in_order_exactly_when_the_server_says_so() -> Result<()> {
    for (number, install) in Install::selected()?.iter().enumerate() {
        let server = Server::start_with(install, &Settings::default())?;
        server.run("CREATE DATABASE d")?;
        let mut by_charset = BTreeMap::<_, Vec<_>>::new();
        for collation in collations(&server)? {
            let equality = Equality::new(&collation, family(&server));
            let is_listed = REFUSED.iter().any(|part| collation.name().contains(part));
            ensure!(equality.is_none() == is_listed, "{collation} is listed as refused: {is_listed}");
            let supported = by_charset.entry(collation.charset().name()).or_default();
            supported.extend(equality.map(|equality| (collation, equality)));
        }
        for supported in by_charset.values() {
            compare(&server, supported).with_context(|| install.version.clone())?;
        }
        if number == 0 {
            compare_orders(&server)?;
        }
    }
    Ok(())
}

/// Sorts the samples that [`compare`] has loaded, and counts the texts below some of theirs.
///
/// The server compares each text with the next. Its own sort is no oracle: with a NUL at the end of a text, those of
/// MariaDB and MySQL 5.7 contradict their comparisons.
fn compare_orders(server: &Server) -> Result<()> {
    let (archive, mut sorting) = (Archive::new()?, collations(server)?);
    sorting.retain(|collation| Collator::new(collation).is_some());
    ensure!(sorting.len() >= 12, "{sorting:?}");
    let table = |collation: &Collation| format!("d.{}_sample", collation.charset());
    let tables = sorting.iter().flat_map(|collation| ["--table".into(), table(collation)]);
    archive.command("snapshot")?.args(["--source", &server.url()]).args(tables).succeed()?;
    for collation in &sorting {
        let table = table(collation);
        let order = archive.text(&format!("SELECT id FROM {table} ORDER BY text COLLATE {collation}, id"))?;
        let listing = String::from_iter(order.lines().map(|id| format!("{id:0>4}")));
        let at = |place: &str| format!("CAST(SUBSTR('{listing}', 4 * ({place}) - 3, 4) AS SIGNED)");
        let misplaced = server.run(format!(
            "SELECT COUNT(*) FROM {table};
             SELECT HEX(a.text), HEX(b.text) FROM {table} place
             STRAIGHT_JOIN {table} a ON a.id = {} STRAIGHT_JOIN {table} b ON b.id = {}
             WHERE (STRCMP(a.text, b.text COLLATE {collation}), a.id) >= (0, b.id) LIMIT 5",
            at("place.id"),
            at("place.id + 1")
        ))?;
        ensure!(misplaced.text() == order.lines().count().to_string(), "under {collation}:\n{}", misplaced.text());
        let ranks = format!(
            "SELECT a.id, SUM(b.text < a.text COLLATE {collation}) FROM {table} a, {table} b WHERE a.id % 50 = 0
             GROUP BY a.id ORDER BY a.id"
        );
        ensure!(archive.text(&ranks)? == server.run(&ranks)?.text(), "WRONG ANSWER to {ranks}");
    }
    Ok(())
}

fn family(server: &Server) -> rowback_formats::Flavor {
    if server.flavor() == Flavor::Mariadb { rowback_formats::Flavor::MariaDb } else { rowback_formats::Flavor::MySql }
}

fn collations(server: &Server) -> Result<Vec<Collation>> {
    let column = if server.flavor() == Flavor::Mariadb { "full_collation_name" } else { "collation_name" };
    let names = server.run(format!("SELECT {column} FROM information_schema.collation_character_set_applicability"))?;
    names.text().lines().map(|name| Collation::named(name).context(name.to_owned())).collect()
}

/// Two ways to part a sample are the same if each has as many classes as both together. All the `collations` are of
/// one character set.
fn compare(server: &Server, collations: &[(Collation, Equality)]) -> Result<()> {
    let charset = collations[0].0.charset();
    let sample = load_sample(server, charset)?;
    let (mut script, mut expected) = (String::new(), Vec::new());
    for (collation, equality) in collations {
        let (mut classes, mut listing) = (HashMap::new(), String::new());
        for stored in &sample {
            let (mut key, count) = (Vec::new(), classes.len());
            equality.write_key(stored, &mut key);
            write!(listing, "{:04}", classes.entry(key).or_insert(count))?;
        }
        let text = format!("text COLLATE `{collation}`");
        let class = format!("SUBSTR(_binary'{listing}', 4 * id - 3, 4)");
        writeln!(script, "SELECT COUNT(DISTINCT {text}), COUNT(DISTINCT {class}, {text}) FROM d.{charset}_sample;")?;
        expected.push((collation, format!("{0}\t{0}", classes.len()), listing));
    }
    let counts = server.run(script)?.text();
    ensure!(counts.lines().count() == expected.len());
    for (counts, (collation, ours, listing)) in counts.lines().zip(expected) {
        if counts != ours {
            let pairs = server.run(format!(
                "SET @classes = _binary'{listing}';
                 SELECT HEX(a.text), HEX(b.text), a.text = b.text COLLATE `{collation}` AS equal
                 FROM d.{charset}_sample a JOIN d.{charset}_sample b ON a.id < b.id
                 WHERE (a.text = b.text COLLATE `{collation}`)
                   <> (SUBSTR(@classes, 4 * a.id - 3, 4) = SUBSTR(@classes, 4 * b.id - 3, 4))
                 ORDER BY LENGTH(a.text) + LENGTH(b.text) LIMIT 5"
            ))?;
            bail!("under {collation} the server counts {counts} classes for our {ours}, and has:\n{}", pairs.text());
        }
    }
    Ok(())
}

/// Fills a table with what the character set makes of awkward texts and bytes, and gives their stored forms.
fn load_sample(server: &Server, charset: Charset) -> Result<Vec<Vec<u8>>> {
    let mut random = StdRng::seed_from_u64(1);
    let families = FAMILIES.map(|family| family.split('|').collect::<Vec<_>>());
    let mut texts: Vec<String> = families.iter().flatten().map(|text| (*text).to_owned()).collect();
    for _ in 0..WORDS {
        let word: Vec<_> = (0..random.random_range(2..=3)).filter_map(|_| families.choose(&mut random)).collect();
        for _ in 0..SPELLINGS_OF_A_WORD {
            texts.push(word.iter().filter_map(|family| family.choose(&mut random).copied()).collect());
        }
    }
    let hex = |text: &String| text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    let mut values: Vec<_> = texts.iter().map(|text| format!("(_utf8mb4 X'{}')", hex(text))).collect();
    match charset {
        Charset::Ucs2 => values.extend(["(0xd800)", "(0xd801)", "(0xd801dc00)", "(0xd801dc28)"].map(String::from)),
        Charset::Ascii | Charset::Utf8mb3 | Charset::Utf8mb4 | Charset::Utf16 | Charset::Utf16le | Charset::Utf32 => {}
        _ => {
            let starts = ["", "81", "82", "a3", "a7"];
            values.extend(starts.iter().flat_map(|start| (0..=255).map(move |byte| format!("(0x{start}{byte:02x})"))));
        }
    }
    let rows = server.run(format!(
        "SET sql_mode = '', sql_log_bin = 0;
         CREATE TABLE d.{charset}_sample (id INT AUTO_INCREMENT KEY, text VARCHAR(20) CHARSET {charset}) ENGINE MyISAM;
         INSERT INTO d.{charset}_sample (text) VALUES {};
         SELECT CONCAT('x', HEX(text)) FROM d.{charset}_sample ORDER BY id",
        values.join(",")
    ))?;
    let stored = |row: &str| {
        let bytes = (1..row.len()).step_by(2).map(|at| u8::from_str_radix(&row[at..at + 2], 16));
        Ok(charset.to_stored(&bytes.collect::<Result<Vec<_>, _>>()?).into_owned())
    };
    rows.text().lines().map(stored).collect()
}

/// A key's type, a parent's value, a child's that is equal, and a near one that is not.
fn cascading_keys(flavor: Flavor) -> Vec<[&'static str; 4]> {
    let mut keys = vec![
        ["VARCHAR(8) COLLATE latin1_german2_ci", "Müße", "MUESSE ", "Musse"],
        ["CHAR(8) COLLATE cp1251_general_ci", "Юг", "юГ", "Юк"],
        ["VARCHAR(8) COLLATE gbk_chinese_ci", "中a", "中A ", "文a"],
        ["VARCHAR(8) COLLATE sjis_bin", "表a", "表a ", "表A"],
        ["VARCHAR(8) COLLATE utf16_unicode_520_ci", "𐐀é", "𐐨E", "𐐁é"],
        ["VARCHAR(8) COLLATE utf8mb4_czech_ci", "chá", "CHA", "cHa"],
    ];
    if flavor == Flavor::Mariadb {
        keys.push(["VARCHAR(8) COLLATE utf8mb4_uca1400_ai_ci", "йß", "И\u{306}ss ", "иß"]);
        keys.push(["VARCHAR(8) COLLATE utf8mb4_uca1400_nopad_as_ci", "é", "E\u{301}", "e"]);
    } else if flavor.is_modern_mysql() {
        keys.push(["VARCHAR(8) COLLATE utf8mb4_0900_as_cs", "é", "e\u{301}", "É"]);
        keys.push(["CHAR(8) COLLATE utf8mb4_hu_0900_ai_ci", "ccs", "CSCS", "cs"]);
    }
    keys
}

fn create_family(number: usize, [key, parent, equal, other]: [&str; 4]) -> String {
    format!(
        "CREATE TABLE d.parent{number} (id INT PRIMARY KEY, code {key}, UNIQUE (code));
         CREATE TABLE d.child{number} (id INT PRIMARY KEY, code {key},
           FOREIGN KEY (code) REFERENCES d.parent{number} (code) ON DELETE CASCADE ON UPDATE CASCADE);
         INSERT INTO d.parent{number} VALUES (1, '{parent}'), (2, '{other}');
         INSERT INTO d.child{number} VALUES (1, '{parent}'), (2, '{equal}'), (3, '{other}');"
    )
}

fn assert_exact(history: History<'_>) -> Result<()> {
    let recording = history.finish()?;
    let refusals = recording.archive(Base::Dump)?.compare(recording.moments_from(Base::Dump), 0)?;
    ensure!(refusals.is_empty(), "{refusals:?}");
    Ok(())
}

#[test]
fn cascades_follow_the_keys_collation() -> Result<()> {
    for install in Install::selected()? {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        let keys = cascading_keys(install.flavor);
        let for_each_key = |statement: &dyn Fn(usize) -> String| (0..keys.len()).map(statement).collect::<String>();
        server.run(format!("CREATE DATABASE d; {}", for_each_key(&|number| create_family(number, keys[number]))))?;
        server.rotate()?;
        history.take_base()?;
        history.play(&for_each_key(&|number| format!("UPDATE d.parent{number} SET code = 'x' WHERE id = 1;")))?;
        history.play(&for_each_key(&|number| format!("DELETE FROM d.parent{number} WHERE id = 2;")))?;
        assert_exact(history).with_context(|| install.version.clone())?;
    }
    Ok(())
}

#[test]
fn without_padding_a_cascade_goes_by_the_parents_type() -> Result<()> {
    for install in Install::selected()? {
        let collations: &[&str] = match install.flavor {
            Flavor::Mysql57 => continue,
            Flavor::Mariadb => &["latin1_swedish_nopad_ci", "utf8mb4_general_nopad_ci", "utf16_nopad_bin"],
            _ => &["utf8mb4_0900_ai_ci"],
        };
        let shapes = [
            ("CHAR(3)", "VARCHAR(12)", "DYNAMIC"),
            ("CHAR(3)", "CHAR(4)", "DYNAMIC"),
            ("VARCHAR(12)", "VARCHAR(12)", "DYNAMIC"),
            ("VARCHAR(12)", "CHAR(3)", "DYNAMIC"),
            ("VARCHAR(12)", "CHAR(3)", "REDUNDANT"),
        ];
        let rows = "(1, 'a'), (2, 'a '), (3, 'a  '), (4, 'abc'), (5, 'é'), (6, 'é '), (7, 'é  '),
            (8, RPAD('a', 12, ' ')), (9, 'a     ')";
        let mut tables = String::from("CREATE DATABASE d; USE d; SET foreign_key_checks = 0;");
        let keys = collations.iter().flat_map(|collation| shapes.map(|shape| (collation, shape)));
        for (number, (collation, (parent, child, format))) in keys.enumerate() {
            write!(
                tables,
                "CREATE TABLE parent{number} (id INT PRIMARY KEY, code {parent} COLLATE {collation} UNIQUE);
                 CREATE TABLE child{number} (id INT PRIMARY KEY, code {child} COLLATE {collation},
                   FOREIGN KEY (code) REFERENCES parent{number} (code) ON DELETE CASCADE) ROW_FORMAT = {format};
                 INSERT IGNORE INTO parent{number} VALUES {rows};
                 INSERT IGNORE INTO child{number} VALUES {rows}, (10, 'ABC');"
            )?;
        }
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        server.run(tables + "FLUSH BINARY LOGS")?;
        history.take_base()?;
        for id in 1..=9 {
            let delete = |number| format!("DELETE FROM d.parent{number} WHERE id = {id};");
            history.play(&(0..collations.len() * shapes.len()).map(delete).collect::<String>())?;
        }
        assert_exact(history).with_context(|| install.version.clone())?;
    }
    Ok(())
}

#[test]
fn a_respelled_char_that_mariadb_may_pad_otherwise_is_refused() -> Result<()> {
    for install in Install::selected()?.iter().filter(|install| install.flavor == Flavor::Mariadb) {
        let server = Server::start_with(install, &Settings::default())?;
        let mut history = History::of(&server)?;
        let tables = create_family(0, ["CHAR(8) COLLATE utf8mb4_unicode_nopad_ci", "ß", "ss", "b"]);
        server.run(format!("CREATE DATABASE d; SET foreign_key_checks = 0; {tables} FLUSH BINARY LOGS"))?;
        history.take_base()?;
        let before = history.play("DELETE FROM d.parent0 WHERE id = 2")?;
        history.play("DELETE FROM d.parent0 WHERE id = 1")?;
        let archive = history.finish()?.archive(Base::Dump)?;
        ensure!(archive.compare(&[before], 0)?.is_empty());
        archive.sql("SELECT * FROM d.child0")?.ends(Archive::REFUSED, &["d.child0", "cascade"])?;
    }
    Ok(())
}
