//! `turnwire health`: a probe for images that hold no other HTTP client.

use std::net::SocketAddr;
use std::time::Duration;

use super::CommandResult;
use crate::config::local_url;
use crate::http_client;

/// Above the time that `/ready` gives the database.
const TIMEOUT: Duration = Duration::from_secs(4);

#[derive(clap::Args)]
pub(super) struct Health {
    /// The address that the server listens on
    #[arg(long, default_value = "127.0.0.1:8787", value_name = "IP:PORT", value_parser = crate::config::address)]
    listen: SocketAddr,
}

pub(super) async fn check(Health { listen }: Health) -> CommandResult {
    let client = http_client::build(http_client::builder().no_proxy().timeout(TIMEOUT)).await?;
    let url = format!("{}/ready", local_url(listen));
    let response = client.get(&url).send().await;
    let response = response.map_err(|error| format!("{url}: {}", http_client::cause(error)))?;
    if response.status().is_success() {
        return Ok(());
    }
    Err(format!("{url}: {}", response.text().await?).into())
}
