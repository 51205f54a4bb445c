//! What lasts from one statement to the next.

use std::time::Duration;

use anyhow::{Result, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{ChangeUserOpts, Conn};
use rowback_tests::{Archive, Server};

use super::{
    BEFORE_THE_ACCIDENT, CANCELLED, connect, demo, expect, expect_refusals, log_in, refusal, serve_users, text,
};

/// Waits until a query gives this.
pub(super) async fn until(connection: &mut Conn, sql: &str, expected: &str) -> Result<()> {
    let polling = async {
        while text(connection, sql).await? != expected {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Ok(())
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await?
}

#[tokio::test]
async fn a_transaction_sees_one_point_while_others_see_what_is_followed() -> Result<()> {
    const COUNT: &str = "SELECT COUNT(*) FROM d.t";
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY AUTO_INCREMENT)")?;
    let mut follower = archive.follow(&server.url(), &[])?;
    follower.catches_up(&archive, &server)?;
    let served = archive.serve(&[])?;
    let (mut reader, mut watcher) = (connect(&served.url()).await?, connect(&served.url()).await?);
    let openings = [
        (format!("BEGIN; {COUNT}; SAVEPOINT a; ROLLBACK TO a"), "COMMIT", true),
        ("START TRANSACTION WITH CONSISTENT SNAPSHOT".into(), "ROLLBACK", true),
        (format!("SET autocommit = 0; {COUNT}"), "SET autocommit = 1", true),
        ("LOCK TABLES d.t READ".into(), "UNLOCK TABLES", true),
        (format!("SET TRANSACTION ISOLATION LEVEL READ COMMITTED; BEGIN; {COUNT}"), "COMMIT", false),
    ];
    for (count, (opening, closing, holds)) in openings.iter().enumerate() {
        let (old, new) = (count.to_string(), (count + 1).to_string());
        reader.query_drop(opening).await?;
        server.run("INSERT INTO d.t VALUES ()")?;
        until(&mut watcher, COUNT, &new).await?;
        expect(&mut reader, &[(COUNT, if *holds { &old } else { &new }), (closing, ""), (COUNT, &new)]).await?;
    }
    ensure!(text(&mut watcher, "SHOW REPLICA STATUS").await?.contains(" Yes Yes "));
    Ok(())
}

#[tokio::test]
async fn settings_are_honoured_or_refused_and_a_reset_forgets_them() -> Result<()> {
    let archive = demo()?;
    let served = serve_users(&archive, &[])?;
    let mut connection = connect(&served.url()).await?;
    let present = text(&mut connection, CANCELLED).await?;
    let set_point = format!("/*!80000 SET rowback_as_of = '{BEFORE_THE_ACCIDENT}', @a = 1 + 1 */");
    let honoured = [
        (set_point.as_str(), ""),
        (CANCELLED, "1"),
        ("SELECT @A * 2, @@rowback_as_of, USER(), CURRENT_USER()", "4 binlog.000002:4999 rowback@localhost rowback@%"),
        ("SET sql_select_limit = 2, sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", ""),
        (r#"SELECT "id", '\' FROM shop.orders"#, r"1 \, 2 \"),
        ("SELECT id FROM shop.orders LIMIT 3", "1, 2, 3"),
    ];
    expect(&mut connection, &honoured).await?;
    let refused = [
        ("SET sql_mode = 'PIPES_AS_CONCAT'", 1235),
        ("SET div_precision_increment = 9", 1235),
        ("SET NAMES gbk", 1235),
        ("SET nonsense = 1", 1193),
        ("SET autocommit = 7", 1231),
        ("", 1065),
        ("SELEC 1", 1064),
        ("SELECT ?", 1064),
        ("USE nothing", 1049),
        ("SELECT * FROM orders", 1046),
        ("SELECT * FROM shop.nothing", 1146),
        ("SELECT id FROM shop.orders, shop.customers", 1052),
        ("SELECT (SELECT id FROM shop.orders)", 1242),
        ("SELECT 18446744073709551615 + 1", 1690),
        ("SELECT nothing", 1054),
    ];
    expect_refusals(&mut connection, &refused).await?;
    ensure!(text(&mut connection, "SHOW WARNINGS").await?.starts_with("Error 1054 unknown column"));

    ensure!(connection.reset().await?);
    expect(&mut connection, &[(CANCELLED, &present), ("SELECT @a", "NULL")]).await?;
    expect_refusals(&mut connection, &[("SELECT item FROM shop.orders GROUP BY status", 1055)]).await?;
    let at_point = CANCELLED.replace("orders", "orders AS OF POSITION ?");
    ensure!(connection.exec_first(at_point, (BEFORE_THE_ACCIDENT,)).await? == Some(1));
    let historian = ChangeUserOpts::new().with_user(Some("historian".into())).with_pass(Some("historical".into()));
    connection.change_user(historian).await?;
    expect(&mut connection, &[(CANCELLED, "1"), ("SET rowback_as_of = 'latest'", ""), (CANCELLED, &present)]).await?;

    let mut several = connection.query_iter("SELECT 1; SET @a = ';'; SELECT @a; -- end").await?;
    let results: [Vec<String>; 3] = [several.collect().await?, several.collect().await?, several.collect().await?];
    ensure!(results == [vec!["1"], vec![], vec![";"]] && several.is_empty(), "{results:?}");
    Ok(())
}

#[tokio::test]
async fn a_user_kills_its_own_queries_and_connections_and_no_others() -> Result<()> {
    const RUNNING: &str = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'SELECT SLEEP%'";
    let archive = demo()?;
    let served = serve_users(&archive, &[])?;
    let (mut victim, mut killer) = (connect(&served.url()).await?, connect(&served.url()).await?);
    let (id, mut clerk) = (victim.id(), log_in(&served, "clerk", "clerical").await?);
    let killing = async {
        until(&mut killer, RUNNING, "1").await?;
        expect(&mut clerk, &[(RUNNING, "0")]).await?;
        expect_refusals(&mut clerk, &[(&format!("KILL {id}"), 1095), ("KILL 9999", 1094)]).await?;
        text(&mut killer, &format!("KILL QUERY {id}")).await
    };
    let (slept, killed) = tokio::join!(text(&mut victim, "SELECT SLEEP(50) FROM shop.orders"), killing);
    ensure!(killed.is_ok() && refusal(slept)?.0 == 1317, "{killed:?}");
    expect(&mut victim, &[("SELECT CONNECTION_ID()", &id.to_string())]).await?;
    killer.query_drop(format!("KILL {id}")).await?;
    ensure!(victim.ping().await.is_err());
    Ok(())
}
