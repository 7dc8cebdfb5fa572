//! Opens the database, the blobs and the folders, and blames a failure on the flag that names them.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use crate::auth::Signer;
use crate::blobs::Blobs;
use crate::config::{ConfigError, Settings, local_url};
use crate::documents::{Documents, DocumentsConfig};
use crate::quotas::StorageQuota;
use crate::store::Store;
use crate::workspace::{Fetcher, FileBuffers, Files, Links};

/// Creates a folder, with its parents, that only this user may enter. Blocks.
pub(crate) fn create_private_folder(folder: &Path) -> std::io::Result<()> {
    let mut private = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut private, 0o700);
    private.recursive(true).create(folder)
}

/// For the commands that read a data folder, and must not create an empty database in a wrong one.
pub(crate) async fn require_embedded_store(data_dir: &Path) -> Result<(), ConfigError> {
    match Store::is_embedded_in(data_dir).await {
        true => Ok(()),
        false => Err(in_folder(
            "--data-dir",
            data_dir,
            "holds no turnwire database",
        )),
    }
}

pub(super) async fn open_store(settings: &Settings) -> Result<Store, ConfigError> {
    if let Some(url) = &settings.database_url {
        let shared = Store::postgres(&url.0, settings.database_connections.into()).await;
        return shared.map_err(|error| ConfigError::new("--database-url", error));
    }
    if !Store::is_embedded_in(&settings.data_dir).await {
        tracing::info!(folder = %settings.data_dir.display(), "making a new database");
    }
    let embedded = Store::embedded(&settings.data_dir).await;
    embedded.map_err(|error| in_folder("--data-dir", &settings.data_dir, error))
}

async fn open_blobs(settings: &Settings) -> Result<Blobs, ConfigError> {
    let opened = Blobs::open(settings.blob_url.as_ref(), &settings.data_dir).await;
    opened.map_err(|error| match settings.blob_url {
        Some(_) => ConfigError::new("--blob-url", error),
        None => in_folder("--data-dir", &settings.data_dir, error),
    })
}

pub(super) async fn open_files(
    worker: Option<PathBuf>,
    settings: &Settings,
    store: &Store,
    address: SocketAddr,
) -> Result<Files, ConfigError> {
    let limits = &settings.limits;
    let cache_dir = std::path::absolute(settings.data_dir.join("cache"));
    let cache_dir =
        cache_dir.map_err(|error| in_folder("--data-dir", &settings.data_dir, error))?;
    let link_key = store
        .secret("links")
        .await
        .map_err(|error| ConfigError::new("the database", error))?;
    Ok(Files {
        store: store.clone(),
        blobs: open_blobs(settings).await?,
        documents: Documents::new(DocumentsConfig {
            cache_dir: cache_dir.clone(),
            cache_bytes: limits.file_cache,
            worker,
            time_limit: limits.parse_time,
            sql_time_limit: limits.sql_time,
            memory_limit: limits.max_worker_memory,
        }),
        links: Links {
            signer: Signer::new(&link_key),
            life: limits.link_life,
            public_url: settings.public_url.clone(),
            listen_url: local_url(address),
        },
        fetcher: Fetcher::new(
            settings.allow_fetch.clone(),
            limits.max_fetch,
            limits.fetch_time,
        ),
        buffers: FileBuffers::new(limits.max_frames_in_flight),
        limits: limits.clone(),
        naming: Default::default(),
        quota: StorageQuota::new(store.clone(), limits.user_upload_per_day),
        cache_dir,
    })
}

pub(super) fn in_folder(flag: &str, folder: &Path, problem: impl ToString) -> ConfigError {
    ConfigError::new(format!("{flag} {}", folder.display()), problem)
}
