//! `rowback doctor`.

use clap::Args;
use rowback::{Error, Finding, Result, Verdict};
use serde::Serialize;

use super::connection::{ConnectionFlags, split_name};
use crate::arguments::ReportFormat;
use crate::examples;
use crate::terminal::{self, count};

const EXAMPLES: &str = "rowback doctor --source mysql://rowback@db";

#[derive(Args)]
#[command(after_help = examples::help(EXAMPLES))]
pub(crate) struct Doctor {
    /// The server, as mysql://user:password@host:port, with the user that is to follow it
    #[arg(long, value_name = "URL")]
    source: String,
    /// How to print the report
    #[arg(long, value_enum, default_value_t)]
    format: ReportFormat,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Serialize)]
struct Report {
    findings: Vec<Finding>,
}

impl Doctor {
    pub(crate) async fn run(self) -> Result<()> {
        let (_, url) = split_name(&self.source);
        let report = Report { findings: self.connection.to(url.into()).examine().await? };
        let printed = terminal::report(&report, self.format, |report| describe(&report.findings));
        match report.findings.iter().filter(|finding| finding.verdict == Verdict::Fatal).count() as u64 {
            0 => printed,
            fatal => Err(Error::Failed(format!(
                "rowback follow will not start until {} mended",
                count(fatal, "fault") + if fatal == 1 { " is" } else { " are" }
            ))),
        }
    }
}

fn describe(findings: &[Finding]) -> String {
    let width = findings.iter().map(|finding| finding.check.len()).max().unwrap_or(0);
    let line = |Finding { check, verdict, found, consequence, .. }: &Finding| {
        let verdict = match verdict {
            Verdict::Ok => "ok",
            Verdict::Advice => "advice",
            Verdict::Fatal => "FATAL",
        };
        format!("{verdict:<8}{check:<width$}  {found}{}", consequence.map(|it| format!(": {it}")).unwrap_or_default())
    };
    let mut lines = Vec::from_iter(findings.iter().map(line));
    for (verdict, heading) in [(Verdict::Fatal, "Needed, as an administrator:"), (Verdict::Advice, "Advised:")] {
        let mend = Vec::from_iter(findings.iter().filter(|it| it.verdict == verdict).flat_map(|it| it.mend.clone()));
        lines.extend((!mend.is_empty()).then(|| format!("\n-- {heading}\n{}", mend.join("\n"))));
    }
    if findings.iter().any(|finding| finding.check.starts_with("binlog_") && finding.verdict != Verdict::Ok) {
        lines.push("-- Sessions that are open keep their settings: have the application reconnect.".into());
    }
    lines.join("\n")
}
