//! A write runs only as it was approved, and is always known as done, failed, not run or unknown.

use std::sync::Arc;

use tokio::sync::Semaphore;

use crate::support::*;

/// A backend that answers one call for each permit that it is given.
async fn slow_backend() -> (Host, Arc<Semaphore>) {
    let permits = Arc::new(Semaphore::new(0));
    let waiting = permits.clone();
    let host = Host::start(move |_| {
        let waiting = waiting.clone();
        async move {
            waiting.acquire().await.unwrap().forget();
            "refunded"
        }
    });
    (host.await, permits)
}

fn two_refunds() -> Step {
    calls_all(
        "",
        &[("refund", json!({"id": 1})), ("refund", json!({"id": 2}))],
    )
}

#[tokio::test]
async fn an_approval_sent_again_after_a_reconnect_gets_the_next_prompt_and_decides_nothing() {
    let (backend, permits) = slow_backend().await;
    let setup = Setup::scripted([two_refunds(), says("Done.")]).await;
    let mut server = setup.toml(backend.tool("refund", false)).start().await;
    let mut client = server.client().await;
    client.ask_until_paused("refund both").await;
    let approve = json!({"approved": true});
    client.request("confirm_tool_action", approve.clone()).await;
    backend.request(0).await;
    futures_util::SinkExt::close(&mut client.socket)
        .await
        .unwrap();
    permits.add_permits(2);

    let mut again = server.rejoin(&client).await;
    eventually("the second call to wait", async || {
        let reply = again.request("confirm_tool_action", approve.clone()).await;
        assert_eq!(reply["error"]["code"], "NO_PENDING_CONFIRMATION", "{reply}");
        reply.to_string().contains("not been shown")
    })
    .await;
    assert_holds(&again.next_prompt().await["data"]["data"], r#"\"id\":2"#);
    assert_eq!(backend.received().len(), 1);

    // That the prompt was sent is stored, so the answer may come over any socket or process.
    server.restart().await;
    let mut last = server.rejoin(&client).await;
    assert_eq!(
        last.request("confirm_tool_action", approve).await["status"],
        200
    );
    assert_eq!(last.rest_of_turn().await.text(), "Done.");
    assert_eq!(backend.received().len(), 2);
}

#[tokio::test]
async fn a_cancel_leaves_one_write_unknown_and_the_next_not_run() {
    let (backend, _permits) = slow_backend().await;
    let setup = Setup::scripted([two_refunds(), says("I see.")]).await;
    let server = setup.toml(backend.tool("refund", false)).start().await;
    let mut client = server.v1_client().await;
    client.ask_until_paused("refund both").await;
    client
        .request("confirm_tool_action", json!({"approved": true}))
        .await;
    backend.request(0).await;
    client.send("cancel", json!({})).await;
    client.rest_of_turn().await;

    let history = client.history().await;
    let calls = history[1]["steps"][0]["toolCalls"].as_array().unwrap();
    let shown: Vec<_> = calls
        .iter()
        .map(|call| json!([call["status"], call["isError"]]))
        .collect();
    assert_eq!(
        shown,
        [json!(["outcome_unknown", true]), json!(["not_run", true])]
    );
    client.ask("and?").await.result();
    let told = server.model().last_texts();
    assert_holds(&told[2], "outcome is unknown");
    assert_holds(&told[3], "did not run");
}

#[tokio::test]
async fn a_write_that_is_asked_for_during_a_shutdown_is_left_to_the_next_process() {
    let backend = Host::start(async |_| "refunded").await;
    let (step, feed) = held();
    let setup = Setup::scripted([step, says("Done.")]).await;
    let setup = setup.toml(backend.tool("refund", false) + "approval = false\n");
    let mut server = setup.flags("--grace-secs 600").start().await;
    let mut client = server.v1_client().await;
    client
        .send("send_message", json!({"message": "refund"}))
        .await;
    let turn_id = client.next().await["turnId"].take();
    server.model().request(0).await;
    server.signal("TERM");
    let ready = format!("{}/ready", server.url);
    eventually("draining", async || {
        http().get(&ready).send().await.unwrap().status() == 503
    })
    .await;
    let function = json!({"name": "refund", "arguments": "{}"});
    let call = delta(json!({"tool_calls": [{"index": 0, "id": "c", "function": function}]}));
    feed.0.send(call).unwrap();
    feed.finish();
    assert!(server.exited().await.success());
    assert!(backend.received().is_empty());

    server.restart().await;
    let mut client = server.rejoin(&client).await;
    client
        .request("subscribe", json!({"turnId": turn_id}))
        .await;
    assert_eq!(
        client.rest_of_turn().await.outcomes(),
        [(false, "refunded")]
    );
    assert_eq!(backend.received().len(), 1);
}
