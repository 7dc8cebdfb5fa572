//! The JSON of a webhook. Its texts are read when it is sent, and are absent once their
//! conversation has been deleted.

use serde::Serialize;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::conversations::WaitingApproval;
use crate::domain::{
    Failure, Outcome, Progress, Rating, User, UserName, WebhookDetail, WebhookEvent, WebhookKind,
};
use crate::protocol::admin::ApprovalRequest;
use crate::protocol::{TokenUsage, timestamp};
use crate::store::{PendingWebhook, ResultText, Store, StoreError};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    id: Uuid,
    r#type: WebhookKind,
    created_at: String,
    data: Data<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Data<'a> {
    conversation_id: Uuid,
    turn_id: Uuid,
    agent_id: &'a str,
    user: Option<User>,
    #[serde(flatten)]
    detail: Option<Detail<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Detail<'a> {
    TurnEnded {
        status: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        usage: Option<TokenUsage>,
        #[serde(skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        output: Option<Box<RawValue>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<Failure>,
    },
    ApprovalRequested(ApprovalRequest),
    FeedbackGiven {
        rating: Option<Rating>,
        #[serde(skip_serializing_if = "Option::is_none")]
        comment: Option<String>,
    },
}

pub(super) async fn body_of(store: &Store, webhook: &PendingWebhook) -> Result<String, StoreError> {
    let event = &webhook.event;
    let body = Body {
        id: webhook.id,
        r#type: event.detail.kind(),
        created_at: timestamp(webhook.at),
        data: Data {
            conversation_id: event.conversation.0,
            turn_id: event.conversation.entry_id(event.turn),
            agent_id: &event.agent,
            user: UserName::of_owner(&webhook.owner).into_user(),
            detail: detail_of(store, event).await?,
        },
    };
    serde_json::to_string(&body).map_err(StoreError::failed)
}

async fn detail_of<'a>(
    store: &Store,
    event: &'a WebhookEvent,
) -> Result<Option<Detail<'a>>, StoreError> {
    let (id, turn) = (event.conversation, event.turn);
    Ok(match &event.detail {
        WebhookDetail::TurnEnded { outcome, usage } => {
            let records = store.turn_records(id, turn, ResultText::Abridged).await?;
            let turn = Progress::of_last(&records);
            Some(Detail::TurnEnded {
                status: outcome,
                usage: usage.map(Into::into),
                text: turn.map(|turn| turn.texts().join("\n\n")),
                output: turn.and_then(Progress::output),
                error: match turn.and_then(Progress::outcome) {
                    Some(Outcome::Failed(failure)) => Some(failure.clone()),
                    _ => None,
                },
            })
        }
        WebhookDetail::ApprovalRequested { position } => {
            let until_pause = store.records(id, turn..position + 1, ResultText::Abridged);
            Progress::of_last(&until_pause.await?)
                .and_then(|turn| WaitingApproval::of(id, turn))
                .map(|waiting| Detail::ApprovalRequested(waiting.into()))
        }
        WebhookDetail::FeedbackGiven { rating } => {
            let current = store.feedback(id, turn..=turn).await?.remove(&turn);
            let current = current.filter(|current| Some(current.rating) == *rating);
            Some(Detail::FeedbackGiven {
                rating: *rating,
                comment: current.and_then(|current| current.comment),
            })
        }
    })
}
