//! TLS for the `api` program. Webhook calls come without a client certificate, and aggregated ones with.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use axum_server::{
    accept::NoDelayAcceptor,
    tls_rustls::{RustlsAcceptor, RustlsConfig},
};
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};

pub fn acceptor(cert_dir: &Path) -> Result<RustlsAcceptor<NoDelayAcceptor>> {
    let certificate = |file| CertificateDer::from_pem_file(cert_dir.join(file)).context(file);
    let key = PrivateKeyDer::from_pem_file(cert_dir.join("tls.key")).context("tls.key")?;
    let mut roots = RootCertStore::empty();
    roots.add(certificate("ca.crt")?)?;

    #[allow(deprecated, reason = "ring is the one provider in the workspace, and loopback needs nothing post-quantum")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier.allow_unauthenticated().build()?)
        .with_single_cert(vec![certificate("tls.crt")?], key)?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    // Without TCP_NODELAY, delayed acknowledgements add 40 ms to each admission call.
    Ok(RustlsAcceptor::new(RustlsConfig::from_config(Arc::new(config))).acceptor(NoDelayAcceptor::new()))
}
