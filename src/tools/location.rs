//! Where a tool runs, seen from this server.

use url::Host;

use crate::context::TurnContext;

/// Where a tool runs, which decides how files can reach it.
#[derive(Clone, Copy, PartialEq)]
pub enum Location {
    /// It can open our paths.
    ChildProcess,
    ThisHost,
    OtherHost,
}

impl Location {
    pub fn of(url: &url::Url) -> Self {
        match url.host() {
            Some(Host::Domain(name)) if name == "localhost" || name.ends_with(".localhost") => {
                Self::ThisHost
            }
            Some(Host::Ipv4(address)) if address.is_loopback() || address.is_unspecified() => {
                Self::ThisHost
            }
            Some(Host::Ipv6(address)) if address.is_loopback() || address.is_unspecified() => {
                Self::ThisHost
            }
            _ => Self::OtherHost,
        }
    }

    /// Without `--public-url`, links name our own host, which means nothing on another.
    pub fn can_follow_links(self, turn: &TurnContext) -> bool {
        let can = self != Self::OtherHost || turn.workspace().shared.links.public_url.is_some();
        if !can {
            tracing::warn!("a tool on another host can be given links only with --public-url");
        }
        can
    }
}
