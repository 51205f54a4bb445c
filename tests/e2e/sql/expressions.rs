//! Random expressions over values of every type.

use std::collections::HashMap;
use std::env;
use std::process::Command;

use anyhow::{Context, Result};
use rand::prelude::*;
use rowback_tests::{Flavor, Install, Run, Tool};

use super::oracle::Oracle;

/// How often, in percent, a value of any kind stands where one of a certain kind is wanted.
const MISFITS: u32 = 6;

/// The choices of each kind.
struct Grammar(HashMap<&'static str, Vec<&'static str>>);

impl Grammar {
    fn new() -> Self {
        let sections =
            include_str!("expressions.txt").split("\n[").skip(1).filter_map(|section| section.split_once("]\n"));
        let choices = |text: &'static str| text.split(['¦', '\n']).map(str::trim).filter(|it| !it.is_empty()).collect();
        Self(sections.map(|(kind, text)| (kind, choices(text))).collect())
    }

    fn expand(&self, kind: &str, depth: u32, random: &mut StdRng) -> String {
        let is_misfit = ["number", "text", "date", "time"].contains(&kind) && random.random_ratio(MISFITS, 100);
        let kind = if is_misfit { "any" } else { kind };
        let branches = self.0.get(kind).filter(|_| depth > 0);
        let choices = branches.unwrap_or_else(|| &self.0[&*format!("{kind} leaf")]);
        let mut pieces = choices[random.random_range(0..choices.len())].split('‹');
        let start = pieces.next().unwrap_or_default().to_owned();
        pieces.filter_map(|piece| piece.split_once('›')).fold(start, |text, (kind, rest)| {
            let depth = if branches.is_some() { random.random_range(0..depth) } else { depth };
            text + &self.expand(kind, depth, random) + rest
        })
    }
}

/// With the table of `values.sql`, and the named time zones that the tests use.
fn oracle_of_values(test: &str) -> Result<Option<Oracle>> {
    let Some(oracle) = Oracle::of(test, "d", include_str!("values.sql"))? else { return Ok(None) };
    let install = Install::selected()?.iter().find(|install| install.flavor == Flavor::Mysql84).context("no server")?;
    for zone in ["Europe/Paris", "UTC"] {
        let mut loader = Command::new(install.command(Tool::TimeZones).get_program());
        let tables = loader.arg(format!("/usr/share/zoneinfo/{zone}")).arg(zone).succeed()?.stdout;
        oracle.server.run([b"USE mysql; SET sql_log_bin = 0;", &tables[..]].concat())?;
    }
    Ok(Some(oracle))
}

/// `ROWBACK_QUERIES` and `ROWBACK_SEED` make it longer, or another.
#[test]
pub(super) fn random_expressions_give_the_servers_values_or_are_refused() -> Result<()> {
    let Some(oracle) = oracle_of_values("random expressions")? else { return Ok(()) };
    let setting = |name, default| env::var(name).map_or(Ok(default), |value| value.parse::<u64>());
    let (grammar, mut random) = (Grammar::new(), StdRng::seed_from_u64(setting("ROWBACK_SEED", 0)?));
    let count = setting("ROWBACK_QUERIES", 1500)?;
    let query = |number| match number {
        _ if number == count * 3 / 4 => "SET sql_mode = ''".into(),
        _ if number == count / 2 => "SET time_zone = 'Europe/Paris'".into(),
        _ => grammar.expand("query", random.random_range(1..=3), &mut random),
    };
    oracle.compare(&Vec::from_iter((0..count).map(query)), |_, _| ())?.require(80)
}

#[test]
pub(super) fn expressions_give_the_answers_that_the_server_gave() -> Result<()> {
    oracle_of_values("recorded expressions")?.map_or(Ok(()), |oracle| oracle.check_files("expressions"))
}

