//! What clients post to `/v1/turns`. A field that we do not know is refused, since a mistyped
//! `conversationId` or `outputSchema` would otherwise give a wrong answer without a word.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::action::{ClientTool, client_tools, form_values, result_text, small};
use super::attachment::{File, Image, list_or_null};
use super::decode::check_id;
use super::error::ClientError;
use crate::conversations::CallAnswer;
use crate::domain::{Attachments, ClientTools, User};
use crate::intake::MessageInput;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TurnRequest {
    /// May be blank or absent when something is attached.
    pub(super) message: Option<String>,
    #[serde(default, deserialize_with = "list_or_null")]
    #[schemars(with = "Option<Vec<Image>>")]
    pub(super) images: Attachments,
    #[serde(default, deserialize_with = "list_or_null")]
    #[schemars(with = "Option<Vec<File>>")]
    pub(super) files: Attachments,
    /// Continues this conversation. Without it, the turn starts a new one.
    pub conversation_id: Option<String>,
    /// The agent of a new conversation.
    pub agent_id: Option<String>,
    /// Leaves a new conversation out of its user's list.
    pub hidden: Option<bool>,
    /// `false` replies as soon as the message is saved.
    pub wait: Option<bool>,
    /// A JSON Schema that the answer must fit. The answer is then given as `output`.
    #[schemars(with = "Option<Map<String, Value>>")]
    output_schema: Option<Box<RawValue>>,
    /// A repeat gets the first turn and starts none.
    idempotency_key: Option<String>,
    /// Echoed in the events of the turn.
    request_id: Option<String>,
    /// `false` leaves tokens and tool activity out of the events.
    pub stream: Option<bool>,
    model: Option<String>,
    skill: Option<String>,
    /// What the model and HTTP tools should know of the client. It grants nothing.
    #[schemars(with = "Option<Map<String, Value>>")]
    context: Option<Box<RawValue>>,
    /// Tools that the client runs, for this turn alone.
    #[serde(default, deserialize_with = "client_tools")]
    #[schemars(with = "Option<Vec<ClientTool>>")]
    tools: Option<ClientTools>,
    /// A turn's id. That turn and all later ones leave the conversation.
    replaces: Option<String>,
    /// The forms that the client can show: `identity_form`, `choice_chips`.
    #[serde(default, deserialize_with = "small")]
    pub supports: Option<Vec<String>>,
    /// Only for the admin: the user in whose name the turn runs.
    #[serde(default, deserialize_with = "small")]
    pub user: Option<ActingUser>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ActingUser {
    /// What the user's own token would have as `sub`.
    id: String,
    org: Option<String>,
    name: Option<String>,
    email: Option<String>,
    claims: Option<Map<String, Value>>,
}

/// It has exactly one of `approved`, `values` and `result`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AnswerRequest {
    pub call_id: String,
    /// Decides an approval. `false` also declines a form.
    approved: Option<bool>,
    /// Fills in a form.
    #[serde(default, deserialize_with = "form_values")]
    values: Option<Value>,
    /// What a client tool gave: text, or any other JSON value.
    #[serde(default, deserialize_with = "some_result")]
    #[schemars(with = "Option<Value>")]
    result: Option<String>,
    /// The client tool failed, and `result` says why.
    is_error: Option<bool>,
    /// `false` replies as soon as the answer is saved.
    pub wait: Option<bool>,
}

impl TurnRequest {
    /// Takes the fields of the message out of the request.
    pub fn take_message(&mut self) -> Result<MessageInput, ClientError> {
        check_id("agentId", self.agent_id.as_deref())?;
        check_id("conversationId", self.conversation_id.as_deref())?;
        check_id("requestId", self.request_id.as_deref())?;
        check_id("idempotencyKey", self.idempotency_key.as_deref())?;
        if self.replaces.is_some() && self.conversation_id.is_none() {
            return Err(ClientError::invalid("`replaces` needs `conversationId`."));
        }
        Ok(MessageInput {
            request_id: self.request_id.take().unwrap_or_else(|| "http".to_owned()),
            text: self.message.take().unwrap_or_default(),
            images: std::mem::take(&mut self.images),
            files: std::mem::take(&mut self.files),
            model: self.model.take(),
            skill: self.skill.take(),
            idempotency_key: self.idempotency_key.take(),
            context: self.context.take(),
            tools: std::mem::take(&mut self.tools),
            replaces: self.replaces.take(),
            output_schema: self.output_schema.take(),
            results: Vec::new(),
        })
    }
}

impl TryFrom<ActingUser> for User {
    type Error = ClientError;

    fn try_from(user: ActingUser) -> Result<Self, ClientError> {
        check_id("user.id", Some(&user.id))?;
        check_id("user.org", user.org.as_deref())?;
        if user.id.trim().is_empty() {
            return Err(ClientError::invalid("`user.id` is blank."));
        }
        // An empty claim counts as none in a token too.
        let given = |text: Option<String>| text.filter(|text| !text.is_empty());
        Ok(Self {
            id: user.id,
            org: given(user.org),
            name: given(user.name),
            email: given(user.email),
            claims: user.claims.unwrap_or_default(),
        })
    }
}

impl AnswerRequest {
    pub fn take_answer(&mut self) -> Result<CallAnswer, ClientError> {
        let is_error = self.is_error == Some(true);
        match (self.approved, self.values.take(), self.result.take()) {
            (Some(approved), None, None) => Ok(CallAnswer::Approved(approved)),
            (None, Some(values), None) => Ok(CallAnswer::Values(values)),
            (None, None, Some(result)) => Ok(CallAnswer::Result { result, is_error }),
            _ => Err(ClientError::invalid(
                "Give exactly one of `approved`, `values` and `result`.",
            )),
        }
    }
}

fn some_result<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    result_text(input).map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::SendMessage;

    #[test]
    fn a_forms_values_are_limited_as_text_and_as_a_tree() {
        let refusal = |values: Value| {
            let answer = serde_json::json!({"callId": "c", "values": values}).to_string();
            let refusal = serde_json::from_str::<AnswerRequest>(&answer).err();
            refusal.map(|error| error.to_string()).unwrap_or_default()
        };
        assert_eq!(refusal("a".repeat(60_000).into()), "");
        assert!(refusal("a".repeat(70_000).into()).contains("limit of 64 KiB"));
        assert!(refusal(vec![0; 20_000].into()).contains("far more values"));
    }

    #[test]
    fn a_turn_takes_every_field_of_send_message() {
        let (socket, http) = (
            schemars::schema_for!(SendMessage),
            schemars::schema_for!(TurnRequest),
        );
        let names = socket.as_value()["properties"].as_object().unwrap().keys();
        let missing = names.filter(|name| http.as_value()["properties"].get(name).is_none());
        assert_eq!(Vec::from_iter(missing), ["sessionId"]);
    }
}
