//! Inputs that make turns and conversations long or many.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::super::noisy_user::{MIB, NoisyUser, call_tools};
use crate::Result;
use crate::client::Client;
use crate::model::{Plan, Script};

const CHAT: &str = "/v1/agents/default/chat";

/// Long first messages, searches that almost match them, and a deletion meanwhile.
pub async fn conversation_search(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        question: Some("-".repeat(199_980)),
        tokens: 5,
        ..Plan::default()
    });
    let mut client = user.client().await?;
    for _ in 0..58 {
        client.start_conversation().await?;
        client.turn(&script).await?;
    }
    let search = json!({"action": "list_conversations", "query": "-".repeat(250) + "x"});
    let searches = user.on_clients(4, async |mut client| client.request(search.clone()).await);
    tokio::try_join!(searches, client.delete_conversation()).map(drop)
}

pub async fn parked_approvals(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        calls: vec![("refund", json!({}))],
        tokens: 25,
        gap: Some(Duration::from_millis(20)),
        ..Plan::default()
    });
    let mut parked = Vec::new();
    for _ in 0..55 {
        let mut client = user.client().await?;
        client.send(&script, &[]).await?;
        client.until("write_confirmation_required").await?;
        parked.push(client);
    }
    let approve = async |client: &mut Client| {
        let session = &client.session;
        let approval =
            json!({"action": "confirm_tool_action", "sessionId": session, "approved": true});
        client.post(approval).await?;
        client.until("eventual_response").await
    };
    try_join_all(parked.iter_mut().map(approve)).await.map(drop)
}

pub async fn empty_sessions(user: &NoisyUser<'_>) -> Result {
    let create = async |mut client: Client| {
        for _ in 1..60 {
            client.start_conversation().await?;
        }
        Ok(())
    };
    user.on_clients(10, create).await.map(drop)
}

/// Each deletion races an upload, which either wins or finds no session.
pub async fn deletions(user: &NoisyUser<'_>) -> Result {
    let (mut client, script) = (user.client().await?, Script::burst(200));
    for _ in 0..18 {
        client.start_conversation().await?;
        client.turn(&script).await?;
        let session = client.session.clone();
        let upload = user.upload(&session, "a.txt", "a".repeat(50_000));
        let (upload, ()) = tokio::try_join!(upload, client.delete_conversation())?;
        if upload.status() != 404 {
            upload.error_for_status()?;
        }
    }
    Ok(())
}

pub async fn history_pages(user: &NoisyUser<'_>) -> Result {
    let mut client = user.client().await?;
    turns_with_large_results(&mut client).await?;
    let page = json!({"action": "get_conversation_messages", "sessionId": client.session});
    let read = async |mut reader: Client| reader.request(page.clone()).await;
    user.on_clients(10, read).await.map(drop)
}

/// Ten subscribers to turns with large results, who read none of them.
pub async fn stalled_subscribers(user: &NoisyUser<'_>) -> Result {
    let mut client = user.client().await?;
    let session = client.session.clone();
    let subscribe = async |mut tab: Client| {
        tab.session = session.clone();
        tab.subscribe().await.map(|()| tab)
    };
    let _stalled = user.on_clients(10, subscribe).await?;
    turns_with_large_results(&mut client).await
}

async fn turns_with_large_results(client: &mut Client) -> Result {
    for _ in 0..10 {
        call_tools(client, vec![("report", json!({})); 100]).await?;
    }
    Ok(())
}

pub async fn many_steps(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        calls: vec![("look", json!({})); 300],
        tokens: 5,
        ..Plan::default()
    });
    user.client().await?.turn(&script).await.map(drop)
}

pub async fn alternating_chunks(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        tokens: 20_000,
        reasons_between_tokens: true,
        ..Plan::default()
    });
    user.client().await?.turn(&script).await.map(drop)
}

