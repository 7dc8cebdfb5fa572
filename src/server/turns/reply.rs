//! The reply of a turn route: the turn as it stands, the turn once it stops running, or its events.

use std::future::poll_fn;

use axum::body::{Body, Bytes};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use super::extract::Format;
use crate::conversations::OpenTurn;
use crate::domain::{Position, Progress};
use crate::journal::{Cursor, Update};
use crate::protocol::{
    ClientError, Dialect, LARGE_PAGE_BYTES, LARGE_PAGES, TurnState, TurnStream, View,
};
use crate::server::guard::Admitted;
use crate::server::long_request::{Follow, LongRequest, Wake};
use crate::store::ResultText;
use crate::turn::TurnError;

pub(super) enum Reply {
    /// With the origin through which the caller reached us.
    Now(Option<String>),
    Waiting(LongRequest),
    /// With the `Last-Event-ID`.
    Events(LongRequest, Option<u64>),
}

/// Where a stream of events begins.
pub(super) struct Start {
    pub position: Position,
    /// False for a turn that has just begun, to which no `Last-Event-ID` can belong.
    pub may_resume: bool,
    /// Leaves out tokens and tool activity.
    pub quiet: bool,
}

impl Start {
    pub fn at(position: Position) -> Self {
        Self {
            position,
            may_resume: true,
            quiet: false,
        }
    }
}

impl Reply {
    pub async fn admit(
        follow: Follow,
        admitted: Admitted,
        format: Format,
        waits: bool,
    ) -> Result<Self, ClientError> {
        Ok(match format {
            Format::Events(last) => Self::Events(follow.admit(&admitted).await?, last),
            Format::Json if waits => Self::Waiting(follow.admit(&admitted).await?),
            Format::Json => Self::Now(admitted.origin),
        })
    }

    pub async fn send(self, open: OpenTurn, start: Start) -> Result<Response, ClientError> {
        let location = format!("/v1/turns/{}", open.conversation.id().entry_id(open.turn));
        let mut response = match self {
            Self::Now(origin) => json(state(&open, origin.as_deref()).await?.into()),
            Self::Waiting(request) => Waiting::new(request, open).respond().await?,
            Self::Events(request, last) => events(request, open, start, last).await?,
        };
        if let Ok(location) = HeaderValue::try_from(location) {
            response.headers_mut().insert(header::LOCATION, location);
        }
        Ok(response)
    }
}

async fn events(
    request: LongRequest,
    OpenTurn { conversation, turn }: OpenTurn,
    start: Start,
    last_event: Option<u64>,
) -> Result<Response, ClientError> {
    let cursor = match last_event.filter(|_| start.may_resume) {
        Some(seq) => conversation.resume_turn(turn, seq).await?,
        None => Some(conversation.follow_turn(turn, start.position)),
    };
    // This status is what stops an `EventSource` from connecting again.
    let Some(cursor) = cursor else {
        return Ok(StatusCode::NO_CONTENT.into_response());
    };
    let encoder = match start.quiet {
        true => TurnStream::quiet(turn),
        false => TurnStream::default(),
    };
    Ok(request.stream(&conversation, cursor, encoder))
}

async fn state(open: &OpenTurn, origin: Option<&str>) -> Result<Bytes, ClientError> {
    let conversation = &open.conversation;
    let records = conversation
        .turn_records(open.turn, ResultText::Abridged)
        .await?;
    let turn = Progress::of_last(&records).ok_or(TurnError::NoTurn)?;
    let replies = turn.replies().map(|reply| reply.parts.len());
    let permit = match replies.sum::<usize>() > LARGE_PAGE_BYTES {
        true => Some(LARGE_PAGES.acquire().await?),
        false => None,
    };
    let view = View {
        dialect: Dialect::V1,
        workspace: &conversation.workspace(),
        public_id: conversation.public_id(),
        origin,
    };
    let live_text = conversation.live_text_after(turn);
    let write = move |view: View, turn: Progress| {
        serde_json::to_vec(&TurnState::new(view, turn, &live_text))
    };
    let mut json = view.write_turn(turn, write).await?;
    json.push(b'\n');
    Ok(match permit {
        Some(permit) => permit.keep_with(json),
        None => json.into(),
    })
}

fn json(body: Body) -> Response {
    let headers = [
        (header::CONTENT_TYPE.as_str(), "application/json"),
        (header::CACHE_CONTROL.as_str(), "no-store, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, body).into_response()
}

/// A request that waits until its turn has ended or paused.
struct Waiting {
    request: LongRequest,
    cursor: Cursor,
    open: OpenTurn,
}

impl Waiting {
    fn new(request: LongRequest, open: OpenTurn) -> Self {
        let cursor = open.conversation.follow_turn(open.turn, open.turn);
        Self {
            request,
            cursor,
            open,
        }
    }

    /// A slow turn's JSON is led by blank lines, so that no proxy takes the request for idle. If it
    /// fails after those, the body is broken off.
    async fn respond(mut self) -> Result<Response, ClientError> {
        const BLANK: Bytes = Bytes::from_static(b"\n");
        if let Some(state) = self.next().await? {
            return Ok(json(state.into()));
        }
        let rest = stream::unfold(Some(self), |waiting| async {
            let mut waiting = waiting?;
            Some(match waiting.next().await {
                Ok(None) => (Ok(BLANK), Some(waiting)),
                Ok(Some(state)) => (Ok(state), None),
                Err(error) => (Err(error.for_reader(None).message), None),
            })
        });
        Ok(json(Body::from_stream(
            stream::iter([Ok(BLANK)]).chain(rest),
        )))
    }

    /// `None` when a keep-alive is due. A wait that is interrupted gives a turn that is `running`.
    async fn next(&mut self) -> Result<Option<Bytes>, ClientError> {
        loop {
            match poll_fn(|cx| self.request.poll(cx, &self.cursor)).await {
                Wake::KeepAlive => return Ok(None),
                Wake::Updates if !self.has_stopped().await? => {}
                Wake::Updates | Wake::Interrupted(_) => {
                    return state(&self.open, self.request.origin()).await.map(Some);
                }
            }
        }
    }

    async fn has_stopped(&mut self) -> Result<bool, ClientError> {
        let mut is_paused = false;
        while let Some(update) = self.cursor.next().await? {
            match update {
                Update::Event { turn, .. } => is_paused = turn.waiting().is_some(),
                Update::Tokens(_) => is_paused = false,
                Update::Stalled(_) => {}
                Update::Deleted(_) => return Err(TurnError::NoTurn.into()),
            }
        }
        Ok(is_paused || self.cursor.is_finished())
    }
}
