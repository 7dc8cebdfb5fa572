//! Uploads over HTTP, and downloads from signed links.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

fn chunked(bytes: &[u8]) -> reqwest::Body {
    let chunks: Vec<_> = bytes
        .chunks(70_001)
        .map(|c| Ok::<_, String>(c.to_vec()))
        .collect();
    reqwest::Body::wrap_stream(futures_util::stream::iter(chunks))
}

fn link(uploaded: &Value) -> &str {
    uploaded["url"]
        .as_str()
        .unwrap_or_else(|| panic!("{uploaded}"))
}

/// Sends only the head of an upload.
async fn begin_upload(server: &TestServer, client: &Client, headers: &str) -> TcpStream {
    let (host, url) = (&server.url["http://".len()..], server.upload_url(client));
    let path = &url[server.url.len()..];
    let head = format!("POST {path}?name=a.bin HTTP/1.1\r\nHost: {host}\r\n{headers}\r\n\r\n");
    let mut stream = TcpStream::connect(host).await.unwrap();
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

async fn status_line(stream: &mut TcpStream) -> String {
    let mut line = [0; 12];
    within_patience("a reply", stream.read_exact(&mut line))
        .await
        .unwrap();
    String::from_utf8_lossy(&line).into_owned()
}

#[tokio::test]
async fn a_chunked_upload_comes_back_whole_and_in_ranges() {
    let server = Setup::demo().start().await;
    let bytes: Vec<u8> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    let (status, uploaded) = server
        .upload(&server.client().await, "a.bin", chunked(&bytes))
        .await;
    assert_eq!((status, &uploaded["size"]), (201, &json!(bytes.len())));
    for (range, status, part, content_range) in [
        ("bytes=10-19", 206, 10..20, "bytes 10-19/3000000"),
        (
            "bytes=2999990-",
            206,
            2_999_990..3_000_000,
            "bytes 2999990-2999999/3000000",
        ),
        (
            "bytes=-1",
            206,
            2_999_999..3_000_000,
            "bytes 2999999-2999999/3000000",
        ),
        (
            "bytes=5-99999999",
            206,
            5..3_000_000,
            "bytes 5-2999999/3000000",
        ),
        ("bytes=3000000-", 416, 0..0, "bytes */3000000"),
        ("bytes=4000000-4000001", 416, 0..0, "bytes */3000000"),
        ("bytes=0-1,5-6", 200, 0..3_000_000, ""),
    ] {
        let response = http()
            .get(link(&uploaded))
            .header("range", range)
            .send()
            .await
            .unwrap();
        let stated = response
            .headers()
            .get("content-range")
            .map_or("", |v| v.to_str().unwrap());
        assert_eq!(
            (response.status().as_u16(), stated),
            (status, content_range),
            "{range}"
        );
        assert!(response.bytes().await.unwrap() == bytes[part], "{range}");
    }
    let head = http().head(link(&uploaded)).send().await.unwrap();
    assert_eq!(head.headers()["content-length"], "3000000");
}

#[tokio::test]
async fn a_page_keeps_its_name_cannot_run_and_is_open_only_to_allowed_origins() {
    let (ours, theirs) = ("https://app.example.com", "https://other.example.com");
    let server = Setup::demo()
        .flags(&format!("--allow-origin {ours}"))
        .start()
        .await;
    let client = server.client().await;
    let (_, page) = server
        .upload(&client, "報告 #1+ü%.html", "<html><script></script>")
        .await;
    assert_eq!(page["name"], "報告 #1+ü%.html");
    let response = http()
        .get(link(&page))
        .header("origin", ours)
        .send()
        .await
        .unwrap();
    for (header, value) in [
        (
            "content-disposition",
            "attachment; filename=\"__ _1___.html\"; filename*=UTF-8''%E5%A0%B1%E5%91%8A%20%231%2B%C3%BC%25.html",
        ),
        ("content-security-policy", "default-src 'none'; sandbox"),
        ("x-content-type-options", "nosniff"),
        ("access-control-allow-origin", ours),
    ] {
        assert_eq!(response.headers()[header], value);
    }
    let url = server.upload_url(&client) + "?name=a.txt";
    for (origin, status) in [(ours, 201), (theirs, 403)] {
        let preflight = http()
            .request(reqwest::Method::OPTIONS, &url)
            .header("origin", origin);
        let preflight = preflight
            .header("access-control-request-method", "POST")
            .send()
            .await
            .unwrap();
        assert_eq!(
            preflight
                .headers()
                .contains_key("access-control-allow-origin"),
            origin == ours
        );
        let response = http()
            .post(&url)
            .header("origin", origin)
            .body("a")
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), status);
    }
}

#[tokio::test]
async fn a_link_works_only_as_signed_and_until_it_expires() {
    let server = Setup::demo().flags("--link-secs 0.001").start().await;
    let mut client = server.client().await;
    let (_, uploaded) = server.upload(&client, "a.txt", "a").await;
    let status = async |url: &str| http().get(url).send().await.unwrap().status();
    eventually("the link to expire", async || {
        status(link(&uploaded)).await == 410
    })
    .await;
    assert_eq!(
        status(&link(&uploaded).replace("expires=", "expires=9")).await,
        404
    );
    assert_eq!(
        status(link(&uploaded).split('?').next().unwrap()).await,
        404
    );
    let message = json!({"message": "hi", "files": [uploaded]});
    let elsewhere = server.client().await.turn(message.clone()).await;
    assert!(
        elsewhere.skip_reasons()[0].contains("expired"),
        "{elsewhere:?}"
    );
    let at_home = client.turn(message).await;
    assert!(at_home.skip_reasons().is_empty(), "{at_home:?}");
}

