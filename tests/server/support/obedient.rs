//! A model that calls whatever tool a test names in its message.

use serde_json::value::RawValue;

use super::{Client, Setup, Value, calls_with_text, json, messages, model, says};

/// A model that makes the call which the user's message spells as `[tool, arguments]`.
pub async fn obedient() -> Setup {
    let model = model(|request| {
        let messages = messages(request);
        let last = messages.last().unwrap();
        let order = last["content"].as_str().filter(|_| last["role"] == "user");
        match serde_json::from_str::<(String, Box<RawValue>)>(order.unwrap_or_default()) {
            Ok((tool, arguments)) => calls_with_text(&[(&tool, arguments.get())]),
            Err(_) => says("Done."),
        }
    });
    Setup::with_model(model.await).flags("--mcp-wait-secs 60")
}

pub async fn call(client: &mut Client, tool: &str, arguments: Value) -> String {
    let turn = client.ask(&json!([tool, arguments]).to_string()).await;
    turn.tool_texts()[0].to_owned()
}
