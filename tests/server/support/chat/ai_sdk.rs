//! What `useChat` makes of each chunk.

use super::{Chat, Ending, append, file_lines, text};
use crate::support::{Value, data_url, json};

pub fn user_message(text: &str, files: &[(&str, &str, &[u8])]) -> Value {
    let files = files.iter().map(|(name, media_type, bytes)| {
        json!({"type": "file", "filename": name, "mediaType": media_type, "url": data_url(media_type, bytes)})
    });
    let parts: Value = files
        .chain([json!({"type": "text", "text": text})])
        .collect();
    json!({"role": "user", "parts": parts})
}

pub fn lines(message: &Value) -> Vec<String> {
    let plain = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let (mut lines, mut attached) = (Vec::new(), Vec::new());
    for part in message["parts"].as_array().unwrap() {
        match (text(&message["role"]), text(&part["type"])) {
            ("user", "file") => attached.push(format!("attached {}", text(&part["filename"]))),
            (role, "text") => lines.push(format!("{role}: {}", text(&part["text"]))),
            (_, "reasoning") => lines.push(format!("reasoning: {}", text(&part["text"]))),
            (_, "source-url" | "source-document") => {
                lines.push(format!("source {}", text(&part["title"])))
            }
            (_, "data-directive") => lines.extend(file_lines(&part["data"])),
            (_, kind) if kind.starts_with("tool-") => {
                let outcome = match text(&part["state"]) {
                    "output-available" => plain(&part["output"]),
                    "output-error" => plain(&part["errorText"]),
                    "output-denied" => "The user denied this call, so it did not run.".to_owned(),
                    _ => "…".to_owned(),
                };
                lines.push(format!(
                    "{} {} -> {outcome}",
                    &kind[5..],
                    plain(&part["input"])
                ));
            }
            _ => {}
        }
    }
    [lines, attached].concat()
}

impl Chat {
    fn parts(&mut self) -> &mut Vec<Value> {
        self.messages.last_mut().unwrap()["parts"]
            .as_array_mut()
            .unwrap()
    }

    pub(super) fn tool_part(&mut self, id: &Value) -> &mut Value {
        let part = self
            .parts()
            .iter_mut()
            .rfind(|part| part["toolCallId"] == *id);
        part.unwrap_or_else(|| panic!("no call {id}"))
    }

    fn last_step(&mut self) -> usize {
        let start = self
            .parts()
            .iter()
            .rposition(|part| part["type"] == "step-start");
        start.map_or(0, |start| start + 1)
    }

    pub(super) fn take_chunk(&mut self, chunk: &Value) {
        let (kind, call) = (text(&chunk["type"]), &chunk["toolCallId"]);
        assert_eq!(kind == "start", self.events.is_empty(), "{chunk}");
        let previous = self.events.last().map_or("", |last| text(&last["type"]));
        let has_ended = ["finish", "abort", "error"].contains(&previous);
        assert_eq!(kind == "[DONE]", has_ended, "{chunk}");
        let metadata = &chunk["messageMetadata"];
        match kind.rsplit_once('-').unwrap_or(("", kind)) {
            ("", "start") => match self
                .messages
                .last()
                .filter(|last| last["role"] == "assistant")
            {
                Some(last) => assert_eq!(last["id"], chunk["messageId"]),
                None => self
                    .messages
                    .push(json!({"id": chunk["messageId"], "role": "assistant", "parts": []})),
            },
            ("start", "step") => {
                self.opens("step", &Value::Null);
                self.parts().push(json!({"type": "step-start"}));
            }
            ("finish", "step") => {
                self.closes("step", &Value::Null);
                assert!(self.open.is_empty(), "{:?}", self.open);
            }
            ("reset", "step") => {
                let start = self.last_step();
                self.parts().truncate(start);
            }
            (block @ ("text" | "reasoning"), "start") => {
                self.is_within("step", &Value::Null);
                self.opens(block, &chunk["id"]);
                self.parts().push(json!({"type": block, "text": ""}));
            }
            (block, "delta") => {
                self.is_within(block, &chunk["id"]);
                append(
                    &mut self.parts().last_mut().unwrap()["text"],
                    &chunk["delta"],
                );
            }
            (block, "end") => self.closes(block, &chunk["id"]),
            ("tool-input", "available") => {
                let start = self.last_step();
                if !self.parts()[start..]
                    .iter()
                    .any(|part| part["toolCallId"] == *call)
                {
                    let kind = format!("tool-{}", text(&chunk["toolName"]));
                    self.parts().push(json!({"type": kind, "toolCallId": call}));
                }
                let part = self.tool_part(call);
                (part["state"], part["input"]) = ("input-available".into(), chunk["input"].clone());
                if chunk["providerExecuted"] != true {
                    self.ending = Ending::ClientTool(call.clone());
                }
            }
            ("tool-approval", "request") => {
                let part = self.tool_part(call);
                part["state"] = "approval-requested".into();
                part["approval"] = json!({"id": chunk["approvalId"]});
                self.ending = Ending::Approval(call.clone());
            }
            ("tool-output", state) => {
                assert!(
                    !matches!(self.ending, Ending::ClientTool(_)),
                    "a replay ran a tool again"
                );
                self.ending = Ending::Open;
                let part = self.tool_part(call);
                part["state"] = format!("output-{state}").into();
                (part["output"], part["errorText"]) =
                    (chunk["output"].clone(), chunk["errorText"].clone());
            }
            ("", "finish") => {
                assert!(self.open.is_empty(), "{:?}", self.open);
                assert_eq!(
                    chunk["finishReason"] == "tool-calls",
                    self.ending != Ending::Open
                );
                if self.ending == Ending::Open {
                    self.ending = Ending::Finished;
                }
            }
            ("", "abort") => self.ending = Ending::Stopped,
            ("message", "metadata") if metadata["status"] == "failed" => {
                self.ending = Ending::Failed(text(&metadata["error"]["message"]).to_owned());
            }
            ("", "error") if self.ending == Ending::Open => self.ending = Ending::Interrupted,
            ("", "error" | "[DONE]") | ("message", "metadata") => {}
            ("data", _) if chunk["transient"] == true => {}
            ("data" | "source", _) | ("", "file") => self.parts().push(chunk.clone()),
            _ => panic!("unknown chunk {chunk}"),
        }
    }
}
