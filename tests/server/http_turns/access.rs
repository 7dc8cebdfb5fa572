//! Who reaches which turn: users, visitors with tokens, and the admin.

use crate::support::*;

async fn start(flags: &str) -> TestServer {
    let setup = Setup::demo()
        .with_jwt_secret()
        .env("TURNWIRE_ADMIN_TOKEN", ADMIN_TOKEN);
    setup.flags("--allow-anonymous").flags(flags).start().await
}

async fn listed(server: &TestServer, token: &str) -> Vec<Value> {
    let mut client = server.connect_as(token).await.unwrap();
    let list = client.request("list_conversations", json!({})).await;
    let listed = list["data"]["conversations"].as_array().unwrap().iter();
    listed.map(|each| each["conversationId"].clone()).collect()
}

#[tokio::test]
async fn a_visitors_token_lists_its_conversations_and_a_turn_id_opens_nothing_for_another() {
    let mut server = start("").await;
    let body = json!({"message": "Hi.", "idempotencyKey": "same"});
    let (status, refusal) = server.api("").call("/v1/turns", body.clone()).await;
    assert!(status == 401 && refusal.to_string().contains("/v1/visitors"));
    let token = server.api("").as_visitor().await.token;
    let turn = server.api(&token).turn(body.clone()).await;
    server.restart().await;

    let renewed = server.api(&token).as_visitor().await;
    assert_eq!(renewed.get(&turn).await["text"], turn["text"]);
    assert_eq!(
        listed(&server, &token).await,
        [turn["conversationId"].clone()]
    );
    let other = server.api("").as_visitor().await;
    assert_eq!(other.call(&turn_path(&turn, ""), Value::Null).await.0, 404);
    assert_ne!(other.turn(body).await["turnId"], turn["turnId"]);
    let altered = server.api(&token.replacen("visitor.", "visitor.0", 1));
    assert_eq!(
        altered.call(&turn_path(&turn, ""), Value::Null).await.0,
        401
    );
}

#[tokio::test]
async fn a_new_or_renewed_token_keeps_the_limits_of_its_address() {
    let server = start("--user-turns-per-minute 1").await;
    let hi = json!({"message": "Hi."});
    server.api("").as_visitor().await.turn(hi.clone()).await;
    let second = server.api("").as_visitor().await;
    assert_eq!(second.call("/v1/turns", hi).await.0, 429);
    let mut socket = server.client_as(&second.token).await;
    let renewal = socket
        .request("renew_token", json!({"token": second.token}))
        .await;
    assert_eq!(renewal["status"], 200);
    assert_eq!(
        socket.ask("Hi.").await.last()["error"]["code"],
        "RATE_LIMITED"
    );
}

#[tokio::test]
async fn only_the_admin_acts_for_a_user_and_a_hidden_turn_is_not_listed() {
    let server = start("").await;
    let ann = hs256(json!({"sub": "ann", "org": "acme"}));
    let body =
        |hidden| json!({"message": "Hi.", "user": {"id": "ann", "org": "acme"}, "hidden": hidden});
    let (status, refusal) = server
        .api(&token_of("bob"))
        .call("/v1/turns", body(false))
        .await;
    assert!(status == 403 && refusal.to_string().contains("`user`"));
    let admin = server.api(ADMIN_TOKEN);
    let (shown, hidden) = (admin.turn(body(false)).await, admin.turn(body(true)).await);
    assert_eq!(
        listed(&server, &ann).await,
        [shown["conversationId"].clone()]
    );
    assert_eq!(
        server.api(&ann).get(&hidden).await,
        admin.get(&hidden).await
    );
    assert_eq!(
        server
            .api("not the token")
            .call("/v1/turns", body(false))
            .await
            .0,
        401
    );

    let weak = Setup::demo().env("TURNWIRE_ADMIN_TOKEN", "secret");
    assert!(weak.refusal().await.contains("TURNWIRE_ADMIN_TOKEN"));
}

#[tokio::test]
async fn only_an_allowed_page_may_call() {
    let server = start("--allow-origin https://app.example.com").await;
    let preflight = http()
        .request(reqwest::Method::OPTIONS, format!("{}/v1/turns", server.url))
        .header("origin", "https://app.example.com")
        .header("access-control-request-method", "POST")
        .header(
            "access-control-request-headers",
            "authorization,last-event-id",
        );
    let allowed = preflight.send().await.unwrap().headers().clone();
    assert_eq!(
        allowed["access-control-allow-origin"],
        "https://app.example.com"
    );
    assert_eq!(
        allowed["access-control-allow-headers"],
        "authorization,last-event-id"
    );
    let request = server
        .api(&token_of("ann"))
        .request("/v1/turns", &json!({"message": "Hi."}));
    assert_eq!(
        status_and_json(request.header("origin", "https://other.example"))
            .await
            .0,
        403
    );
}
