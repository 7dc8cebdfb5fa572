//! Counts that all replicas add to, for limits that hold across them.

use std::collections::HashMap;
use std::time::Duration;

use redis::pipe;

use super::Bus;
use crate::domain::now_ms;

impl Bus {
    /// How long a replica's published count stays valid unless it is renewed.
    pub const SHARE_LIFE: Duration = Duration::from_secs(30);

    /// Adds one, and gives the count in the current window and how long that window still lasts.
    pub async fn count(&self, key: &str, window: Duration) -> Option<(u64, Duration)> {
        let (key, mut commands) = (self.name(key), pipe());
        commands
            .atomic()
            .cmd("SET")
            .arg(&key)
            .arg(0)
            .arg("NX")
            .arg("PX")
            .arg(window.as_millis() as u64)
            .ignore();
        commands.incr(&key, 1).pttl(&key);
        let (count, left): (u64, u64) = self.send(commands).await?;
        Some((count, Duration::from_millis(left)))
    }

    /// Publishes this replica's count under `key` at once. The future gives the other replicas' sum.
    pub fn share(&self, key: &str, held: u64) -> impl Future<Output = u64> + use<> {
        let (key, me, mut commands) = (self.name(key), self.me.to_string(), pipe());
        let life = Self::SHARE_LIFE.as_millis() as i64;
        match held {
            0 => commands.hdel(&key, &me).ignore(),
            _ => commands
                .hset(&key, &me, format!("{held} {}", now_ms() + life))
                .ignore()
                .pexpire(&key, life)
                .ignore(),
        };
        commands.hgetall(&key);
        let shares = self.send::<(HashMap<String, String>,)>(commands);
        async move {
            let shares = shares.await.unwrap_or_default().0;
            let others = shares.iter().filter(|(replica, _)| **replica != me);
            others.filter_map(|(_, share)| live_share(share)).sum()
        }
    }
}

/// `None` for a share that has run out.
fn live_share(share: &str) -> Option<u64> {
    let (held, until) = share.split_once(' ')?;
    if until.parse::<i64>().ok()? <= now_ms() {
        return None;
    }
    held.parse().ok()
}
