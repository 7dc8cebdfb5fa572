//! Inputs that send or ask for much of what was said before.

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

/// A conversation of 90 MB.
pub async fn large_deletions(user: &NoisyUser<'_>) -> Result {
    let mut client = user.client().await?;
    for _ in 0..3 {
        turns_with_large_results(&mut client).await?;
    }
    client.delete_conversation().await
}

/// The longest answer, asked for as JSON and as the history of ninety sockets. None is read.
pub async fn unread_answers(user: &NoisyUser<'_>) -> Result {
    let (turn, _unread) = ask_for_long_answer(user, 90).await?;
    let id = turn["turnId"].as_str().ok_or("the turn has no id")?;
    leave_unread(user, &format!("/v1/turns/{id}")).await
}

pub async fn long_answers(user: &NoisyUser<'_>) -> Result {
    let (_, mut readers) = ask_for_long_answer(user, 10).await?;
    let reads = readers
        .iter_mut()
        .map(|reader| reader.until("immediate_response"));
    try_join_all(reads).await.map(drop)
}

/// A thread with the longest answer, replayed to AG-UI clients that read none of it.
pub async fn unread_snapshots(user: &NoisyUser<'_>) -> Result {
    let (turn, _) = ask_for_long_answer(user, 0).await?;
    let id = turn["conversationId"]
        .as_str()
        .ok_or("the turn has no conversation")?;
    leave_unread(
        user,
        &format!("/v1/agents/default/ag-ui/{id}/stream?ended=true"),
    )
    .await
}

/// A turn with an answer of 7 MB, and sockets that have asked for its history.
async fn ask_for_long_answer(user: &NoisyUser<'_>, sockets: usize) -> Result<(Value, Vec<Client>)> {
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
    Ok((turn, user.on_clients(sockets, ask).await?))
}

async fn leave_unread(user: &NoisyUser<'_>, path: &str) -> Result {
    let token = &user.token;
    let request =
        format!("GET {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\n\r\n");
    let ask = async |_| {
        let mut stream = TcpStream::connect(user.server.address).await?;
        stream.write_all(request.as_bytes()).await.map(|()| stream)
    };
    let _unread = try_join_all((0..200).map(ask)).await?;
    tokio::time::sleep(Duration::from_secs(3)).await;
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

fn reporting_script() -> Arc<Script> {
    Script::new(Plan {
        calls: vec![("report", json!({})); 100],
        calls_at_once: true,
        tokens: 5,
        ..Plan::default()
    })
}
