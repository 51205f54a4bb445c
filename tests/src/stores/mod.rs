//! Object stores on loopback, each with one bucket, and ended when dropped.

mod azurite;
mod google;
mod minio;

pub use self::azurite::Azurite;
pub use self::google::GoogleStandIn;
pub use self::minio::Minio;
use crate::places::installed;

/// How to reach a bucket.
#[derive(Clone)]
pub struct Bucket {
    pub url: &'static str,
    /// With an endpoint and credentials, so that no client looks elsewhere for them.
    pub environment: Vec<(&'static str, String)>,
}
