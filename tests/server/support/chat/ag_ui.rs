//! What `@ag-ui/client` makes of each event.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Chat, Ending, append, file_lines, text};
use crate::support::{Value, json};

pub fn user_message(text: &str, files: &[(&str, &str, &[u8])]) -> Value {
    if files.is_empty() {
        return json!({"role": "user", "content": text});
    }
    let files = files.iter().map(|(name, mime_type, bytes)| {
        let kind = if mime_type.starts_with("image/") {
            "image"
        } else {
            "document"
        };
        let source =
            json!({"type": "data", "mimeType": mime_type, "value": BASE64_STANDARD.encode(bytes)});
        json!({"type": kind, "source": source, "metadata": {"filename": name}})
    });
    let parts: Value = [json!({"type": "text", "text": text})]
        .into_iter()
        .chain(files)
        .collect();
    json!({"role": "user", "content": parts})
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn lines(messages: &[Value]) -> Vec<String> {
    let mut lines = Vec::new();
    for message in messages {
        let content = &message["content"];
        match text(&message["role"]) {
            "tool" => {}
            "activity" => {
                let sources = list(&content["sources"]);
                lines.extend(sources.map(|source| format!("source {}", text(&source["title"]))));
                lines.extend(file_lines(content));
            }
            role => lines.extend(content.as_str().map(|text| format!("{role}: {text}"))),
        }
        lines.extend(list(content).map(|part| match part["text"].as_str() {
            Some(text) => format!("user: {text}"),
            None => format!("attached {}", text(&part["metadata"]["filename"])),
        }));
        for call in list(&message["toolCalls"]) {
            let mut results = messages.iter().filter(|m| m["toolCallId"] == call["id"]);
            let outcome = results
                .next()
                .map_or("…", |result| text(&result["content"]));
            assert_eq!(results.next(), None, "a call has two results");
            let [name, arguments] = ["name", "arguments"].map(|key| text(&call["function"][key]));
            lines.push(format!("{name} {arguments} -> {outcome}"));
        }
    }
    lines
}

impl Chat {
    fn message_of(&mut self, id: &Value, role: &str) -> &mut Value {
        if !self.messages.iter().any(|message| message["id"] == *id) {
            self.messages.push(json!({"id": id, "role": role}));
        }
        self.messages
            .iter_mut()
            .find(|message| message["id"] == *id)
            .unwrap()
    }

    fn call_of(&mut self, id: &Value) -> Option<&mut Value> {
        let lists = self
            .messages
            .iter_mut()
            .filter_map(|m| m.get_mut("toolCalls")?.as_array_mut());
        lists.flatten().find(|call| call["id"] == *id)
    }

    /// Reasoning and activities outlive a snapshot that has none of their kind.
    fn take_snapshot(&mut self, snapshot: &Value) {
        self.messages.retain(|own| {
            let role = &own["role"];
            let is_own_kind = (role == "reasoning" || role == "activity")
                && list(snapshot).all(|message| message["role"] != *role);
            is_own_kind || list(snapshot).any(|message| message["id"] == own["id"])
        });
        for message in list(snapshot) {
            *self.message_of(&message["id"], "") = message.clone();
        }
    }

    pub(super) fn take_event(&mut self, event: &Value) {
        let (kind, id, call) = (
            text(&event["type"]),
            &event["messageId"],
            &event["toolCallId"],
        );
        assert_eq!(kind == "RUN_STARTED", self.events.is_empty(), "{event}");
        assert_eq!(self.ending, Ending::Open, "{event}");
        match kind.rsplit_once('_').unwrap_or(("", kind)) {
            ("RUN", "STARTED") => assert_eq!(event["threadId"], self.id),
            ("RUN", "FINISHED") => {
                assert!(self.open.is_empty(), "{:?}", self.open);
                assert_eq!(event["runId"], self.events[0]["runId"]);
                let calls = self.messages.iter().flat_map(|m| list(&m["toolCalls"]));
                let unanswered = calls
                    .last()
                    .filter(|call| self.messages.iter().all(|m| m["toolCallId"] != call["id"]));
                self.ending = match (event["outcome"]["type"].as_str(), unanswered) {
                    (Some("interrupt"), _) => {
                        Ending::Approval(event["outcome"]["interrupts"][0]["id"].clone())
                    }
                    (Some("success"), Some(call)) => Ending::ClientTool(call["id"].clone()),
                    (Some("success"), None) => Ending::Finished,
                    _ => Ending::Stopped,
                };
            }
            ("RUN", "ERROR") if event["code"] == "AGENT_ERROR" => {
                self.ending = Ending::Failed(text(&event["message"]).to_owned());
            }
            ("RUN", "ERROR") => self.ending = Ending::Interrupted,
            ("TOOL_CALL", "START") => {
                self.opens("TOOL_CALL", call);
                assert!(self.call_of(call).is_none(), "{event} came twice");
                let calls =
                    &mut self.message_of(&event["parentMessageId"], "assistant")["toolCalls"];
                let new = json!({"id": call, "type": "function", "function": {"name": event["toolCallName"]}});
                *calls = list(calls).cloned().chain([new]).collect();
            }
            ("TOOL_CALL", "ARGS") => {
                self.is_within("TOOL_CALL", call);
                append(
                    &mut self.call_of(call).unwrap()["function"]["arguments"],
                    &event["delta"],
                );
            }
            ("TOOL_CALL", "END") => self.closes("TOOL_CALL", call),
            ("TOOL_CALL", "RESULT") => {
                assert!(self.call_of(call).is_some(), "{event} has no call");
                self.messages.push(json!({"id": id, "role": "tool", "toolCallId": call, "content": event["content"]}));
            }
            (block, "START") => {
                self.opens(block, id);
                if let Some(role) = event["role"].as_str() {
                    self.message_of(id, role);
                }
            }
            (block, "CONTENT") => {
                self.is_within(block, id);
                assert_ne!(event["delta"], "");
                append(&mut self.message_of(id, "")["content"], &event["delta"]);
            }
            (block, "END") => self.closes(block, id),
            ("MESSAGES", "SNAPSHOT") => {
                assert!(self.open.is_empty(), "{:?}", self.open);
                self.take_snapshot(&event["messages"]);
            }
            ("ACTIVITY", "SNAPSHOT") => {
                self.message_of(id, "activity")["content"] = event["content"].clone()
            }
            ("", "CUSTOM") => {}
            _ => panic!("unknown event {event}"),
        }
    }
}
