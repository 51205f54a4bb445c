//! Catches up with a live server, counts a table's rows, and restores that table beside itself.
//!
//! Run it with `cargo run --example follow_and_restore -- ARCHIVE mysql://user:password@host:port db.table`.

use std::error::Error;

use futures::TryStreamExt;
use rowback::arrow::util::pretty::pretty_format_batches;
use rowback::{FollowPolicy, Monitor, Options, RestoreOptions, Rowback, ServerOptions, SessionOptions};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [archive, url, table] = &arguments[..] else {
        return Err("give an archive, a server's URL and a table".into());
    };
    let (rowback, server) = (Rowback::open(Options::new(archive)).await?, ServerOptions::new(url));

    // Without `once` it runs until the monitor stops it, usually in a task of its own.
    let mut policy = FollowPolicy::default();
    policy.once = true;
    rowback.follow(&server, policy, &Monitor::default()).await?;

    let mut session = rowback.session(SessionOptions::default()).await?;
    let rows = session.query(&format!("SELECT COUNT(*) FROM {table}")).await?.into_arrow();
    println!("{}", pretty_format_batches(&rows.try_collect::<Vec<_>>().await?)?);

    let mut options = RestoreOptions::new(server);
    (options.tables, options.renames) = (vec![table.clone()], vec![format!("{table}={table}_restored")]);
    for table in rowback.restore(options).await?.run(|_| {}).await?.tables {
        println!("restored {} rows into {}", table.rows, table.name);
    }
    Ok(())
}
