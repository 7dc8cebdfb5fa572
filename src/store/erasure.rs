//! Removing what the store holds of a user beside their conversations.

use super::sql::{Workload, sql};
use super::{Store, StoreError, usage};
use crate::domain::{ConversationId, UserName};

impl Store {
    /// Some of the owner's conversations, listed or not.
    pub async fn conversations_of(&self, owner: &str) -> Result<Vec<ConversationId>, StoreError> {
        let list = sql!(
            "SELECT id FROM conversations WHERE owner = $1 LIMIT 200",
            owner
        );
        self.read(list, |row| row.take()).await
    }

    /// For a user whose conversations are gone.
    pub async fn forget_user(&self, user: &UserName) -> Result<(), StoreError> {
        let mut statements = Vec::from(usage::remove_name(user));
        for owner in user.owners() {
            statements.extend([
                sql!("DELETE FROM webhooks WHERE owner = $1", owner.as_str()),
                // Formats before 3 kept accounts under their own names.
                sql!(
                    "DELETE FROM spending WHERE substr(account, length(account) - length($1) + 1) = $1",
                    format!(":{owner}")
                ),
            ]);
        }
        self.write_as(Workload::Deletion, statements).await?;
        self.database.scrub_now().await
    }
}
