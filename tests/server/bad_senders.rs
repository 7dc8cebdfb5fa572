//! Clients that send too much, too slowly or without reading.

use futures_util::{FutureExt, StreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::limits::{assert_limited, guarded};
use crate::support::*;

const MIB: usize = 1 << 20;
const WHOLE_TEXT: u8 = 0x81;
const PING: u8 = 0x89;

/// A client's frame header, with a mask that changes nothing.
fn header(first_byte: u8, length: usize) -> Vec<u8> {
    let length = match length {
        0..126 => vec![0x80 | length as u8],
        126..65536 => [&[0xfe][..], &(length as u16).to_be_bytes()].concat(),
        _ => [&[0xff][..], &(length as u64).to_be_bytes()].concat(),
    };
    [&[first_byte][..], &length, &[0; 4]].concat()
}

fn frame(first_byte: u8, payload: &[u8]) -> Vec<u8> {
    [&header(first_byte, payload.len()), payload].concat()
}

/// Split as Chrome splits a message, with a ping after each piece.
fn fragmented(text: &str) -> Vec<u8> {
    let pieces: Vec<_> = text.as_bytes().chunks(131_000).collect();
    let frames = pieces.iter().enumerate().map(|(index, piece)| {
        let last = if index + 1 == pieces.len() { 0x80 } else { 0 };
        [frame(last | u8::from(index == 0), piece), frame(PING, b"")].concat()
    });
    frames.collect::<Vec<_>>().concat()
}

async fn write(client: &mut Client, bytes: &[u8]) {
    within_patience("a write", client.socket.get_mut().write_all(bytes))
        .await
        .unwrap();
}

fn large_message(client: &Client, content: &[u8]) -> String {
    json!({"action": "send_message", "requestId": "large", "sessionId": client.session["sessionId"],
        "message": "here", "files": [file("a.bin", content)]})
    .to_string()
}

#[tokio::test]
async fn large_messages_arrive_whole_or_in_fragments_and_lose_nothing_behind_them() {
    let server = guarded("--max-frame 1MiB --max-frames-in-flight 1MiB").await;
    let mut client = server.client_as(&token_of("alice")).await;
    let content: Vec<u8> = (0..700_000u32).map(|n| (n % 251) as u8).collect();
    let text = large_message(&client, &content);
    let small = frame(WHOLE_TEXT, br#"{"action":"ping"}"#);
    for large in [
        fragmented(&text),
        frame(WHOLE_TEXT, text.as_bytes()),
        fragmented(&text),
    ] {
        write(&mut client, &[&small[..], &large, &small].concat()).await;
        let mut turn = client.rest_of_turn().await;
        turn.result();
        turn.0.retain(|frame| frame["type"] == "pong");
        // The turn may end before the last ping has been read.
        if turn.0.len() == 1 {
            turn.0.push(client.next().await);
        }
        assert_eq!(turn.types(), ["pong"; 2]);
    }
    assert_eq!(
        bytes_at(&client.history().await[4]["files"][0]["url"]).await,
        content
    );
}

#[tokio::test]
async fn a_data_url_that_is_not_clean_base64_is_decoded_as_it_stands() {
    let server = guarded("").await;
    let mut client = server.client_as(&token_of("alice")).await;
    for url in ["data:,#a%2C\n1", "data:text/csv; BASE64,I2Es\nCjE%3D"] {
        let message = json!({"files": [{"name": "a.csv", "url": url}]});
        client.turn(message).await.result();
        let history = client.history().await;
        assert_eq!(
            bytes_at(&history[history.len() - 2]["files"][0]["url"]).await,
            b"#a,\n1"
        );
    }
}

#[tokio::test]
async fn a_message_over_the_limit_is_refused_by_its_headers() {
    let server = guarded("--max-frame 1MiB").await;
    for bytes in [
        header(WHOLE_TEXT, MIB + 1),
        header(WHOLE_TEXT, usize::MAX),
        fragmented(&"x".repeat(2 * MIB)),
    ] {
        let mut client = server.client_as(&token_of("alice")).await;
        write(&mut client, &bytes).await;
        let (code, reason) = client.try_next().await.unwrap_err();
        assert!(
            code == 1009 && reason.contains("--max-frame"),
            "{code} {reason}"
        );
    }
}

#[tokio::test]
async fn large_frames_take_turns_and_one_that_cannot_grow_is_told_when_to_retry() {
    let server = guarded("--max-frame 1MiB --max-frames-in-flight 1MiB").await;
    let client = async || server.client_as(&token_of("alice")).await;
    let crowd = (0..6).map(async |_| {
        let mut client = client().await;
        client
            .send_text(large_message(&client, &[7; 600_000]))
            .await;
        client.rest_of_turn().await.result();
    });
    futures_util::future::join_all(crowd).await;

    // The pong shows that the first fragment has been read, and so holds its share.
    let (mut holder, mut late) = (client().await, server.client_as(&token_of("bob")).await);
    write(
        &mut holder,
        &[frame(0x01, &[b' '; 800_000]), frame(PING, b"")].concat(),
    )
    .await;
    assert!(holder.socket.next().await.unwrap().unwrap().is_pong());
    write(&mut late, &fragmented(&" ".repeat(800_000))).await;
    assert_limited(&late.next().await, "max-frames-in-flight", 5);
    assert_eq!(late.try_next().await.unwrap_err().0, 1013);
    client()
        .await
        .ask("small frames need no share")
        .await
        .result();
}

#[tokio::test]
async fn one_user_cannot_hold_the_whole_budget_for_frames() {
    let server = guarded("--max-frame 100KiB --max-frames-in-flight 400KiB").await;
    // A pong shows that the fragment before it has been read, and so holds its share.
    let unfinished = [frame(0x01, &[b' '; 102_000]), frame(PING, b"")].concat();
    let mut waiting = futures_util::stream::FuturesUnordered::new();
    for _ in 0..6 {
        let mut hoarder = server.client_as(&token_of("alice")).await;
        write(&mut hoarder, &unfinished).await;
        waiting.push(async move {
            let pong = within_patience("a pong", hoarder.socket.next()).await;
            assert!(pong.unwrap().unwrap().is_pong());
            hoarder
        });
    }
    let mut holders = vec![waiting.next().await.unwrap(), waiting.next().await.unwrap()];
    let mut other = server.client_as(&token_of("bob")).await;
    other.send_text(large_message(&other, &[7; 70_000])).await;
    other.rest_of_turn().await.result();
    assert!(waiting.next().now_or_never().is_none(), "more than half");

    // The first user's other frames were only made to wait.
    while let Some(mut holder) = holders.pop() {
        write(&mut holder, &frame(0x80, b"")).await;
        assert_eq!(holder.next().await["error"]["code"], "VALIDATION_ERROR");
        holders.extend(waiting.next().await);
    }
}

#[tokio::test]
async fn a_frame_that_trickles_is_cut_off() {
    let server = guarded("--frame-secs 0.2").await;
    let beginnings = [
        vec![WHOLE_TEXT],
        header(WHOLE_TEXT, 60_000),
        header(WHOLE_TEXT, MIB),
        frame(0x01, b"{"),
    ];
    let trickles = beginnings
        .into_iter()
        .zip([&[][..], b" ", b" ", &frame(PING, b"")].map(Vec::from));
    let trickles = trickles.map(async |(beginning, drop)| {
        let mut client = server.client_as(&token_of("alice")).await;
        write(&mut client, &beginning).await;
        let pause = std::time::Duration::from_millis(20);
        loop {
            match tokio::time::timeout(pause, client.try_next()).await {
                Ok(ending) => break ending.unwrap_err().0,
                Err(_) => write(&mut client, &drop).await,
            }
        }
    });
    let codes = within_patience("the cuts", futures_util::future::join_all(trickles)).await;
    assert_eq!(codes, [1008; 4]);
}

#[tokio::test]
async fn deep_json_is_answered_and_the_socket_lives() {
    let server = guarded("").await;
    let mut client = server.client_as(&token_of("alice")).await;
    let session = client.session["sessionId"].clone();
    for (open, close) in [("[", "]"), (r#"{"a":"#, "}")] {
        let deep = format!("{}1{}", open.repeat(30_000), close.repeat(30_000));
        client.send_text(deep.clone()).await;
        assert_eq!(client.next().await["error"]["code"], "VALIDATION_ERROR");
        for (action, field, expected) in [
            ("send_message", "files", "eventual_response"),
            ("send_message", "unknown", "eventual_response"),
            ("send_message", "model", "error"),
            ("submit_interaction", "values", "error"),
            ("list_conversations", "limit", "error"),
        ] {
            let start = format!(
                r#""action":"{action}","requestId":"r","sessionId":{session},"message":"hi""#
            );
            client
                .send_text(format!(r#"{{{start},"{field}":{deep}}}"#))
                .await;
            assert_eq!(
                client.rest_of_turn().await.last()["type"],
                expected,
                "{field}"
            );
        }
    }
}

#[tokio::test]
async fn a_client_that_floods_and_never_reads_is_dropped_while_others_are_served() {
    let server = guarded("--ping-secs 0.5").await;
    let request = json!({"action": "ping", "requestId": "r".repeat(250)}).to_string();
    let floods = [
        frame(PING, &[0; 125]),
        frame(WHOLE_TEXT, request.as_bytes()),
    ]
    .map(async |frame| {
        let mut client = server.client_as(&token_of("alice")).await;
        let (burst, mut sent) = (frame.repeat(1000), 0);
        while client.socket.get_mut().write_all(&burst).await.is_ok() {
            sent += burst.len();
            assert!(
                sent < 256 * MIB,
                "the server reads on, and queues its replies"
            );
        }
    });
    let other = async { server.client_as(&token_of("bob")).await.ask("hello").await };
    let both = async { tokio::join!(futures_util::future::join_all(floods), other) };
    within_patience("the floods to be cut off", both)
        .await
        .1
        .result();
}

async fn connection(server: &TestServer, start: &str) -> TcpStream {
    let mut stream = TcpStream::connect(&server.url["http://".len()..])
        .await
        .unwrap();
    let _ = stream.write_all(start.as_bytes()).await;
    stream
}

async fn last_words(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let _ = within_patience("the server to hang up", stream.read_to_end(&mut bytes)).await;
    String::from_utf8(bytes).unwrap()
}

#[tokio::test]
async fn a_handshake_that_never_ends_is_cut_off() {
    let server = guarded("--handshake-secs 0.3").await;
    let silent = connection(&server, "").await;
    let mut trickling = connection(&server, "GET /ws HTTP/1.1\r\nx: ").await;
    eventually("the cut", async || trickling.write_all(b"x").await.is_err()).await;
    assert_eq!(last_words(silent).await, "");
}

#[tokio::test]
async fn unfinished_handshakes_are_bounded_in_size_and_for_each_address() {
    let server = guarded("--user-sockets 1 --handshake-secs 600").await;
    let mut unfinished = Vec::new();
    for _ in 0..5 {
        unfinished.push(connection(&server, "GET /ws").await);
    }
    let refusal = last_words(connection(&server, "").await).await;
    assert!(
        refusal.starts_with("HTTP/1.1 429") && refusal.contains("retry-after: 600"),
        "{refusal}"
    );
    unfinished.clear();
    eventually("a free place", async || {
        server.connect_as(&token_of("alice")).await.is_ok()
    })
    .await;

    let server = guarded("").await;
    let huge = format!("GET /ws HTTP/1.1\r\nx: {}", "x".repeat(70_000));
    assert!(
        last_words(connection(&server, &huge).await)
            .await
            .starts_with("HTTP/1.1 431")
    );
}

#[tokio::test]
async fn a_huge_request_id_is_not_sent_back() {
    let server = Setup::demo().start().await;
    let mut client = server.client().await;
    let addressed = client
        .request("ping", json!({"requestId": "r".repeat(257)}))
        .await;
    assert_eq!(addressed["error"]["code"], "VALIDATION_ERROR");
    client
        .send("ping", json!({"requestId": "r".repeat(MIB)}))
        .await;
    let refusal = client.next().await;
    assert!(refusal.to_string().len() < 1000);
    assert_eq!(refusal["error"], addressed["error"]);
}

#[tokio::test]
async fn a_socket_that_follows_all_it_may_acts_in_those_conversations_and_no_others() {
    let host = Host::start(async |_| "refunded").await;
    let setup = Setup::scripted([calls("refund", json!({})), says("Fine."), says("Done.")]).await;
    let server = setup.toml(host.tool("refund", false)).start().await;
    let mut paused = server.v1_client().await;
    paused.send("send_message", json!({"message": "Go"})).await;
    paused.until("write_confirmation_required").await;

    let mut client = server.v1_client().await;
    for _ in 0..64 {
        client.create_session(json!({})).await;
        assert_eq!(client.request("subscribe", json!({})).await["status"], 200);
    }
    assert_eq!(client.ask("Hi").await.text(), "Fine.");

    let approval = json!({"sessionId": paused.session["sessionId"], "approved": true});
    let refusal = client
        .request("confirm_tool_action", approval.clone())
        .await;
    assert!(refusal.to_string().contains("limit of 64"), "{refusal}");
    assert!(host.received().is_empty());
    client.request("unsubscribe", json!({})).await;
    client.send("confirm_tool_action", approval).await;
    assert_eq!(client.rest_of_turn().await.text(), "Done.");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn images_that_are_attached_by_link_are_not_all_in_memory_at_once() {
    let server = Setup::demo().start().await;
    let peak_mib = || {
        let status = std::fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap();
        let mut words = status
            .split_whitespace()
            .skip_while(|word| *word != "VmHWM:");
        words.nth(1).unwrap().parse::<usize>().unwrap() >> 10
    };
    let mut client = server.client().await;
    let mut padded = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(8, 8)
        .write_to(&mut padded, image::ImageFormat::Png)
        .unwrap();
    let mut padded = padded.into_inner();
    padded.resize(16 * MIB, 0);
    let (_, link) = server.upload(&client, "large.png", padded).await;
    let before = peak_mib();
    let turn = client.turn(json!({"images": vec![link; 20]})).await;
    turn.result();
    assert_eq!(turn.skip_reasons(), [""; 0]);
    let grown = peak_mib() - before;
    assert!(grown < 10 * 16, "grew by {grown} MiB");
}
