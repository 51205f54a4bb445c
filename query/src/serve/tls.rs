//! The server's certificate.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

use crate::private::read_or_make;
use crate::{Error, Result};

/// Two PEM files.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// The server's own first, then those that sign it.
    pub chain: PathBuf,
    /// Without a passphrase.
    pub key: PathBuf,
}

pub(super) struct Tls {
    pub certificate_file: PathBuf,
    config: ServerConfig,
}

impl Tls {
    pub(super) fn load(given: Option<Certificate>, private_dir: &Path) -> Result<Self> {
        let Certificate { chain: certificate_file, key: key_file } =
            given.map_or_else(|| self_signed(private_dir), Ok)?;
        let unusable =
            |file: &Path, error: &dyn std::error::Error| Error::Usage(format!("{}: {error}", file.display()));
        let chain = CertificateDer::pem_file_iter(&certificate_file).and_then(Iterator::collect);
        let chain = chain.map_err(|error| unusable(&certificate_file, &error))?;
        let key = PrivateKeyDer::from_pem_file(&key_file).map_err(|error| unusable(&key_file, &error))?;
        #[expect(deprecated, reason = "it takes the one provider that the driver and the object store are built with")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key);
        let config = config.map_err(|error| unusable(&certificate_file, &error))?;
        Ok(Self { certificate_file, config })
    }

    /// `protocols` are those to agree on by ALPN.
    pub(super) fn acceptor(&self, protocols: &[&[u8]]) -> TlsAcceptor {
        let mut config = self.config.clone();
        config.alpn_protocols = protocols.iter().map(|name| name.to_vec()).collect();
        Arc::new(config).into()
    }
}

fn self_signed(private_dir: &Path) -> Result<Certificate> {
    let files = Certificate { chain: private_dir.join("certificate.pem"), key: private_dir.join("key.pem") };
    let key = read_or_make(&files.key, || Ok(rcgen::KeyPair::generate().map_err(io::Error::other)?.serialize_pem()))?;
    let sign = || {
        let names = rcgen::CertificateParams::new(["localhost", "127.0.0.1", "::1"].map(String::from))?;
        Ok::<_, rcgen::Error>(names.self_signed(&rcgen::KeyPair::from_pem(&key)?)?.pem())
    };
    read_or_make(&files.chain, || sign().map_err(io::Error::other))?;
    Ok(files)
}
