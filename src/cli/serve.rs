//! `turnwire serve`: runs until it is told to stop.

use std::io::Write;

use super::CommandResult;
use crate::app::App;
use crate::config::{Settings, local_url};
use crate::telemetry::start_logging;

#[cfg(target_os = "linux")]
const SIGXFSZ: i32 = 25;

pub(super) async fn serve(app: App, settings: Settings) -> CommandResult {
    start_logging(settings.log_format);
    // The usual soft limit of 1024 would end at about that many sockets.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let stop = stop_signal()?;
    // A file size limit should fail a write, as a full disk does, and not end the process.
    #[cfg(target_os = "linux")]
    let _caught = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(SIGXFSZ))?;
    let server = app.start(settings).await?;
    let url = local_url(server.address());
    let mut greeting = format!(
        "turnwire is at {url} (clients: ws{}/ws)\nThe operator's console is at {url}/admin\n",
        &url["http".len()..]
    );
    if server.serves_demo {
        greeting += "This is the demo, not a language model. To set one: --model ID, with TURNWIRE_API_KEY or --model-url URL\n";
    }
    let _ = std::io::stdout().write_all(greeting.as_bytes());
    stop.await;
    tracing::info!("shutting down");
    let impatient = stop_signal()?;
    tokio::select! {
        () = server.shut_down() => {}
        () = impatient => {}
    }
    Ok(())
}

/// Listens from the moment that it is called, not from its first poll.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (
        signal(SignalKind::terminate())?,
        signal(SignalKind::interrupt())?,
    );
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
