//! Plain HTTP connections by address. They need no token, so no user's limit bounds them, and one
//! address could otherwise take every connection with handshakes that never end.

use std::collections::HashMap;
use std::io::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::net::TcpStream;

use crate::fairness::client_network;
use crate::quotas::QuotaError;

#[derive(Clone, Default)]
pub struct ConnectionLimiter(Arc<Mutex<HashMap<IpAddr, u64>>>);

/// Given back on drop.
pub struct ConnectionPermit(ConnectionLimiter, IpAddr);

impl ConnectionLimiter {
    pub fn try_acquire(&self, address: IpAddr, limit: u64) -> Option<ConnectionPermit> {
        let network = client_network(address);
        let mut open = self.0.lock();
        if open.get(&network).copied().unwrap_or(0) >= limit {
            return None;
        }
        *open.entry(network).or_default() += 1;
        Some(ConnectionPermit(self.clone(), network))
    }
}

impl Drop for ConnectionPermit {
    fn drop(&mut self) {
        let mut open = self.0.0.lock();
        match open.get_mut(&self.1) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(open.remove(&self.1)),
        }
    }
}

/// Answers without reading, because to wait for the request would hold the connection after all.
pub fn refuse_connection(
    stream: TcpStream,
    limit: u64,
    retry_after: Duration,
) -> std::io::Result<()> {
    let limit = format!("{limit} HTTP connections from one address");
    let reason = QuotaError::reached("user-sockets", limit, retry_after).to_string();
    let (seconds, length) = (retry_after.as_secs_f64().ceil(), reason.len());
    let response = format!(
        "HTTP/1.1 429 Too Many Requests\r\nretry-after: {seconds}\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n{reason}"
    );
    stream.into_std()?.write_all(response.as_bytes())
}
