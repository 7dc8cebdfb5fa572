//! Any reply, streamed with any mix of servers' habits and cut at any bytes, is read back as it was.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::anthropic::{delta, start};
use super::responses::event;
use super::*;
use crate::model::request::{self, Request};
use crate::model::stream::{Decoder, ReplyBuilder};
use crate::model::vendor::Vendor;

const PROVIDERS: [Provider; 3] = [
    Provider::Openai,
    Provider::OpenaiResponses,
    Provider::Anthropic,
];
const AWKWARD: &str = "([a-c\"\\\\{}\\[\\],: \n\r\u{0}é😀]|data: |\\[DONE\\]){1,6}";

type Token = (Channel, String);

fn tokens() -> impl Strategy<Value = Vec<Token>> {
    let channel = prop_oneof![3 => Just(Channel::Text), 1 => Just(Channel::Reasoning)];
    prop::collection::vec((channel, prop_oneof!["[ab]{1,2}", AWKWARD]), 0..12)
}

fn calls() -> impl Strategy<Value = Vec<ToolCall>> {
    prop::collection::vec(("[fg]", AWKWARD), 0..4).prop_map(|calls| {
        let numbered = calls.iter().enumerate();
        numbered
            .map(|(n, (name, x))| {
                call(
                    &format!("id{n}"),
                    name,
                    &json!({"x": x, "y": {}}).to_string(),
                )
            })
            .collect()
    })
}

fn pieces<'a>(mut text: &'a str, rng: &mut Rng) -> Vec<&'a str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let (piece, rest) = text.split_at(text.floor_char_boundary(rng.usize(..=text.len())));
        pieces.push(piece);
        text = rest;
    }
    pieces
}

/// A field that has been sent, or is yet to be: repeated, empty or null.
fn again(value: &str, rng: &mut Rng) -> Value {
    [json!(value), json!(""), Value::Null][rng.usize(..3)].clone()
}

/// Merges the calls' events at random, keeping each call's order and the order in which they begin.
fn interleave(mut calls: Vec<Vec<Value>>, rng: &mut Rng) -> Vec<Value> {
    let mut events: Vec<_> = calls.iter_mut().map(|call| call.remove(0)).collect();
    loop {
        calls.retain(|call| !call.is_empty());
        let Some(call) = rng.choice(&mut calls) else {
            return events;
        };
        events.push(call.remove(0));
    }
}

fn chat_events(tokens: &[Token], calls: &[ToolCall], rng: &mut Rng) -> Vec<Value> {
    let mut events = Vec::new();
    for (channel, token) in tokens {
        events.push(chunk(match (channel, rng.u8(..4)) {
            (Channel::Text, 0) => json!({"content": [{"type": "text", "text": token}]}),
            (Channel::Text, _) => json!({"content": token, "reasoning": null, "tool_calls": null}),
            (_, 0) => json!({"reasoning": token, "content": ""}),
            _ => json!({"reasoning_content": token, "reasoning": again(token, rng)}),
        }));
    }
    let has_indexes = rng.bool();
    let unhelpful_index = json!(rng.bool().then_some(0));
    let mut deltas = Vec::new();
    for (n, call) in calls.iter().enumerate() {
        let index = if has_indexes {
            json!(n)
        } else {
            unhelpful_index.clone()
        };
        let pieces = pieces(&call.arguments, rng);
        let id_at = if has_indexes {
            rng.usize(..pieces.len())
        } else {
            0
        };
        let name_at = if has_indexes {
            rng.usize(..pieces.len())
        } else {
            0
        };
        let mut own = Vec::new();
        for (at, piece) in pieces.into_iter().enumerate() {
            let id = if at == id_at {
                json!(call.id)
            } else {
                again(&call.id, rng)
            };
            let name = if at == name_at {
                json!(call.name)
            } else {
                again(&call.name, rng)
            };
            let function = json!({"name": name, "arguments": piece});
            own.push(chunk(
                json!({"tool_calls": [{"index": index, "id": id, "function": function}]}),
            ));
        }
        deltas.push(own);
    }
    events.extend(if has_indexes {
        interleave(deltas, rng)
    } else {
        deltas.concat()
    });
    events.extend([finish("stop"), json!({"choices": [], "usage": null})]);
    events
}

fn anthropic_events(tokens: &[Token], calls: &[ToolCall], rng: &mut Rng) -> Vec<Value> {
    let mut events = Vec::new();
    for (index, run) in tokens.chunk_by(|a, b| a.0 == b.0).enumerate() {
        let kind = if run[0].0 == Channel::Text {
            "text"
        } else {
            "thinking"
        };
        events.push(start(index, json!({"type": kind, kind: again("", rng)})));
        events.extend(
            run.iter()
                .map(|(_, token)| delta(index, json!({kind: token}))),
        );
    }
    let mut blocks = Vec::new();
    for (index, call) in (tokens.len()..).zip(calls) {
        let opening = |id: Value| {
            start(
                index,
                json!({"type": "tool_use", "id": id, "name": call.name, "input": {}}),
            )
        };
        let mut own = vec![opening(again(&call.id, rng))];
        own.extend(
            pieces(&call.arguments, rng)
                .iter()
                .map(|piece| delta(index, json!({"partial_json": piece}))),
        );
        own.insert(rng.usize(1..=own.len()), opening(json!(call.id)));
        blocks.push(own);
    }
    events.extend(interleave(blocks, rng));
    events.push(match rng.bool() {
        true => {
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": null})
        }
        false => json!({"type": "message_stop"}),
    });
    events
}

