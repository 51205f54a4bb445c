//! TLS on the same terms as the driver's connections.

use std::io;
use std::sync::Arc;

use futures::executor::block_on;
use mysql_async::SslOpts;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, RootCertStore, SignatureScheme};

/// Certificates and keys must be given as bytes of PEM, and not as paths.
pub(super) fn connection(settings: &SslOpts, host: &str) -> io::Result<ClientConnection> {
    #[expect(deprecated, reason = "it takes the one provider that the driver and the object store are built with")]
    let config = ClientConfig::builder();
    let schemes = config.crypto_provider().signature_verification_algorithms.supported_schemes();
    let config = if settings.accept_invalid_certs() {
        config.dangerous().with_custom_certificate_verifier(Arc::new(Unverified(schemes)))
    } else {
        let built_in = webpki_roots::TLS_SERVER_ROOTS.iter().filter(|_| !settings.disable_built_in_roots());
        let mut roots = RootCertStore::from_iter(built_in.cloned());
        for authority in settings.root_certs() {
            roots.add_parsable_certificates(certificates(&block_on(authority.read())?)?);
        }
        config.with_root_certificates(roots)
    };
    let config = match settings.client_identity() {
        Some(identity) => {
            let chain = certificates(&block_on(identity.cert_chain().read())?)?;
            let key =
                PrivateKeyDer::from_pem_slice(&block_on(identity.priv_key().read())?).map_err(io::Error::other)?;
            config.with_client_auth_cert(chain, key).map_err(io::Error::other)?
        }
        None => config.with_no_client_auth(),
    };
    let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(io::Error::other)?;
    ClientConnection::new(Arc::new(config), name).map_err(io::Error::other)
}

fn certificates(pem: &[u8]) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().map_err(io::Error::other)
}

/// `--ssl-mode` PREFERRED and REQUIRED encrypt, whoever answers.
#[derive(Debug)]
struct Unverified(Vec<SignatureScheme>);

impl ServerCertVerifier for Unverified {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
