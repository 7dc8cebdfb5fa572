//! Inputs that are many small frames and requests.

use futures_util::future::try_join_all;
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::super::noisy_user::NoisyUser;
use crate::Result;
use crate::client::{Client, Handshake};
use crate::model::Script;

/// Forty sockets, each with five hundred requests under way.
pub async fn pings(user: &NoisyUser<'_>) -> Result {
    let ping = async |mut client: Client| {
        for _ in 0..500 {
            client.post(json!({"action": "ping"})).await?;
        }
        for _ in 0..500 {
            client.until("pong").await?;
        }
        Ok(())
    };
    user.on_clients(40, ping).await.map(drop)
}

pub async fn reconnects(user: &NoisyUser<'_>) -> Result {
    let handshake = Handshake {
        token: Some(&user.token),
        ..Handshake::default()
    };
    let repeat = async |_| {
        for _ in 0..25 {
            let mut client = Client::connect(user.server, handshake).await?;
            client.request(json!({"action": "ping"})).await?;
        }
        Result::Ok(())
    };
    try_join_all((0..20).map(repeat)).await.map(drop)
}

/// These requests need no token, so nothing says whose they are.
pub async fn static_files(user: &NoisyUser<'_>) -> Result {
    user.fetch_often(&user.server.url("/widget.js"), 100, 40)
        .await
}

/// Each of these is a synced commit.
pub async fn renames_and_ratings(user: &NoisyUser<'_>) -> Result {
    let turn = user.turn(&Script::burst(5)).await?;
    let conversation = &turn["conversationId"];
    let repeat = async |mut client: Client| {
        let resume = json!({"action": "create_conversation_session", "agentId": "default", "conversationId": conversation});
        let session = client.request(resume).await?["sessionId"].take();
        for number in 0..20 {
            let text = format!("{number} ").repeat(600);
            let rename = json!({"action": "rename_conversation", "conversationId": conversation, "title": text});
            let rate = json!({"action": "rate_turn", "sessionId": session, "turnId": turn["turnId"], "rating": "up", "comment": text});
            client.request(rename).await?;
            client.request(rate).await?;
        }
        Ok(())
    };
    user.on_clients(90, repeat).await.map(drop)
}

/// The other actions of a socket. Those that answer a question find none, and are refused.
pub async fn small_actions(user: &NoisyUser<'_>) -> Result {
    let actions = "get_session subscribe unsubscribe renew_token verify_otp confirm_tool_action \
        submit_interaction submit_tool_result";
    let repeat = async |mut client: Client| {
        for action in actions.split(' ').cycle().take(80) {
            let fields = json!({"action": action, "sessionId": client.session, "token": user.token, "code": "1",
                "approved": true, "interactionId": "i", "declined": true, "callId": "c", "result": "r"});
            client.post(fields).await?;
        }
        client.post(json!({"action": "ping"})).await?;
        while !client
            .next_message()
            .await?
            .as_payload()
            .starts_with(br#"{"type":"pong""#)
        {}
        Ok(())
    };
    user.on_clients(90, repeat).await.map(drop)
}

/// The routes that look at, stop or add to what a user has.
pub async fn small_requests(user: &NoisyUser<'_>) -> Result {
    let script = Script::burst(2000);
    let turn = user.turn(&script).await?;
    let id = |name: &str| turn[name].as_str().unwrap_or_default();
    let path = format!("/v1/turns/{}", id("turnId"));
    let files = format!(
        "/v1/conversations/{}/files?name=a.txt",
        id("conversationId")
    );
    let requests = || {
        let of_chats = ["chat", "ag-ui"].into_iter().flat_map(|dialect| {
            let chat = format!("/v1/agents/default/{dialect}/{}", id("conversationId"));
            [
                user.get(&chat),
                user.get(&format!("{chat}/stream")),
                user.post(&format!("{chat}/stop")),
            ]
        });
        let of_turns = [
            user.get(&path),
            user.get(&path).header("accept", "text/event-stream"),
            user.post(&format!("{path}/cancel")),
            user.post(&files).body("a"),
        ];
        of_chats.chain(of_turns).collect()
    };
    flood(90, 2, requests, |status| status < 300).await
}

/// Each token makes a new visitor, who sends one message over SSE until their address is refused.
pub async fn visitors(user: &NoisyUser<'_>) -> Result {
    let script = Script::burst(200);
    let visit = async |_| {
        for _ in 0..10 {
            let minted = user.http.post(user.server.url("/v1/visitors")).send();
            let minted: Value = minted.await?.error_for_status()?.json().await?;
            let request = (user.http.post(user.server.url("/v1/turns")))
                .bearer_auth(minted["token"].as_str().unwrap_or_default())
                .header("accept", "text/event-stream")
                .json(&json!({"message": script.message()}));
            read_response(request, |status| status == 200 || status == 429).await?;
        }
        Result::Ok(())
    };
    try_join_all((0..200).map(visit)).await.map(drop)
}

/// Tokens and links with a wrong signature. Two rounds' connections just fit an address's limit.
pub async fn bad_tokens(user: &NoisyUser<'_>) -> Result {
    let (token, id) = (user.token.clone() + "A", uuid::Uuid::new_v4());
    let url = |path: String| user.server.url(&(path + "?exp=99999999999&sig=AAAA"));
    let requests = || {
        vec![
            (user.http.post(url("/v1/turns".into()))).bearer_auth(&token),
            user.http.get(url(format!("/v1/files/{id}/{id}/a.txt"))),
            user.http.post(url(format!("/v1/callbacks/{id}/1/0"))),
        ]
    };
    flood(240, 10, requests, |status| (400..500).contains(&status)).await
}

pub async fn probes(user: &NoisyUser<'_>) -> Result {
    let requests =
        || Vec::from(["/health", "/ready"].map(|path| user.http.get(user.server.url(path))));
    flood(240, 10, requests, |status| status == 200).await
}

/// Sends all of `requests` this many `times` on each connection.
async fn flood(
    connections: usize,
    times: usize,
    requests: impl Fn() -> Vec<RequestBuilder>,
    is_expected: fn(u16) -> bool,
) -> Result {
    let repeat = async |_| {
        for request in (0..times).flat_map(|_| requests()) {
            read_response(request, is_expected).await?;
        }
        Result::Ok(())
    };
    try_join_all((0..connections).map(repeat)).await.map(drop)
}

async fn read_response(request: RequestBuilder, is_expected: fn(u16) -> bool) -> Result {
    let response = request.send().await?;
    let (status, path) = (response.status(), response.url().path().to_owned());
    let body = response.text().await?;
    match is_expected(status.as_u16()) {
        true => Ok(()),
        false => Err(format!("{path} gave {status}: {body:.300}").into()),
    }
}
