//! `turnwire backup`.

use std::sync::Mutex;

use crate::support::*;

/// What the command says, as an error if it failed.
async fn backup(server: &TestServer, folder: &str) -> Result<String, String> {
    let mut command = server.setup.command();
    let output = command.args(["backup", folder]).output().await.unwrap();
    match output.status.success() {
        true => Ok(String::from_utf8(output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

async fn restore(server: &TestServer, folder: &str) -> TestServer {
    let setup = server.setup.clone().env("TURNWIRE_DATA_DIR", folder);
    setup.start().await
}

async fn answering_server() -> TestServer {
    let setup = Setup::with_model(model(|_| says("Noted.")).await);
    setup.embedded_only().start().await
}

/// A new conversation whose message and file both hold `text`.
async fn converse(server: &TestServer, text: &str) -> Client {
    let mut client = server.v1_client().await;
    let message = json!({"message": text, "files": [file("a.txt", text.repeat(5000))]});
    client.turn(message).await.result();
    client
}

#[tokio::test]
async fn a_backup_under_load_has_all_that_was_acknowledged_and_every_file_that_it_names() {
    let server = answering_server().await;
    let kept = Mutex::new(Vec::new());
    let work = async |worker| {
        for round in 0.. {
            let text = format!("{worker}-{round} ");
            let mut client = converse(&server, &text).await;
            if round % 2 == 0 {
                kept.lock().unwrap().push(text);
            } else {
                let which = json!({"conversationId": client.session["conversationId"]});
                assert_eq!(
                    client.request("delete_conversation", which).await["status"],
                    200
                );
            }
        }
    };
    let backups = async {
        let mut taken = Vec::new();
        for number in 1..=3 {
            eventually("more turns", async || {
                kept.lock().unwrap().len() >= 6 * number
            })
            .await;
            let (folder, acknowledged) = (format!("backup-{number}"), kept.lock().unwrap().clone());
            assert_holds(backup(&server, &folder).await.unwrap(), "Copied");
            taken.push((folder, acknowledged));
        }
        taken
    };
    let taken = tokio::select! {
        taken = backups => taken,
        _ = futures_util::future::join_all((0..4).map(work)) => unreachable!(),
    };

    for (folder, mut acknowledged) in taken {
        let restored = restore(&server, &folder).await;
        let mut client = restored.v1_client().await;
        let listed = client
            .request("list_conversations", json!({"limit": 200}))
            .await;
        for conversation in listed["data"]["conversations"].as_array().unwrap() {
            let mut reader = restored.v1_client().await;
            let which = json!({"conversationId": conversation["conversationId"]});
            reader.create_session(which).await;
            let history = reader.history().await;
            let Some(first) = history.first() else {
                continue;
            };
            let text = first["content"]["text"].as_str().unwrap();
            assert!(bytes_at(&first["files"][0]["url"]).await == text.repeat(5000).as_bytes());
            acknowledged.retain(|expected| expected != text || history.len() != 2);
        }
        assert_eq!(acknowledged, [""; 0]);
        assert_eq!(client.ask("more").await.text(), "Noted.");
    }
}

#[tokio::test]
async fn a_backup_overwrites_nothing_and_hides_no_lost_file() {
    let mut server = answering_server().await;
    let client = converse(&server, "kept").await;
    server.kill().await;
    assert_holds(
        backup(&server, "one").await.unwrap(),
        "1 conversations and 1 files",
    );
    assert_holds(backup(&server, "one").await.unwrap_err(), "is not empty");
    std::fs::remove_file(&server.blobs()[0]).unwrap();
    assert_holds(
        backup(&server, "two").await.unwrap_err(),
        "1 files were not found",
    );
    let restored = restore(&server, "one").await;
    assert_eq!(
        restored.rejoin(&client).await.history_texts().await,
        ["kept", "Noted."]
    );
}

#[tokio::test]
async fn the_database_file_of_an_idle_server_holds_all_its_conversations() {
    let server = answering_server().await;
    converse(&server, "kept").await;
    let copy = server.setup.folder.path().join("copy.db");
    let has_the_turn = async || {
        std::fs::copy(server.data_dir().join("turnwire.db"), &copy).unwrap();
        let count = "SELECT message_count FROM conversations";
        let database = rusqlite::Connection::open(&copy).unwrap();
        database.query_row(count, [], |row| row.get(0)).ok() == Some(2)
    };
    eventually("the log to be copied into the file", has_the_turn).await;
}

#[tokio::test]
async fn a_backup_has_what_the_operator_sees() {
    let server = answering_server().await;
    let turn = server.api("").turn(json!({"message": "hello"})).await;
    backup(&server, "copy").await.unwrap();
    let restored = restore(&server, "copy").await;
    assert_eq!(
        restored.prompt(&turn, "").await,
        server.prompt(&turn, "").await
    );
    assert_eq!(
        restored.admin("conversations").await,
        server.admin("conversations").await
    );
    assert_eq!(each(&restored.usage("").await, "turns"), json!([1]));
}