#[test]
fn accidents_of_the_servers_code_are_refused_by_name() -> Result<()> {
    let Some(oracle) = oracle_of_values("refused expressions")? else { return Ok(()) };
    let cases = [
        ("TO_DAYS(COALESCE(d, DATE '2020-01-01'))", "partial date that a choice gave"),
        ("MONTH(IF(id > 8, '2020-01-01', d))", "partial date that a choice gave"),
        ("COALESCE(ts, ts) < dt3", "a zero TIMESTAMP"),
        ("COALESCE(ts, d) < dt3", "a zero TIMESTAMP"),
        ("GREATEST(dt3, dt) <= d", "partial date from GREATEST"),
        ("DATE(MIN(d))", "partial date from MIN or MAX"),
        ("CAST(MIN(dt) AS DATE)", "partial date from MIN or MAX"),
        ("YEAR((SELECT MIN(d) FROM t))", "partial date from a subquery"),
        ("ts > (SELECT MIN(ts) FROM t)", "partial date from a subquery"),
        ("(SELECT dt3 FROM t own WHERE own.id = t.id) < dt", "partial date from a subquery"),
        ("ANY_VALUE(ts) < dt", "or ANY_VALUE"),
        ("DATE(MIN(dt) OVER ())", "a window function or"),
        ("d > ANY (SELECT d FROM t)", "partial date from a subquery"),
        ("MIN((SELECT d FROM t own WHERE own.id = t.id))", "partial date from a subquery"),
        ("'year' UNION ALL SELECT y", "the YEAR 0000"),
        ("'share' UNION ALL SELECT de / 12", "a UNION of strings and a DECIMAL"),
        ("GREATEST(f, b)", "a FLOAT and an integer"),
        ("@a := 'x'", "with := outside SET"),
        (
            "(WITH RECURSIVE r (n) AS (SELECT 1.5 UNION ALL SELECT POW(n, 2) FROM r WHERE n < 3) SELECT MAX(n) FROM r)",
            "putting a DOUBLE into 'n', which the first part made a DECIMAL, without a CAST",
        ),
        ("cg > d", "spells a partial one"),
        ("dt IN (NULL, 20211231235959)", "an IN list that has numbers"),
        ("d BETWEEN '2020-02-29 10:11:12' AND 20200229", "BETWEEN that mixes dates"),
        ("dt >= CURDATE() - 1", "with a computed number"),
        ("ts BETWEEN 20200101 + 1 AND (SELECT 20210101)", "with a computed number"),
        ("-1 IN (u, 1)", "beyond BIGINT"),
        ("u IN (-2.5, -1)", "beyond BIGINT"),
        ("CASE -1 WHEN u THEN 1 END", "beyond BIGINT"),
        ("tm = SEC_TO_TIME(0.1)", "has more decimals"),
        ("CAST('{}' AS JSON) > b", "constant JSON with a BIGINT"),
        ("STRCMP(b, 'e')", "STRCMP of a number"),
        ("JSON_ARRAY(UNIX_TIMESTAMP(dt3))", "computed from a time"),
        ("JSON_ARRAY(dt3 + 0)", "computed from a time"),
        ("JSON_ARRAY(COALESCE(1e0, c))", "between text and a double"),
        ("MAKETIME(CAST(de AS DOUBLE), 1, 1)", "a CAST to DOUBLE"),
        ("IF(id > 1, g, -2.5) | 0", "a fraction from a choice"),
        (
            "(SELECT id FROM (SELECT id FROM t own WHERE own.i > t.i ORDER BY de) sorted LIMIT 1)",
            "the order of an inner query",
        ),
        ("UNIX_TIMESTAMP(IF(id > 1, 0, b))", "a choice that spells no moment"),
        ("IF(id = 3, dated, dt) >= dt", "spells a partial one"),
        ("CASE tm6 WHEN digits THEN id END", "a TIME with varying text"),
        ("JSON_ARRAY(UNIX_TIMESTAMP('2020-2-9 1:2:3.45'))", "computed from a time"),
        ("CONVERT(RPAD(id, 3, 'ß') USING latin1)", "RPAD of a number"),
        ("IF(id % 2, -2.5, c) << 3", "a choice between text and a number"),
        ("CAST(CASE WHEN id % 2 THEN 2.5 ELSE c END AS SIGNED)", "a choice between text and a number"),
        ("TIME(NULLIF(2.5e0, id))", "NULLIF of text or a fraction"),
        ("TIME(SUBSTRING(dated, 5))", "text with a sign"),
        ("TIME(REPEAT(dt3, 2))", "text with a sign"),
        ("FROM_UNIXTIME(y / 2020)", "more digits than it shows"),
        ("CONCAT(CAST(wide AS FLOAT))", "a computed FLOAT"),
        ("CAST(CAST(de AS FLOAT) AS TIME)", "a computed FLOAT"),
        ("CAST(REGEXP_SUBSTR(digits, '.+') AS DECIMAL(5,2))", "a fraction from a regular expression"),
        ("CAST(CAST(de AS DOUBLE) AS TIME)", "a CAST to DOUBLE as a date"),
        ("JSON_ARRAY(NULLIF(y, 2020))", "NULLIF of a YEAR"),
        ("JSON_ARRAY(NULLIF(COALESCE(y, YEAR(dt3)), 1))", "NULLIF of a YEAR"),
        ("JSON_ARRAY(NULLIF(MAX(y), 1))", "NULLIF of a YEAR"),
        ("SEC_TO_TIME(NULLIF(YEAR('2020-02-29'), id))", "NULLIF of a YEAR"),
        ("dt IN (COALESCE('2020-02-29 18:11:12+08:00', ''), dated)", "a zone offset"),
        ("dt IN (GREATEST('2020-02-29 18:11:12+08:00', LEFT(c, 0)), d)", "a zone offset"),
        ("dt BETWEEN '2020-02-29 18:11:12+08:00' AND dt3", "a zone offset"),
        ("dt = '2020-02-29 18:11:12+08:00'", "a zone offset"),
        ("MD5(LOCATE('o', l))", "a digest of"),
        ("CHAR(2, 65 USING latin1) = 'a'", "mixing latin1 text"),
        ("CHAR(65 USING utf16)", "CHAR USING utf16"),
        ("j BETWEEN 0 AND 0", "BETWEEN on JSON"),
        ("!!id", "!!"),
        ("j BETWEEN 'a' AND 'z'", "BETWEEN on JSON"),
        ("JSON_ARRAY(COUNT(*), AVG(de) / 2)", "making JSON of a DECIMAL"),
        ("CAST(de AS DECIMAL(65,30)) / CAST(7 AS DECIMAL(65,30)) * 10000000", "so long a quotient"),
        ("/*+ SET_VAR(div_precision_increment=2) */ id / 3", "setting div_precision_increment"),
        ("/*+ SET_VAR(time_zone='+09:00') */ TIMESTAMP '2020-01-01 00:00:00+00:00'", "literal with an offset"),
        ("(SELECT /*+ SET_VAR(time_zone='+09:00') */ ts)", "hint inside parentheses"),
    ];
    let queries = cases.map(|(expression, _)| format!("SELECT {expression} FROM t"));
    let replies = oracle.server_replies(&queries)?.into_iter().zip(oracle.archive_replies(&queries)?);
    for ((expression, cause), (truth, reply)) in cases.into_iter().zip(replies) {
        assert!(truth.is_ok(), "{expression}: {truth:?}");
        assert!(reply.as_ref().is_err_and(|refusal| refusal.contains(cause)), "{expression}: {reply:?}");
    }
    Ok(())
}
