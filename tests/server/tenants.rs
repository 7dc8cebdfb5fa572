//! The admin API: each org's knowledge, and approvals that the backend decides.

use reqwest::Method;

use crate::support::*;

const ADMIN: &str = "the admin's token, which is long enough";

fn secured(setup: Setup) -> Setup {
    setup.with_jwt_secret().env("TURNWIRE_ADMIN_TOKEN", ADMIN)
}

async fn call(
    server: &TestServer,
    token: &str,
    method: Method,
    path: &str,
    body: impl Into<reqwest::Body>,
) -> (u16, Value) {
    let request = http().request(method, format!("{}/v1/admin/{path}", server.url));
    let response = request.bearer_auth(token).body(body).send().await.unwrap();
    (
        response.status().as_u16(),
        response.json().await.unwrap_or_default(),
    )
}

async fn put(server: &TestServer, path: &str, text: &str) -> u16 {
    call(
        server,
        ADMIN,
        Method::PUT,
        &format!("knowledge/{path}"),
        text.to_owned(),
    )
    .await
    .0
}

/// The snippets that a user of the org is given, by the message and by the tool.
async fn found(server: &TestServer, org: Value) -> Vec<String> {
    let mut client = server
        .client_as(&hs256(json!({"sub": "ada", "org": org})))
        .await;
    let turn = client
        .turn(json!({"message": "refund?", "context": {"org": "acme"}}))
        .await;
    let citations = turn.result()["citations"].as_array().into_iter().flatten();
    let mut snippets: Vec<_> = citations
        .map(|c| c["snippet"].as_str().unwrap().to_owned())
        .collect();
    snippets.sort();
    let searched = turn.outcomes()[0].1;
    assert!(
        snippets.iter().all(|snippet| searched.contains(snippet)),
        "{searched}"
    );
    snippets
}

async fn searching() -> Setup {
    let searches = model(|request| match messages(request).len() {
        1 => calls("knowledge_search", json!({"query": "refund"})),
        _ => says("Found."),
    });
    secured(Setup::with_model(searches.await))
}

#[tokio::test]
async fn each_org_finds_its_own_documents_and_the_shared_ones() {
    let mut server = searching().await.start().await;
    assert!(found(&server, json!("acme")).await.is_empty());
    assert_lacks(
        &server.model().request(0).await.json["tools"],
        "knowledge_search",
    );
    for (path, text) in [
        ("policy.md?org=acme", "Acme refunds in a week."),
        ("policy.md?org=globex", "Globex never refunds."),
        ("help/all.html", "<p>Ask for a refund by mail.</p>"),
    ] {
        assert_eq!(put(&server, path, text).await, 200);
    }
    let shared = "Ask for a refund by mail.";
    assert_eq!(
        found(&server, json!("acme")).await,
        ["Acme refunds in a week.", shared]
    );
    assert_eq!(
        found(&server, json!("globex")).await,
        [shared, "Globex never refunds."]
    );
    assert_eq!(found(&server, Value::Null).await, [shared]);

    put(&server, "policy.md?org=acme", "Acme refunds in a day.").await;
    for status in [204, 404] {
        assert_eq!(
            call(
                &server,
                ADMIN,
                Method::DELETE,
                "knowledge/policy.md?org=globex",
                ""
            )
            .await
            .0,
            status
        );
    }
    // The index is only a cache of the store.
    server.kill().await;
    for suffix in ["", "-wal", "-shm"] {
        let _ = std::fs::remove_file(server.data_dir().join(format!("knowledge.db{suffix}")));
    }
    server.restart().await;
    assert_eq!(
        found(&server, json!("acme")).await,
        ["Acme refunds in a day.", shared]
    );
    assert_eq!(found(&server, json!("globex")).await, [shared]);
    let (_, list) = call(
        &server,
        ADMIN,
        Method::GET,
        "knowledge?org=acme&query=day",
        "",
    )
    .await;
    assert_eq!(
        (&list["documents"][0]["name"], &list["documents"][0]["size"]),
        (&json!("policy.md"), &json!(22))
    );
    assert_eq!(list["hits"][0]["snippet"], "Acme refunds in a day.");
}

