//! Whom the current task works for.

use std::cell::RefCell;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use crate::domain::Caller;

tokio::task_local! {
    static CURRENT: RefCell<CallerKey>;
}

/// What work is counted under.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum CallerKey {
    /// The server's own work, such as leases and housekeeping.
    Server,
    Local,
    /// A verified user, by the owner of their conversations.
    User(Arc<str>),
    /// A visitor, or a request that has shown no token.
    Network(IpAddr),
}

impl CallerKey {
    pub fn of(caller: &Caller) -> Self {
        match caller {
            Caller::Local => Self::Local,
            Caller::User(_) => Self::User(caller.owner().into()),
            Caller::Visitor { address, .. } => Self::Network(client_network(*address)),
        }
    }

    /// The name of this caller's counter for a limit. The local user and the server have no limits.
    pub fn account(&self, flag: &str) -> Option<String> {
        match self {
            Self::Server | Self::Local => None,
            Self::User(owner) => Some(format!("{flag}:{owner}")),
            Self::Network(network) => Some(format!("{flag}:{network}")),
        }
    }

    /// `Server` outside any scope.
    pub fn current() -> Self {
        let current = CURRENT.try_with(|current| current.borrow().clone());
        current.unwrap_or(Self::Server)
    }

    /// Counts `work` under this key. A spawned task does not inherit the scope, so it needs
    /// `CallerKey::current().scope(…)`.
    pub fn scope<F: Future>(self, work: F) -> impl Future<Output = F::Output> {
        CURRENT.scope(RefCell::new(self), work)
    }

    /// Counts the rest of the enclosing scope under this key, for a request whose token has been read.
    pub fn make_current(self) {
        let _ = CURRENT.try_with(|current| current.replace(self));
    }
}

/// What an address is counted as. In IPv6, one subscriber has a whole /64.
pub fn client_network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}
