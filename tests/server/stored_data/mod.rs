//! Stored data of each released format opens whole. The folders beside this file never change.

use std::path::{Path, PathBuf};

use crate::cluster::own_postgres::{ask, connect};
use crate::support::*;

fn format_1() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/server/stored_data/format-1")
}

fn read(name: &str) -> String {
    std::fs::read_to_string(format_1().join(name)).unwrap()
}

/// A server's folder with the stored blobs, and the tool that the paused turn waits to call.
async fn with_blobs() -> (Setup, Host) {
    let stored = format_1();
    let backend = Host::start(async |_| "refunded").await;
    let query = calls("query_tables", json!({"sql": "SELECT item FROM Übersicht"}));
    let setup = Setup::scripted([query, says("Done.")])
        .await
        .embedded_only();
    let mut setup = setup.toml(backend.tool("refund", false));
    for blob in walkdir::WalkDir::new(stored.join("blobs")).min_depth(2) {
        let path = blob.unwrap().into_path();
        let copy = Path::new("turnwire-data").join(path.strip_prefix(&stored).unwrap());
        setup = setup.file(copy.to_str().unwrap(), std::fs::read(path).unwrap());
    }
    (setup, backend)
}

#[tokio::test]
async fn a_folder_of_format_1_opens_whole() {
    let (setup, backend) = with_blobs().await;
    let database = setup.folder.path().join("turnwire-data/turnwire.db");
    rusqlite::Connection::open(database)
        .unwrap()
        .execute_batch(&read("turnwire.sql"))
        .unwrap();
    assert_whole(setup, backend).await;
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_postgres_database_of_format_1_opens_whole_and_stays_in_its_schema() {
    let (setup, backend) = with_blobs().await;
    let url = new_cluster().await.swap_remove(0).1;
    let postgres = connect(&url).await;
    let tables = include_str!("../../../src/store/migrations/0001_journal.sql");
    ask(
        &postgres,
        &tables.replace("{id}", "UUID").replace("{by_key}", ""),
    )
    .await;
    let version =
        "CREATE TABLE migrations (version BIGINT PRIMARY KEY); INSERT INTO migrations VALUES (1)";
    ask(&postgres, version).await;
    // The same rows. Postgres reads an id from the hex digits that SQLite writes as `X'…'`.
    for row in read("turnwire.sql")
        .lines()
        .filter(|line| line.starts_with("INSERT"))
    {
        ask(&postgres, &row.replace("(X'", "('").replace(",X'", ",'")).await;
    }
    let blobs = setup.folder.path().join("turnwire-data/blobs");
    let setup = setup
        .env("TURNWIRE_DATABASE_URL", &url)
        .env("TURNWIRE_REDIS_URL", &part("TEST_REDIS"))
        .env("TURNWIRE_BLOB_URL", &format!("file://{}", blobs.display()));
    assert_whole(setup, backend).await;
    assert_eq!(
        ask(&postgres, "SELECT COUNT(*) > 1 FROM public.migrations").await,
        "t"
    );
    assert_eq!(
        ask(&postgres, "SELECT to_regnamespace('turnwire') IS NULL").await,
        "t"
    );
}

async fn assert_whole(setup: Setup, backend: Host) {
    let expected: Value = serde_json::from_str(&read("expected.json")).unwrap();
    let server = setup.start().await;
    let mut client = Client::connect(&server.ws_url(), &[V1]).await.unwrap();
    client.session = expected["session"].clone();

    let history = client.history().await;
    let kept = history
        .iter()
        .map(|m| json!({"id": m["id"], "text": m["content"]["text"], "createdAt": m["createdAt"]}));
    assert_eq!(kept.collect::<Value>(), expected["history"]);
    assert_eq!(
        bytes_at(&history[0]["files"][0]["url"]).await,
        b"item,size\nbolt,3\n"
    );
    let old_link = json!(format!(
        "{}{}",
        server.url,
        expected["link"].as_str().unwrap()
    ));
    assert_eq!(
        bytes_at(&old_link).await,
        bytes_at(&history[1]["directive"]["files"][0]["url"]).await
    );
    let listed = client
        .request("list_conversations", json!({"query": "größe"}))
        .await;
    assert_eq!(listed["data"]["conversations"][0]["title"], "Sizes");

    client
        .request("confirm_tool_action", json!({"approved": true}))
        .await;
    let rest = client.rest_of_turn().await;
    assert_eq!(backend.request(0).await.json["arguments"], json!({"id": 2}));
    assert!(
        rest.tool_results()[1]["result"]
            .as_str()
            .unwrap()
            .contains("bolt"),
        "{rest:?}"
    );
}
