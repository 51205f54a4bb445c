//! Object stores on loopback, each with one bucket, and ended when dropped.

mod azurite;
mod google;
mod minio;

use std::path::PathBuf;

use anyhow::Result;

pub use self::azurite::Azurite;
pub use self::google::GoogleStandIn;
pub use self::minio::Minio;
use crate::{dev_dir, leave_out};

/// How to reach a bucket.
#[derive(Clone)]
pub struct Bucket {
    pub url: &'static str,
    /// With an endpoint and credentials, so that no client looks elsewhere for them.
    pub environment: Vec<(&'static str, String)>,
}

/// The program that `scripts/install.sh NEED` puts at `path`.
fn installed(need: &str, path: &str, test: &str) -> Result<Option<PathBuf>> {
    let program = Some(dev_dir().join(need).join(path)).filter(|program| program.exists());
    if program.is_none() {
        let why = format!("{need} is missing; try scripts/install.sh {need}");
        anyhow::ensure!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
        leave_out(test, &why);
    }
    Ok(program)
}