fn responses_events(tokens: &[Token], calls: &[ToolCall], rng: &mut Rng) -> Vec<Value> {
    let kind = |channel: &Channel| {
        if *channel == Channel::Text {
            "output_text.delta"
        } else {
            "reasoning_text.delta"
        }
    };
    let mut events: Vec<_> = tokens
        .iter()
        .map(|(channel, token)| event(kind(channel), json!({"delta": token})))
        .collect();
    let text: String = tokens
        .iter()
        .filter(|token| token.0 == Channel::Text)
        .map(|token| &*token.1)
        .collect();
    let mut output = vec![json!({"type": "message", "content": [{"text": text}]})];
    if rng.bool() {
        events.push(event("output_item.done", json!({"item": output[0]})));
    }
    let has_indexes = rng.bool();
    let mut items = Vec::new();
    for (n, call) in (1..).zip(calls) {
        let (index, id) = (has_indexes.then_some(n), format!("fc_{n}"));
        let item = |call_id: Value, name: Value, arguments: Value| json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments});
        let added = item(again(&call.id, rng), again(&call.name, rng), again("", rng));
        let done = item(
            json!(call.id),
            json!(call.name),
            again(&call.arguments, rng),
        );
        let mut own = vec![event(
            "output_item.added",
            json!({"output_index": index, "item": added}),
        )];
        for piece in pieces(&call.arguments, rng) {
            own.push(event(
                "function_call_arguments.delta",
                json!({"output_index": index, "item_id": id, "delta": piece}),
            ));
        }
        own.extend(vec![
            event(
                "output_item.done",
                json!({"output_index": index, "item": done})
            );
            rng.usize(1..3)
        ]);
        items.push(own);
        output.push(done);
    }
    events.extend(interleave(items, rng));
    events.push(event(
        "completed",
        json!({"response": {"output": rng.bool().then_some(output)}}),
    ));
    events
}

fn stream(provider: Provider, tokens: &[Token], calls: &[ToolCall], rng: &mut Rng) -> Vec<u8> {
    let events = match provider {
        Provider::Openai => chat_events(tokens, calls, rng),
        Provider::Anthropic => anthropic_events(tokens, calls, rng),
        Provider::OpenaiResponses => responses_events(tokens, calls, rng),
    };
    let (mut text, is_obfuscated) = (String::new(), rng.bool());
    for mut event in events {
        let padding = rng.usize(..3);
        if is_obfuscated {
            event["obfuscation"] = "x".repeat(padding).into();
        }
        let before = ["", ": hello\n", "event: message\n", "data: {}\n\n"][rng.usize(..4)];
        let data = match rng.u8(..6) {
            0 => format!("{event:#}").replace('\n', "\ndata:"),
            _ => {
                let mut json = event.to_string();
                json.insert_str(json.len() - 1, &" ".repeat(padding));
                json
            }
        };
        text += &format!("{before}data:{}{data}\n\n", &" "[..rng.usize(..2)]);
    }
    text.replace('\n', ["\n", "\r\n", "\r"][rng.usize(..3)])
        .into_bytes()
}

fn decode(provider: Provider, mut bytes: &[u8], rng: &mut Rng) -> Option<(Parts, Vec<ToolCall>)> {
    let (sink, parts) = TokenSink::collecting();
    let (mut decoder, mut builder) = (Decoder::new(provider), ReplyBuilder::new(sink));
    let longest = [1, 7, 300, 100_000][rng.usize(..4)];
    while !bytes.is_empty() {
        let read = bytes.split_off(..rng.usize(..=longest).min(bytes.len()))?;
        decoder.feed(read, &mut builder).ok()?;
    }
    decoder.finish(&mut builder).ok()?;
    builder.flush();
    let calls = builder.into_reply("", false, None).calls;
    Some((parts.lock().clone(), calls))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_reply_is_read_back_as_it_was(tokens in tokens(), calls in calls(), seed: u64) {
        let mut parts = Parts::default();
        tokens.iter().for_each(|(channel, token)| parts.push(*channel, token));
        for provider in PROVIDERS {
            let rng = &mut Rng::with_seed(seed);
            let bytes = stream(provider, &tokens, &calls, rng);
            let expected = Some((parts.clone(), calls.clone()));
            prop_assert_eq!(decode(provider, &bytes, rng), expected, "{}", String::from_utf8_lossy(&bytes));
        }
    }

    #[test]
    fn a_damaged_stream_gives_an_error_or_usable_calls(tokens in tokens(), calls in calls(), seed: u64) {
        for provider in PROVIDERS {
            let rng = &mut Rng::with_seed(seed);
            let mut bytes = stream(provider, &tokens, &calls, rng);
            let at = rng.usize(..bytes.len());
            let end = (at + rng.usize(..200)).min(bytes.len());
            bytes.splice(at..end, rng.bool().then(|| rng.u8(..)));
            for call in decode(provider, &bytes, rng).unwrap_or_default().1 {
                prop_assert!(![call.id, call.name, call.arguments].contains(&String::new()));
            }
        }
    }

    #[test]
    fn any_text_is_written_as_itself(text in "x([a-z]{0,70}[\\x00-\\x20\"\\\\é😀]){0,6}") {
        let prompt = Prompt { system: "", messages: &[user(&text)], tools: &tools(&[]), may_call_tools: true, output: None };
        let config = config(Provider::Openai, "http://h");
        let quirks = Default::default();
        let request = Request::new(&config, Vendor::Unknown, &quirks, &prompt);
        let body = reqwest::Body::from(request::write(&request));
        let body: Value = serde_json::from_slice(body.as_bytes().unwrap()).unwrap();
        prop_assert_eq!(&body["messages"][0]["content"], &text);
    }
}
