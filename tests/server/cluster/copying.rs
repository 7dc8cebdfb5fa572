//! `turnwire copy-to-cluster`.

use jsonwebtoken::{EncodingKey, Header};

use super::Cluster;
use crate::support::*;

const SECRET: &str = "a secret of at least thirty-two bytes";

/// What the command says, as an error if it failed.
async fn copy(setup: Setup, flags: &str) -> Result<String, String> {
    let setup = setup.env("TURNWIRE_DATA_DIR", "turnwire-data");
    let mut command = setup.flags("copy-to-cluster").flags(flags).command();
    let output = command
        .env_remove("TURNWIRE_LISTEN")
        .output()
        .await
        .unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_data_folder_moves_with_its_files_links_and_paused_turn() {
    let backend = Host::start(async |_| "refunded").await;
    let setup = Setup::scripted([says("Got it."), calls("refund", json!({})), says("Done.")]);
    let setup = setup.await.toml(backend.tool("refund", false));
    let mut old = setup.clone().start().await;
    let mut client = old.v1_client().await;
    let message = json!({"message": "keep", "files": [file("a.txt", "kept")]});
    let first = client.turn(message).await;
    let link = first.0[0]["data"]["message"]["files"][0]["url"].as_str();
    client.ask_until_paused("refund").await;

    let cluster = Cluster::new(setup).await;
    let run = async |flags| copy(cluster.member(), flags).await;
    assert_holds(
        run("--local-user ann").await.unwrap_err(),
        "another turnwire process",
    );
    old.kill().await;
    assert_holds(run("").await.unwrap_err(), "--local-user");
    assert_eq!(
        run("--local-user ann").await.unwrap(),
        "Copied 1 conversations; 0 were there already.\n"
    );
    assert_holds(run("--local-user ann").await.unwrap(), "Copied 0");
    let elsewhere = cluster.settings["TURNWIRE_BLOB_URL"].clone() + "-other";
    let astray = cluster.member().env("TURNWIRE_BLOB_URL", &elsewhere);
    assert_holds(
        copy(astray, "--local-user ann").await.unwrap_err(),
        "does not hold the files",
    );
    std::fs::remove_dir_all(old.data_dir()).unwrap();

    let new = cluster.member().env("TURNWIRE_JWT_SECRET", SECRET);
    let new = new.env("TURNWIRE_ADMIN_TOKEN", ADMIN_TOKEN).start().await;
    let moved = link.unwrap().replace(&old.url, &new.url);
    assert_eq!(bytes_at(&json!(moved)).await, b"kept");
    let claims = json!({"sub": "ann", "exp": chrono::Utc::now().timestamp() + 3600});
    let key = EncodingKey::from_secret(SECRET.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&Header::default(), &claims, &key).unwrap();
    let headers = [V1, ("authorization", &format!("Bearer {token}"))];
    let mut ann = Client::connect(&new.ws_url(), &headers).await.unwrap();
    ann.session = client.session;
    let listed = ann
        .request("list_conversations", json!({"query": "KEEP"}))
        .await;
    assert_eq!(listed["data"]["conversations"][0]["title"], "keep");
    ann.request("confirm_tool_action", json!({"approved": true}))
        .await;
    assert_eq!(ann.rest_of_turn().await.text(), "Done.");
    assert_eq!(
        ann.history_texts().await,
        ["keep", "Got it.", "refund", "Done."]
    );
    let listed = new.admin("conversations?user=ann").await;
    assert_eq!(each(&listed["conversations"], "title"), json!(["keep"]));
    assert_eq!(
        new.prompt(&first.0[0], "").await["system"],
        "You are a helpful assistant."
    );
    assert_eq!(
        new.usage("by=model").await,
        json!([{"key": "scripted", "turns": 2, "promptTokens": 30, "completionTokens": 15}])
    );
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_cluster_that_has_run_keeps_its_link_key_and_says_so() {
    let setup = Setup::demo();
    setup.clone().start().await.kill().await;
    let cluster = Cluster::new(setup).await;
    let _running = cluster.member().start().await;
    assert_holds(copy(cluster.member(), "").await.unwrap(), "stop working");
}
