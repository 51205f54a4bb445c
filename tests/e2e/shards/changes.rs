//! DDL across shards. After every transaction, a server that applies the global log has what the archive has.

use anyhow::Result;
use rowback_tests::{Archive, Flavor, Follower, Install, Run, Server};

use super::{
    assert_history_is_the_log, catch_up, ddl, follow, follow_once, on_each, sorted, start, start_reader, union,
};

/// Runs each statement on one shard after the other, with writes to all of them in between.
fn roll(shards: &[Server], statements: &[&str], write: &str) -> Result<()> {
    for statement in statements {
        for (number, shard) in shards.iter().enumerate() {
            shard.run(statement.replace('#', &number.to_string()))?;
            on_each(shards, write)?;
        }
    }
    Ok(())
}

#[test]
fn a_rolling_change_is_logged_once_where_all_rows_fit() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(
        &shards,
        "CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY, v INT, w VARCHAR(20), old INT DEFAULT 4);
        INSERT INTO d.t (id, v, w) VALUES (#00, 1, 'é'), (#01, NULL, 'a rather long one')",
    )?;
    follow_once(&archive, &shards, &[])?;
    let write = "INSERT INTO d.t (id, v) SELECT MAX(id) + 1, 5 FROM d.t; UPDATE d.t SET v = v + 1 WHERE id = #00";
    let rolled = [
        "ALTER TABLE d.t ADD e ENUM('x', 'y') NOT NULL DEFAULT 'y' AFTER id, ADD j JSON",
        "ALTER TABLE d.t MODIFY v BIGINT",
        "ALTER TABLE d.t DROP old",
        "ALTER TABLE d.t CHANGE w name VARCHAR(20)",
        "CREATE INDEX by_v ON d.t (v)",
    ];
    roll(&shards, &rolled, write)?;
    // Each shard makes its own rows fit first.
    let stricter = "ALTER TABLE d.t MODIFY v BIGINT NOT NULL, MODIFY name VARCHAR(5)";
    roll(&shards, &[&format!("UPDATE d.t SET v = IFNULL(v, 0), name = LEFT(name, 5); {stricter}")], write)?;
    // One shard is two steps ahead.
    let steps = ["ALTER TABLE d.t ADD p DECIMAL(5,2) DEFAULT 1.5", "ALTER TABLE d.t DROP j"];
    roll(&shards, &[&steps.join(";")], write)?;
    follow_once(&archive, &shards, &[])?;
    assert_eq!(ddl(&archive)?, [&rolled[..], &[stricter], &steps].concat());

    // What the shards fill in differs, and one of them changes by way of a copy.
    roll(&shards, &["ALTER TABLE d.t ADD at TIMESTAMP(6) NOT NULL DEFAULT CURRENT_TIMESTAMP(6)"], write)?;
    shards[0].run("USE d; CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho ADD g INT DEFAULT 3;
        INSERT INTO _t_gho (id, e, v, name, p, at) SELECT * FROM t; RENAME TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del")?;
    on_each(&shards, write)?;
    shards[1].run("ALTER TABLE d.t ADD g INT DEFAULT 3")?;
    roll(&shards, &["ALTER TABLE d.t ADD u INT, ADD UNIQUE (u)"], write)?;
    follow_once(&archive, &shards, &[])?;
    let query = "SET time_zone = '+00:00'; SELECT * FROM d.t";
    assert_eq!(sorted(&archive.text(query)?).join("\n"), union(&shards, query)?);
    assert!(!ddl(&archive)?.concat().contains("_gho"));
    assert!(assert_history_is_the_log(&archive, &start_reader()?)? > 80);
    Ok(())
}

/// Each has its table's columns, a row that fits only before the ALTER, that, and a row that fits only after it.
const AWKWARD: [[&str; 4]; 12] = [
    ["v INT", "-5", "MODIFY v INT UNSIGNED", "4000000000"],
    ["v VARCHAR(10)", "'n/a'", "MODIFY v INT", "-2000000000"],
    ["v INT", "7", "MODIFY v VARCHAR(20)", "'seven'"],
    ["v TEXT", "''", "MODIFY v JSON", "'[1]'"],
    ["v ENUM('x', 'y')", "'y'", "MODIFY v ENUM('x', 'z')", "'z'"],
    ["v DECIMAL(6,3)", "1.234", "MODIFY v DECIMAL(8,1)", "1234567.8"],
    ["v DATETIME", "'2027-01-02 03:04:05'", "MODIFY v DATE", "'2027-01-02'"],
    ["v VARCHAR(9) CHARSET latin1", "'neuf é 99'", "MODIFY v VARCHAR(5) CHARSET utf8mb4", "'日本'"],
    [
        "v CHAR(2) COLLATE utf8mb4_bin UNIQUE",
        "ELT(1 + #, 'k', 'K')",
        "MODIFY v CHAR(2) COLLATE utf8mb4_general_ci",
        "#",
    ],
    ["v INT, CONSTRAINT k CHECK (v < 10)", "-1", "DROP CHECK k, ADD CONSTRAINT k CHECK (v BETWEEN 0 AND 99)", "50"],
    ["v INT, CONSTRAINT m CHECK (v > 0) NOT ENFORCED", "-1", "ALTER CHECK m ENFORCED", "1"],
    ["v INT, UNIQUE u (v), w INT", "#", "DROP KEY u, ADD UNIQUE (w)", "5"],
];

#[test]
fn a_change_that_is_neither_wider_nor_narrower_has_room_for_both() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(&shards, "CREATE DATABASE d")?;
    follow_once(&archive, &shards, &[])?;
    let mut scripts = [const { String::new() }; 3];
    for (number, [columns, before, change, after]) in AWKWARD.into_iter().enumerate() {
        let (table, insert) = (format!("d.t{number}"), format!("INSERT INTO d.t{number} (id, v) VALUES"));
        scripts[0] += &format!("CREATE TABLE {table} (id INT PRIMARY KEY, {columns}); {insert} (#1, {before});");
        scripts[1] += &format!("DELETE FROM {table}; ALTER TABLE {table} {change}; {insert} (#2, {after});");
        scripts[2] += &format!("UPDATE {table} SET id = id + 100;");
    }
    // The server's own key, and a constraint's name that two unions would have.
    scripts[0] += "SET sql_generate_invisible_primary_key = 1; CREATE TABLE d.own (v INT) AUTO_INCREMENT = #01;
        INSERT INTO d.own VALUES (#); CREATE TABLE d.named (id INT PRIMARY KEY, CONSTRAINT n CHECK (id > 0)); INSERT INTO d.named VALUES (#1)";
    let replica = archive.seed_replica(&Install::of(Flavor::Mysql84)?, &[])?;
    on_each(&shards, &scripts[0])?;
    roll(&shards, &[&scripts[1]], &scripts[2])?;
    shards[0].run("RENAME TABLE d.named TO d.other")?;
    follow_once(&archive, &shards, &[])?;
    let rows = String::from_iter((0..AWKWARD.len()).map(|number| format!("SELECT {number}, t.* FROM d.t{number} t;")))
        + "SELECT * FROM d.own";
    let (served, truth) = (archive.serve(&[])?, union(&shards, &rows)?);
    assert_eq!(sorted(&archive.text(&rows)?).join("\n"), truth);
    replica.replicate_served(&served, None)?;
    replica.replicates_until("it has the last table", || {
        Ok(replica.run("SELECT * FROM d.other").is_ok_and(|it| it.text() == "1"))
    })?;
    assert_eq!(sorted(&replica.run(&rows)?.text()).join("\n"), truth);
    Ok(())
}

#[test]
fn tables_come_and_go_once_if_all_shards_agree_and_else_row_by_row() -> Result<()> {
    let (shards, archive) = (start(2)?, Archive::new()?);
    on_each(
        &shards,
        "CREATE DATABASE d; CREATE TABLE d.pulse (id INT PRIMARY KEY, n INT); INSERT INTO d.pulse VALUES (#, 0)",
    )?;
    let mut follower = Follower::start(&mut follow(&archive, &shards, &[])?)?;
    let pulse = "UPDATE d.pulse SET n = n + 1";
    catch_up(&mut follower, &archive, &shards, "SELECT * FROM d.pulse")?;
    let fill = |table: &str| format!("INSERT INTO {table} VALUES (#0), (#1), (#5)");
    let agreed = [
        "CREATE DATABASE e",
        &format!("CREATE TABLE e.t (id INT PRIMARY KEY); {}", fill("e.t")),
        "CREATE TABLE e.u (id INT PRIMARY KEY); INSERT INTO e.u VALUES (#7)",
        "CREATE VIEW e.v AS SELECT id FROM e.t",
        "CREATE TRIGGER e.g BEFORE INSERT ON e.u FOR EACH ROW SET NEW.id = NEW.id + 100",
        "RENAME TABLE e.t TO e.x, e.u TO e.t, e.x TO e.u",
        "TRUNCATE e.u",
        &fill("e.u"),
        "DROP TABLE e.t",
        "DROP DATABASE e",
    ];
    roll(&shards, &agreed, pulse)?;
    catch_up(&mut follower, &archive, &shards, "SELECT * FROM d.pulse")?;
    let verbs =
        Vec::from_iter(ddl(&archive)?.iter().map(|sql| Vec::from_iter(sql.split([' ', '=']).take(2)).join(" ")));
    let expected = "CREATE DATABASE, CREATE TABLE, CREATE TABLE, CREATE ALGORITHM, CREATE DEFINER, RENAME TABLE, TRUNCATE TABLE, DROP TABLE, DROP DATABASE";
    assert_eq!(verbs.join(", "), expected);
    assert_eq!(archive.text("SHOW RECYCLEBIN")?.lines().count(), 3);

    let partitioned = "CREATE TABLE d.p (id INT PRIMARY KEY) PARTITION BY RANGE (id)
        (PARTITION low VALUES LESS THAN (#3), PARTITION high VALUES LESS THAN MAXVALUE)";
    roll(&shards, &[&format!("{partitioned}; {}", fill("d.p")), "ALTER TABLE d.p DROP PARTITION low"], pulse)?;
    for table in ["d.dropped", "d.emptied", "d.renamed"] {
        on_each(&shards, &format!("CREATE TABLE {table} (id INT PRIMARY KEY); {}", fill(table)))?;
    }
    shards[0].run(
        "DROP TABLE d.dropped; TRUNCATE d.emptied; INSERT INTO d.emptied VALUES (9); RENAME TABLE d.renamed TO d.other",
    )?;
    shards[0].run("INSERT INTO d.other VALUES (8)")?;
    // One shard after the other makes a table anew, with other columns.
    let remade = [
        "CREATE TABLE d.r (id INT PRIMARY KEY, x INT)",
        "DROP TABLE d.r; CREATE TABLE d.r (y TEXT, id INT PRIMARY KEY)",
    ];
    roll(
        &shards,
        &remade.map(|create| format!("{create}; INSERT INTO d.r VALUES (#1, #2)")).each_ref().map(String::as_str),
        pulse,
    )?;
    catch_up(&mut follower, &archive, &shards, "SELECT * FROM d.r")?;
    catch_up(&mut follower, &archive, &shards, "SELECT * FROM d.emptied; SELECT * FROM d.p")?;
    catch_up(&mut follower, &archive, &shards[..1], "SELECT * FROM d.other")?;
    catch_up(&mut follower, &archive, &shards[1..], "SELECT * FROM d.dropped; SELECT * FROM d.renamed")?;
    follower.stop()?;
    assert!(assert_history_is_the_log(&archive, &start_reader()?)? > 70);
    Ok(())
}

#[test]
fn routes_join_tables_and_shards_come_and_go() -> Result<()> {
    let (shards, archive) = (start(3)?, Archive::new()?);
    let schema = "CREATE DATABASE shop_#; USE shop_#; CREATE TABLE users (id INT PRIMARY KEY, name TEXT, tags SET('a', 'b'));
        CREATE TABLE orders_0 (id INT PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE);
        CREATE TABLE orders_1 (id INT PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES users (id) ON DELETE CASCADE);
        INSERT INTO users VALUES (#1, 'ann', 'b'), (#2, 'bob', ''); INSERT INTO orders_0 VALUES (#0, #1), (#2, #2); INSERT INTO orders_1 VALUES (#1, #2)";
    on_each(&shards, schema)?;
    follow_once(&archive, &shards[..2], &["--route", "shop_*.orders_*=shop.orders", "--route", "shop_*.*=shop.*"])?;
    let alters =
        ["ALTER TABLE shop_#.orders_0 ADD total INT DEFAULT 7", "ALTER TABLE shop_#.orders_1 ADD total INT DEFAULT 7"];
    roll(&shards, &alters, "UPDATE shop_#.orders_1 SET id = id + 100")?;
    on_each(&shards, "DELETE FROM shop_#.users WHERE id = #1")?;
    follow_once(&archive, &shards, &[])?;
    let orders = "SELECT * FROM shop_#.orders_0; SELECT * FROM shop_#.orders_1";
    let merged = || Ok::<_, anyhow::Error>(sorted(&archive.text("SELECT * FROM shop.orders")?).join("\n"));
    assert_eq!(merged()?, union(&shards, orders)?);
    assert_eq!(ddl(&archive)?, ["ALTER TABLE `shop`.`orders` ADD COLUMN `total` int DEFAULT '7' AFTER `user`"]);
    assert_eq!(archive.text("SHOW DATABASES LIKE 'shop%'")?, "shop");

    let refusal = |shards: &[Server], flags: &[&str]| {
        Ok::<_, anyhow::Error>(follow(&archive, shards, flags)?.arg("--once").outcome()?.stderr)
    };
    assert!(refusal(&shards[..2], &[])?.contains("--remove-shard c"));
    assert!(refusal(&shards, &["--route", "shop_*.*=store.*"])?.contains("which is merged as shop."));
    follow_once(&archive, &shards[..2], &["--remove-shard", "c"])?;
    assert_eq!(merged()?, union(&shards[..2], orders)?);
    archive.command("status")?.arg("--check").succeed()?;
    shards[2].run("INSERT INTO shop_2.orders_0 VALUES (29, 22, 1)")?;
    follow_once(&archive, &shards, &[])?;
    assert_eq!(merged()?, union(&shards, orders)?);
    assert!(assert_history_is_the_log(&archive, &start_reader()?)? > 15);
    Ok(())
}
