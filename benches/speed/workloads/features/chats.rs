//! A whole turn through each HTTP interface, as each of its parts grows.

use std::sync::Arc;

use serde_json::json;

use super::Timings;
use super::http_chat::{Extras, HttpChat, Interface};
use crate::model::{Plan, Script, TOOL_NAME};
use crate::samples;
use crate::workloads::tools::http_tool_config;
use crate::workloads::{Bench, Figures};

type Message = (Arc<Script>, Extras);

type MessageOfSize = fn(usize) -> Message;

/// The name of each kind of message, its usual size, and how to make one of a size.
const MESSAGES: [(&str, usize, MessageOfSize); 7] = [
    ("a reply of {} tokens", 500, |tokens| {
        (Script::burst(tokens), Extras::default())
    }),
    ("{} tool calls in a step", 5, |count| {
        let script = Script::new(Plan {
            calls: vec![(TOOL_NAME, json!({"id": "A-1"})); count],
            calls_at_once: true,
            tokens: 20,
            ..Plan::default()
        });
        (script, Extras::default())
    }),
    ("{} steps", 30, |count| {
        let script = Script::new(Plan {
            calls: vec![(TOOL_NAME, json!({"id": "A-1"})); count],
            tokens: 20,
            ..Plan::default()
        });
        (script, Extras::default())
    }),
    ("{} tokens with reasoning between them", 2000, |tokens| {
        let script = Script::new(Plan {
            tokens,
            reasons_between_tokens: true,
            ..Plan::default()
        });
        (script, Extras::default())
    }),
    ("a file of {} rows", 20_000, |rows| {
        short_reply_to(|extras| extras.csv = Some(samples::sales_csv(rows)))
    }),
    ("a context of {} bytes", 1500, |bytes| {
        short_reply_to(|extras| extras.context = Some("page ".repeat(bytes / 5)))
    }),
    ("{} client tools", 3, |count| {
        short_reply_to(|extras| extras.client_tools = count)
    }),
];

fn short_reply_to(change: impl FnOnce(&mut Extras)) -> Message {
    let mut extras = Extras::default();
    change(&mut extras);
    (Script::burst(20), extras)
}

pub async fn over_http(bench: &Bench<'_>) -> Figures {
    let config = format!("agents.default.max_steps = {}\n", bench.scaled(300) + 1);
    let config = config + &http_tool_config(bench.model);
    let launch = bench.server()?.file("turnwire.toml", &config)?;
    let (server, mut timings) = (launch.start().await?, Timings::new(bench));
    let (script, plain) = (Script::burst(100), Extras::default());
    for interface in Interface::ALL {
        let new_chat = || HttpChat::new(&server, interface);
        for (name, usual, make) in MESSAGES {
            let send = async |(script, extras): &mut Message| new_chat().turn(script, extras).await;
            let name = format!("{interface}: {name}");
            timings
                .time(&name, usual, async |size| Ok(make(size)), send)
                .await?;
        }
        let after_turns = async |turns| {
            let mut chat = new_chat();
            for _ in 0..turns {
                chat.turn(&script, &plain).await?;
            }
            Ok(chat)
        };
        let name = format!("{interface}: a turn after {{}} others");
        let go_on = async |chat: &mut HttpChat| chat.turn(&script, &plain).await;
        timings.time(&name, 20, after_turns, go_on).await?;
        if interface.has_history_route() {
            let name = format!("{interface}: the history of {{}} turns");
            let read = async |chat: &mut HttpChat| chat.read_history().await;
            timings.time(&name, 20, after_turns, read).await?;
        }
    }
    Ok(timings.figures)
}
