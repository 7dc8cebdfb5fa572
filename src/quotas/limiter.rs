//! The checks that a socket, a session and a turn must pass.

use std::sync::Arc;
use std::time::Duration;

use super::error::QuotaError;
use super::open_counts::{Counted, OpenCounts};
use super::rate::RateCounts;
use super::storage::StorageQuota;
use super::tokens::TokenBudget;
use crate::bus::Bus;
use crate::config::Limits;
use crate::domain::Caller;
use crate::fairness::{self, CallerKey, Pool};
use crate::store::Store;

const VISITOR_TOKENS_PER_DAY: u64 = 1_000_000;
/// Nobody knows when a socket or a turn will end, so this is only advice.
const SOON: Duration = Duration::from_secs(2);
/// How long a turn that was accepted earlier may wait to go on.
const TURN_WAIT: Duration = Duration::from_secs(3600);

pub struct Quotas {
    limits: Limits,
    store: Store,
    storage: Arc<StorageQuota>,
    turns: Pool,
    open: Arc<OpenCounts>,
    rates: RateCounts,
}

/// A socket's or a turn's place under the limits, which is given back on drop.
#[derive(Default)]
pub struct Permit {
    counts: Vec<Counted>,
    _turn: Option<fairness::Permit>,
}

#[derive(Clone, Copy)]
struct Rule {
    flag: &'static str,
    limit: u64,
    unit: &'static str,
}

impl Rule {
    fn new(flag: &'static str, limit: u64, unit: &'static str) -> Self {
        Self { flag, limit, unit }
    }

    fn reached(self, retry_after: Duration) -> QuotaError {
        QuotaError::reached(
            self.flag,
            format!("{} {}", self.limit, self.unit),
            retry_after,
        )
    }
}

impl Quotas {
    pub fn new(
        limits: Limits,
        store: Store,
        storage: Arc<StorageQuota>,
        bus: Option<Bus>,
    ) -> Arc<Self> {
        let capacity = limits.max_turns as u64;
        Arc::new(Self {
            turns: Pool::with_caller_limit("running turns", capacity, limits.user_turns, TURN_WAIT),
            open: OpenCounts::new(bus.clone()),
            rates: RateCounts::new(bus),
            limits,
            store,
            storage,
        })
    }

    pub fn storage(&self) -> &StorageQuota {
        &self.storage
    }

    pub async fn open_socket(&self, caller: &Caller) -> Result<Permit, QuotaError> {
        let all = Rule::new(
            "max-sockets",
            self.limits.max_sockets as u64,
            "sockets on this server",
        );
        let own = Rule::new("user-sockets", self.limits.user_sockets, "sockets");
        let mut permit = Permit::default();
        permit
            .counts
            .extend(self.hold(Some(all.flag.to_owned()), all).await?);
        permit.counts.extend(
            self.hold(CallerKey::of(caller).account(own.flag), own)
                .await?,
        );
        Ok(permit)
    }

    pub async fn create_session(&self, caller: &Caller) -> Result<(), QuotaError> {
        let (key, limit) = (CallerKey::of(caller), self.limits.user_sessions_per_minute);
        self.count(
            &key,
            Rule::new("user-sessions-per-minute", limit, "new sessions a minute"),
        )
        .await?;
        self.storage.check(&key, 1).await
    }

    /// A new turn never waits: its sender is told to try again.
    pub async fn start_turn(&self, caller: &Caller) -> Result<Permit, QuotaError> {
        let (key, limits) = (CallerKey::of(caller), &self.limits);
        let own = Rule::new("user-turns", limits.user_turns, "turns at once");
        let all = self.max_turns();
        let permit = Permit {
            counts: Vec::from_iter(self.hold(key.account(own.flag), own).await?),
            _turn: Some(self.turns.try_acquire().ok_or_else(|| all.reached(SOON))?),
        };
        self.token_budget(caller).check().await?;
        self.storage.check(&key, 1).await?;
        let rate = Rule::new(
            "user-turns-per-minute",
            limits.user_turns_per_minute,
            "turns a minute",
        );
        self.count(&key, rate).await?;
        Ok(permit)
    }

    /// A turn that goes on after a pause or a crash waits for room, since it was accepted long ago.
    pub async fn continue_turn(&self) -> Result<Permit, QuotaError> {
        let all = self.max_turns();
        let turn = self.turns.acquire().await.map_err(|_| all.reached(SOON))?;
        let own = Rule::new("user-turns", u64::MAX, "turns at once");
        Ok(Permit {
            counts: Vec::from_iter(
                self.hold(CallerKey::current().account(own.flag), own)
                    .await?,
            ),
            _turn: Some(turn),
        })
    }

    pub fn token_budget(&self, caller: &Caller) -> TokenBudget {
        let limits = &self.limits;
        let account = || CallerKey::of(caller).account("user-tokens-per-day");
        let own = |flag, limit| Some((flag, limit?, account()?));
        let accounts = match (caller.is_visitor(), limits.visitor_tokens_per_day) {
            (false, _) => vec![own("user-tokens-per-day", limits.user_tokens_per_day)],
            (true, visitor_limit) => {
                const ALL: &str = "all-visitors-tokens-per-day";
                let address = own("visitor-tokens-per-day", visitor_limit)
                    .or(own("user-tokens-per-day", limits.user_tokens_per_day))
                    .or(own("visitor-tokens-per-day", Some(VISITOR_TOKENS_PER_DAY)));
                let all = (ALL, limits.all_visitors_tokens_per_day, ALL.to_owned());
                vec![address, Some(all)]
            }
        };
        TokenBudget::new(self.store.clone(), accounts.into_iter().flatten())
    }

    pub async fn renew_shares_forever(&self) {
        self.open.renew_forever().await;
    }

    /// Forgets old counts and saves new ones. Housekeeping calls it once a minute.
    pub async fn tidy(&self) {
        self.rates.forget_old();
        self.storage.save().await;
    }

    fn max_turns(&self) -> Rule {
        let limit = self.limits.max_turns as u64;
        Rule::new("max-turns", limit, "running turns on this server")
    }

    async fn hold(
        &self,
        account: Option<String>,
        rule: Rule,
    ) -> Result<Option<Counted>, QuotaError> {
        let Some(account) = account else {
            return Ok(None);
        };
        match self.open.add(account).await {
            (_, count) if count > rule.limit => Err(rule.reached(SOON)),
            (counted, _) => Ok(Some(counted)),
        }
    }

    async fn count(&self, caller: &CallerKey, rule: Rule) -> Result<(), QuotaError> {
        let Some(account) = caller.account(rule.flag) else {
            return Ok(());
        };
        match self.rates.add(account).await {
            (count, left) if count > rule.limit => Err(rule.reached(left)),
            _ => Ok(()),
        }
    }
}
