//! Makes this process one of several replicas, or says why it cannot be.

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;
use uuid::Uuid;

use crate::blobs::{BlobError, BlobKey, Blobs};
use crate::bus::{Bus, Delivery};
use crate::config::{ConfigError, Settings};
use crate::domain::ConversationId;
use crate::store::{Store, StoreError};
use crate::workspace::Files;

/// `None` on the embedded set-up.
pub(super) async fn join(
    settings: &Settings,
    files: &Files,
    me: Uuid,
    stop: CancellationToken,
) -> Result<Option<(Bus, mpsc::Receiver<Delivery>)>, ConfigError> {
    let Some(redis_url) = &settings.redis_url else {
        return Ok(None);
    };
    let cluster = cluster_id(&files.store, &files.blobs, settings.blob_url.as_ref(), me).await?;
    let connected = Bus::connect(&redis_url.0, cluster, me, stop).await;
    let (bus, deliveries) = connected.map_err(|error| ConfigError::new("--redis-url", error))?;
    let leased = files.store.renew_lease(me, settings.limits.lease).await;
    leased.map_err(|error| ConfigError::new("--database-url", error))?;
    Ok(Some((bus, deliveries)))
}

/// The id that all replicas share. The first one stores it in the database, and as a marker among
/// the blobs. A replica that cannot find the marker would not find the others' files, so it fails.
pub(crate) async fn cluster_id(
    store: &Store,
    blobs: &Blobs,
    blob_url: Option<&Url>,
    me: Uuid,
) -> Result<Uuid, ConfigError> {
    let marker = |id| BlobKey(ConversationId(Uuid::nil()), id);
    let blobs_failed = |error: BlobError| ConfigError::new("--blob-url", error);
    blobs
        .upload(marker(me))
        .finish()
        .await
        .map_err(blobs_failed)?;
    let database_failed = |error: StoreError| ConfigError::new("--database-url", error);
    let first = store.first_value("cluster", me.to_string()).await;
    let first = first.map_err(database_failed)?.parse().unwrap_or_default();
    if first != me {
        blobs.delete(marker(me)).await.map_err(blobs_failed)?;
    }
    // A bucket's address names the same place on every machine, as a folder's does not. So where
    // the marker was once seen in this bucket, only an expiry rule can have removed it.
    let bucket = blob_url.and_then(Blobs::bucket_address);
    let seen_there = bucket.map(|bucket| format!("cluster marker in {bucket}"));
    match (blobs.get(marker(first)).await, seen_there) {
        (Ok(_), None) => {}
        (Ok(_), Some(seen)) => drop(
            store
                .first_value(&seen, String::new())
                .await
                .map_err(database_failed)?,
        ),
        (Err(error), _) if !error.is_not_found() => return Err(blobs_failed(error)),
        (Err(_), Some(seen)) if store.value(&seen).await.map_err(database_failed)?.is_some() => {
            blobs
                .upload(marker(first))
                .finish()
                .await
                .map_err(blobs_failed)?;
        }
        (Err(_), _) => {
            return Err(ConfigError::new(
                "--blob-url",
                "does not hold the files of this database; every replica needs the same bucket, or the same shared folder",
            ));
        }
    }
    Ok(first)
}
