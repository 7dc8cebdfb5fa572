//! A socket's deadlines: its token's expiry, a frame that arrives too slowly, and pings.

use std::time::Duration;

use tokio::time::Instant;
use tokio_websockets::Message;

use super::meter::Overrun;
use super::state::{Ending, Socket};
use crate::domain::byte_size;
use crate::protocol::{CLOSE_TOKEN_EXPIRED, Event, Frame};

const SILENT_PINGS: u8 = 3;
/// How often a frame that is still arriving is looked at.
pub(super) const WATCH: Duration = Duration::from_millis(500);

impl Socket {
    pub(super) fn check_token(&self) -> Result<(), Ending> {
        match self.identity.has_expired() {
            true => Err(Ending::close(CLOSE_TOKEN_EXPIRED, "the token has expired")),
            false => Ok(()),
        }
    }

    pub(super) fn keep_time(&mut self) -> Result<(), Ending> {
        self.check_token()?;
        let limits = &self.service.limits;
        let meter = self.connection.meter().ok_or(Ending::Gone)?;
        if let Some(overrun) = meter.overdue(limits.frame_time) {
            return Err(self.refuse(overrun));
        }
        if Instant::now() >= self.next_ping {
            // We cannot hear a peer that we have stopped reading.
            let alive =
                std::mem::take(&mut meter.heard) || meter.is_waiting() || self.backlog.is_full();
            self.silent_pings = if alive { 0 } else { self.silent_pings + 1 };
            if self.silent_pings >= SILENT_PINGS {
                return Err(Ending::Gone);
            }
            self.next_ping = Instant::now() + limits.ping_interval;
            self.connection.queue(Message::ping(""));
        }
        Ok(())
    }

    pub(super) fn next_deadline(&self) -> Instant {
        let now = Instant::now();
        let until_ping = self.next_ping.saturating_duration_since(now);
        let mut wait = self.identity.cap_at_expiry(until_ping);
        if self.connection.is_receiving() {
            wait = wait.min(WATCH);
        }
        now + wait
    }

    pub(super) fn refuse(&self, overrun: Overrun) -> Ending {
        let limits = &self.service.limits;
        match overrun {
            Overrun::TooLarge => {
                let limit = byte_size(limits.max_frame);
                Ending::close(
                    1009,
                    format!(
                        "the frame is over the limit of {limit} (--max-frame); upload large files over HTTP"
                    ),
                )
            }
            Overrun::TooSlow => Ending::close(1008, "the frame arrived too slowly (--frame-secs)"),
            Overrun::NoRoom => {
                let refusal = self.service.no_room_for_frame();
                let last_frame = Some(Frame::new(None, Event::error(None, &refusal)).encode());
                Ending::Close {
                    last_frame,
                    code: 1013,
                    reason: refusal.message,
                }
            }
        }
    }
}
