//! `rowback demo`: the program's own commands, run on a dump and a binlog that a real MySQL wrote.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use clap::{Args, Parser};
use rowback::{Error, Format, Result, SessionOptions};

use crate::arguments::{Arguments, Global};
use crate::examples;
use crate::terminal::say;

const FILES: [(&str, &[u8]); 2] = [
    ("shop.sql", include_bytes!("../../demo/shop.sql")),
    ("binlog.000002", include_bytes!("../../demo/binlog.000002")),
];

const EXAMPLES: &str = "\
rowback demo
# Keep the archive, to explore it
rowback demo --archive demo-archive";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Demo {}

impl Demo {
    pub(crate) async fn run(self, global: &Global) -> Result<()> {
        let unwritable = |error| Error::Failed(format!("cannot write the demo's files: {error}"));
        let scratch = tempfile::tempdir().map_err(unwritable)?;
        for (name, bytes) in FILES {
            fs::write(scratch.path().join(name), bytes).map_err(unwritable)?;
        }
        let kept = global.archive.as_deref().filter(|archive| is_new(archive));
        let mut global = global.clone();
        if kept.is_none() {
            global.archive = Some(scratch.path().join("archive").to_string_lossy().into_owned());
            global.cache_dir = Some(scratch.path().join("cache"));
        }

        Stage { global, files: scratch.path() }.play().await?;
        match kept {
            Some(archive) => {
                tell(&format!("The archive is kept. Explore it with: rowback sql --archive {}", quote(archive)))
            }
            None => tell("To keep the archive and explore it, name a new folder: rowback demo --archive demo-archive"),
        }
    }
}

/// The demo's shop must never get into an archive of real data.
fn is_new(archive: &str) -> bool {
    !archive.contains("://")
        && fs::read_dir(archive).map_or_else(|_| !Path::new(archive).exists(), |mut entries| entries.next().is_none())
}

struct Stage<'a> {
    global: Global,
    files: &'a Path,
}

impl Stage<'_> {
    async fn play(&self) -> Result<()> {
        tell("A small shop runs on MySQL. We have a dump of it, and the binlog that came after.")?;
        self.perform(&["ingest", FILES[0].0, FILES[1].0]).await?;

        tell("Something is wrong with the orders.")?;
        let by_status = |clause: &str| {
            format!("SELECT status, COUNT(*), SUM(total) FROM shop.orders{clause}\nGROUP BY status ORDER BY 2 DESC, 3")
        };
        self.sql(&by_status("")).await?;

        tell("Find it: when did the rows change, and which statement was that?")?;
        self.perform(&["log", "--timeline"]).await?;
        self.perform(&["log", "--table", "shop.orders", "--min-rows", "20", "--format=table"]).await?;
        let largest = "FROM rowback.statements ORDER BY row_count DESC, time LIMIT";
        let id = self.look_up(&format!("SELECT id {largest} 1")).await?;
        let gtid = self.look_up(&format!("SELECT gtid {largest} 1")).await?;

        tell(
            "An UPDATE without a WHERE. Look: here is the table a moment before it. Nothing is restored or replayed.",
        )?;
        let before = format!("\nAS OF BEFORE GTID '{gtid}'");
        self.sql(&by_status(&before)).await?;

        tell("One query can join two moments. These are the largest orders that were paid, and are now cancelled.")?;
        let join = format!(
            "FROM shop.orders AS past{before}\nJOIN shop.orders AS today ON today.id = past.id\n\
             WHERE past.status <> today.status AND past.status <> 'new'\nORDER BY past.total DESC LIMIT"
        );
        self.sql(&format!("SELECT past.id, past.item, past.total, past.status AS was, today.status\n{join} 3")).await?;

        tell("Every version of every row is kept. This order has had the most of them.")?;
        let versions = "FROM shop.orders FOR SYSTEM_TIME ALL";
        let order =
            self.look_up(&format!("SELECT id {versions} GROUP BY id ORDER BY COUNT(*) DESC, id LIMIT 1")).await?;
        self.sql(&format!(
            "SELECT id, item, status, row_start, row_end\n{versions} WHERE id = {order}\nORDER BY row_start"
        ))
        .await?;

        tell("Undo it. Only the status goes back, so what the shop has written since stays.")?;
        self.perform(&["undo", &id, "--dry-run"]).await?;
        tell("Without --dry-run that prints a guarded script. With --apply --target URL it changes the server.")
    }

    async fn sql(&self, query: &str) -> Result<()> {
        self.perform(&["sql", "--format=table", query]).await
    }

    /// Shows a command, and runs it. The bundled files are shown by their names alone.
    async fn perform(&self, words: &[&str]) -> Result<()> {
        let shown = Vec::from_iter(words.iter().map(|word| quote(word))).join(" ");
        say(format_args!("$ rowback {}", shown.replace('\n', "\n      ")))?;
        let locate = |word: &&str| {
            if FILES.iter().any(|(name, _)| name == word) {
                self.files.join(word).into_os_string()
            } else {
                word.into()
            }
        };
        let arguments = Arguments::try_parse_from(["rowback"].iter().chain(words).map(locate));
        arguments.map_err(|error| Error::Usage(error.to_string()))?.command.run(&self.global).await
    }

    /// The one value that a query gives.
    async fn look_up(&self, query: &str) -> Result<String> {
        let mut session = self.global.open().await?.session(SessionOptions::default()).await?;
        let mut text = Vec::new();
        rowback::write_rows(session.query(query).await?, Format::Tsv, false, &mut text).await?;
        Ok(String::from_utf8_lossy(&text).trim_end().to_owned())
    }
}

fn tell(narration: &str) -> Result<()> {
    let (bold, plain) = if io::stdout().is_terminal() { ("\x1b[1m", "\x1b[0m") } else { ("", "") };
    say(format_args!("\n{bold}# {narration}{plain}"))
}

/// As a shell needs it, for the words that the demo uses.
fn quote(word: &str) -> String {
    if word.contains(char::is_whitespace) { format!("\"{word}\"") } else { word.to_owned() }
}