/// Turns whose schemas have as many large patterns as they may.
pub async fn output_schemas(user: &NoisyUser<'_>) -> Result {
    let script = Script::burst(5);
    let pattern = |n| json!({"pattern": format!(r"\p{{L}}{{{n}}}")});
    let schema = json!({"anyOf": Vec::from_iter((60..76).map(pattern))});
    let body = json!({"message": script.message(), "outputSchema": schema});
    let send = async |_| {
        user.post("/v1/turns")
            .json(&body)
            .send()
            .await?
            .error_for_status()
    };
    try_join_all((0..4).map(send)).await?;
    Ok(())
}

/// The largest context, tools whose references multiply, and the largest results.
pub async fn client_tools(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        calls: vec![("t0", json!({})); 4],
        tokens: 5,
        ..Plan::default()
    });
    let twice = |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]});
    let levels = Value::from_iter((0..15).map(|n| (n.to_string(), twice(n))));
    let parameters = json!({"properties": {"a": twice(0)}, "$defs": levels});
    let tools =
        Vec::from_iter((0..32).map(|n| json!({"name": format!("t{n}"), "parameters": parameters})));
    let context = json!({"page": "a".repeat(16_000)});
    let mut request = user
        .post("/v1/turns")
        .json(&json!({"message": script.message(), "context": context, "tools": tools}));
    for _ in 0..script.plan.calls.len() {
        let turn: Value = request.send().await?.error_for_status()?.json().await?;
        let (Some(id), Some(call)) = (turn["turnId"].as_str(), turn["question"].get("callId"))
        else {
            return Err(format!("no client tool was called: {turn}").into());
        };
        let answer = json!({"callId": call, "result": "a ".repeat(125_000)});
        request = user.post(&format!("/v1/turns/{id}/answer")).json(&answer);
    }
    Ok(())
}

