//! How much one caller, and all callers together, may use. The local user has no limit of its own.

mod error;
mod tokens;

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use error::QuotaError;
use error::{today, until_tomorrow};
use futures_util::future::{OptionFuture, join_all};
use parking_lot::Mutex;
pub use tokens::TokenBudget;

use crate::bus::Bus;
use crate::config::Limits;
use crate::domain::{Caller, byte_size};
use crate::store::Store;

const MINUTE: Duration = Duration::from_secs(60);
const VISITOR_TOKENS_PER_DAY: u64 = 1_000_000;
/// Nobody knows when a socket or a turn will end, so this is only advice.
const SOON: Duration = Duration::from_secs(2);

pub struct Quotas {
    limits: Limits,
    store: Store,
    /// While it is away, each replica counts alone.
    bus: Option<Bus>,
    held: Mutex<HashMap<String, u64>>,
    /// When each key's minute began, and its count since.
    minutes: Mutex<HashMap<String, (Instant, u64)>>,
}

/// A place among a limited number, given back on drop.
pub struct Permit {
    quotas: Arc<Quotas>,
    keys: Vec<String>,
}

/// A limit's flag, its value, and what it counts.
type Rule = (&'static str, u64, &'static str);

impl Quotas {
    pub fn new(limits: Limits, store: Store, bus: Option<Bus>) -> Arc<Self> {
        Arc::new(Self {
            limits,
            store,
            bus,
            held: Mutex::default(),
            minutes: Mutex::default(),
        })
    }

    pub async fn open_socket(self: &Arc<Self>, caller: &Caller) -> Result<Permit, QuotaError> {
        let server = (
            "max-sockets",
            self.limits.max_sockets as u64,
            "sockets on this server",
        );
        self.hold(
            caller,
            server,
            ("user-sockets", self.limits.user_sockets, "sockets"),
        )
        .await
    }

    pub async fn create_session(&self, caller: &Caller) -> Result<(), QuotaError> {
        let limit = self.limits.user_sessions_per_minute;
        self.count(
            caller,
            ("user-sessions-per-minute", limit, "new sessions a minute"),
        )
        .await
    }

    pub async fn start_turn(self: &Arc<Self>, caller: &Caller) -> Result<Permit, QuotaError> {
        let limits = &self.limits;
        let server = (
            "max-turns",
            limits.max_turns as u64,
            "running turns on this server",
        );
        let permit = self
            .hold(
                caller,
                server,
                ("user-turns", limits.user_turns, "turns at once"),
            )
            .await?;
        self.token_budget(caller).check().await?;
        self.count(
            caller,
            (
                "user-turns-per-minute",
                limits.user_turns_per_minute,
                "turns a minute",
            ),
        )
        .await?;
        Ok(permit)
    }

    /// A turn that was accepted is never refused later, but it counts while it runs.
    pub async fn continue_turn(self: &Arc<Self>, caller: &Caller) -> Option<Permit> {
        let unlimited = |flag| (flag, u64::MAX, "");
        self.hold(caller, unlimited("max-turns"), unlimited("user-turns"))
            .await
            .ok()
    }

    pub fn token_budget(&self, caller: &Caller) -> TokenBudget {
        let limits = &self.limits;
        let own = |flag, limit| Some((flag, limit?, key("user-tokens-per-day", caller)?));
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

    /// Spends first and looks after, so that uploads at the same moment cannot all slip under.
    pub async fn spend_upload(&self, caller: &Caller, bytes: u64) -> Result<(), QuotaError> {
        const FLAG: &str = "user-upload-per-day";
        let Some(key) = key(FLAG, caller).filter(|_| bytes > 0) else {
            return Ok(());
        };
        let (limit, day) = (self.limits.user_upload_per_day, today());
        let bytes = bytes.min(limit + 1).cast_signed();
        self.store.spend(day, &key, bytes).await?;
        if self.store.spent(day, &key).await? <= limit.cast_signed() {
            return Ok(());
        }
        self.store.spend(day, &key, -bytes).await?;
        Err(until_tomorrow(
            FLAG,
            format!("{} of uploads a day", byte_size(limit)),
        ))
    }

    /// A dead replica's shares run out, so a live one must repeat its own.
    pub async fn renew_shares_forever(&self) {
        loop {
            tokio::time::sleep(Bus::SHARE_LIFE / 3).await;
            let keys: Vec<_> = self.held.lock().keys().cloned().collect();
            for some in keys.chunks(100) {
                join_all(some.iter().map(|key| self.change_held(key, 0))).await;
            }
        }
    }

    /// Takes effect at once. Awaiting gives how many are held now, on all replicas.
    fn change_held(&self, key: &str, change: i64) -> impl Future<Output = u64> + use<> {
        let mut held = self.held.lock();
        let count = held.get(key).unwrap_or(&0).saturating_add_signed(change);
        match held.get_mut(key) {
            _ if count == 0 => drop(held.remove(key)),
            Some(known) => *known = count,
            None => drop(held.insert(key.to_owned(), count)),
        }
        // A server-wide key is the bare flag, and is not shared.
        let bus = self.bus.as_ref().filter(|_| key.contains(':'));
        let elsewhere = OptionFuture::from(bus.map(|bus| bus.share(key, count)));
        async move { count + elsewhere.await.unwrap_or(0) }
    }

    pub fn forget_old_minutes(&self) {
        self.minutes
            .lock()
            .retain(|_, (began, _)| began.elapsed() < MINUTE);
    }

    async fn hold(
        self: &Arc<Self>,
        caller: &Caller,
        server: Rule,
        user: Rule,
    ) -> Result<Permit, QuotaError> {
        let mut permit = Permit {
            quotas: self.clone(),
            keys: Vec::new(),
        };
        let own = key(user.0, caller).map(|key| (key, user));
        for (key, (flag, limit, unit)) in [(server.0.to_owned(), server)].into_iter().chain(own) {
            let count = self.change_held(&key, 1);
            permit.keys.push(key);
            if count.await > limit {
                return Err(QuotaError::reached(flag, format!("{limit} {unit}"), SOON));
            }
        }
        Ok(permit)
    }

    async fn count(&self, caller: &Caller, (flag, limit, unit): Rule) -> Result<(), QuotaError> {
        let Some(key) = key(flag, caller) else {
            return Ok(());
        };
        let shared = OptionFuture::from(self.bus.as_ref().map(|bus| bus.count(&key, MINUTE))).await;
        let here = self.count_here(key);
        let (count, left) = shared.flatten().map_or(here, |shared| shared.max(here));
        match count > limit {
            true => Err(QuotaError::reached(flag, format!("{limit} {unit}"), left)),
            false => Ok(()),
        }
    }

    fn count_here(&self, key: String) -> (u64, Duration) {
        let now = Instant::now();
        let mut minutes = self.minutes.lock();
        let (began, count) = minutes.entry(key).or_insert((now, 0));
        if now - *began >= MINUTE {
            (*began, *count) = (now, 0);
        }
        *count += 1;
        (*count, MINUTE - (now - *began))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        for key in &self.keys {
            drop(self.quotas.change_held(key, -1));
        }
    }
}

/// What a caller is counted under. The local user is not counted.
pub fn key(flag: &str, caller: &Caller) -> Option<String> {
    match caller {
        Caller::Local => None,
        Caller::User(_) => Some(format!("{flag}:{}", caller.owner())),
        Caller::Visitor { address, .. } => Some(format!("{flag}:{}", household(*address))),
    }
}

/// What an address is counted as. In IPv6, one household has a whole /64.
pub fn household(address: IpAddr) -> IpAddr {
    match address {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
