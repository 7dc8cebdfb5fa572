//! S3 as it really behaves: slow, with expiry rules, unfinished uploads and objects that stay.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;

use super::Cluster;
use super::proxy::Proxy;
use crate::support::*;

/// A signed request to the bucket. curl signs a query as it is written, so it must be sorted.
async fn s3(method: &str, path: &str) -> String {
    let user = format!(
        "{}:{}",
        part("AWS_ACCESS_KEY_ID"),
        part("AWS_SECRET_ACCESS_KEY")
    );
    let mut curl = tokio::process::Command::new("curl");
    curl.args([
        "-sf",
        "--noproxy",
        "*",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "--user",
        &user,
    ]);
    curl.args(["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", method]);
    let output = curl
        .arg(format!("{}/turnwire{path}", part("AWS_ENDPOINT")))
        .output()
        .await
        .unwrap();
    assert!(output.status.success(), "{method} {path}");
    String::from_utf8(output.stdout).unwrap()
}

impl Cluster {
    fn prefix(&self) -> &str {
        self.settings["TURNWIRE_BLOB_URL"]
            .rsplit('/')
            .next()
            .unwrap()
    }

    async fn keys(&self) -> Vec<String> {
        let listing = s3("GET", &format!("?prefix={}", self.prefix())).await;
        let keys = listing.split("<Key>").skip(1);
        keys.map(|rest| rest.split('<').next().unwrap().to_owned())
            .collect()
    }

    /// The key of the one blob that is being uploaded in parts.
    async fn key_in_upload(&self) -> String {
        let find = async || {
            self.keys()
                .await
                .into_iter()
                .find(|key| key.contains("/uploads/"))
        };
        eventually("an upload in parts", async || find().await.is_some()).await;
        find().await.unwrap().replace("/uploads/", "/")
    }
}

async fn has_parts(key: &str) -> bool {
    let query = format!("?prefix={}&uploads=", key.replace('/', "%2F"));
    s3("GET", &query).await.contains("<Upload>")
}

/// Sends 12 MiB, and ends the upload when the sender is dropped.
fn begin_upload(
    server: &TestServer,
    client: &Client,
) -> (mpsc::Sender<()>, tokio::task::JoinHandle<Option<u16>>) {
    let (end, mut ended) = mpsc::channel(1);
    let rest = stream::once(async move { ended.recv().await }).map(|_| vec![b'a']);
    let chunks = stream::repeat(vec![b'a'; 1 << 20]).take(12).chain(rest);
    let body = reqwest::Body::wrap_stream(chunks.map(Ok::<_, std::io::Error>));
    let request = http()
        .post(server.upload_url(client) + "?name=a.txt")
        .body(body);
    (
        end,
        tokio::spawn(async { Some(request.send().await.ok()?.status().as_u16()) }),
    )
}

async fn delete(server: &TestServer, client: &Client) {
    let which = json!({"conversationId": client.session["conversationId"]});
    let reply = server
        .rejoin(client)
        .await
        .request("delete_conversation", which)
        .await;
    assert_eq!(reply["status"], 200, "{reply}");
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn a_download_outlasts_many_of_the_s3_clients_time_limits() {
    let cluster = Cluster::new(Setup::demo()).await;
    let server = cluster.member().start().await;
    let bytes: Vec<u8> = (0..4 << 20).map(|n| (n % 251) as u8).collect();
    let (_, uploaded) = server
        .upload(&server.client().await, "a.bin", bytes.clone())
        .await;

    let link = Proxy::to(
        url::Url::parse(&part("AWS_ENDPOINT"))
            .unwrap()
            .port()
            .unwrap(),
    )
    .await;
    let endpoint = format!("http://127.0.0.1:{}", link.port);
    let slow = cluster
        .member()
        .env("AWS_ENDPOINT", &endpoint)
        .env("AWS_TIMEOUT", "2s");
    let slow = slow.start().await;
    // The download then takes 13 s, and the client by itself gives up after four times 2 s.
    link.slow_down(Duration::from_millis(200));
    let url = uploaded["url"]
        .as_str()
        .unwrap()
        .replace(&server.url, &slow.url);
    assert!(bytes_at(&json!(url)).await == bytes);
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn the_parts_of_an_upload_that_a_kill_cut_off_go_with_their_conversation() {
    let cluster = Cluster::new(Setup::demo()).await;
    let (mut a, b) = cluster.pair().await;
    let (client, before) = (a.v1_client().await, cluster.keys().await);
    let _upload = begin_upload(&a, &client);
    let key = cluster.key_in_upload().await;
    a.kill().await;
    assert!(has_parts(&key).await);
    delete(&b, &client).await;
    assert!(!has_parts(&key).await);
    assert_eq!(cluster.keys().await, before);
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn an_upload_has_the_grace_period_and_is_aborted_after_it() {
    let cluster = Cluster::new(Setup::demo()).await;
    let mut patient = cluster.member().flags("--grace-secs 60").start().await;
    let (end, status) = begin_upload(&patient, &patient.v1_client().await);
    cluster.key_in_upload().await;
    patient.signal("TERM");
    // Longer than connections get to close.
    tokio::time::sleep(Duration::from_secs(2)).await;
    drop(end);
    assert_eq!(status.await.unwrap(), Some(201));
    assert!(patient.exited().await.success());

    let mut hasty = cluster.member().flags("--grace-secs 0.1").start().await;
    let _upload = begin_upload(&hasty, &hasty.v1_client().await);
    let key = cluster.key_in_upload().await;
    hasty.signal("TERM");
    assert!(hasty.exited().await.success());
    assert!(!has_parts(&key).await);
}

#[tokio::test]
#[ignore = "needs real parts"]
async fn replicas_start_after_an_expiry_rule_has_removed_the_marker() {
    let cluster = Cluster::new(Setup::demo()).await;
    cluster.member().start().await;
    let before = cluster.keys().await;
    for key in &before {
        s3("DELETE", &format!("/{key}")).await;
    }
    cluster.member().start().await;
    assert_eq!(cluster.keys().await, before);
}
