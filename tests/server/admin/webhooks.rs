//! `[webhooks]`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;

use super::*;

pub fn posting_to(endpoint: &Host) -> String {
    format!("[webhooks]\nurl = '{}/events'\n", endpoint.url)
}

/// An endpoint that refuses until the flag is set.
pub async fn broken_endpoint() -> (Host, Arc<AtomicBool>) {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let endpoint = Host::start(move |_| {
        std::future::ready(match flag.load(Ordering::SeqCst) {
            true => StatusCode::NO_CONTENT,
            false => StatusCode::BAD_GATEWAY,
        })
    });
    (endpoint.await, is_up)
}

fn data(turn: &Value, more: Value) -> Value {
    let mut data = json!({"conversationId": turn["conversationId"], "turnId": turn["turnId"],
        "agentId": "default", "user": {"id": "ann", "org": "acme"}});
    data.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    data
}

#[tokio::test]
async fn each_event_is_posted_signed() {
    let endpoint = Host::start(async |_| ()).await;
    let setup = shop(&posting_to(&endpoint)).await;
    let server = setup.env("TURNWIRE_TOOL_SECRET", "ours").start().await;
    let token = user("ann", "acme");
    let ann = server.api(&token);
    let turn = say(&ann, "refund").await;
    endpoint.request(0).await;
    let answer = json!({"callId": "call_0", "approved": true});
    ann.ok(&turn_path(&turn, "/answer"), answer).await;
    endpoint.request(1).await;
    rate(&server, &token, &turn, json!("down")).await;
    endpoint.request(2).await;
    let failed = say(&ann, "fail").await;
    let failure = endpoint.request(3).await.json["data"].take();
    assert_eq!(
        [&failure["turnId"], &failure["status"]],
        [&failed["turnId"], &json!("failed")]
    );
    assert_holds(&failure["error"]["cause"], "no such model");

    let expected = [
        (
            "approval.requested",
            json!({"callId": "call_0", "tool": "refund", "arguments": "{\"id\":7}", "approver": "user",
                "expiresAt": turn["question"]["expiresAt"]}),
        ),
        (
            "turn.ended",
            json!({"status": "completed", "text": "Done.",
                "usage": {"promptTokens": 20, "completionTokens": 10, "costUsd": 0.04}}),
        ),
        (
            "feedback.given",
            json!({"rating": "down", "comment": "Noted by me"}),
        ),
    ];
    for (request, (kind, more)) in endpoint.received().iter().zip(expected) {
        assert_eq!(request.line, "POST /events");
        assert_eq!(request.json["type"], kind);
        assert_eq!(request.json["data"], data(&turn, more));
        assert_signed(request, "ours");
    }
}

#[tokio::test]
async fn an_event_that_hangs_holds_up_no_later_one() {
    let (release, released) = tokio::sync::watch::channel(false);
    let endpoint = Host::start(move |request| {
        let mut released = released.clone();
        async move {
            if request.json["data"]["user"]["id"] == "ann" {
                let _ = released.wait_for(|is_released| *is_released).await;
            }
        }
    })
    .await;
    let server = shop(&posting_to(&endpoint)).await.start().await;
    for (index, name) in ["ann", "bob", "cy"].into_iter().enumerate() {
        say(&server.api(&user(name, "acme")), "hello").await;
        assert_eq!(
            endpoint.request(index).await.json["data"]["user"]["id"],
            name
        );
    }
    assert_lacks(server.setup.log(), "could not deliver");
    release.send_replace(true);
}

#[tokio::test]
async fn events_outlive_a_broken_endpoint_a_crash_and_their_conversation() {
    let (endpoint, is_up) = broken_endpoint().await;
    let config = posting_to(&endpoint) + "events = ['turn.ended', 'feedback.given']";
    let mut server = shop(&config).await.start().await;
    let token = user("ann", "acme");
    let kept = say(&server.api(&token), "hello").await;
    let refused = endpoint.request(0).await.json;
    say(&server.api(&token), "refund").await;
    let deleted = say(&server.api(&token), "hello").await;
    delete(&server, &token, &deleted).await;
    rate(&server, &token, &kept, json!("up")).await;
    rate(&server, &token, &kept, Value::Null).await;
    server.kill().await;

    is_up.store(true, Ordering::SeqCst);
    let before = endpoint.received().len();
    server.restart().await;
    let usage = json!({"promptTokens": 10, "completionTokens": 5, "costUsd": 0.02});
    let delivered = || {
        endpoint
            .received()
            .split_off(before)
            .into_iter()
            .map(|request| request.json)
    };
    for expected in [
        data(
            &kept,
            json!({"status": "completed", "usage": usage, "text": "Done."}),
        ),
        data(&deleted, json!({"status": "completed", "usage": usage})),
        data(&kept, json!({"rating": null})),
    ] {
        eventually("an event", async || {
            delivered().any(|event| event["data"] == expected)
        })
        .await;
    }
    assert!(delivered().any(|event| event == refused));
    assert!(delivered().all(|event| event["type"] != "approval.requested"));
}

#[tokio::test]
async fn an_endpoint_that_never_answers_holds_up_no_turn_and_old_events_are_dropped() {
    let endpoint = Host::start(|_| std::future::pending::<()>()).await;
    let mut server = shop(&posting_to(&endpoint))
        .await
        .embedded_only()
        .start()
        .await;
    let ann = server.api(&user("ann", "acme"));
    say(&ann, "hello").await;
    endpoint.request(0).await;
    assert_eq!(say(&ann, "hello").await["status"], "completed");

    server.kill().await;
    let database = rusqlite::Connection::open(server.data_dir().join("turnwire.db")).unwrap();
    let age =
        "UPDATE webhooks SET at = at - 3 * 86400000 WHERE at = (SELECT MIN(at) FROM webhooks)";
    database.execute_batch(age).unwrap();
    server.restart().await;
    eventually("the warning", async || {
        server.setup.log().contains("gave up on webhooks")
    })
    .await;
    let left = database.query_row("SELECT COUNT(*) FROM webhooks", [], |row| {
        row.get::<_, u32>(0)
    });
    assert_eq!(left.unwrap(), 1);
}

#[tokio::test]
async fn a_wrong_table_stops_the_start() {
    for (table, named) in [
        (
            "url = 'http://localhost:1'\nevents = ['turn.started']",
            "turn.ended",
        ),
        ("events = []", "url"),
        ("url = 'https://app.invalid/events'", "TURNWIRE_TOOL_SECRET"),
    ] {
        let setup = Setup::demo()
            .with_admin()
            .toml(format!("[webhooks]\n{table}"));
        assert_holds(setup.refusal().await, named);
    }
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn one_replica_delivers_and_the_other_takes_over() {
    let endpoint = Host::start(async |_| ()).await;
    let setup = shop(&posting_to(&endpoint)).await;
    let cluster = crate::cluster::Cluster::new(setup).await;
    let (mut a, mut b) = cluster.pair().await;
    let heard = |turn: &Value| {
        let all = endpoint.received().into_iter();
        all.filter(|event| event.json["data"]["turnId"] == turn["turnId"])
            .count()
    };
    let deliver = async |server: &TestServer| {
        let turn = say(&server.api(&user("ann", "acme")), "hello").await;
        eventually("the event", async || heard(&turn) > 0).await;
        turn
    };
    let turns = [deliver(&a).await, deliver(&b).await, deliver(&a).await];
    assert_eq!(turns.each_ref().map(heard), [1, 1, 1]);

    // One of the two was the sender.
    let c = cluster.member().start().await;
    a.kill().await;
    b.kill().await;
    deliver(&c).await;
}
