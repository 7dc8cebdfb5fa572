//! A chat UI in either dialect. It builds its messages from the events as the real clients do, and
//! panics at an event that is out of order.

mod ag_ui;
mod ai_sdk;

use std::collections::HashSet;

use uuid::Uuid;

use super::{Api, Events, Value, json, within_patience};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Ui {
    AiSdk,
    AgUi,
}

pub const UIS: [Ui; 2] = [Ui::AiSdk, Ui::AgUi];

/// How the last response ended.
#[derive(Debug, Clone, PartialEq)]
pub enum Ending {
    /// It has not, or it broke off.
    Open,
    Finished,
    Stopped,
    Failed(String),
    /// The server ended the response, and the turn goes on.
    Interrupted,
    Approval(Value),
    ClientTool(Value),
}

#[derive(Clone)]
pub struct Chat {
    pub ui: Ui,
    pub api: Api,
    pub id: String,
    pub messages: Vec<Value>,
    /// Sent with every request.
    pub fields: Value,
    pub ending: Ending,
    /// Those of the last response.
    pub events: Vec<Value>,
    /// The blocks, steps and calls that have begun and not ended.
    open: HashSet<String>,
}

impl Api {
    pub fn chat(&self, ui: Ui) -> Chat {
        Chat {
            ui,
            api: self.clone(),
            id: Uuid::new_v4().to_string(),
            messages: Vec::new(),
            fields: json!({}),
            ending: Ending::Finished,
            events: Vec::new(),
            open: HashSet::new(),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("no text: {value}"))
}

fn append(to: &mut Value, more: &Value) {
    *to = format!("{}{}", to.as_str().unwrap_or_default(), text(more)).into();
}

impl Chat {
    pub fn route(&self) -> &'static str {
        match self.ui {
            Ui::AiSdk => "/v1/agents/default/chat",
            Ui::AgUi => "/v1/agents/default/ag-ui",
        }
    }

    pub fn path(&self, rest: &str) -> String {
        format!("{}/{}{rest}", self.route(), self.id)
    }

    pub fn with_tool(mut self, name: &str) -> Self {
        self.fields["tools"] = match self.ui {
            Ui::AiSdk => json!({name: {"parameters": {"type": "object"}}}),
            Ui::AgUi => json!([{"name": name, "description": "For a test."}]),
        };
        self
    }

    /// A request with all messages.
    pub fn body(&self, mut more: Value) -> Value {
        let mut body = match self.ui {
            Ui::AiSdk => json!({"id": self.id, "trigger": "submit-message"}),
            Ui::AgUi => json!({"threadId": self.id, "runId": Uuid::new_v4()}),
        };
        let sent = self.messages.iter().filter(|m| m["role"] != "activity");
        body["messages"] = sent.cloned().collect();
        let fields = body.as_object_mut().unwrap();
        fields.append(self.fields.clone().as_object_mut().unwrap());
        fields.append(more.as_object_mut().unwrap());
        body
    }

    /// Adds a message, and gives its request. Each file is a name, a media type and bytes.
    pub fn message(&mut self, text: &str, files: &[(&str, &str, &[u8])]) -> Value {
        let mut message = match self.ui {
            Ui::AiSdk => ai_sdk::user_message(text, files),
            Ui::AgUi => ag_ui::user_message(text, files),
        };
        message["id"] = Uuid::new_v4().simple().to_string().into();
        self.messages.push(message);
        self.body(json!({}))
    }

    /// Changes the text of the user's message of this number, and drops all after it.
    pub fn edit(&mut self, nth: usize, text: &str) -> Value {
        let users = self
            .messages
            .iter()
            .enumerate()
            .filter(|(_, m)| m["role"] == "user");
        let index = users.map(|(index, _)| index).nth(nth).unwrap();
        self.messages.truncate(index + 1);
        let message = &mut self.messages[index];
        match &mut message[if self.ui == Ui::AiSdk {
            "parts"
        } else {
            "content"
        }] {
            Value::Array(parts) => {
                parts
                    .iter_mut()
                    .find(|part| part["type"] == "text")
                    .unwrap()["text"] = text.into()
            }
            content => *content = text.into(),
        }
        let id = message["id"].clone();
        self.body(json!({"messageId": id}))
    }

    pub fn regenerate(&mut self) -> Value {
        let answer = self.messages.last().unwrap()["id"].clone();
        while self.messages.pop_if(|m| m["role"] != "user").is_some() {}
        self.body(json!({"trigger": "regenerate-message", "messageId": answer}))
    }

    pub fn approval(&mut self, approved: bool) -> Value {
        let Ending::Approval(id) = self.ending.clone() else {
            panic!("no approval: {:#?}", self.events);
        };
        if self.ui == Ui::AiSdk {
            let part = self.tool_part(&id);
            part["state"] = "approval-responded".into();
            part["approval"]["approved"] = approved.into();
        }
        let entry =
            json!({"interruptId": id, "status": "resolved", "payload": {"approved": approved}});
        self.body(json!({"resume": [entry]}))
    }

