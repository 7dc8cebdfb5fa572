//! The tokens that users have shown to this process, kept for `auth = "forwarded"`.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::domain::{Caller, now_ms};

/// A user's tabs and devices hold different tokens, and the latest to be shown may expire first.
const MAX_PER_USER: usize = 4;
const MIN_SWEEP_SIZE: usize = 1024;

/// It has no `Debug` and no `Serialize`, so a token reaches neither a log nor the store.
#[derive(Default)]
pub struct ForwardedTokens(Mutex<Users>);

#[derive(Default)]
struct Users {
    /// The latest to be shown is last.
    by_owner: HashMap<String, Vec<Token>>,
    /// Expired tokens are swept out when there are this many users.
    sweep_size: usize,
}

struct Token {
    text: String,
    expires_at: i64,
}

impl ForwardedTokens {
    pub fn remember(&self, caller: &Caller, text: &str, expires_at: i64) {
        let (mut users, now) = (self.0.lock(), now_ms());
        if users.by_owner.len() >= users.sweep_size {
            let is_live = |token: &Token| token.expires_at > now;
            (users.by_owner).retain(|_, tokens| tokens.iter().any(is_live));
            users.sweep_size = MIN_SWEEP_SIZE.max(users.by_owner.len() * 2);
        }
        let tokens = users.by_owner.entry(caller.owner()).or_default();
        tokens.retain(|token| token.expires_at > now && token.text != text);
        if tokens.len() == MAX_PER_USER {
            tokens.remove(0);
        }
        let text = text.to_owned();
        tokens.push(Token { text, expires_at });
    }

    /// The token that the caller showed last, of those that have not expired.
    pub fn current(&self, caller: &Caller) -> Option<String> {
        let (users, now) = (self.0.lock(), now_ms());
        let tokens = users.by_owner.get(&caller.owner())?;
        let latest = tokens.iter().rfind(|token| token.expires_at > now)?;
        Some(latest.text.clone())
    }
}
