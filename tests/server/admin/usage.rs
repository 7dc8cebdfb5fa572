//! `GET /v1/admin/usage`.

use super::*;

pub fn row(key: impl serde::Serialize, turns: u32, steps: u32) -> Value {
    json!({"key": key, "turns": turns, "promptTokens": 10 * steps, "completionTokens": 5 * steps,
        "costUsd": f64::from(2 * steps) / 100.0})
}

pub fn in_org(org: &str, mut row: Value) -> Value {
    row["org"] = org.into();
    row
}

#[tokio::test]
async fn usage_is_summed_each_way_and_outlives_a_crash_and_a_deletion() {
    let mut server = shop("").await.start().await;
    let (ann, bob) = (user("ann", "acme"), user("bob", "acme"));
    let deleted = say(&server.api(&ann), "hello").await;
    let sales = json!({"message": "hello", "agentId": "sales"});
    server.api(&ann).turn(sales).await;
    assert_eq!(server.usage("by=org").await, json!([row("acme", 2, 2)]));
    let approved = say(&server.api(&bob), "refund").await;
    let cancelled = say(&server.api(&user("ann", "globex")), "refund").await;
    say(&server.api("").as_visitor().await, "hello").await;

    server.restart().await;
    let (admin, answer) = (
        server.api(ADMIN_TOKEN),
        json!({"callId": "call_0", "approved": true}),
    );
    admin.ok(&turn_path(&approved, "/answer"), answer).await;
    admin.ok(&turn_path(&cancelled, "/cancel"), json!({})).await;
    delete(&server, &ann, &deleted).await;
    server.restart().await;

    let acme_users = [
        in_org("acme", row("ann", 2, 2)),
        in_org("acme", row("bob", 1, 2)),
    ];
    for (query, expected) in [
        (
            "by=org",
            json!([row((), 1, 1), row("acme", 3, 4), row("globex", 1, 1)]),
        ),
        ("by=org&org=globex", json!([row("globex", 1, 1)])),
        (
            "by=user",
            json!([
                row((), 1, 1),
                acme_users[0],
                acme_users[1],
                in_org("globex", row("ann", 1, 1))
            ]),
        ),
        ("by=user&org=acme", json!(acme_users)),
        (
            "by=agent",
            json!([row("default", 4, 5), row("sales", 1, 1)]),
        ),
        ("by=agent&org=globex", json!([row("default", 1, 1)])),
        (
            "by=model&from=2020-01-01&to=2999-01-01",
            json!([row("scripted", 5, 6)]),
        ),
        ("by=model&org=acme", json!([row("scripted", 3, 4)])),
        ("by=user&to=2020-01-01", json!([])),
        ("by=day&from=2999-01-01", json!([])),
    ] {
        assert_eq!(server.usage(query).await, expected, "{query}");
    }
    // Midnight may have come in between.
    for (query, expected) in [("", 5), ("org=acme", 3)] {
        let mut turns = 0;
        for day in server.usage(query).await.as_array().unwrap() {
            let date = day["key"].as_str().unwrap();
            let alone = server
                .usage(&format!("{query}&from={date}&to={date}"))
                .await;
            assert_eq!(alone, json!([day]));
            turns += day["turns"].as_u64().unwrap();
        }
        assert_eq!(turns, expected);
    }
}

#[tokio::test]
async fn titles_and_fallbacks_count_under_their_own_models() {
    let model = model(|request| match request["model"].as_str().unwrap() {
        "scripted" => fails(404, "no such model"),
        _ => says("Some words"),
    });
    let setup = Setup::with_model(model.await).flags("--title-model titler");
    let server = setup
        .toml("[agents.default]\nfallback_model = 'spare'")
        .start()
        .await;
    let turn = say(&server.api(""), "hello").await;
    eventually("the title", async || {
        server.transcript(&turn).await["title"] == "Some words"
    })
    .await;
    let row =
        |key, turns| json!({"key": key, "turns": turns, "promptTokens": 10, "completionTokens": 5});
    assert_eq!(
        server.usage("by=model").await,
        json!([row("spare", 1), row("titler", 0)])
    );
    assert_eq!(
        each(&server.usage("by=user").await, "key"),
        json!(["local"])
    );
}

