//! Users and orgs as the operator sees them: what they have used, and erasing a user.

use std::ops::RangeInclusive;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::backend::Backend;
use super::cursor;
use super::error::ConversationError;
use super::open::OpenConversation;
use crate::domain::{Caller, ConversationId, UserName};
use crate::store::{CatalogFilter, UsageBy, UsageQuery, UsageRow};
use crate::turn::detached;

const PAGE: u32 = 1000;
const DELETED_AT_ONCE: usize = 8;

/// For the admin alone.
pub struct Accounts(pub(super) Arc<Backend>);

impl Accounts {
    /// One page, and the cursor of the next. `days` count from the epoch.
    pub async fn usage(
        &self,
        by: UsageBy,
        org: Option<&str>,
        days: RangeInclusive<i64>,
        cursor: Option<&str>,
    ) -> Result<(Vec<UsageRow>, Option<String>), ConversationError> {
        let query = UsageQuery {
            by,
            org,
            days,
            from: cursor.map(cursor::decode).transpose()?.unwrap_or_default(),
            limit: PAGE + 1,
        };
        let mut rows = self.0.store.usage(&query).await?;
        let next = rows.split_off(rows.len().min(PAGE as usize)).pop();
        Ok((rows, next.map(|next| cursor::encode(&next.key))))
    }

    /// Gives the number of conversations. It goes on if the caller hangs up, and may be repeated.
    pub async fn erase(self, user: UserName) -> Result<usize, ConversationError> {
        detached(async move {
            let Backend {
                store,
                cache,
                files,
                ..
            } = &*self.0;
            let mut erased = 0;
            for owner in user.owners() {
                while let found @ [_, ..] = &store.conversations_of(&owner).await?[..] {
                    for some in found.chunks(DELETED_AT_ONCE) {
                        try_join_all(some.iter().map(|id| self.delete(*id))).await?;
                    }
                    erased += found.len();
                }
            }
            files.finish_deletions().await?;
            cache.drop_unused();
            store.forget_user(&user).await?;
            // This comes last, so that a namesake in an org keeps nothing from being erased.
            if erased == 0 && user.org.is_empty() {
                self.refuse_if_in_org(&user.sub).await?;
            }
            Ok(erased)
        })
        .await
    }

    async fn delete(&self, id: ConversationId) -> Result<(), ConversationError> {
        match self.0.cache.open(id).await? {
            Some(found) => {
                OpenConversation::new(&self.0, found, &Caller::Local)
                    .delete()
                    .await
            }
            None => Ok(()),
        }
    }

    /// An operator who forgot the org must not believe that the user is erased.
    async fn refuse_if_in_org(&self, sub: &str) -> Result<(), ConversationError> {
        let filter = CatalogFilter {
            sub,
            ..CatalogFilter::default()
        };
        match self.0.store.catalog(&filter, None, 1).await?.pop() {
            Some(found) if !found.user.org.is_empty() => Err(ConversationError::Invalid(format!(
                "`org` is missing. This `sub` has conversations only within orgs, such as {:?}.",
                found.user.org
            ))),
            _ => Ok(()),
        }
    }
}
