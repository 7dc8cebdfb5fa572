//! A message that holds a result, as it came. The turn that asked for it parses it, on its own time.

use std::io;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::MutexGuard;

use super::wire::repair_incoming;
use crate::context::TurnContext;
use crate::fairness;
use crate::tools::spool::Spool;
use crate::workspace::FileError;

pub enum ResultMessage {
    InMemory(String),
    Spooled(Spool),
}

#[derive(Deserialize)]
struct Response<R> {
    result: R,
}

impl ResultMessage {
    pub fn len(&self) -> usize {
        match self {
            Self::InMemory(text) => text.len(),
            Self::Spooled(spool) => spool.size() as usize,
        }
    }

    /// A message is parsed in memory, so a turn takes its large ones one at a time.
    pub async fn wait_if_large<'a>(&self, turn: &'a TurnContext) -> Option<MutexGuard<'a, ()>> {
        match self {
            Self::InMemory(_) => None,
            Self::Spooled(_) => Some(turn.large_reply_lock().await),
        }
    }

    /// What `read` makes of the `result`. `None` if that does not have the form of an `R`.
    pub async fn parse<R: DeserializeOwned, T: Send + 'static>(
        self,
        read: impl FnOnce(R) -> T + Send + 'static,
    ) -> Result<Option<T>, FileError> {
        let parse = move |text| {
            let response: Response<R> = serde_json::from_str(&repair_incoming(text)).ok()?;
            Some(read(response.result))
        };
        match self {
            Self::InMemory(text) => Ok(parse(text)),
            Self::Spooled(spool) => {
                let text = spool.into_text().await?;
                let parsing = fairness::blocking(|| parse(text));
                Ok(parsing.await.map_err(io::Error::other)?)
            }
        }
    }
}
