//! `/metrics` for Prometheus, and `/healthz`.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use prometheus::{CounterVec, GaugeVec, Opts, Registry, TEXT_FORMAT, TextEncoder};
use rowback::{Error, Health, Monitor, Result};
use tokio::net::TcpListener;

/// A name, its help, and its value if it has one now. A name that ends in `_total` is a counter's.
type Metric = (&'static str, &'static str, fn(&Health) -> Option<f64>);

const METRICS: [Metric; 19] = [
    ("lag_seconds", "The age of the time up to which every commit is stored", |it| {
        it.lag().map(|lag| lag.as_secs_f64())
    }),
    ("seconds_until_purge", "Time until the source may purge a log that is not stored", |it| {
        it.lag().map(|_| it.purge_margin().map_or(f64::INFINITY, |margin| margin.as_secs_f64()))
    }),
    ("connected", "Whether the source's log is streaming", |it| Some(it.is_connected.into())),
    ("snapshotting", "Whether a snapshot is being taken", |it| Some(it.is_snapshotting.into())),
    ("tables_exact", "Tables that are exact at the latest point", |it| Some(it.exact_tables as f64)),
    ("tables_not_exact", "Tables that are unknown or suspect at the latest point", |it| Some(it.inexact_tables as f64)),
    ("compaction_backlog_runs", "Runs that are not folded into tiles yet", |it| Some(it.runs as f64)),
    ("compaction_backlog_bytes", "The size of those runs", |it| Some(it.run_bytes as f64)),
    ("upkeep_failing", "Whether compaction, expiry or collection last met a fault", |it| {
        Some(it.is_upkeep_failing.into())
    }),
    ("transactions_total", "Transactions stored", |it| Some(it.transactions as f64)),
    ("row_changes_total", "Row changes stored", |it| Some(it.changes as f64)),
    ("snapshot_tables_total", "Tables read by snapshots", |it| Some(it.snapshot_tables as f64)),
    ("snapshot_rows_total", "Rows read by snapshots", |it| Some(it.snapshot_rows as f64)),
    ("faults_total", "Faults of the connection, the store or a snapshot that were retried", |it| {
        Some(it.faults as f64)
    }),
    ("syncpoint_age_seconds", "Time since any process last proved a table equal to a server's", |it| {
        it.last_verified.map(|time| time.elapsed().unwrap_or_default().as_secs_f64())
    }),
    ("verify_passes_total", "Whole passes of --verify", |it| Some(it.verify_passes as f64)),
    ("verify_bytes_total", "Values that --verify has compared", |it| Some(it.verified_bytes as f64)),
    ("verify_differences_total", "Times that --verify found a table to differ", |it| {
        Some(it.verify_differences as f64)
    }),
    ("verify_tables_not_compared", "Tables that its last pass could not compare", |it| {
        Some(it.unverified_tables as f64)
    }),
];

/// Returns once it is listening.
pub(super) async fn serve(address: SocketAddr, monitors: Vec<Monitor>, max_lag: Duration) -> Result<()> {
    let cannot = |error| Error::Failed(format!("cannot serve metrics on {address}: {error}"));
    let listener = TcpListener::bind(address).await.map_err(cannot)?;
    tracing::info!(address = %listener.local_addr().map_err(cannot)?, "serving metrics");
    let healths = move || Vec::from_iter(monitors.iter().map(Monitor::health));
    let for_metrics = healths.clone();
    let metrics = async move || {
        let page = render(&for_metrics()).map_err(|error| (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()));
        page.map(|page| ([(header::CONTENT_TYPE, TEXT_FORMAT)], page))
    };
    let health = async move || match String::from_iter(healths().iter().filter_map(|health| trouble(health, max_lag))) {
        troubles if troubles.is_empty() => (StatusCode::OK, "ok\n".into()),
        troubles => (StatusCode::SERVICE_UNAVAILABLE, troubles),
    };
    let routes = Router::new().route("/metrics", get(metrics)).route("/healthz", get(health));
    tokio::spawn(axum::serve(listener, routes).into_future());
    Ok(())
}

fn render(healths: &[Health]) -> prometheus::Result<String> {
    let registry = Registry::new();
    for (name, help, value) in METRICS {
        let options = Opts::new(name, help).namespace("rowback");
        let values = healths.iter().filter_map(|health| Some(([health.source.as_str()], value(health)?)));
        if name.ends_with("_total") {
            let counters = CounterVec::new(options, &["source"])?;
            values.for_each(|(labels, value)| counters.with_label_values(&labels).inc_by(value));
            registry.register(Box::new(counters))?;
        } else {
            let gauges = GaugeVec::new(options, &["source"])?;
            values.for_each(|(labels, value)| gauges.with_label_values(&labels).set(value));
            registry.register(Box::new(gauges))?;
        }
    }
    TextEncoder::new().encode_to_string(&registry.gather())
}

/// The fault's own text is for the log: anyone may be able to ask here.
fn trouble(health: &Health, max_lag: Duration) -> Option<String> {
    let trouble = match health.lag() {
        _ if !health.is_connected => "not connected to the source".into(),
        _ if health.fault.is_some() => "not storing commits".into(),
        None => "nothing is stored yet".into(),
        Some(lag) if lag > max_lag => format!("{} seconds behind", lag.as_secs()),
        Some(_) => return None,
    };
    Some(format!("{}: {trouble}\n", health.source))
}