#[tokio::test]
async fn a_document_that_could_reach_the_wrong_users_or_has_no_text_is_refused() {
    let server = searching().await.start().await;
    for path in ["a.md?org=", "a.md?organization=acme", "a.md?org=a&org=b"] {
        assert_eq!(put(&server, path, "Secret refunds.").await, 400, "{path}");
    }
    assert_eq!(put(&server, "a.md", " ").await, 400);
    assert_eq!(
        call(&server, ADMIN, Method::PUT, "knowledge/a.png", png(8, 8))
            .await
            .0,
        400
    );
    assert_eq!(
        call(&server, ADMIN, Method::GET, "knowledge", "").await.1["documents"],
        json!([])
    );
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn every_replica_sees_a_change_in_its_very_next_search() {
    let setup = searching().await.clustered().await.embedded_only();
    let one = setup.clone().start().await;
    let other = setup.flags("--data-dir other").start().await;
    assert!(found(&other, json!("acme")).await.is_empty());
    for text in ["Refunds take a week.", "Refunds take a day."] {
        put(&one, "policy.md?org=acme", text).await;
        assert_eq!(found(&other, json!("acme")).await, [text]);
    }
    call(
        &one,
        ADMIN,
        Method::DELETE,
        "knowledge/policy.md?org=acme",
        "",
    )
    .await;
    assert!(found(&other, json!("acme")).await.is_empty());
}

#[tokio::test]
async fn only_the_admin_reaches_its_routes_and_decides_a_backend_approval() {
    let backend = Host::start(async |_| "paid").await;
    let setup = secured(Setup::scripted([calls("pay", json!({"id": 7})), says("Paid.")]).await);
    let setup = setup.toml(backend.tool("pay", false) + "approval = 'backend'\n");
    let mut server = setup.flags("--allow-anonymous").start().await;
    let mut client = server.client_as(&token_of("ada")).await;
    let prompt = client.ask_until_paused("pay").await;
    assert_eq!(prompt["data"]["data"]["approver"], "backend");
    assert_eq!(
        client
            .refused("confirm_tool_action", json!({"approved": true}))
            .await,
        "NO_PENDING_CONFIRMATION"
    );

    server.restart().await;
    let answer = format!("turns/{}/answer", prompt["turnId"].as_str().unwrap());
    let decision =
        json!({"callId": prompt["data"]["data"]["callId"], "approved": true, "by": "ada"});
    for (method, path) in [
        (Method::POST, &*answer),
        (Method::GET, "approvals"),
        (Method::GET, "knowledge"),
        (Method::PUT, "knowledge/a.md"),
        (Method::DELETE, "knowledge/a.md"),
    ] {
        for token in [token_of("ada"), String::new(), ADMIN[1..].to_owned()] {
            assert_eq!(
                call(&server, &token, method.clone(), path, decision.to_string())
                    .await
                    .0,
                401,
                "{path}"
            );
        }
    }
    let waiting = call(&server, ADMIN, Method::GET, "approvals", "").await.1["approvals"].take();
    let shown = ["turnId", "tool", "arguments", "approver", "user"].map(|key| &waiting[0][key]);
    assert_eq!(
        json!(shown),
        json!([prompt["turnId"], "pay", r#"{"id":7}"#, "backend", {"id": "ada"}])
    );
    assert!(backend.received().is_empty());

    let other_call = json!({"callId": "other", "approved": true});
    for (body, status) in [(&other_call, 410), (&decision, 200), (&decision, 410)] {
        assert_eq!(
            call(&server, ADMIN, Method::POST, &answer, body.to_string())
                .await
                .0,
            status
        );
    }
    let mut client = server.rejoin(&client).await;
    client
        .request(
            "subscribe",
            json!({"turnId": prompt["turnId"], "afterSeq": prompt["seq"]}),
        )
        .await;
    assert_eq!(
        client.until("pause_resolved").await.last()["data"]["decidedBy"],
        "ada"
    );
    assert_eq!(client.rest_of_turn().await.outcomes(), [(false, "paid")]);
    assert_eq!(backend.received().len(), 1);
}

#[tokio::test]
async fn documents_of_one_name_are_both_cited_and_regenerating_searches_anew() {
    let server = secured(Setup::with_model(model(|_| says("Fine.")).await))
        .start()
        .await;
    put(&server, "p.md", "Refunds go by mail.").await;
    put(&server, "p.md?org=acme", "Refunds take a week.").await;
    let mut client = server
        .client_as(&hs256(json!({"sub": "ada", "org": "acme"})))
        .await;
    let first = client.ask("refund?").await;
    assert_eq!(first.result()["citations"].as_array().unwrap().len(), 2);
    call(
        &server,
        ADMIN,
        Method::DELETE,
        "knowledge/p.md?org=acme",
        "",
    )
    .await;
    let again = client
        .turn(json!({"replaces": first.last()["turnId"]}))
        .await;
    assert_eq!(again.result()["citations"].as_array().unwrap().len(), 1);
    assert_lacks(&server.model().last_texts()[0], "a week");
}
