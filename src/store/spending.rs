//! Daily counters, which must survive a restart and hold across replicas. An account is kept
//! under a hash, so that a charge which comes after a user was erased does not bring their name back.

use super::sql::sql;
use super::{Store, StoreError};
use crate::domain::short_hash;

impl Store {
    pub async fn spent(&self, day: i64, account: &str) -> Result<i64, StoreError> {
        // Formats before 3 kept an account under its own name.
        let find = sql!(
            "SELECT CAST(COALESCE(SUM(amount), 0) AS BIGINT) FROM spending WHERE day = $1 AND account IN ($2, $3)",
            day,
            short_hash(account),
            account
        );
        Ok(self.read_one(find, |row| row.take()).await?.unwrap_or(0))
    }

    pub async fn spend(&self, day: i64, account: &str, amount: i64) -> Result<(), StoreError> {
        self.spend_each(day, [(account, amount)]).await
    }

    /// In one commit.
    pub async fn spend_each(
        &self,
        day: i64,
        amounts: impl IntoIterator<Item = (&str, i64)>,
    ) -> Result<(), StoreError> {
        let hashed = amounts
            .into_iter()
            .map(|(account, amount)| (short_hash(account), amount));
        let mut hashed: Vec<_> = hashed.collect();
        // Replicas lock the rows in one order, against deadlocks.
        hashed.sort_unstable();
        let additions = hashed.into_iter().map(|(account, amount)| {
            sql!(
                "INSERT INTO spending (day, account, amount) VALUES ($1, $2, $3)
                 ON CONFLICT (day, account) DO UPDATE SET amount = spending.amount + $3",
                day,
                account,
                amount
            )
        });
        let forget = sql!("DELETE FROM spending WHERE day < $1", day - 1);
        self.write(additions.chain([forget]).collect()).await
    }
}
