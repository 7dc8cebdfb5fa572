//! `GET /v1/admin/conversations`, and what all admin routes refuse.

use super::*;

#[tokio::test]
async fn each_filter_finds_its_conversations_newest_first() {
    let server = shop("").await.start().await;
    let (ann, bob) = (user("ann", "acme"), user("bob", "acme"));
    let visitor = server.api("").as_visitor().await.token;
    server.client_as(&ann).await;
    let mut turns = Vec::new();
    for (token, body) in [
        (&ann, json!({"message": "liked", "agentId": "sales"})),
        (&bob, json!({"message": "fail", "hidden": true})),
        (&user("ann", "globex"), json!({"message": "disliked"})),
        (&ann, json!({"message": "refund"})),
        (&token_of("cy"), json!({"message": "hang", "wait": false})),
        (&visitor, json!({"message": "refund"})),
    ] {
        turns.push(server.api(token).turn(body).await);
        let now = chrono::Utc::now().timestamp_millis();
        eventually("the next millisecond", async || {
            chrono::Utc::now().timestamp_millis() > now
        })
        .await;
    }
    let cancel = turn_path(&turns[5], "/cancel");
    server.api(&visitor).ok(&cancel, json!({})).await;
    let again = json!({"message": "better", "conversationId": turns[1]["conversationId"]});
    server.api(&bob).turn(again).await;
    rate(&server, &ann, &turns[0], json!("down")).await;
    rate(&server, &ann, &turns[0], json!("up")).await;
    rate(&server, &user("ann", "globex"), &turns[2], json!("down")).await;
    rate(&server, &bob, &turns[1], json!("up")).await;
    rate(&server, &bob, &turns[1], Value::Null).await;

    let all = server.admin("conversations").await["conversations"].take();
    assert_eq!(
        each(&all, "outcome"),
        json!([
            "cancelled",
            "running",
            "waiting",
            "completed",
            "failed",
            "completed"
        ])
    );
    assert_eq!(all[0]["user"], Value::Null);
    assert_eq!(
        all[4],
        json!({"conversationId": turns[1]["conversationId"], "title": "fail", "agentId": "default",
            "user": {"id": "bob", "org": "acme"}, "startedAt": all[4]["startedAt"], "updatedAt": all[4]["updatedAt"],
            "messageCount": 4, "hidden": true, "outcome": "failed", "ratings": {"up": 0, "down": 0}})
    );
    for (query, expected) in [
        ("", &[5, 4, 3, 2, 1, 0][..]),
        ("org=acme", &[3, 1, 0]),
        ("org=nobody", &[]),
        ("user=ann", &[3, 2, 0]),
        ("user=ann&org=acme", &[3, 0]),
        ("agent=sales", &[0]),
        ("agent=default&org=acme", &[3, 1]),
        ("rating=up", &[0]),
        ("rating=down", &[2]),
        ("rating=down&org=acme", &[]),
        ("rating=up&user=ann&outcome=completed", &[0]),
        ("outcome=completed", &[2, 0]),
        ("outcome=failed", &[1]),
        ("outcome=failed&agent=sales", &[]),
        ("outcome=cancelled", &[5]),
        ("outcome=waiting", &[3]),
        ("outcome=waiting&user=bob", &[]),
        ("outcome=running", &[4]),
    ] {
        let (mut found, mut cursor) = (Vec::new(), json!(""));
        while let Some(after) = cursor.as_str() {
            let path = format!("conversations?limit=2&cursor={after}&{query}");
            let mut page = server.admin(&path).await;
            found.append(page["conversations"].as_array_mut().unwrap());
            cursor = page["nextCursor"].take();
        }
        let expected: Vec<_> = expected
            .iter()
            .map(|index| all[5 - index].clone())
            .collect();
        assert_eq!(found, expected, "{query}");
    }

    let by_public_id = server.transcript(&turns[5]).await;
    assert_eq!(by_public_id["conversationId"], all[0]["conversationId"]);
    delete(&server, &ann, &turns[0]).await;
    let left = server.admin("conversations?agent=sales").await;
    assert_eq!(left, json!({"conversations": [], "nextCursor": null}));
}

#[tokio::test]
async fn a_bad_parameter_is_refused_by_its_name() {
    let server = Setup::demo().start().await;
    let api = server.api("");
    let turn = say(&api, "hello").await;
    let transcript = format!("conversations/{}", turn["conversationId"].as_str().unwrap());
    let prompt = format!("turns/{}/prompt", turn["turnId"].as_str().unwrap());
    for (path, query, named) in [
        ("conversations", "orgs=acme", "`orgs`"),
        ("conversations", "org=", "`org`"),
        ("conversations", "org=a&org=b", "`org`"),
        ("conversations", "rating=good", "`up`"),
        ("conversations", "outcome=done", "`outcome`"),
        ("conversations", "limit=201", "`limit`"),
        ("conversations", "cursor=x", "`cursor`"),
        (&transcript, "cursor=MQ", "`cursor`"),
        (&prompt, "step=-1", "`step`"),
        ("usage", "by=week", "`by`"),
        ("usage", "from=yesterday", "`from`"),
        ("usage", "from=2027-01-02&to=2027-01-01", "`to`"),
        ("knowledge-orgs", "org=acme", "`org`"),
        ("approvals", "org=acme", "`org`"),
    ] {
        let path = format!("/v1/admin/{path}?{query}");
        let (status, reply) = api.call(&path, Value::Null).await;
        assert_eq!(status, 400, "{path}");
        assert_holds(&reply["error"]["message"], named);
    }
    let unknown = uuid::Uuid::new_v4();
    for path in [
        format!("conversations/{unknown}"),
        "conversations/x".to_owned(),
        format!("turns/{unknown}/prompt"),
        format!("{prompt}?step=1"),
    ] {
        let (status, _) = api.call(&format!("/v1/admin/{path}"), Value::Null).await;
        assert_eq!(status, 404, "{path}");
    }
    let local = server.admin("conversations?user=local").await;
    assert_eq!(each(&local["conversations"], "title"), json!(["hello"]));
}

#[tokio::test]
async fn the_orgs_that_have_knowledge_are_listed() {
    let server = Setup::demo().start().await;
    let url = |path| format!("{}/v1/admin/knowledge/{path}", server.url);
    for path in ["a.md", "a.md?org=acme", "b.md?org=acme", "a.md?org=gone"] {
        let put = http().put(url(path)).body("Some words.").send().await;
        assert_eq!(put.unwrap().status(), 200);
    }
    http().delete(url("a.md?org=gone")).send().await.unwrap();
    assert_eq!(
        server.admin("knowledge-orgs").await,
        json!({"orgs": [{"org": null, "documents": 1}, {"org": "acme", "documents": 2}], "nextCursor": null})
    );
}
