//! Who gets in, and what they can reach.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use mysql_async::{Conn, SslOpts};
use rowback_tests::{Archive, Minio, Run, Served, Server};

use super::{CLERK, connect, demo, expect, expect_refusals, log_in, options, refusal, serve_as, text};

#[tokio::test]
async fn there_is_always_a_password_and_tls_can_be_required() -> Result<()> {
    let archive = demo()?;
    archive
        .command("serve")?
        .args(["--mysql=0"])
        .env("ROWBACK_PASSWORD", "")
        .outcome()?
        .ends(2, &["password", "empty"])?;
    let served = Served::start(archive.command("serve")?.arg("--require-tls").env_remove("ROWBACK_PASSWORD"))?;
    let (file, certificate) = (served.file("password")?, served.file("certificate")?);
    for private in [file.clone(), certificate.replace("certificate.pem", "key.pem")] {
        ensure!(fs::metadata(private)?.permissions().mode() & 0o077 == 0);
    }
    let password = fs::read_to_string(file)?.trim().to_owned();
    ensure!(password.len() >= 32 && !served.log().contains(&password));
    let tls = SslOpts::default().with_root_certs(vec![fs::read(certificate)?.into()]);
    let with = |user: &str, password: &str| {
        Ok::<_, anyhow::Error>(options(&served.url())?.user(Some(user)).pass(Some(password)))
    };
    ensure!(refusal(Conn::new(with("rowback", &password)?).await)?.0 == 3159);
    for (user, password) in [("rowback", "wrong"), ("rowback", ""), ("root", &password), ("root", "no such user")] {
        ensure!(refusal(Conn::new(with(user, password)?.ssl_opts(tls.clone())).await)?.0 == 1045, "{user}");
    }
    expect(&mut Conn::new(with("rowback", &password)?.ssl_opts(tls)).await?, &[("SELECT 1", "1")]).await
}

#[tokio::test]
async fn nothing_writes_or_reaches_a_file_or_a_url() -> Result<()> {
    let (archive, listener) = (demo()?, TcpListener::bind("127.0.0.1:0")?);
    let (address, mut serve) = (listener.local_addr()?, archive.command("serve")?);
    // The listener is also the endpoint of any bucket.
    serve.envs(Minio::bucket_at(address.port()).environment).env("NO_PROXY", "127.0.0.1");
    let served = Served::start(serve.arg("--query-timeout=30s").env("ROWBACK_PASSWORD", Served::PASSWORD))?;
    let (objects, file) = (archive.objects()?, archive.path().with_file_name("users.toml"));
    let mut connection = connect(&format!("{}/shop", served.url())).await?;
    let writes = "INSERT INTO orders VALUES ();UPDATE orders SET total = 0;DELETE FROM orders;DROP TABLE orders;TRUNCATE orders;\
        CREATE TEMPORARY TABLE t (a INT);ALTER TABLE orders ADD a INT;LOCK TABLES orders WRITE;SET GLOBAL read_only = 0;\
        GRANT ALL ON *.* TO a;CALL p();/*!50000 DELETE FROM orders */;SHUTDOWN";
    expect_refusals(&mut connection, &Vec::from_iter(writes.split(';').map(|sql| (sql, 1290)))).await?;
    let path = file.display();
    for sql in [
        format!("SELECT 1 INTO OUTFILE '{path}'"),
        format!("SELECT LOAD_FILE('{}')", archive.path().display()),
        format!("LOAD DATA LOCAL INFILE '{path}' INTO TABLE orders"),
        format!("COPY orders TO '{path}'"),
        format!("SELECT * FROM '{}'", archive.path().join("tiles").display()),
        format!("SELECT * FROM read_parquet('{}')", archive.path().join("tiles").display()),
        "WITH a AS (SELECT 1) DELETE FROM orders".into(),
    ] {
        refusal(text(&mut connection, &sql).await)?;
    }
    listener.set_nonblocking(true)?;
    for url in ["http", "s3"].map(|scheme| format!("{scheme}://{address}/t.parquet")) {
        for sql in [
            format!("SELECT * FROM '{url}'"),
            format!("SELECT * FROM `{url}`"),
            format!("SELECT * FROM read_parquet('{url}')"),
            format!("CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{url}'"),
            format!("COPY orders TO '{url}'"),
        ] {
            refusal(text(&mut connection, &sql).await)?;
            ensure!(listener.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock), "{sql} connected");
        }
    }
    ensure!(archive.objects()? == objects && !file.exists());
    Ok(())
}

