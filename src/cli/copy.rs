//! `turnwire copy-to-cluster`: from an embedded data folder into Postgres and shared blobs.

use std::path::PathBuf;

use futures_util::{StreamExt, TryStreamExt};
use url::Url;
use uuid::Uuid;

use super::CommandResult;
use crate::app::{cluster_id, require_embedded_store};
use crate::blobs::{BlobKey, Blobs};
use crate::config::{ConfigError, Secret};
use crate::domain::{Caller, ConversationId, User};
use crate::store::Store;

const AT_ONCE: usize = 8;

#[derive(clap::Args)]
pub struct CopyToCluster {
    /// The embedded data folder. Stop its server first
    #[arg(long, default_value = "./turnwire-data", value_name = "DIR")]
    data_dir: PathBuf,
    /// The cluster's Postgres
    #[arg(long, value_name = "URL")]
    database_url: Secret,
    /// The cluster's s3://BUCKET/PREFIX or file:///FOLDER
    #[arg(long, value_name = "URL")]
    blob_url: Url,
    /// Where the files are now, if the server ran with a --blob-url
    #[arg(long, value_name = "URL")]
    from_blob_url: Option<Url>,
    /// The `sub` who gets the conversations that were made without auth
    #[arg(long, value_name = "SUB")]
    local_user: Option<String>,
    /// That user's `org`
    #[arg(long, value_name = "ORG", requires = "local_user")]
    local_org: Option<String>,
}

struct Storage {
    store: Store,
    blobs: Blobs,
}

/// Can be run again after any failure: a conversation that is there already is left alone.
pub(super) async fn copy(flags: CopyToCluster) -> CommandResult {
    let folder = format!("--data-dir {}", flags.data_dir.display());
    require_embedded_store(&flags.data_dir).await?;
    let from = Storage {
        store: Store::embedded(&flags.data_dir)
            .await
            .map_err(|e| ConfigError::new(&folder, e))?,
        blobs: Blobs::open(flags.from_blob_url.as_ref(), &flags.data_dir)
            .await
            .map_err(|e| ConfigError::new("--from-blob-url", e))?,
    };
    let to = Storage {
        store: Store::postgres(&flags.database_url.0, AT_ONCE)
            .await
            .map_err(|e| ConfigError::new("--database-url", e))?,
        blobs: Blobs::open(Some(&flags.blob_url), &flags.data_dir)
            .await
            .map_err(|e| ConfigError::new("--blob-url", e))?,
    };
    let local = Caller::Local.owner();
    let new_owner = flags.local_user.map(|id| {
        Caller::User(User {
            id,
            org: flags.local_org,
            ..User::default()
        })
        .owner()
    });
    let conversations = from.store.all_conversations().await?;
    if new_owner.is_none() && conversations.iter().any(|(_, owner)| *owner == local) {
        let problem = "some conversations were made without auth, and nobody could reach them in a cluster with it; name the user who gets them";
        return Err(ConfigError::new("--local-user", problem).into());
    }
    cluster_id(&to.store, &to.blobs, Some(&flags.blob_url), Uuid::new_v4()).await?;
    from.store.copy_shared_rows(&to.store).await?;
    from.store.copy_usage(&to.store).await?;
    from.store.copy_knowledge(&to.store).await?;
    if from.store.secret("links").await? != to.store.secret("links").await? {
        println!(
            "The cluster signs links with a key of its own already, so links that were given out before stop working. History gives new ones."
        );
    }
    let copies = futures_util::stream::iter(&conversations).map(|(id, owner)| {
        let owner = new_owner
            .as_ref()
            .filter(|_| *owner == local)
            .unwrap_or(owner);
        copy_conversation(&from, &to, *id, owner)
    });
    let copied = copies
        .buffer_unordered(AT_ONCE)
        .try_fold(0, async |count, new| Ok(count + usize::from(new)))
        .await?;
    println!(
        "Copied {copied} conversations; {} were there already.",
        conversations.len() - copied
    );
    Ok(())
}

async fn copy_conversation(
    from: &Storage,
    to: &Storage,
    id: ConversationId,
    owner: &str,
) -> CommandResult<bool> {
    if to.store.conversation(id).await?.is_some() {
        return Ok(false);
    }
    // Bytes go first, so that no row ever names a blob that is not there.
    for file in from.store.files(id).await? {
        let key = BlobKey(id, file.handle.blob);
        from.blobs.copy_to(&to.blobs, key, file.handle.size).await?;
    }
    from.store.copy_conversation(id, owner, &to.store).await?;
    Ok(true)
}