    pub fn tool_result(&mut self, result: &str) -> Value {
        let Ending::ClientTool(id) = self.ending.clone() else {
            panic!("no client tool: {:#?}", self.events);
        };
        match self.ui {
            Ui::AiSdk => {
                let part = self.tool_part(&id);
                (part["state"], part["output"]) = ("output-available".into(), result.into());
            }
            Ui::AgUi => self.messages.push(
                json!({"id": Uuid::new_v4(), "role": "tool", "toolCallId": id, "content": result}),
            ),
        }
        self.body(json!({}))
    }

    /// Call this before the first event of each response.
    pub fn begin(&mut self, is_resumed: bool) {
        (self.ending, self.events, self.open) = (Ending::Open, Vec::new(), HashSet::new());
        if self.ui == Ui::AiSdk && is_resumed {
            self.messages.pop_if(|last| last["role"] == "assistant");
        }
    }

    pub fn take(&mut self, event: Value) {
        match self.ui {
            Ui::AiSdk => self.take_chunk(&event),
            Ui::AgUi => self.take_event(&event),
        }
        self.events.push(event);
    }

    pub async fn post(&mut self, body: Value) -> Events {
        self.begin(false);
        self.api.events(self.route(), body, None).await
    }

    pub async fn resume(&mut self, query: &str) -> Events {
        self.begin(true);
        let path = self.path(&format!("/stream{query}"));
        self.api.events(&path, Value::Null, None).await
    }

    /// Reads until an event holds `wanted`, anywhere in its JSON.
    pub async fn until(&mut self, events: &mut Events, wanted: &str) {
        while !self
            .events
            .iter()
            .any(|event| event.to_string().contains(wanted))
        {
            let event = within_patience(wanted, events.try_next()).await;
            self.take(event.unwrap_or_else(|| panic!("no {wanted} in {:#?}", self.events)));
        }
    }

    pub async fn finish(&mut self, events: Events) -> Ending {
        events
            .rest()
            .await
            .0
            .into_iter()
            .for_each(|event| self.take(event));
        assert!(self.has_ended(), "{:#?}", self.events);
        self.ending.clone()
    }

    /// Whether the last event of the response has come.
    pub fn has_ended(&self) -> bool {
        match self.ui {
            Ui::AiSdk => self
                .events
                .last()
                .is_some_and(|last| last["type"] == "[DONE]"),
            Ui::AgUi => self.ending != Ending::Open,
        }
    }

    /// Makes a request from the chat, and reads its whole response.
    pub async fn submit(&mut self, request: impl FnOnce(&mut Self) -> Value) -> Ending {
        let body = request(self);
        let events = self.post(body).await;
        self.finish(events).await
    }

    pub async fn say(&mut self, text: &str) -> Ending {
        self.submit(|chat| chat.message(text, &[])).await
    }

    pub async fn stop(&self) {
        let request = self.api.request(&self.path("/stop"), &json!({}));
        assert_eq!(request.send().await.unwrap().status(), 204);
    }

    /// The same chat in a page that has just loaded its history.
    pub async fn reloaded(&self) -> Self {
        let mut history = self.api.ok(&self.path(""), Value::Null).await;
        Self {
            messages: serde_json::from_value(history["messages"].take()).unwrap(),
            ..self.clone()
        }
    }

    /// What the user sees, in words that are the same for both dialects.
    pub fn lines(&self) -> Vec<String> {
        match self.ui {
            Ui::AiSdk => self.messages.iter().flat_map(ai_sdk::lines).collect(),
            Ui::AgUi => ag_ui::lines(&self.messages),
        }
    }

    /// Both the messages that were streamed and the stored history show exactly this.
    pub async fn assert_shows(&self, lines: &[&str]) {
        assert_eq!(self.lines(), lines, "{:?}", self.ui);
        assert_eq!(
            self.reloaded().await.lines(),
            lines,
            "{:?} history",
            self.ui
        );
    }

    fn opens(&mut self, kind: &str, id: &Value) {
        assert!(
            self.open.insert(format!("{kind} {id}")),
            "{kind} {id} began twice"
        );
    }

    fn is_within(&self, kind: &str, id: &Value) {
        assert!(
            self.open.contains(&format!("{kind} {id}")),
            "{kind} {id} is not open"
        );
    }

    fn closes(&mut self, kind: &str, id: &Value) {
        assert!(
            self.open.remove(&format!("{kind} {id}")),
            "{kind} {id} is not open"
        );
    }
}

fn file_lines(directive: &Value) -> Vec<String> {
    let files = directive["files"].as_array().into_iter().flatten();
    files
        .map(|file| format!("sent {}", text(&file["name"])))
        .collect()
}
