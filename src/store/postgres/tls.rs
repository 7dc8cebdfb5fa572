//! The `ssl*` options, with the meanings that they have in `psql`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::options::Options;
use super::verifier::{Trust, Verifier};
use crate::store::StoreError;

/// Takes its options out of `options`. Blocks.
pub fn configure(options: &mut Options) -> Result<(SslMode, MakeRustlsConnect), StoreError> {
    let mode = options.take("sslmode");
    let named_roots = options.take("sslrootcert");
    let insists = named_roots.is_some();
    let roots = file_or_default(named_roots, "root.crt");
    let (mode, trust) = match (mode.as_deref(), roots) {
        (Some("disable"), _) => (SslMode::Disable, Trust::Anyone),
        (None | Some("allow" | "prefer"), _) if !insists => (SslMode::Prefer, Trust::Anyone),
        (Some("require"), None) => (SslMode::Require, Trust::Anyone),
        (
            mode @ (None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full")),
            roots,
        ) => {
            let trust = match roots.filter(|file| file != Path::new("system")) {
                Some(file) => Trust::File {
                    roots: certificates("sslrootcert", &file)?,
                    checks_host: mode == Some("verify-full"),
                },
                None => Trust::System,
            };
            (SslMode::Require, trust)
        }
        _ => {
            return Err(StoreError::failed(
                "`sslmode` must be disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier = Verifier::new(trust, provider.signature_verification_algorithms);
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(StoreError::failed)?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    let key = file_or_default(options.take("sslkey"), "postgresql.key");
    let mut config = match file_or_default(options.take("sslcert"), "postgresql.crt") {
        None => builder.with_no_client_auth(),
        Some(file) => {
            let key = key.ok_or_else(|| StoreError::failed("`sslcert` needs `sslkey`"))?;
            let private = PrivateKeyDer::from_pem_file(&key);
            let private = private.map_err(|error| unreadable("sslkey", &key, error))?;
            // `with_client_auth_cert` would refuse a version 1 certificate, which Postgres takes.
            let signing = aws_lc_rs::sign::any_supported_type(&private);
            let signing = signing.map_err(|error| unreadable("sslkey", &key, error))?;
            let ours = rustls::sign::CertifiedKey::new(certificates("sslcert", &file)?, signing);
            builder.with_client_cert_resolver(Arc::new(rustls::sign::SingleCertAndKey::from(ours)))
        }
    };
    // `sslnegotiation=direct` needs this.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((mode, MakeRustlsConnect::new(config)))
}

fn file_or_default(named: Option<String>, default: &str) -> Option<PathBuf> {
    named.map(PathBuf::from).or_else(|| {
        let file = PathBuf::from(std::env::var_os("HOME")?)
            .join(".postgresql")
            .join(default);
        file.exists().then_some(file)
    })
}

fn certificates(option: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let all = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    all.map_err(|error| unreadable(option, file, error))
}

fn unreadable(option: &str, file: &Path, error: impl std::fmt::Display) -> StoreError {
    StoreError::failed(format!("{option} {}: {error}", file.display()))
}
