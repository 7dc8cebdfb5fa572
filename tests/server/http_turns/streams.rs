//! A turn as server-sent events.

use crate::cluster::parts::{Nginx, port_of};
use crate::support::*;

fn hi() -> Value {
    json!({"message": "Hi."})
}

#[tokio::test]
async fn a_stream_resumes_after_its_last_event_also_through_a_kill() {
    let (step, feed) = held();
    let mut server = TestServer::start([step, says("Whole answer.")]).await;
    let mut events = server.api("").events("/v1/turns", hi(), None).await;
    feed.say("One ");
    let first = events.until("stream_token").await;
    drop(events);
    feed.say("two ");
    let path = turn_path(&first, "");
    let mut events = server
        .api("")
        .events(&path, Value::Null, first["seq"].as_u64())
        .await;
    let second = events.until("stream_token").await;
    assert_eq!(second["token"], "two ");

    server.restart().await;
    let api = server.api("");
    let rest = api
        .events(&path, Value::Null, second["seq"].as_u64())
        .await
        .rest()
        .await;
    assert_eq!(
        (rest.types()[0], rest.text()),
        ("stream_reset", "Whole answer.".to_owned())
    );
    assert_eq!(rest.last()["type"], "eventual_response");
    for (after, status) in [(rest.last()["seq"].as_u64(), 204), (Some(u64::MAX), 400)] {
        let response = api.events_request(&path, &Value::Null, after).send();
        assert_eq!(response.await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn a_stream_ends_at_an_open_question_and_the_answer_streams_the_rest() {
    let tool = Host::start(async |_| "refunded").await;
    let setup = Setup::scripted([calls("refund", json!({})), says("Done.")]).await;
    let server = setup.toml(tool.tool("refund", false)).start().await;
    let api = server.api("");
    let asked = api.events("/v1/turns", hi(), None).await.rest().await;
    assert_eq!(
        asked.types(),
        [
            "immediate_response",
            "write_confirmation_required",
            "stream_chunk"
        ]
    );
    let answer = json!({"callId": asked.0[1]["data"]["data"]["callId"], "approved": true});
    let rest = api
        .events(&turn_path(&asked.0[0], "/answer"), answer, None)
        .await
        .rest()
        .await;
    assert_eq!(
        (rest.types()[0], rest.text()),
        ("pause_resolved", "Done.".to_owned())
    );
    let replay = api
        .events(&turn_path(&asked.0[0], ""), Value::Null, None)
        .await
        .rest()
        .await;
    assert_eq!(replay.types(), [asked.types(), rest.types()].concat());
}

#[tokio::test]
async fn a_stream_that_ends_before_its_turn_says_why() {
    let (step, _feed) = held();
    let setup = Setup::scripted([step]).await.with_jwt_secret();
    let mut server = setup.flags("--grace-secs 0.05").start().await;
    let api = server.api(&token_of("ann"));
    let mut lasting = api.events("/v1/turns", hi(), None).await;
    let path = turn_path(&lasting.until("immediate_response").await, "");
    let brief = server.api(&hs256(json!({"sub": "ann", "exp": in_seconds(5.0) as u64})));
    let expired = brief.events(&path, Value::Null, None).await.rest().await;
    assert_eq!(expired.last()["error"]["code"], "UNAUTHENTICATED");
    server.signal("TERM");
    assert_eq!(
        lasting.rest().await.last()["error"]["code"],
        "SHUTTING_DOWN"
    );
    assert!(server.exited().await.success());
}

#[tokio::test]
async fn a_stream_counts_as_a_socket_and_not_as_a_connection() {
    let (step, _feed) = held();
    let setup = Setup::scripted([step]).await.with_jwt_secret();
    let server = setup
        .flags("--user-sockets 3 --max-http-connections 1")
        .start()
        .await;
    let api = server.api(&token_of("ann"));
    let path = turn_path(
        &api.turn(json!({"message": "Hi.", "wait": false})).await,
        "",
    );
    let mut streams = Vec::new();
    for _ in 0..3 {
        streams.push(api.events(&path, Value::Null, None).await);
    }
    let (status, refusal) = api.call("/v1/turns", hi()).await;
    assert_eq!(status, 429);
    assert!(refusal.to_string().contains("--user-sockets"));
    streams.pop();
    eventually("room", async || server.connect_as(&api.token).await.is_ok()).await;
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn nginx_passes_each_token_on_and_keeps_a_silent_turn_open() {
    let (step, feed) = held();
    let setup = Setup::scripted([step]).await.with_jwt_secret();
    let server = setup.flags("--ping-secs 0.25").start().await;
    let nginx = Nginx::before([port_of(&server)], 2).await;
    let api = Api {
        url: nginx.ws_url.replacen("ws", "http", 1).replace("/ws", ""),
        token: token_of("ann"),
    };
    let body = json!({"message": "Hi.", "idempotencyKey": "k"});
    let mut events = api.events("/v1/turns", body.clone(), None).await;
    let streaming = async {
        for token in ["One ", "two."] {
            feed.say(token);
            assert_eq!(events.until("stream_token").await["token"], token);
        }
        // Twice nginx's idle timeout.
        while events.comments < 16 {
            within_patience("a comment", events.block()).await.unwrap();
        }
        feed.finish();
        events.until("eventual_response").await
    };
    let (waited, _) = tokio::join!(api.turn(body), streaming);
    assert_eq!(waited["text"], "One two.");
}