/// Two chats that send 200 MiB of history each. It has no long string, so no byte can be skipped.
pub async fn resent_history(user: &NoisyUser<'_>) -> Result {
    let (script, old) = (Script::burst(5), r#"{"parts":[…0]}"#);
    resend(user, CHAT, "id", old, &chat_message(&script)).await
}

pub async fn resent_ag_ui_history(user: &NoisyUser<'_>) -> Result {
    let (script, old) = (
        Script::burst(5),
        r#"{"id":"a","role":"user","content":[…0]}"#,
    );
    let new = json!({"id": "m", "role": "user", "content": script.message()});
    resend(user, "/v1/agents/default/ag-ui", "threadId", old, &new).await
}

/// The filling goes where `old` has its `…`.
async fn resend(user: &NoisyUser<'_>, path: &str, key: &str, old: &str, new: &Value) -> Result {
    let old = old.replace('…', &r#"{"a":"\n"},"#.repeat(MIB / 11)) + ",";
    let old = bytes::Bytes::from(old);
    let send = async |id: usize| {
        let head = format!(r#"{{"{key}":"{id}","runId":"r","messages":["#);
        let pieces = [head.into()].into_iter().chain(vec![old.clone(); 200]);
        let pieces = pieces.chain([format!("{new}]}}").into()]);
        let body = futures_util::stream::iter(pieces.map(std::io::Result::Ok));
        read_answer(user.post(path).body(reqwest::Body::wrap_stream(body))).await
    };
    // Together they reach one user's share of the frame budget, so one may be refused.
    let (first, second) = tokio::join!(send(0), send(1));
    first.or(second)
}

/// Ten streams of a turn with 3 MB of whole results, of which none is read.
pub async fn stalled_followers(user: &NoisyUser<'_>) -> Result {
    let script = reporting_script();
    let body = json!({"id": "chat", "messages": [chat_message(&script)]});
    let follow = async |_| user.post(CHAT).json(&body).send().await?.error_for_status();
    let _stalled = try_join_all((0..10).map(follow)).await?;
    read_answer(user.post(CHAT).json(&body)).await
}

fn chat_message(script: &Script) -> Value {
    json!({"id": "m", "role": "user", "parts": [{"type": "text", "text": script.message()}]})
}

async fn read_answer(request: reqwest::RequestBuilder) -> Result {
    let events = request.send().await?.error_for_status()?.text().await?;
    match events.contains(r#""finishReason":"stop""#) || events.contains("RUN_FINISHED") {
        true => Ok(()),
        false => Err(format!(
            "the chat's answer ended with {:?}",
            events.lines().nth_back(3)
        )
        .into()),
    }
}

/// Tools with twelve thousand properties, each of which needs another name for the model.
pub async fn wide_client_tools(user: &NoisyUser<'_>) -> Result {
    let properties = ('一'..).take(12_000).map(|name| (name, json!({})));
    let parameters = json!({"properties": Value::from_iter(properties)});
    let tools = json!([{"name": "wide", "parameters": parameters}]);
    let (script, tools) = (Script::burst(5), format!(r#","tools":{tools}"#));
    let send = async |mut client: Client| client.turn_with(&script, &[&tools]).await;
    user.on_clients(10, send).await.map(drop)
}

/// The longest messages, each answered again until that is refused.
pub async fn regenerations(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        question: Some("😀".repeat(199_980)),
        tokens: 5,
        ..Plan::default()
    });
    let repeat = async |_| {
        let mut body = json!({"message": script.message()});
        loop {
            let turn: Value = user
                .post("/v1/turns")
                .json(&body)
                .send()
                .await?
                .json()
                .await?;
            match (&turn["status"], &turn["error"]["code"]) {
                (status, _) if status == "completed" => {}
                (_, code) if code == "VALIDATION_ERROR" => return Result::Ok(()),
                _ => return Err(format!("a turn was not answered again: {turn}").into()),
            }
            body = json!({"conversationId": turn["conversationId"], "replaces": turn["turnId"]});
        }
    };
    try_join_all((0..2).map(repeat)).await.map(drop)
}

/// A conversation of 90 MB.
pub async fn large_deletions(user: &NoisyUser<'_>) -> Result {
    let mut client = user.client().await?;
    for _ in 0..3 {
        turns_with_large_results(&mut client).await?;
    }
    client.delete_conversation().await
}

/// Two hundred requests for a chat's history of 6 MB, of which none is read.
pub async fn unread_histories(user: &NoisyUser<'_>) -> Result {
    for id in ["first", "second"] {
        let script = reporting_script();
        let mut message = chat_message(&script);
        message["id"] = id.into();
        read_answer(
            user.post(CHAT)
                .json(&json!({"id": "chat", "messages": [message]})),
        )
        .await?;
    }
    leave_unread(user, &format!("{CHAT}/chat")).await
}

/// An answer of 7 MB, asked for as JSON and as the history of ninety sockets. None is read.
pub async fn unread_answers(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        answer: Some("seven. ".repeat(1_000_000)),
        ..Plan::default()
    });
    let turn = user.turn(&script).await?;
    let resume = json!({"action": "create_conversation_session", "agentId": "default", "conversationId": turn["conversationId"]});
    let ask = async |mut client: Client| {
        let session = client.request(resume.clone()).await?["sessionId"].take();
        let page = json!({"action": "get_conversation_messages", "sessionId": session});
        client.post(page).await.map(|()| client)
    };
    let _unread = user.on_clients(90, ask).await?;
    let id = turn["turnId"].as_str().ok_or("the turn has no id")?;
    leave_unread(user, &format!("/v1/turns/{id}")).await
}

async fn leave_unread(user: &NoisyUser<'_>, path: &str) -> Result {
    let token = &user.token;
    let request = format!("GET {path}?token={token} HTTP/1.1\r\nhost: localhost\r\n\r\n");
    let ask = async |_| {
        let mut stream = TcpStream::connect(user.server.address).await?;
        stream.write_all(request.as_bytes()).await.map(|()| stream)
    };
    let _unread = try_join_all((0..200).map(ask)).await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(())
}

fn reporting_script() -> Arc<Script> {
    Script::new(Plan {
        calls: vec![("report", json!({})); 100],
        calls_at_once: true,
        tokens: 5,
        ..Plan::default()
    })
}
