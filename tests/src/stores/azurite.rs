//! Microsoft's emulator of Azure's blob storage.

use std::process::{Command, Stdio};

use anyhow::Result;
use base64::prelude::*;
use ring::hmac;
use tempfile::TempDir;

use super::{Bucket, installed};
use crate::http::{free_port, request};
use crate::{Background, eventually};

const ACCOUNT: &str = "rowback";
const KEY: &[u8] = b"rowback-test-secret";

pub struct Azurite {
    _process: Background,
    port: u16,
    _folder: TempDir,
}

impl Azurite {
    /// Without Azurite it says that `test` is left out, which in CI is an error.
    pub fn start(test: &str) -> Result<Option<Self>> {
        let Some(program) = installed("azurite", "node_modules/.bin/azurite-blob", test)? else { return Ok(None) };
        let (folder, port, mut command) = (TempDir::new()?, free_port()?, Command::new(program));
        command.args(["--blobHost", "127.0.0.1", "--blobPort", &port.to_string(), "--inMemoryPersistence"]);
        command.args(["--disableTelemetry", "--silent", "--skipApiVersionCheck"]).current_dir(folder.path());
        command.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", BASE64_STANDARD.encode(KEY)));
        let process = Background(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?);
        eventually("Azurite has a container", || Ok(create_container(port).is_ok_and(|(status, _)| status == 201)))?;
        Ok(Some(Self { _process: process, port, _folder: folder }))
    }

    pub fn bucket(&self) -> Bucket {
        let environment = vec![
            ("AZURE_STORAGE_ENDPOINT", format!("http://127.0.0.1:{}/{ACCOUNT}", self.port)),
            ("AZURE_STORAGE_ACCOUNT_NAME", ACCOUNT.into()),
            ("AZURE_STORAGE_ACCOUNT_KEY", BASE64_STANDARD.encode(KEY)),
        ];
        Bucket { url: "az://bucket", environment }
    }
}

fn create_container(port: u16) -> Result<(u16, String)> {
    let (version, unset_headers) = ("x-ms-version:2021-08-06", "\n".repeat(11));
    let signed = format!("PUT\n{unset_headers}{version}\n/{ACCOUNT}/{ACCOUNT}/bucket\nrestype:container");
    let signature = BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY), signed.as_bytes()));
    let headers = format!("{version}\r\nAuthorization: SharedKey {ACCOUNT}:{signature}\r\n");
    request(port, &format!("PUT /{ACCOUNT}/bucket?restype=container"), &headers)
}
