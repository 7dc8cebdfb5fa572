//! A server that meets an entry it does not know says so, and takes it for no outage.

use crate::support::*;

async fn rewrite(server: &mut TestServer, sql: &str) {
    server.kill().await;
    let database = rusqlite::Connection::open(server.data_dir().join("turnwire.db")).unwrap();
    assert!(database.execute(sql, []).unwrap() > 0);
    drop(database);
    server.restart().await;
}

#[tokio::test]
async fn a_conversation_with_an_unknown_entry_or_field_is_refused_and_left_alone() {
    for change in [
        r#"'{"future":{}}'"#,
        r#"replace(body, '{"user":{', '{"user":{"future":1,')"#,
    ] {
        let (step, _feed) = held();
        let setup = Setup::scripted([step, says("Fine.")]).await;
        let mut server = setup.embedded_only().start().await;
        let mut client = server.v1_client().await;
        client
            .request("send_message", json!({"message": "hi"}))
            .await;
        server.model().request(0).await;
        rewrite(&mut server, &format!("UPDATE entries SET body = {change}")).await;
        eventually("the log", async || {
            server.setup.log().contains("newer replica")
        })
        .await;

        let mut client = server.rejoin(&client).await;
        assert_holds(
            client.ask("again").await.ended_in("STORAGE_ERROR"),
            "newer version",
        );
        let page = client.request("get_conversation_messages", json!({})).await;
        assert_holds(page, "newer version");
        let ready = http().get(format!("{}/ready", server.url)).send().await;
        assert_eq!(ready.unwrap().status(), 200);
        assert_eq!(server.client().await.ask("other").await.text(), "Fine.");
        assert_eq!(server.model().received().len(), 2);
        let which = json!({"conversationId": client.session["conversationId"]});
        assert_eq!(
            client.request("delete_conversation", which).await["status"],
            200
        );
    }
}

#[tokio::test]
async fn a_stored_directive_that_is_nested_too_deep_for_the_parser_still_opens() {
    let setup = Setup::scripted([calls("list_files", json!({})), says("One."), says("Two.")]).await;
    let mut server = setup.embedded_only().start().await;
    let mut client = server.client().await;
    client.ask("list").await.result();
    let deep = format!("{}{}", "[".repeat(125), "]".repeat(125));
    let with_directive = format!(r#"{{"result":{{"directive":{{"fields":{{"a":{deep}}}}},"#);
    let sql =
        format!(r#"UPDATE entries SET body = replace(body, '{{"result":{{', '{with_directive}')"#);
    rewrite(&mut server, &sql).await;
    let mut client = server.rejoin(&client).await;
    assert_eq!(client.history_texts().await, ["list", "One."]);
    assert_eq!(client.ask("more").await.text(), "Two.");
}
