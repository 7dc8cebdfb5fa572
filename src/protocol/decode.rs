//! The one place where a client's frame is decoded.

use std::borrow::Cow;
use std::fmt;

use serde::de::{DeserializeOwned, Error as _, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::action::{Action, SendMessage};
use super::attachment::WellFormed;
use super::error::{ClientError, Code};
use crate::domain::{byte_size, replace_lone_surrogates, shorten};

/// Only `send_message` has reason to be large, and only it is decoded without building a tree.
const MAX_SMALL_FRAME: usize = 256 << 10;
/// Ids are stored, and echoed in every frame of a turn.
const MAX_ID_BYTES: usize = 256;
/// The refusal of an id that is too long is still addressed to it, unless that would be a large frame.
const MAX_ECHOED_BYTES: usize = 4 << 10;

/// A decoded frame. A bad one keeps its id, so that the refusal reaches the right caller.
#[derive(Debug)]
pub struct Request {
    pub id: Option<String>,
    pub action: Result<Action, ClientError>,
}

/// What every frame has. The values stay raw, so that a wrong one does not hide the other.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<'a> {
    #[serde(borrow)]
    action: Option<&'a RawValue>,
    request_id: Option<&'a RawValue>,
}

impl Request {
    pub fn decode(frame: &str) -> Self {
        let mut request = Self::decode_fields(&replace_lone_surrogates(frame));
        request.action = request.action.and_then(Action::check_lengths);
        request
    }

    fn decode_fields(frame: &str) -> Self {
        if let Some(request) = Self::decode_in_one_pass(frame) {
            return request;
        }
        let envelope = match serde_json::from_str::<Envelope>(frame) {
            Ok(envelope) if frame.trim_start().starts_with('{') => envelope,
            Ok(_) => return Self::refused("A frame must be one JSON object."),
            Err(error) => return Self::refused(format!("The frame is no JSON object: {error}.")),
        };
        let text = |raw: Option<&RawValue>| serde_json::from_str::<String>(raw?.get()).ok();
        let id = text(envelope.request_id);
        let action = check_id("requestId", id.as_deref()).and_then(|()| {
            let missing = || ClientError::invalid("The frame needs `action`, as a string.");
            Action::decode(&text(envelope.action).ok_or_else(missing)?, frame)
        });
        let id = id.filter(|id| id.len() <= MAX_ECHOED_BYTES);
        Self { id, action }
    }

    pub fn refused(message: impl ToString) -> Self {
        Self {
            id: None,
            action: Err(ClientError::invalid(message)),
        }
    }

    /// A good `send_message` may be 64 MiB, so it is spared the envelope's pass.
    fn decode_in_one_pass(frame: &str) -> Option<Self> {
        let mut is_send = false;
        let mut parser = serde_json::Deserializer::from_str(frame);
        let _stopped_early = parser.deserialize_map(PeekAction(&mut is_send));
        if !is_send {
            return None;
        }
        let send: SendMessage<WellFormed> = serde_json::from_str(frame).ok()?;
        check_id("requestId", Some(&send.request_id)).ok()?;
        Some(Self {
            id: Some(send.request_id.clone()),
            action: Ok(Action::SendMessage(Box::new(send.into()))),
        })
    }
}

impl Action {
    fn check_lengths(self) -> Result<Self, ClientError> {
        match &self {
            Self::SendMessage(send) => check_id("idempotencyKey", send.idempotency_key.as_deref())?,
            Self::CreateConversationSession(create) => check_id("agentId", Some(&create.agent_id))?,
            Self::ListConversations(list) => {
                check_id("query", list.query.as_deref().map(str::trim))?
            }
            _ => {}
        }
        Ok(self)
    }

    fn decode(name: &str, frame: &str) -> Result<Self, ClientError> {
        if frame.len() > MAX_SMALL_FRAME && name != "send_message" {
            let limit = byte_size(MAX_SMALL_FRAME as u64);
            let message = format!("The limit for a frame other than send_message is {limit}.");
            return Err(ClientError::invalid(message));
        }
        match name {
            "ping" => Ok(Self::Ping),
            "create_conversation_session" => fields(frame).map(Self::CreateConversationSession),
            "get_session" => fields(frame).map(Self::GetSession),
            "get_conversation_messages" => fields(frame).map(Self::GetConversationMessages),
            "list_conversations" => fields(frame).map(Self::ListConversations),
            "rename_conversation" => fields(frame).map(Self::RenameConversation),
            "send_message" => fields(frame).map(Self::SendMessage),
            "cancel" => fields(frame).map(Self::Cancel),
            "confirm_tool_action" => fields(frame).map(Self::Confirm),
            "submit_interaction" => fields(frame).map(Self::SubmitInteraction),
            "submit_tool_result" => fields(frame).map(Self::SubmitToolResult),
            "rate_turn" => fields(frame).map(Self::RateTurn),
            "verify_otp" => fields(frame).map(Self::VerifyOtp),
            "subscribe" => fields(frame).map(Self::Subscribe),
            "unsubscribe" => fields(frame).map(Self::Unsubscribe),
            "delete_conversation" => fields(frame).map(Self::DeleteConversation),
            "renew_token" => fields(frame).map(Self::RenewToken),
            _ => Err(ClientError::new(
                Code::UnsupportedAction,
                format!("There is no action `{}`.", shorten(name, 64, "…")),
            )),
        }
    }
}

