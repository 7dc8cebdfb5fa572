//! Every action and route, tried by the owner and by strangers. Forbidden must look like missing.

use std::collections::BTreeSet;

use futures_util::StreamExt;
use uuid::Uuid;

use crate::support::*;

/// Each action that names something, the message that prepares for it, and its other fields.
fn table() -> Vec<(&'static str, &'static str, Value)> {
    vec![
        ("get_session", "refund", json!({})),
        ("get_conversation_messages", "refund", json!({})),
        ("rename_conversation", "refund", json!({"title": "Mine"})),
        (
            "send_message",
            "refund",
            json!({"message": "hello", "idempotencyKey": "first"}),
        ),
        ("cancel", "refund", json!({})),
        ("confirm_tool_action", "refund", json!({"approved": true})),
        ("submit_interaction", "form", json!({"declined": true})),
        (
            "submit_tool_result",
            "client tool",
            json!({"result": "opened"}),
        ),
        ("rate_turn", "refund", json!({"rating": "up"})),
        ("send_message", "refund", json!({"replaces": "the turn"})),
        ("verify_otp", "refund", json!({"code": "123456"})),
        ("subscribe", "refund", json!({})),
        ("unsubscribe", "refund", json!({})),
        ("delete_conversation", "refund", json!({})),
    ]
}

/// These have tests of their own, or name nothing.
const OTHER_ACTIONS: [&str; 4] = [
    "create_conversation_session",
    "list_conversations",
    "ping",
    "renew_token",
];

fn owner() -> String {
    hs256(json!({"sub": "alice", "org": "acme"}))
}