#[tokio::test]
async fn calls_without_a_report_count_by_estimate() {
    // Both answers are estimated at 4 tokens.
    let (cancelled, feed) = held();
    let stop = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]});
    let unreported = raw(token("Some words") + &format!("data: {stop}\n\ndata: [DONE]\n\n"));
    let steps = [cancelled, unreported, fails(404, "no such model")];
    let prices = "[models.scripted]\nprices = { input = 15625, output = 31250 }";
    let setup = Setup::scripted(steps).await.with_admin().toml(prices);
    let server = setup.start().await;

    // The model is told the org, so the two names have one length.
    let token = user("ann", "a cancel");
    let ann = server.api(&token);
    let turn = ann.turn(json!({"message": "hello", "wait": false})).await;
    feed.say("Some words");
    eventually("the words", async || {
        ann.get(&turn).await["text"] == "Some words"
    })
    .await;
    ann.ok(&turn_path(&turn, "/cancel"), json!({})).await;
    for org in ["no count", "refused"] {
        say(&server.api(&user("ann", org)), "hello").await;
    }

    let usage = server.usage("by=org").await;
    let prompt = usage[0]["promptTokens"].as_u64().unwrap();
    let sent = server.model().request(0).await.json.to_string().len() as u64;
    assert!((sent / 8..sent).contains(&prompt), "{prompt} of {sent}");
    let estimated = |key| {
        json!({"key": key, "turns": 1, "promptTokens": prompt, "completionTokens": 4,
            "costUsd": (prompt + 8) as f64 / 64.0})
    };
    let free = json!({"key": "refused", "turns": 1, "promptTokens": 0, "completionTokens": 0});
    assert_eq!(
        usage,
        json!([estimated("a cancel"), estimated("no count"), free])
    );
    assert_eq!(
        each(&server.usage("by=model").await, "key"),
        json!(["scripted"])
    );
}

#[tokio::test]
async fn a_long_log_is_summed_whole_and_paged() {
    let mut server = Setup::demo().embedded_only().start().await;
    server.kill().await;
    let fill = "WITH RECURSIVE users (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM users WHERE n < 1200)
        INSERT INTO usage_log SELECT n, randomblob(16), 'org ' || (n % 3), n, 'a', 'm', 1, 10, 5, NULL, 0 FROM users";
    let database = rusqlite::Connection::open(server.data_dir().join("turnwire.db"));
    database.unwrap().execute_batch(fill).unwrap();
    server.restart().await;

    let first = server.admin("usage?by=user").await;
    let cursor = first["nextCursor"].as_str().unwrap();
    let last = server
        .admin(&format!("usage?by=user&cursor={cursor}"))
        .await;
    assert_eq!(last["nextCursor"], Value::Null);
    let rows = [&first, &last].map(|page| page["usage"].as_array().unwrap());
    assert_eq!(rows.map(Vec::len), [1000, 200]);
    assert!(!rows[0].contains(&rows[1][0]));
    assert_eq!(
        server.usage("").await,
        json!([{"key": "1970-01-01", "turns": 1200, "promptTokens": 12_000, "completionTokens": 6000}])
    );
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn replicas_that_sum_at_once_count_each_turn_once() {
    let setup = shop("").await.flags("--user-turns-per-minute 1000");
    let (a, b) = crate::cluster::Cluster::new(setup).await.pair().await;
    let work = [&a, &b, &a, &b].map(async |server| {
        for _ in 0..10 {
            say(&server.api(&user("ann", "acme")), "hello").await;
            server.usage("by=org").await;
        }
    });
    futures_util::future::join_all(work).await;
    assert_eq!(a.usage("by=org").await, json!([row("acme", 40, 40)]));
}
