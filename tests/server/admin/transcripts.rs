//! `GET /v1/admin/conversations/{id}`.

use super::*;

/// Takes out the times, once each is seen to be one.
fn without_times(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(without_times),
        Value::Object(fields) => {
            for (key, value) in fields {
                match key.as_str() {
                    "startedAt" | "endedAt" | "askedAt" => {
                        chrono::DateTime::parse_from_rfc3339(value.as_str().unwrap()).unwrap();
                    }
                    "durationMs" | "decidedAt" => assert!(value.as_i64().unwrap() > 0),
                    _ => {
                        without_times(value);
                        continue;
                    }
                }
                *value = "…".into();
            }
        }
        _ => {}
    }
}

#[tokio::test]
async fn a_turn_shows_whole_results_who_approved_and_what_it_cost() {
    let receipt = "A line of the receipt.\n".repeat(400);
    let reply = receipt.clone();
    let tool = Host::start(move |_| std::future::ready(reply.clone())).await;
    let steps = [calls("refund", json!({"id": 7})), says("Refunded.")];
    let config = format!(
        "[models.scripted]\nprices = {{ input = 1000, output = 2000 }}\n{}confirm = 'Refund {{id}}?'\n\
         approval = 'backend'\nparameters = {{ type = 'object', properties = {{ id = {{ type = 'integer' }} }} }}",
        tool.tool("refund", false)
    );
    let setup = Setup::scripted(steps).await.with_admin().toml(config);
    let server = setup.start().await;
    let token = hs256(json!({"sub": "ann", "org": "acme", "name": "Ann"}));
    let (ann, admin) = (server.api(&token), server.api(ADMIN_TOKEN));
    let message =
        json!({"message": "refund", "context": {"page": 1}, "files": [file("a.txt", "hers")]});
    let turn = ann.turn(message).await;
    let waiting = server.transcript(&turn).await["turns"][0].take();
    assert_eq!(waiting["status"], "waiting");
    assert_eq!(waiting["steps"][0]["toolCalls"][0]["status"], "waiting");

    let decision = json!({"callId": "call_0", "approved": true, "by": "Max"});
    let path = turn_path(&turn, "/answer").replace("/v1", "/v1/admin");
    admin.ok(&path, decision).await;
    eventually("the end", async || {
        ann.get(&turn).await["status"] == "completed"
    })
    .await;
    rate(&server, &token, &turn, json!("up")).await;

    let mut transcript = server.transcript(&turn).await;
    assert_eq!(transcript["files"][0]["origin"], "upload");
    assert_eq!(bytes_at(&transcript["files"][0]["url"]).await, b"hers");
    let mut shown = transcript["turns"][0].take();
    assert_eq!(
        bytes_at(&shown["message"]["files"].take()[0]["url"]).await,
        b"hers"
    );
    without_times(&mut shown);
    let usage = json!({"promptTokens": 10, "completionTokens": 5, "costUsd": 0.02});
    let call = json!({"callId": "call_0", "name": "refund", "arguments": "{\"id\":7}", "status": "done",
        "result": receipt, "images": [], "progress": [], "startedAt": "…", "durationMs": "…",
        "question": {"type": "approval", "askedAt": "…", "description": "Refund 7?", "approver": "backend",
            "resolution": {"callId": "call_0", "decision": "approved", "decidedBy": "Max", "decidedAt": "…"}}});
    let step = |step, text, calls: &[Value]| {
        json!({"step": step, "model": "scripted", "startedAt": "…", "durationMs": "…", "text": text,
            "reasoning": "", "stop": "finished", "usage": usage, "toolCalls": calls})
    };
    assert_eq!(
        shown,
        json!({"turnId": turn["turnId"], "status": "completed", "replaced": false,
            "startedAt": "…", "endedAt": "…", "durationMs": "…",
            "user": {"id": "ann", "org": "acme", "name": "Ann"},
            "message": {"text": "refund", "files": null, "images": [], "skipped": [], "context": {"page": 1}},
            "steps": [step(0, "", &[call]), step(1, "Refunded.", &[])],
            "summaries": [], "interruptions": [],
            "usage": {"promptTokens": 20, "completionTokens": 10, "costUsd": 0.04},
            "feedback": {"rating": "up", "comment": "Noted by me"}})
    );
}

#[tokio::test]
async fn failed_and_replaced_turns_are_shown_page_by_page() {
    let setup = shop("").await.flags("--user-turns-per-minute 100");
    let server = setup.start().await;
    let ann = server.api(&user("ann", "acme"));
    let failed = say(&ann, "fail").await;
    assert_lacks(&failed, "no such model");
    let id = &failed["conversationId"];
    let edit = json!({"message": "edited", "conversationId": id, "replaces": failed["turnId"]});
    ann.turn(edit).await;
    for number in 2..21 {
        let message = json!({"message": number.to_string(), "conversationId": id});
        ann.turn(message).await;
    }

    let first = server.transcript(&failed).await;
    let turns = first["turns"].as_array().unwrap();
    assert_eq!(turns.len(), 20);
    assert_holds(&turns[0]["error"]["cause"], "no such model");
    assert_eq!(each(&turns[0]["steps"], "stop"), json!(["interrupted"]));
    assert_eq!(
        [&turns[0]["replaced"], &turns[1]["replaced"]],
        [true, false]
    );
    assert_eq!(turns[1]["replaces"], failed["turnId"]);
    let (id, cursor) = (id.as_str().unwrap(), first["nextCursor"].as_str().unwrap());
    let last = server
        .admin(&format!("conversations/{id}?cursor={cursor}"))
        .await;
    assert_eq!(
        each(&each(&last["turns"], "message"), "text"),
        json!(["20"])
    );
    assert_eq!(last["nextCursor"], Value::Null);
    let turn = last["turns"][0]["turnId"].as_str().unwrap();
    assert_eq!(server.admin(&format!("conversations/{turn}")).await, last);
}