/// The JSON object in the body of an HTTP request. An error names the field.
pub fn decode_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, ClientError> {
    let text = json_text(body)?;
    if !text.starts_with('{') {
        return Err(ClientError::invalid("The body must be one JSON object."));
    }
    // Keeping track of the path is slow, so only a body that fails is read that way.
    serde_json::from_str(&text).map_err(|error| {
        let named = fields::<T>(&text).err();
        named.unwrap_or_else(|| ClientError::invalid(error))
    })
}

pub(super) fn json_text(body: &[u8]) -> Result<Cow<'_, str>, ClientError> {
    let text = str::from_utf8(body)
        .map_err(|error| ClientError::invalid(format!("The body must be UTF-8: {error}.")))?;
    let text = text.trim_start_matches('\u{feff}').trim_start();
    Ok(replace_lone_surrogates(text))
}

pub fn check_id(field: &str, id: Option<&str>) -> Result<(), ClientError> {
    match id {
        Some(id) if id.len() > MAX_ID_BYTES => Err(ClientError::invalid(format!(
            "`{field}` is longer than the limit of {MAX_ID_BYTES} bytes."
        ))),
        _ => Ok(()),
    }
}

pub(super) fn fields<'a, T: Deserialize<'a>>(frame: &'a str) -> Result<T, ClientError> {
    let mut parser = serde_json::Deserializer::from_str(frame);
    serde_path_to_error::deserialize(&mut parser)
        .map_err(|error| ClientError::invalid(shorten(&error.to_string(), 300, "…")))
}

/// Reads no further than the frame's `action`.
struct PeekAction<'a>(&'a mut bool);

impl<'de> Visitor<'de> for PeekAction<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<&str>()? {
            if key == "action" {
                *self.0 = map.next_value::<&str>()? == "send_message";
                return Err(M::Error::custom(""));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        let leaf = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            "(data:|https://)?[a-z/;,=%é \n]{0,12}(;base64,)?[A-Za-z0-9=+/%]{0,12}"
                .prop_map(Value::from),
        ];
        leaf.prop_recursive(3, 24, 4, |inner| {
            let pairs = prop::collection::vec(("url|name|detail|mimeType|x", inner.clone()), 0..4);
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(Value::from),
                pairs.prop_map(|pairs| Value::Object(pairs.into_iter().collect())),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..Default::default() })]

        #[test]
        fn no_attachment_value_spoils_a_message(images in any_json(), files in any_json()) {
            let frame = json!({"images": images, "action": "send_message", "requestId": "r",
                "sessionId": "s", "message": "hi", "files": files});
            let Ok(Action::SendMessage(send)) = Request::decode(&frame.to_string()).action else {
                panic!("refused {frame}");
            };
            prop_assert_eq!(send.images.count, images.as_array().map_or(0, Vec::len));
            prop_assert_eq!(send.files.count, files.as_array().map_or(0, Vec::len));
        }

        #[test]
        fn a_damaged_frame_is_refused_or_still_valid_json(
            files in any_json(), at in any::<prop::sample::Index>(), noise in "\\PC{0,3}",
        ) {
            let mut frame = json!({"action": "send_message", "requestId": "r", "sessionId": "s",
                "files": files}).to_string();
            frame.insert_str(frame.floor_char_boundary(at.index(frame.len())), &noise);
            if Request::decode(&frame).action.is_ok() {
                prop_assert!(serde_json::from_str::<IgnoredAny>(&frame).is_ok());
            }
        }
    }

    #[test]
    fn a_mistyped_field_is_named_and_the_reply_is_addressed() {
        let request = Request::decode(
            r#"{"action":"send_message","requestId":"r1","sessionId":"s","message":7}"#,
        );
        assert_eq!(request.id.as_deref(), Some("r1"));
        assert!(request.action.unwrap_err().message.starts_with("message:"));
    }
}