fn strangers() -> [(&'static str, String); 5] {
    [
        ("another user", hs256(json!({"sub": "bob", "org": "acme"}))),
        (
            "another org",
            hs256(json!({"sub": "alice", "org": "other"})),
        ),
        (
            "another Clerk org",
            hs256(json!({"sub": "alice", "o": {"id": "other"}})),
        ),
        ("no org", token_of("alice")),
        ("a visitor", String::new()),
    ]
}

async fn start() -> (TestServer, Host) {
    let tool = Host::start(async |_| "refunded").await;
    let model = model(
        |request| match messages(request).last().unwrap()["content"].as_str() {
            Some("refund") => calls("refund", json!({})),
            Some("client tool") => calls("open_page", json!({})),
            Some("form") => calls("request_identity_intake", json!({"fields": ["email"]})),
            _ => says("Done."),
        },
    );
    let config = format!(
        "[agents.default]\npublic = true\n{}",
        tool.tool("refund", false)
    );
    let setup = Setup::with_model(model.await)
        .with_jwt_secret()
        .toml(config);
    (setup.flags("--allow-anonymous").start().await, tool)
}

fn missing() -> Value {
    json!({"sessionId": Uuid::new_v4(), "conversationId": Uuid::new_v4()})
}

/// The exact text of the frames that answer an action, with the digits of timestamps blanked.
async fn answer(client: &mut Client, action: &str, mut fields: Value, ids: &Value) -> Vec<String> {
    fields["requestId"] = "r".into();
    for id in ["sessionId", "conversationId"] {
        fields[id] = ids[id].clone();
    }
    client.send(action, fields).await;
    client.send("ping", json!({})).await;
    let mut texts = Vec::new();
    loop {
        let message = within_patience("a frame", client.socket.next())
            .await
            .unwrap()
            .unwrap();
        let Some(text) = message.as_text() else {
            continue;
        };
        let frame: Value = serde_json::from_str(text).unwrap();
        if frame["type"] == "pong" {
            return texts;
        }
        texts.push(text.replace(&format!("\"timestamp\":{}", frame["timestamp"]), ""));
    }
}

#[test]
fn the_table_has_every_action() {
    let spec: Value = serde_json::from_str(include_str!("../../spec/actions.schema.json")).unwrap();
    let actions = spec["oneOf"].as_array().unwrap().iter();
    let actions = actions.map(|action| action["properties"]["action"]["const"].as_str().unwrap());
    let tried = table()
        .into_iter()
        .map(|(action, ..)| action)
        .chain(OTHER_ACTIONS);
    assert_eq!(BTreeSet::from_iter(tried), BTreeSet::from_iter(actions));
}

#[tokio::test]
async fn each_action_serves_the_owner_and_is_missing_to_all_others() {
    let (server, tool) = start().await;
    for (action, message, mut fields) in table() {
        let mut alice = server.connect_as(&owner()).await.unwrap();
        let ids = alice
            .create_session(json!({"supports": ["identity_form"]}))
            .await;
        alice
            .send(
                "send_message",
                json!({"message": message, "idempotencyKey": "first", "tools": [{"name": "open_page"}]}),
            )
            .await;
        let kind = match message {
            "form" => "interaction_required",
            "client tool" => "client_tool_call",
            _ => "write_confirmation_required",
        };
        let prompt = alice.until(kind).await.last().clone();
        assert_eq!(prompt["type"], kind);
        fields["interactionId"] = prompt["data"]["data"]["interactionId"].clone();
        fields["turnId"] = prompt["turnId"].clone();
        fields["callId"] = prompt["data"]["callId"].clone();
        if let Some(replaces) = fields.get_mut("replaces") {
            *replaces = prompt["turnId"].clone();
        }
        let state = async |alice: &mut Client| {
            let list = alice.request("list_conversations", json!({})).await["data"].take();
            (list, alice.history_texts().await, tool.received().len())
        };
        let mut witness = server.rejoin(&alice).await;
        let before = state(&mut witness).await;

        let (mut onlookers, mut denied) = (Vec::new(), Vec::new());
        for (who, token) in strangers() {
            let mut stranger = server.client_as(&token).await;
            denied = answer(&mut stranger, action, fields.clone(), &ids).await;
            let absent = answer(&mut stranger, action, fields.clone(), &missing()).await;
            assert_eq!(denied, absent, "{action} as {who}");
            assert!(
                denied
                    .iter()
                    .all(|frame| frame.contains(r#""type":"error""#))
            );
            onlookers.push(stranger);
        }
        assert_eq!(state(&mut witness).await, before, "{action}");

        let mut again = server.connect_as(&owner()).await.unwrap();
        let served = answer(&mut again, action, fields, &ids).await;
        assert_ne!(served, denied, "{action}");
        assert!(!served[0].contains(r#""type":"error""#), "{served:?}");
        if action == "confirm_tool_action" {
            alice.rest_of_turn().await.result();
        }
        for mut stranger in onlookers {
            assert_eq!(stranger.request("ping", json!({})).await["type"], "pong");
        }
    }
    assert_eq!(tool.received().len(), 1);
}

#[tokio::test]
async fn a_stranger_can_neither_list_nor_resume_a_conversation() {
    let (server, _) = start().await;
    let mut alice = server.client_as(&owner()).await;
    alice.ask("my secret").await.result();
    let id = alice.session["conversationId"].clone();
    for (who, token) in strangers().into_iter().chain([("the owner", owner())]) {
        let (mut caller, owns) = (server.connect_as(&token).await.unwrap(), who == "the owner");
        for fields in [json!({}), json!({"query": "secret"})] {
            let list = caller.request("list_conversations", fields).await;
            let listed = list["data"]["conversations"].as_array().unwrap();
            assert_eq!(listed.len(), usize::from(owns), "{who}");
        }
        let resumed = caller.create_session(json!({"conversationId": id})).await;
        assert_eq!(resumed["conversationId"] == id, owns, "{who}");
        assert_eq!(caller.history().await.len(), 2 * usize::from(owns), "{who}");
    }
}

async fn whole(response: reqwest::Response) -> (u16, Vec<String>, String) {
    let headers = response
        .headers()
        .iter()
        .filter(|(name, _)| *name != "date");
    let headers = headers.map(|header| format!("{header:?}")).collect();
    let status = response.status().as_u16();
    let body = response.text().await.unwrap();
    let time = serde_json::from_str::<Value>(&body).unwrap()["timestamp"].to_string();
    (status, headers, body.replace(&time, ""))
}

#[tokio::test]
async fn files_go_in_for_the_owner_and_come_out_for_the_exact_link() {
    let (server, _) = start().await;
    let ids = server.client_as(&owner()).await.session;
    for (who, token) in strangers() {
        let denied = whole(server.upload_as(&token, &ids, "theirs").await).await;
        let absent = whole(server.upload_as(&token, &missing(), "theirs").await).await;
        assert_eq!((denied.0, &denied), (404, &absent), "{who}");
    }
    let uploaded = server.upload_as(&owner(), &ids, "hers").await;
    let uploaded: Value = uploaded.json().await.unwrap();
    assert_eq!(uploaded["name"], "a.txt");
    assert_eq!(bytes_at(&uploaded["url"]).await, b"hers");

    let link = uploaded["url"].as_str().unwrap();
    let get = async |url: &str| whole(http().get(url).send().await.unwrap()).await;
    let (conversation, other) = (
        ids["conversationId"].as_str().unwrap(),
        Uuid::new_v4().to_string(),
    );
    let absent = get(&link.replace(conversation, &other)).await;
    assert_eq!(absent.0, 404);
    for forged in [
        link.split_once('?').unwrap().0.to_owned(),
        link.replace("expires=", "expires=9"),
        link.replace("signature=", "signature=0"),
    ] {
        assert_eq!(get(&forged).await, absent);
        let mut bob = server.client_as(&token_of("bob")).await;
        let turn = bob
            .turn(json!({"message": "read", "files": [{"name": "a.txt", "url": forged}]}))
            .await;
        assert_eq!(turn.0[0]["data"]["skipped"][0]["field"], "files");
    }
}

#[tokio::test]
async fn each_turn_route_serves_the_owner_and_is_missing_to_all_others() {
    let (server, tool) = start().await;
    let alice = server.api(&owner());
    let turn = alice
        .turn(json!({"message": "refund", "idempotencyKey": "first"}))
        .await;
    let mut absent = missing();
    absent["turnId"] = Uuid::new_v4().to_string().into();
    let routes = |ids: &Value| {
        let answer = json!({"callId": turn["question"]["callId"], "approved": true});
        let send = json!({"message": "hello", "conversationId": ids["conversationId"]});
        [
            (turn_path(ids, ""), Value::Null),
            (turn_path(ids, "/answer"), answer),
            (turn_path(ids, "/cancel"), json!({})),
            ("/v1/turns".to_owned(), send),
        ]
    };
    for (who, token) in strangers() {
        let stranger = match token.as_str() {
            "" => server.api("").as_visitor().await,
            token => server.api(token),
        };
        let reply = async |(path, body): (String, Value)| {
            whole(stranger.request(&path, &body).send().await.unwrap()).await
        };
        for (real, unknown) in routes(&turn).into_iter().zip(routes(&absent)) {
            let denied = reply(real).await;
            assert_eq!((denied.0, &denied), (404, &reply(unknown).await), "{who}");
        }
        let own = stranger.turn(json!({"message": "hello", "idempotencyKey": "first"}));
        assert_eq!(own.await["text"], "Done.", "{who}");
    }
    assert_eq!(alice.get(&turn).await, turn);
    for (path, body) in routes(&turn) {
        alice.ok(&path, body).await;
    }
    assert_eq!(tool.received().len(), 1);
}

#[tokio::test]
async fn a_chats_id_names_another_chat_for_each_caller() {
    let (server, tool) = start().await;
    for ui in UIS {
        let mut alice = server.api(&owner()).chat(ui);
        alice.say("refund").await;
        let (asked, approval) = (alice.messages[0].clone(), alice.approval(true));
        let mut others = Vec::new();
        for (who, token) in strangers() {
            let mut stranger = alice.clone();
            stranger.api = match token.as_str() {
                "" => server.api("").as_visitor().await,
                token => server.api(token),
            };
            stranger.stop().await;
            let stream = stranger
                .api
                .request(&alice.path("/stream?ended=true"), &Value::Null);
            assert_eq!(stream.send().await.unwrap().status(), 204, "{who}");
            let own = stranger.reloaded().await;
            assert!(own.messages.is_empty(), "{who}");
            others.push((who, own));
        }
        for (who, mut own) in others {
            own.message("hello", &[]);
            own.messages[0]["id"] = asked["id"].clone();
            own.submit(|chat| chat.body(json!({}))).await;
            own.assert_shows(&["user: hello", "assistant: Done."]).await;
            let answered = own
                .api
                .request(own.route(), &approval)
                .send()
                .await
                .unwrap();
            assert!(!answered.text().await.unwrap().contains("refund"), "{who}");
        }
        let ran = tool.received().len();
        assert_eq!(alice.submit(|_| approval).await, Ending::Finished);
        alice
            .assert_shows(&["user: refund", "refund {} -> refunded", "assistant: Done."])
            .await;
        assert_eq!(tool.received().len(), ran + 1);
    }
}

#[tokio::test]
async fn each_admin_route_refuses_all_but_the_admin() {
    let (server, _) = start().await;
    let turn = server
        .api(&owner())
        .turn(json!({"message": "refund"}))
        .await;
    let id = |name: &str| turn[name].as_str().unwrap();
    let spec: Value = serde_json::from_str(include_str!("../../spec/openapi.json")).unwrap();
    let paths = spec["paths"].as_object().unwrap();
    let mut tried = 0;
    for (path, methods) in paths
        .iter()
        .filter(|(path, _)| path.starts_with("/v1/admin"))
    {
        let path = (path.replace("{id}", id("conversationId")))
            .replace("{turnId}", id("turnId"))
            .replace("{sub}", "alice?org=acme")
            .replace("{name}", "a.md");
        for method in methods.as_object().unwrap().keys() {
            let method: reqwest::Method = method.to_uppercase().parse().unwrap();
            for (who, token) in strangers().into_iter().chain([("the owner", owner())]) {
                let request = http().request(method.clone(), format!("{}{path}", server.url));
                let (status, _) = status_and_json(request.bearer_auth(token)).await;
                assert_eq!(status, 401, "{method} {path} as {who}");
            }
            tried += 1;
        }
    }
    assert!(tried >= 11);
    assert_eq!(server.api(&owner()).get(&turn).await, turn);
}
