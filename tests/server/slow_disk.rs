//! The model is called while the user's message is being synced, and clients see nothing before that.

use crate::support::*;

/// Makes the server's commits wait for as long as the transaction is open.
fn hold_the_database(server: &TestServer) -> rusqlite::Connection {
    let database = rusqlite::Connection::open(server.data_dir().join("turnwire.db")).unwrap();
    database.execute_batch("BEGIN IMMEDIATE").unwrap();
    database
}

#[tokio::test]
async fn an_answer_that_overtakes_its_message_arrives_whole_after_the_202() {
    let setup = Setup::scripted([says("Zero."), says("One two.")]).await;
    let server = setup.embedded_only().start().await;
    let mut client = server.v1_client().await;
    client.ask("First.").await;
    let database = hold_the_database(&server);
    client.send("send_message", json!({"message": "Hi."})).await;
    server.model().request(1).await;
    drop(database);

    let turn = client.rest_of_turn().await;
    assert_eq!(
        (&turn.0[0]["status"], &*turn.text()),
        (&json!(202), "One two.")
    );
    assert_eq!(
        client.history_texts().await,
        ["First.", "Zero.", "Hi.", "One two."]
    );
}

#[tokio::test]
async fn a_message_that_cannot_be_saved_runs_no_tool_and_leaves_no_trace() {
    let backend = Host::start(async |_| "found").await;
    let model = model(|request| match messages(request)[0]["content"] == "Lost." {
        true => calls_all("Early. ", &[("look", json!({}))]),
        false => says("Fine."),
    });
    let setup = Setup::with_model(model.await).toml(backend.tool("look", true));
    let server = setup.embedded_only().start().await;
    let mut client = server.v1_client().await;
    let database = hold_the_database(&server);
    let refusal = client
        .request("send_message", json!({"message": "Lost."}))
        .await;
    assert_eq!(refusal["error"]["code"], "STORAGE_ERROR");
    drop(database);

    assert_eq!(client.ask("Again.").await.text(), "Fine.");
    assert_eq!(client.history_texts().await, ["Again.", "Fine."]);
    assert!(backend.received().is_empty());
}
