//! TPC-H: its data in a server, changes to it, and its 22 queries in MySQL's dialect.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{BufWriter, Write};

use anyhow::Result;
use tpchgen::distribution::Distributions;
use tpchgen::generators::{
    CustomerGenerator, LineItemGenerator, NationGenerator, OrderGenerator, PartGenerator, PartSuppGenerator,
    RegionGenerator, SupplierGenerator,
};
use tpchgen::q_and_a::queries::query;
use tpchgen::text::TextPool;

use crate::Server;

pub const DATABASE: &str = "tpch";

/// Comments are cut from a pool of text, whose standard size takes longer to make than a small scale does to load.
const TEXT_POOL_BYTES: f64 = (300 << 20) as f64;

/// The specification's values for validation, and its limits on rows.
const PARAMETERS: [(&str, Option<usize>); 22] = [
    ("90", None),
    ("15,BRASS,EUROPE", Some(100)),
    ("BUILDING,1995-03-15", Some(10)),
    ("1993-07-01", None),
    ("ASIA,1994-01-01", None),
    ("1994-01-01,0.06,24", None),
    ("FRANCE,GERMANY", None),
    ("BRAZIL,AMERICA,ECONOMY ANODIZED STEEL", None),
    ("green", None),
    ("1993-10-01", Some(20)),
    ("GERMANY,0.0001", None),
    ("MAIL,SHIP,1994-01-01", None),
    ("special,requests", None),
    ("1995-09-01", None),
    ("", None),
    ("Brand#45,MEDIUM POLISHED,49,14,23,45,19,3,36,9", None),
    ("Brand#23,MED BOX", None),
    ("300", Some(100)),
    ("Brand#12,Brand#23,Brand#34,1,10,20", None),
    ("forest,1994-01-01,CANADA", None),
    ("SAUDI ARABIA", Some(100)),
    ("13,31,23,29,30,18,17", None),
];

/// Each on one line. The view of the 15th is part of the schema.
pub fn queries() -> Vec<String> {
    let filled = |(number, (parameters, limit)): (i32, (&str, Option<usize>))| {
        let mut statements = query(number).unwrap_or_default().split(';').map(str::trim);
        let template = statements.find(|statement| statement.starts_with("select")).unwrap_or_default();
        let template = template.split_whitespace().collect::<Vec<_>>().join(" ").replace(":s", "0").replace(" (3)", "");
        let parameters: Vec<_> = parameters.split(',').enumerate().collect();
        let sql = parameters.iter().rfold(template, |sql, (at, value)| sql.replace(&format!(":{}", at + 1), value));
        limit.map_or(sql.clone(), |limit| format!("{sql} limit {limit}"))
    };
    (1..).zip(PARAMETERS).map(filled).collect()
}

/// Creates and fills the database, without logging that.
pub fn load(server: &Server, scale: f64) -> Result<()> {
    server.run(format!("SET sql_log_bin = 0; CREATE DATABASE {DATABASE}"))?;
    run_unlogged(server, include_str!("../tpch/schema.sql"))?;
    let words = Distributions::static_default();
    let pool = &TextPool::new((TEXT_POOL_BYTES * scale.min(1.0)) as i32, words);
    macro_rules! rows {
        ($generator:ident) => {
            $generator::new_with_distributions_and_text_pool(scale, 1, 1, words, pool).iter()
        };
    }
    fill(server, "region", RegionGenerator::new_with_distributions_and_text_pool(words, pool).iter())?;
    fill(server, "nation", NationGenerator::new_with_distributions_and_text_pool(words, pool).iter())?;
    fill(server, "part", rows!(PartGenerator))?;
    fill(server, "supplier", rows!(SupplierGenerator))?;
    fill(server, "partsupp", PartSuppGenerator::new_with_text_pool(scale, 1, 1, pool).iter())?;
    fill(server, "customer", rows!(CustomerGenerator))?;
    fill(server, "orders", rows!(OrderGenerator))?;
    fill(server, "lineitem", rows!(LineItemGenerator))?;
    run_unlogged(server, include_str!("../tpch/indexes.sql"))
}

/// A script that inserts and deletes a thousandth of the orders, and updates a hundredth or more of each large table.
pub fn changes(round: u8) -> String {
    format!("USE {DATABASE}; SET @round = {round};\n{}", include_str!("../tpch/changes.sql"))
}

fn fill(server: &Server, table: &str, mut rows: impl Iterator<Item = impl Display>) -> Result<()> {
    let path = server.data_dir().join("rows.tbl");
    let mut file = BufWriter::new(File::create(&path)?);
    rows.try_for_each(|row| writeln!(file, "{row}"))?;
    file.flush()?;
    let format = r"FIELDS TERMINATED BY '|' LINES TERMINATED BY '|\n'";
    run_unlogged(server, &format!("LOAD DATA INFILE '{}' INTO TABLE {table} {format}", path.display()))?;
    Ok(fs::remove_file(path)?)
}

fn run_unlogged(server: &Server, script: &str) -> Result<()> {
    server.run(format!("SET sql_log_bin = 0; USE {DATABASE};\n{script}")).map(drop)
}
