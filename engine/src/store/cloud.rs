//! Reaching S3, Google Cloud Storage and Azure, with the credentials that the environment gives.

use std::io;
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
            let builder = AmazonS3Builder::from_env().with_config(AmazonS3ConfigKey::Client(http), "true");
            builder.with_url(url).with_retry(retry).build().map(shared)
        }
        "gs" => {
            let builder = GoogleCloudStorageBuilder::from_env().with_config(GoogleConfigKey::Client(http), "true");
            builder.with_url(url).with_retry(retry).build().map(shared)
        }
        "az" => {
            let builder = MicrosoftAzureBuilder::from_env().with_config(AzureConfigKey::Client(http), "true");
            builder.with_url(url).with_retry(retry).build().map(shared)
        }
        _ => return Err(wrong()),
    };
    Ok((objects.doing(|| format!("opening the archive {location}"))?, root))
}

/// Drives the connections of every remote store, whatever their callers' threads are blocked on.
pub(super) fn runtime() -> Result<&'static Handle> {
    static RUNTIME: LazyLock<io::Result<Runtime>> =
        LazyLock::new(|| Builder::new_multi_thread().thread_name("rowback-store").enable_all().build());
    RUNTIME.as_ref().map(Runtime::handle).doing(|| "starting the object store's client")
}