#[tokio::test]
async fn a_user_learns_nothing_of_the_databases_that_it_is_denied() -> Result<()> {
    let (server, archive) = (Server::start()?, Archive::new()?);
    server.run(
        "CREATE DATABASE shop; CREATE DATABASE secret; USE secret;
         CREATE TABLE plans (id INT PRIMARY KEY); INSERT INTO plans VALUES (1); CREATE TABLE doomed LIKE plans;
         CREATE TABLE shop.leaving LIKE plans; CREATE TABLE arriving LIKE plans; CREATE TABLE shop.own LIKE plans;
         CREATE VIEW shop.window_on AS SELECT * FROM secret.plans; CREATE PROCEDURE p() SELECT 1;
         CREATE TRIGGER t BEFORE INSERT ON plans FOR EACH ROW SET @a = 1",
    )?;
    archive.snapshot(&server)?;
    server
        .run("USE secret; DROP TABLE doomed; RENAME TABLE shop.leaving TO secret.left_it, arriving TO shop.arrived")?;
    archive.follow_once(&server.url(), &[])?.success()?;
    let served = serve_as(&archive, CLERK, &[])?;
    let (mut clerk, mut owner) = (log_in(&served, "clerk", "clerical").await?, connect(&served.url()).await?);
    let at_login = options(&served.url())?.user(Some("clerk")).pass(Some("clerical")).db_name(Some("secret"));
    ensure!(refusal(Conn::new(at_login).await)?.0 == 1044);
    let denied = [
        ("USE secret", 1044),
        ("USE nothing", 1044),
        ("SHOW TABLES FROM secret", 1044),
        ("SHOW TRIGGERS FROM secret", 1044),
        ("SHOW CREATE DATABASE secret", 1044),
        ("SHOW CREATE TRIGGER secret.t", 1044),
        ("SHOW CREATE PROCEDURE secret.p", 1142),
        ("SHOW CREATE TABLE secret.plans", 1142),
        ("DESCRIBE secret.plans", 1142),
        ("SELECT * FROM secret.nothing", 1142),
        ("SELECT (SELECT id FROM secret.plans)", 1142),
        ("EXPLAIN SELECT * FROM secret.plans FOR SYSTEM_TIME ALL", 1142),
        ("SELECT * FROM shop.window_on", 1142),
        ("SELECT * FROM shop.arrived FOR SYSTEM_TIME ALL", 1142),
        ("SELECT * FROM shop.leaving FOR SYSTEM_TIME ALL", 1142),
        ("SELECT * FROM diff('secret.plans', 'latest', 'latest')", 1142),
        ("SELECT * FROM changes('secret.plans', 'latest', 'latest')", 1142),
        ("SELECT * FROM rowback.statements", 1142),
        ("SELECT * FROM rowback.files", 1142),
        ("SELECT * FROM rowback.coverage", 1142),
        ("SELECT * FROM rowback.syncpoints", 1142),
    ];
    expect_refusals(&mut clerk, &denied).await?;
    expect(
        &mut clerk,
        &[("SELECT COUNT(*) FROM shop.own FOR SYSTEM_TIME ALL", "0"), ("SELECT COUNT(*) FROM shop.arrived", "0")],
    )
    .await?;
    let tables =
        ["SCHEMATA", "TABLES", "COLUMNS", "STATISTICS", "KEY_COLUMN_USAGE", "TRIGGERS", "ROUTINES", "PARTITIONS"];
    let listings = tables.map(|table| format!("SELECT * FROM information_schema.{table}"));
    for sql in
        listings.iter().map(String::as_str).chain(["SHOW DATABASES", "SHOW RECYCLEBIN", "SELECT * FROM shop.leaving"])
    {
        let told = |outcome: Result<String>| outcome.unwrap_or_else(|error| error.root_cause().to_string());
        let (seen, whole) = (told(text(&mut clerk, sql).await), told(text(&mut owner, sql).await));
        ensure!(!seen.contains("secret") && whole.contains("secret"), "{sql}\n{seen}\n{whole}");
    }
    Ok(())
}
