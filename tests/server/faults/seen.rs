//! One turn, as a client pieces it together from its events.

use crate::support::*;

#[derive(Debug, Default, PartialEq)]
pub struct Seen {
    pub message: String,
    pub turn_id: Value,
    pub seq: u64,
    pub settled_text: String,
    pub text: String,
    /// The action that answers the open question, and its call.
    pub waiting_call: Option<(&'static str, Value)>,
    pub sent_file: Value,
    pub resets: usize,
    pub end: Option<String>,
}

impl Seen {
    pub fn take(&mut self, frame: &Value) {
        let seq = frame["seq"].as_u64().unwrap();
        assert!(
            seq > self.seq && self.end.is_none(),
            "{frame} came again, or late, after {self:?}"
        );
        assert!(
            self.turn_id.is_null() || self.turn_id == frame["turnId"],
            "{frame} after {self:?}"
        );
        (self.seq, self.turn_id) = (seq, frame["turnId"].clone());
        let data = &frame["data"]["data"];
        match frame["type"].as_str().unwrap() {
            "immediate_response" => {
                self.message = frame["data"]["message"]["content"]["text"]
                    .as_str()
                    .unwrap()
                    .to_owned()
            }
            "stream_token" => self.text += frame["token"].as_str().unwrap(),
            "stream_chunk" => self.settled_text = self.text.clone(),
            "stream_reset" => {
                (self.text, self.resets) = (self.settled_text.clone(), self.resets + 1)
            }
            "write_confirmation_required" => {
                self.waiting_call = Some(("confirm_tool_action", data["callId"].clone()))
            }
            "client_tool_call" => {
                self.waiting_call = Some(("submit_tool_result", frame["data"]["callId"].clone()))
            }
            "pause_resolved" => self.waiting_call = None,
            "eventual_response" => {
                let parts = data["response"]["responseParts"].as_array().unwrap().iter();
                assert_eq!(
                    parts.map(|part| part.as_str().unwrap()).collect::<String>(),
                    self.text
                );
                self.sent_file = data["directive"]["files"][0]["name"].clone();
            }
            _ => assert!(!frame.to_string().contains("INVALID HISTORY"), "{frame}"),
        }
        if is_terminal(frame) {
            self.end = frame["type"].as_str().map(str::to_owned);
        }
    }
}
