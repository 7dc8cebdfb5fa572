//! One turn as server-sent events: the frames of `turnwire.v1`, each with its `seq` as its id.

use std::ops::ControlFlow;

use super::encoder::FrameEncoder;
use super::error::ClientError;
use super::event::{Event, Frame};
use super::sse::{SseBuffer, SseEncoder};
use super::view::View;
use crate::domain::Position;
use crate::journal::{Tokens, TurnEvent, Update};

#[derive(Default)]
pub struct TurnStream {
    frames: FrameEncoder,
    /// This response has asked its client something, and the turn has had no answer yet.
    has_asked: bool,
}

impl TurnStream {
    /// Leaves out the tokens and tool activity of this turn.
    pub fn quiet(turn: Position) -> Self {
        let mut stream = Self::default();
        stream.frames.set_quiet_turn(Some(turn));
        stream
    }
}

impl SseEncoder for TurnStream {
    /// A proxy may hold the headers back until the body begins.
    fn begin(&mut self, out: &mut SseBuffer) {
        out.keep_alive();
    }

    async fn encode(
        &mut self,
        view: View<'_>,
        update: Update<'_>,
        out: &mut SseBuffer,
    ) -> ControlFlow<()> {
        let id = match &update {
            Update::Tokens(Tokens { seq, .. }) | Update::Event { seq, .. } => Some(*seq),
            Update::Stalled(_) | Update::Deleted(_) => None,
        };
        if let Update::Event { event, .. } = &update {
            match event {
                TurnEvent::Asked { question, .. } => self.has_asked = question.is_for_client(),
                TurnEvent::Answered(..) => self.has_asked = false,
                _ => {}
            }
        }
        if let Some(frame) = self.frames.encode(view, update).await {
            if let Some(id) = id {
                out.id(id);
            }
            out.data(&frame);
        }
        ControlFlow::Continue(())
    }

    /// The answer comes in a request of its own, whose response has the rest of the turn.
    fn caught_up(&mut self, _: &mut SseBuffer) -> ControlFlow<()> {
        match self.has_asked {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    fn interrupt(&mut self, error: &ClientError, out: &mut SseBuffer) {
        out.json(&Frame::new(None, Event::error(None, error)));
    }
}
