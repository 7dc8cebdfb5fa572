//! A real file system that fills up, and is emptied through the server.

use std::io::Write;
use std::path::Path;

use crate::cluster::is_ready;
use crate::support::*;

/// Takes every byte that is free.
fn fill(disk: &Path) {
    let mut options = std::fs::File::options();
    let mut filler = options
        .create(true)
        .append(true)
        .open(disk.join("filler"))
        .unwrap();
    while filler.write_all(&[0; 4096]).is_ok() {}
}

async fn delete(server: &TestServer, session: &Value) {
    let mut client = Client::connect(&server.ws_url(), &[V1]).await.unwrap();
    let which = json!({"conversationId": session["conversationId"]});
    let reply = client.request("delete_conversation", which).await;
    assert_eq!(reply["status"], 200, "{reply}");
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_full_disk_is_emptied_by_deletion_and_by_retention() {
    let disk = tempfile::tempdir_in(part("TEST_SMALL_DISK")).unwrap();
    let data = disk.path().join("data");
    let setup = Setup::with_model(model(|_| says("Noted.")).await).embedded_only();
    let mut server = setup
        .env("TURNWIRE_DATA_DIR", data.to_str().unwrap())
        .start()
        .await;
    let mut sessions = Vec::new();
    for _ in 0..2 {
        let client = server.v1_client().await;
        assert_eq!(
            server
                .upload(&client, "a.txt", vec![b'a'; 12 << 20])
                .await
                .0,
            201
        );
        sessions.push(client.session);
    }
    let mut talker = server.v1_client().await;
    let long = "word ".repeat(20_000);
    let talk_until_full = async |talker: &mut Client| {
        while talker.ask(&long).await.last()["type"] == "eventual_response" {}
    };
    fill(disk.path());
    talk_until_full(&mut talker).await;

    delete(&server, &talker.session).await;
    fill(disk.path());
    delete(&server, &sessions[0]).await;
    eventually("/ready", async || is_ready(&server).await).await;
    assert_eq!(server.v1_client().await.ask("hi").await.text(), "Noted.");

    server.signal("TERM");
    server.exited().await;
    fill(disk.path());
    server.setup = server.setup.clone().flags("--retention-days 0.00001");
    server.restart().await;
    eventually("the files to go", async || {
        files_under(&data.join("blobs")).is_empty()
    })
    .await;
    eventually("/ready", async || is_ready(&server).await).await;
}
