//! The commands of docs/runbook.md, as they are written.

use std::fs;
use std::process::Command;

use anyhow::Result;
use rowback_tests::{Archive, Run, program, repository};

use super::on_both_kinds;

#[test]
fn the_runbook_repairs_its_accident() -> Result<()> {
    let page = fs::read_to_string(repository().join("docs/runbook.md"))?;
    let commands = String::from_iter(page.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()));
    let commands =
        Vec::from_iter(commands.lines().filter(|line| !line.starts_with("export ") && !line.starts_with("ID=")))
            .join("\n");
    on_both_kinds(|_, server| {
        server.run(
            "CREATE DATABASE shop; USE shop; CREATE TABLE orders (id INT PRIMARY KEY, status CHAR(9), note TEXT);
            CREATE TABLE coupons (code CHAR(9) PRIMARY KEY); INSERT INTO coupons VALUES ('SPRING');
            INSERT INTO orders SELECT ROW_NUMBER() OVER (), 'paid', NULL FROM information_schema.columns LIMIT 200;
            UPDATE orders SET status = 'cancelled'",
        )?;
        let (accident, archive, folder) = (server.position()?, Archive::new()?, tempfile::tempdir()?);
        server.run("UPDATE shop.orders SET note = 'later' WHERE id = 1; DROP TABLE shop.coupons")?;
        let mut shell = Command::new("sh");
        shell.envs(archive.command("status")?.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.env("DB", server.url()).env("ID", format!("{accident}/1")).current_dir(&folder);
        // Each command that asks gets its answer.
        let asking = format!("rowback() {{ echo y | '{}' \"$@\"; }}\n{commands}", program()?.display());
        shell.args(["-ec", &asking]).succeed()?;
        let state = "SELECT status, COUNT(*), COUNT(note) FROM shop.orders GROUP BY 1; SELECT * FROM shop.coupons;
            SELECT COUNT(*) FROM shop_before.orders";
        assert_eq!(server.run(state)?.text(), "paid\t200\t1\nSPRING\n200");
        Ok(())
    })
}
