//! A real MinIO on a free loopback port, with one bucket; killed when dropped.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{Background, dev_dir, eventually, leave_out};

pub struct Minio {
    _process: Background,
    port: u16,
    _folder: TempDir,
}

impl Minio {
    pub const BUCKET: &str = "bucket";
    pub const KEY: &str = "rowback-test";
    pub const SECRET: &str = "rowback-test-secret";

    /// Without MinIO it says that `test` is left out, which in CI is an error.
    pub fn start(test: &str) -> Result<Option<Self>> {
        let program = dev_dir().join("minio/bin/minio");
        if !program.exists() {
            ensure!(std::env::var("CI").as_deref() != Ok("true"), "MinIO is missing; try scripts/install.sh minio");
            leave_out(test, "MinIO is missing; try scripts/install.sh minio, with micromamba on PATH");
            return Ok(None);
        }
        let (folder, port) = (TempDir::new()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?.port());
        fs::create_dir_all(folder.path().join("data").join(Self::BUCKET))?;
        let mut command = Command::new(program);
        command.args(["server", "--quiet", &format!("--address=127.0.0.1:{port}")]).arg(folder.path().join("data"));
        command.envs([("MINIO_ROOT_USER", Self::KEY), ("MINIO_ROOT_PASSWORD", Self::SECRET)]);
        // No console, and no looking for updates.
        command.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off")]).env("HOME", folder.path());
        let process = Background(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        eventually("MinIO is ready", || {
            Ok(http_get(port, "/minio/health/cluster").is_ok_and(|(status, _)| status == 200))
        })?;
        Ok(Some(Self { _process: process, port, _folder: folder }))
    }

    pub fn port(&self) -> u16 {
        self.port
    }
}

/// The status and the body of a page on loopback.
pub fn http_get(port: u16, path: &str) -> Result<(u16, String)> {
    let (mut socket, mut reply) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
    socket.write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())?;
    socket.read_to_string(&mut reply)?;
    let (head, body) = reply.split_once("\r\n\r\n").unwrap_or_default();
    Ok((head.split(' ').nth(1).unwrap_or_default().parse()?, body.into()))
}