#[tokio::test]
async fn refusals_name_their_cause_and_keep_nothing() {
    let server = Setup::demo().flags("--max-upload 2MiB").start().await;
    let (client, large) = (server.client().await, vec![1; (2 << 20) + 1]);
    for (name, body, status, cause) in [
        (
            "a.bin",
            large.clone().into(),
            413,
            "2 MiB a file (--max-upload)",
        ),
        ("a.bin", chunked(&large), 413, "2 MiB a file (--max-upload)"),
        ("a.bin", "".into(), 400, "is empty"),
        (" ", "a".into(), 400, "?name="),
    ] {
        let (given, refusal) = server.upload(&client, name, body).await;
        assert!(
            given == status && refusal.to_string().contains(cause),
            "{given} {refusal}"
        );
    }
    eventually("the parts to go", async || server.blobs().is_empty()).await;
    assert_eq!(
        server.upload(&client, "a.bin", large[1..].to_vec()).await.0,
        201
    );
}

#[tokio::test]
async fn a_refusal_reaches_a_client_that_sends_all_before_it_reads() {
    let server = Setup::demo().flags("--max-upload 1MiB").start().await;
    let (client, body) = (server.client().await, vec![1; 32 << 20]);
    let length = format!("Content-Length: {}", body.len());
    for (headers, refusal) in [
        (length.clone(), "HTTP/1.1 413"),
        (format!("{length}\r\nConnection: close"), "HTTP/1.1 413"),
        (
            format!("{length}\r\nOrigin: https://other.example.com"),
            "HTTP/1.1 403",
        ),
    ] {
        let mut stream = begin_upload(&server, &client, &headers).await;
        stream.write_all(&body).await.expect(&headers);
        assert_eq!(status_line(&mut stream).await, refusal);
    }
    let mut polite = begin_upload(
        &server,
        &client,
        &format!("{length}\r\nExpect: 100-continue"),
    )
    .await;
    assert_eq!(status_line(&mut polite).await, "HTTP/1.1 413");
}

#[tokio::test]
async fn an_upload_that_is_cut_off_leaves_nothing_behind() {
    let server = Setup::demo().embedded_only().start().await;
    let client = server.client().await;
    let mut stream = begin_upload(&server, &client, "Content-Length: 9000000").await;
    stream.write_all(&vec![1; 4 << 20]).await.unwrap();
    eventually("a part", async || !server.blobs().is_empty()).await;
    drop(stream);
    eventually("the part to go", async || server.blobs().is_empty()).await;
    assert_eq!(
        server.upload(&client, "a.bin", "a").await.1["name"],
        "a.bin"
    );
}

#[tokio::test]
async fn a_hundred_uploads_at_once_each_get_a_name() {
    let server = Setup::scripted([]).await.start().await;
    let client = server.client().await;
    let uploads = (0..100).map(|_| server.upload(&client, "a.txt", "a"));
    let uploads = futures_util::future::join_all(uploads).await;
    let names = uploads
        .iter()
        .map(|(_, file)| file["name"].as_str().unwrap());
    assert_eq!(std::collections::HashSet::<_>::from_iter(names).len(), 100);
}

#[tokio::test]
async fn uploads_of_one_name_are_all_kept_and_their_links_attach_without_a_copy() {
    let steps = [
        says("Seen."),
        calls("send_file", json!({"names": ["mine.png"]})),
        says("Here."),
    ];
    let server = Setup::scripted(steps).await.embedded_only().start().await;
    let mut client = server.client().await;
    let uploads = (1..=8).map(|side| server.upload(&client, "a.png", png(side, side)));
    let uploads = futures_util::future::join_all(uploads).await;
    let names: std::collections::HashSet<_> =
        uploads.iter().map(|(_, file)| &file["name"]).collect();
    assert!(
        names.len() == 8 && names.contains(&json!("a-8.png")),
        "{names:?}"
    );
    let (first, second) = (&uploads[0].1, &uploads[1].1);
    let turn = client
        .turn(json!({"message": "see", "images": [first], "files": [second]}))
        .await;
    assert!(turn.skip_reasons().is_empty(), "{turn:?}");
    assert_eq!(
        images_shown(&server.model().request(0).await.json),
        [data_url("image/png", png(1, 1))]
    );
    assert_eq!(server.blobs().len(), 8);

    let carried = json!({"message": "send", "files": [{"name": "mine.png", "url": second["url"]}]});
    let turn = server.client().await.turn(carried).await;
    assert_eq!(turn.delivered().await, [("mine.png", png(2, 2))]);
}

#[tokio::test]
async fn a_backend_without_a_socket_uploads_into_its_own_conversations_only() {
    let setup = Setup::scripted([says("Hello."), says("Got it.")]).await;
    let server = setup.with_jwt_secret().start().await;
    let (ada, bob) = (token_of("ada"), token_of("bob"));
    let first = server.api(&ada).turn(json!({"message": "Hi."})).await;
    let conversation = first["conversationId"].as_str().unwrap();
    let url = format!("{}/v1/conversations/{conversation}/files", server.url);
    let upload = |token| {
        let request = http().post(&url).query(&[("name", "a.txt")]);
        status_and_json(request.bearer_auth(token).body("rows"))
    };
    assert_eq!(upload(&bob).await.0, 404);
    let (status, uploaded) = upload(&ada).await;
    assert_eq!(status, 201, "{uploaded}");

    let message = json!({"message": "Here.", "conversationId": conversation, "files": [uploaded]});
    server.api(&ada).turn(message).await;
    let told = server.model().request(1).await.json.to_string();
    assert_holds(told, "\\\"a.txt\\\" (text/plain, 4 bytes)");
}
