//! A real MinIO.

use std::fs;
use std::process::{Command, Stdio};

use anyhow::Result;
use tempfile::TempDir;

use super::{Bucket, installed};
use crate::http::free_port;
use crate::{Background, eventually, http_get};

pub struct Minio {
    _process: Background,
    port: u16,
    folder: TempDir,
}

impl Minio {
    const KEY: &str = "rowback-test";
    const SECRET: &str = "rowback-test-secret";

    /// Without MinIO it says that `test` is left out, which in CI is an error.
    pub fn start(test: &str) -> Result<Option<Self>> {
        let Some(program) = installed("minio", "bin/minio", test)? else { return Ok(None) };
        let (folder, port) = (TempDir::new()?, free_port()?);
        fs::create_dir_all(folder.path().join("data/bucket"))?;
        let mut command = Command::new(program);
        command.args(["server", "--quiet", &format!("--address=127.0.0.1:{port}")]).arg(folder.path().join("data"));
        command.envs([("MINIO_ROOT_USER", Self::KEY), ("MINIO_ROOT_PASSWORD", Self::SECRET)]);
        // No console, and no looking for updates.
        command.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]).env("HOME", folder.path());
        let process = Background(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        eventually("MinIO is ready", || {
            Ok(http_get(port, "/minio/health/cluster").is_ok_and(|(status, _)| status == 200))
        })?;
        Ok(Some(Self { _process: process, port, folder }))
    }

    /// Each object is a folder in it, which can be copied.
    pub fn bucket_folder(&self) -> std::path::PathBuf {
        self.folder.path().join("data/bucket")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Of the MinIO that answers on this port, which may be a proxy's.
    pub fn bucket_at(port: u16) -> Bucket {
        let environment = vec![
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
            ("AWS_ACCESS_KEY_ID", Self::KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", Self::SECRET.into()),
        ];
        Bucket { url: "s3://bucket", environment }
    }
}
