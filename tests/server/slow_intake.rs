//! A message that is slow to take in holds up nothing else on its socket.

use crate::support::*;

async fn start(steps: impl IntoIterator<Item = Step>) -> (TestServer, Host, Value) {
    let silent = Host::start(|_| std::future::pending::<&str>()).await;
    let files = json!([{"name": "slow.csv", "url": silent.url}, file("quick.txt", "a")]);
    let setup = Setup::scripted(steps).await;
    let server = setup
        .flags("--allow-fetch 127.0.0.1/32 --fetch-secs 600")
        .start()
        .await;
    (server, silent, json!({"message": "look", "files": files}))
}

#[tokio::test]
async fn tokens_pings_and_cancels_of_other_turns_go_on() {
    let (step, feed) = held();
    let (server, silent, slow_message) = start([step]).await;
    let mut client = server.v1_client().await;
    let streaming = json!({"sessionId": client.session["sessionId"]});
    client
        .request("send_message", json!({"message": "talk"}))
        .await;
    client.create_session(json!({})).await;
    client.send("send_message", slow_message).await;
    silent.request(0).await;

    feed.say("Still here.");
    assert_eq!(client.next().await["token"], "Still here.");
    assert_eq!(client.request("ping", json!({})).await["type"], "pong");
    client.send("cancel", streaming).await;
    assert_eq!(client.next().await["type"], "cancelled");
}

#[tokio::test]
async fn a_cancel_keeps_the_message_and_skips_what_has_not_arrived() {
    for from_another_socket in [false, true] {
        let (step, _feed) = held();
        let (server, silent, slow_message) = start([step]).await;
        let mut client = server.client().await;
        let mut other = server.rejoin(&client).await;
        client.send("send_message", slow_message).await;
        silent.request(0).await;
        let canceller = if from_another_socket {
            &mut other
        } else {
            &mut client
        };
        canceller.send("cancel", json!({})).await;

        let turn = client.rest_of_turn().await;
        assert_eq!(turn.types(), ["immediate_response", "cancelled"]);
        assert_eq!(
            turn.skip_reasons(),
            ["the turn was cancelled before this was taken in"]
        );
        assert_eq!(client.history_texts().await, ["look"]);
    }
}

#[tokio::test]
async fn a_message_is_started_although_its_socket_closes_during_the_intake() {
    let (release, released) = tokio::sync::watch::channel(false);
    let host = Host::start(move |_| {
        let mut released = released.clone();
        async move {
            released
                .wait_for(|released| *released)
                .await
                .map(|_| "a,b\n")
                .unwrap()
        }
    });
    let host = host.await;
    let setup = Setup::scripted([says("Got it.")]).await;
    let server = setup.flags("--allow-fetch 127.0.0.1/32").start().await;
    let mut client = server.client().await;
    let mut later = server.rejoin(&client).await;
    let files = json!([{"name": "a.csv", "url": host.url}]);
    client
        .send("send_message", json!({"message": "look", "files": files}))
        .await;
    host.request(0).await;
    drop(client);
    release.send_replace(true);
    eventually("the answer", async || {
        later.history_texts().await == ["look", "Got it."]
    })
    .await;
}
