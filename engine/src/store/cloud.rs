//! Reaching S3, Google Cloud Storage and Azure, with the credentials that the environment gives.

use std::io;
use std::str::FromStr;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};
use tokio::runtime::{Builder, Handle, Runtime};
use url::Url;

use crate::error::Doing;
use crate::{Error, Result};

/// A command must not hang for minutes on a store that is down. A follower goes on trying by itself.
const MAX_RETRIES: usize = 6;
const RETRY_TIMEOUT: Duration = Duration::from_secs(30);

/// The store of a URL's bucket, and the archive's prefix in it. Nothing is requested yet.
pub(super) fn connect(location: &str) -> Result<(Arc<dyn ObjectStore>, Path)> {
    let wrong = || Error::Usage("an archive is a folder, or s3://bucket/prefix, gs://… or az://…".into());
    let url = Url::parse(location).ok().filter(|url| url.has_host()).ok_or_else(wrong)?;
    if url.password().is_some() || !url.username().is_empty() || url.query().is_some() {
        return Err(Error::Usage("an archive's URL takes no credentials; give them in the environment".into()));
    }
    let root = Path::from_url_path(url.path()).map_err(|error| Error::Usage(format!("{location}: {error}")))?;
    let retry = RetryConfig { max_retries: MAX_RETRIES, retry_timeout: RETRY_TIMEOUT, ..RetryConfig::default() };
    // Every default endpoint is https, so this only lets the user name one that is not.
    let http = ClientConfigKey::AllowHttp;
    fn shared(store: impl ObjectStore) -> Arc<dyn ObjectStore> {
        Arc::new(store)
    }
    let objects = match url.scheme() {
        "s3" => {
            let settings = environment("AWS_")?.into_iter().chain([(AmazonS3ConfigKey::Client(http), "true".into())]);
            let builder = settings.fold(AmazonS3Builder::from_env(), |it, (key, value)| it.with_config(key, value));
            builder.with_url(url).with_retry(retry).build().map(shared)
        }
        "gs" => {
            let settings = environment("GOOGLE_")?.into_iter().chain([(GoogleConfigKey::Client(http), "true".into())]);
            let builder =
                settings.fold(GoogleCloudStorageBuilder::from_env(), |it, (key, value)| it.with_config(key, value));
            builder.with_url(url).with_retry(retry).build().map(shared)
        }
        "az" => {
            let settings = environment("AZURE_")?.into_iter().chain([(AzureConfigKey::Client(http), "true".into())]);
            let builder =
                settings.fold(MicrosoftAzureBuilder::from_env(), |it, (key, value)| it.with_config(key, value));
            builder.with_url(url).with_retry(retry).build().map(shared)
        }
        _ => return Err(wrong()),
    };
    Ok((objects.doing(|| format!("opening the archive {location}"))?, root))
}

/// A store's variables, without the line ends that a file from Windows leaves. The client panics on a value from which it
/// cannot make a request.
fn environment<Key: FromStr>(prefix: &str) -> Result<Vec<(Key, String)>> {
    let mut settings = Vec::new();
    for (name, value) in std::env::vars_os() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy().trim().to_owned());
        let Some(key) = name.starts_with(prefix).then(|| name.to_lowercase().parse().ok()).flatten() else { continue };
        let is_url = || Url::parse(&value).is_ok_and(|url| ["http", "https"].contains(&url.scheme()));
        let is_word = || value.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'<>`".contains(&byte));
        if name.contains("ENDPOINT") && !(is_url() && is_word()) {
            return Err(Error::Usage(format!("{name} must be a URL, such as http://127.0.0.1:9000")));
        } else if ["REGION", "SESSION_TOKEN", "KEY_ID", "ACCOUNT_NAME"].iter().any(|it| name.ends_with(it))
            && !is_word()
        {
            return Err(Error::Usage(format!("{name} has a blank, a quote or another character that it cannot have")));
        }
        settings.push((key, value));
    }
    Ok(settings)
}

/// Drives the connections of every remote store, whatever their callers' threads are blocked on.
pub(super) fn runtime() -> Result<&'static Handle> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("rowback-store").enable_all().build());
    RUNTIME.as_ref().map(Runtime::handle).doing(|| "starting the object store's client")
}
