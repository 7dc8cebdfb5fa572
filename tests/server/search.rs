//! The search among a user's conversations.

use crate::support::*;

async fn titles(client: &mut Client, request: Value) -> (Vec<Value>, Value) {
    let reply = client.request("list_conversations", request).await;
    let found = reply["data"]["conversations"].as_array().unwrap().iter();
    let titles = found.map(|conversation| conversation["title"].clone());
    (titles.collect(), reply["data"]["nextCursor"].clone())
}

#[tokio::test]
async fn only_the_beginning_of_a_pasted_text_is_searched() {
    let server = TestServer::start([says("ok")]).await;
    let mut client = server.client().await;
    let pasted = format!("{} Früh {} spät", "-".repeat(1990), "-".repeat(190_000));
    client.ask(&pasted).await.result();
    let dashes = "-".repeat(250);
    for (query, count) in [
        ("FRÜH", 1),
        (&dashes, 1),
        ("spät", 0),
        (&format!("{dashes}x"), 0),
    ] {
        assert_eq!(
            titles(&mut client, json!({"query": query})).await.0.len(),
            count
        );
    }
}

#[tokio::test]
async fn a_search_pages_through_more_conversations_than_it_reads_at_once() {
    let server = Setup::demo().embedded_only().start().await;
    let database = rusqlite::Connection::open(server.data_dir().join("turnwire.db")).unwrap();
    let fill =
        "WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT 1300)
        INSERT INTO conversations (id, owner, supports, title, title_folded, preview, updated_at)
        SELECT randomblob(16), 'local', '[]', n || '.', n || '.', '', n FROM numbers";
    database.execute(fill, []).unwrap();
    let mut client = server.client().await;
    let (first, cursor) = titles(&mut client, json!({"query": "00.", "limit": 11})).await;
    assert_eq!(
        (first.len(), &first[0], &first[10]),
        (11, &json!("1300."), &json!("300."))
    );
    let (rest, _) = titles(&mut client, json!({"query": "00.", "cursor": cursor})).await;
    assert_eq!(rest, ["200.", "100."]);
}
