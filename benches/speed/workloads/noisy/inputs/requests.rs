//! Inputs that are large frames and requests, with little behind them.

use futures_util::future::try_join_all;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::super::noisy_user::{LARGEST_WRITE, MIB, NoisyUser, in_pieces};
use crate::Result;
use crate::client::{Client, Handshake};
use crate::model::Script;

pub async fn markdown(user: &NoisyUser<'_>) -> Result {
    let quotes = format!("{} a\n\n", ">".repeat(31));
    let texts = [quotes.repeat(MIB / quotes.len()), "&".repeat(MIB)];
    let render = async |text: &String| {
        let response = user.post("/v1/markdown").body(text.clone()).send().await?;
        let mut response = response.error_for_status()?;
        while response.chunk().await?.is_some() {}
        Result::Ok(())
    };
    try_join_all(texts.iter().cycle().take(8).map(render))
        .await
        .map(drop)
}

/// Frames of the largest size, whose messages are slow to take in.
pub async fn padded_frames(user: &NoisyUser<'_>) -> Result {
    let link = format!(
        r#","files":{}"#,
        json!([{"name": "a.txt", "url": user.slow_link}])
    );
    let (script, padding) = (Script::burst(5), " ".repeat(64 * MIB - 1000));
    let send =
        async |mut client: Client| match client.turn_with(&script, &[&link, &padding]).await? {
            reply if reply.skipped => Err("the link was not fetched".into()),
            _ => Ok(()),
        };
    user.on_clients(4, send).await.map(drop)
}

/// Four bodies near the limit of a frame, at once.
pub async fn padded_bodies(user: &NoisyUser<'_>) -> Result {
    let script = Script::burst(5);
    let body = json!({"message": script.message()}).to_string() + &" ".repeat(60 * MIB);
    let body = bytes::Bytes::from(body);
    let send = async |_| {
        user.post("/v1/turns")
            .header("content-length", body.len())
            .body(in_pieces(&body))
            .send()
            .await?
            .error_for_status()
    };
    try_join_all((0..4).map(send)).await?;
    Ok(())
}

/// Twenty bodies over the limit, at once. They are sent to their end, whatever the answer.
pub async fn refused_bodies(user: &NoisyUser<'_>) -> Result {
    let (piece, pieces) = (vec![b' '; LARGEST_WRITE], 100 * MIB / LARGEST_WRITE);
    let head = format!(
        "POST /v1/turns HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-length: {}\r\n\r\n",
        user.token,
        pieces * piece.len()
    );
    let send = async |_| {
        let mut stream = TcpStream::connect(user.server.address).await?;
        stream.write_all(head.as_bytes()).await?;
        for _ in 0..pieces {
            stream.write_all(&piece).await?;
        }
        let mut status = [0; 12];
        stream.read_exact(&mut status).await?;
        match status.ends_with(b"413") {
            true => Result::Ok(()),
            false => Err("the body was not refused as too large".into()),
        }
    };
    try_join_all((0..20).map(send)).await.map(drop)
}

pub async fn tiny_fragments(user: &NoisyUser<'_>) -> Result {
    let (script, padding) = (Script::burst(5), " ".repeat(MIB));
    let handshake = Handshake {
        token: Some(&user.token),
        extended: true,
        fragment: Some(8),
    };
    let send = async |_| {
        let mut client = Client::connect(user.server, handshake).await?;
        client.start_conversation().await?;
        client.turn_with(&script, &[&padding]).await
    };
    try_join_all((0..10).map(send)).await.map(drop)
}

/// Fifty messages of many fragments that hold nothing.
pub async fn empty_fragments(user: &NoisyUser<'_>) -> Result {
    let fragments = [0x00, 0x80, 0, 0, 0, 0].repeat(LARGEST_WRITE / 6);
    let send = async |mut client: Client| {
        client.write_raw(&[0x01, 0x80, 0, 0, 0, 0]).await?;
        for _ in 0..8 {
            client.write_raw(&fragments).await?;
        }
        // The message has no text, so its answer is an error.
        client.write_raw(&[0x80, 0x80, 0, 0, 0, 0]).await?;
        client.next_message().await
    };
    user.on_clients(50, send).await.map(drop)
}
