//! A stand-in for the XML API of Google Cloud Storage, of which no emulator is packaged. It knows what an archive asks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use tokio::runtime::Runtime;

use super::Bucket;

/// Small, so that listings have several pages.
const PAGE: usize = 5;

type Objects = State<Arc<Mutex<BTreeMap<String, (Bytes, DateTime<Utc>)>>>>;

pub struct GoogleStandIn {
    _runtime: Runtime,
    port: u16,
}

impl GoogleStandIn {
    pub fn start() -> Result<Self> {
        let runtime = Runtime::new()?;
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
        let routes = axum::Router::new().route("/bucket", get(list));
        let routes = routes.route("/bucket/{*name}", get(read).put(write).delete(delete));
        let (port, routes) = (listener.local_addr()?.port(), routes.layer(DefaultBodyLimit::disable()));
        runtime.spawn(axum::serve(listener, routes.with_state(Arc::default())).into_future());
        Ok(Self { _runtime: runtime, port })
    }

    pub fn bucket(&self) -> Bucket {
        let account = format!(
            r#"{{"gcs_base_url": "http://127.0.0.1:{}", "disable_oauth": true, "client_email": "", "private_key": "",
                "private_key_id": ""}}"#,
            self.port
        );
        Bucket { url: "gs://bucket", environment: vec![("GOOGLE_SERVICE_ACCOUNT_KEY", account)] }
    }
}

async fn write(objects: Objects, Path(name): Path<String>, headers: HeaderMap, body: Bytes) -> Response {
    let mut objects = objects.lock();
    if headers.get("x-goog-if-generation-match").is_some_and(|it| it == "0") && objects.contains_key(&name) {
        return StatusCode::PRECONDITION_FAILED.into_response();
    }
    objects.insert(name, (body, Utc::now()));
    [("etag", "1")].into_response()
}

async fn read(objects: Objects, Path(name): Path<String>, headers: HeaderMap) -> Response {
    let Some((bytes, time)) = objects.lock().get(&name).cloned() else { return StatusCode::NOT_FOUND.into_response() };
    let about = [("etag", "1".into()), ("last-modified", time.to_rfc2822())];
    let range = headers.get("range").and_then(|range| range.to_str().ok()?.strip_prefix("bytes=")?.split_once('-'));
    match range.and_then(|(first, last)| Some((first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))) {
        None => (about, bytes).into_response(),
        Some((first, _)) if first >= bytes.len() => StatusCode::RANGE_NOT_SATISFIABLE.into_response(),
        Some((first, last)) => {
            let last = last.min(bytes.len() - 1);
            let range = [("content-range", format!("bytes {first}-{last}/{}", bytes.len()))];
            (StatusCode::PARTIAL_CONTENT, about, range, bytes.slice(first..=last)).into_response()
        }
    }
}

async fn delete(objects: Objects, Path(name): Path<String>) -> StatusCode {
    objects.lock().remove(&name).map_or(StatusCode::NOT_FOUND, |_| StatusCode::NO_CONTENT)
}

async fn list(objects: Objects, RawQuery(query): RawQuery) -> String {
    let query = query.unwrap_or_default();
    let query: HashMap<_, _> = url::form_urlencoded::parse(query.as_bytes()).collect();
    let given = |name: &str| query.get(name).map_or("", |value| value);
    let (objects, after) = (objects.lock(), given("continuation-token").max(given("start-after")));
    let found = objects.iter().filter(|(name, _)| name.starts_with(given("prefix")) && name.as_str() > after);
    let page = Vec::from_iter(found.take(PAGE));
    let contents = String::from_iter(page.iter().map(|(name, (bytes, time))| {
        let (size, time) = (bytes.len(), time.to_rfc3339());
        format!("<Contents><Key>{name}</Key><Size>{size}</Size><LastModified>{time}</LastModified></Contents>")
    }));
    let next = page.get(PAGE - 1).map(|(name, _)| format!("<NextContinuationToken>{name}</NextContinuationToken>"));
    format!("<ListBucketResult>{contents}{}</ListBucketResult>", next.unwrap_or_default())
}
