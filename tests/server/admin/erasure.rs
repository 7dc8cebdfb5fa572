//! `DELETE /v1/admin/users/{sub}`.

use std::path::Path;

use super::usage::{in_org, row};
use super::webhooks::{broken_endpoint, posting_to};
use super::*;
use crate::cluster::own_postgres::{ask, connect};

/// It is in the user's `sub`, and in all that they send.
const MARK: &str = "zq7zq7";
const ERASE: &str = "zq7zq7-sub?org=acme";

fn marked_user() -> String {
    hs256(json!({"sub": "zq7zq7-sub", "org": "acme", "name": MARK, "email": "zq7zq7@example.com"}))
}

async fn setup() -> Setup {
    let (endpoint, _) = broken_endpoint().await;
    let setup = shop(&posting_to(&endpoint)).await;
    setup.flags("--user-tokens-per-day 1000000 --title-model scripted")
}

/// Leaves the mark in every place that a user can reach, in four turns and five model calls.
async fn store_much(server: &TestServer) -> Value {
    let token = marked_user();
    let api = server.api(&token);
    let files = [
        file("zq7zq7.csv", "zq7zq7,b\n1,2\n"),
        file("sales.csv", "item,count\nzq7zq7,2\n"),
    ];
    let first = json!({"message": MARK, "files": files, "context": {"page": MARK}, "hidden": true,
        "idempotencyKey": MARK, "tools": [{"name": "open_page", "description": MARK}]});
    let first = api.turn(first).await;
    eventually("the title", async || {
        server.transcript(&first).await["title"] == "Done."
    })
    .await;
    let query = json!({"message": "query", "conversationId": first["conversationId"]});
    api.turn(query).await;
    rate(server, &token, &first, json!("up")).await;
    let session = server.client_as(&token).await.session;
    assert_eq!(
        server
            .upload_as(&token, &session, MARK)
            .await
            .status()
            .as_u16()
            / 100,
        2
    );
    say(&api, "refund").await;
    api.turn(json!({"message": "hang", "wait": false})).await;
    first
}

/// Leaves out what depends on whether the erasure cut off the prompt of the turn that hangs.
fn without_prompts(usage: Value) -> Value {
    json!(["org", "key", "turns", "completionTokens"].map(|field| each(&usage, field)))
}

fn files_with_mark(folder: &Path) -> Vec<String> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten();
    let marked = files.filter(|file| {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        memchr::memmem::find(&bytes, MARK.as_bytes()).is_some()
    });
    marked
        .map(|file| file.path().display().to_string())
        .collect()
}

#[tokio::test]
async fn no_byte_of_the_user_is_left_and_their_usage_stays_with_the_org() {
    let mut server = setup().await.embedded_only().start().await;
    let bob = user("bob", "acme");
    let kept = say(&server.api(&bob), "refund").await;
    store_much(&server).await;
    server.usage("by=user").await;
    let marked = files_with_mark(&server.data_dir()).join(" ");
    for place in ["turnwire.db", "blobs", "cache"] {
        assert_holds(&marked, place);
    }

    let admin = server.api(ADMIN_TOKEN);
    let (status, refusal) = admin.erase("zq7zq7-sub").await;
    assert_eq!(status, 400);
    assert_holds(refusal, "`org` is missing");
    assert_eq!(
        admin.erase("zq7zq7-sub?org=globex").await.1,
        json!({"conversations": 0})
    );
    assert_eq!(admin.erase(ERASE).await, (200, json!({"conversations": 4})));
    assert_eq!(files_with_mark(&server.data_dir()), [""; 0]);
    assert_eq!(admin.erase(ERASE).await, (200, json!({"conversations": 0})));

    // A shutdown saves the counters that were still in memory.
    server.signal("TERM");
    server.exited().await;
    assert_eq!(files_with_mark(&server.data_dir()), [""; 0]);
    server.restart().await;
    assert_eq!(
        without_prompts(server.usage("by=user").await),
        without_prompts(json!([
            in_org("acme", row((), 4, 5)),
            in_org("acme", row("bob", 0, 1))
        ]))
    );
    assert_eq!(
        without_prompts(server.usage("by=org").await),
        without_prompts(json!([row("acme", 4, 6)]))
    );
    assert_eq!(server.api(&bob).get(&kept).await, kept);
}

#[tokio::test]
async fn a_namesake_in_an_org_does_not_keep_a_users_name_in_the_usage() {
    let server = shop("").await.start().await;
    say(&server.api(&user("ann", "acme")), "hello").await;
    let token = hs256(json!({"sub": "ann"}));
    delete(&server, &token, &say(&server.api(&token), "hello").await).await;
    server.api(ADMIN_TOKEN).erase("ann").await;
    assert_eq!(
        server.usage("by=user").await,
        json!([row((), 1, 1), in_org("acme", row("ann", 1, 1))])
    );
}

#[tokio::test]
async fn the_local_user_can_be_erased() {
    let server = Setup::demo().start().await;
    say(&server.api(""), "hello").await;
    assert_eq!(
        server.api("").erase("local").await.1,
        json!({"conversations": 1})
    );
    assert_eq!(each(&server.usage("by=user").await, "key"), json!([null]));
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn an_erasure_on_one_replica_clears_the_database_the_files_and_the_other_replica() {
    let shared = tempfile::tempdir().unwrap();
    let url = new_cluster().await.swap_remove(0).1;
    let replica = (setup().await.embedded_only())
        .env("TURNWIRE_DATABASE_URL", &url)
        .env("TURNWIRE_REDIS_URL", &part("TEST_REDIS"))
        .env(
            "TURNWIRE_BLOB_URL",
            &format!("file://{}/blobs", shared.path().display()),
        );
    let start = |name| {
        let folder = shared.path().join(name);
        replica
            .clone()
            .env("TURNWIRE_DATA_DIR", folder.to_str().unwrap())
            .start()
    };
    let (mut a, b) = (start("a").await, start("b").await);
    let turn = store_much(&a).await;
    let postgres = connect(&url).await;
    let marked_tables = format!(
        "SELECT COUNT(*) FROM pg_tables WHERE schemaname = 'turnwire'
         AND query_to_xml('SELECT * FROM turnwire.' || tablename, false, false, '')::text LIKE '%{MARK}%'"
    );
    assert_ne!(ask(&postgres, &marked_tables).await, "0");

    assert_eq!(
        b.api(ADMIN_TOKEN).erase(ERASE).await.1,
        json!({"conversations": 4})
    );
    assert_eq!(ask(&postgres, &marked_tables).await, "0");
    assert_eq!(files_with_mark(&shared.path().join("blobs")), [""; 0]);
    let (status, _) = a
        .api(&marked_user())
        .call(&turn_path(&turn, ""), Value::Null)
        .await;
    assert_eq!(status, 404);
    // The other replica clears its cache once a minute, and at its start.
    a.signal("TERM");
    a.exited().await;
    a.restart().await;
    eventually("an empty cache", async || {
        files_with_mark(shared.path()).is_empty()
    })
    .await;
    assert_eq!(ask(&postgres, &marked_tables).await, "0");
    assert_eq!(
        without_prompts(b.usage("by=user").await),
        without_prompts(json!([in_org("acme", row((), 4, 5))]))
    );
}
