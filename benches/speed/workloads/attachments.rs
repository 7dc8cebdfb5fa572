//! Turns whose frame carries an image and a file.

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use futures_util::future::try_join_all;

use super::load::warm_clients;
use super::{Bench, Figures};
use crate::client::{Client, Handshake};
use crate::figure::Figure;
use crate::figure::Goal::TimesLowerThanPeer;
use crate::model::Script;
use crate::{Result, samples};

const CLIENTS: usize = 8;
const TURNS: usize = 6;
/// Turnwire shrinks a larger image and the peer does not, so they would do different work.
const LARGEST_IMAGE: usize = 3_700_000;

pub async fn in_frames(bench: &Bench<'_>) -> Figures {
    let [cpu, memory] = measure(bench, "in each frame", None).await?;
    Ok(vec![
        cpu.goal(TimesLowerThanPeer(3.0)),
        memory.goal(TimesLowerThanPeer(8.0)),
    ])
}

pub async fn in_fragments(bench: &Bench<'_>) -> Figures {
    Ok(measure(bench, "in fragments of 128 KiB", Some(128 << 10))
        .await?
        .into())
}

async fn measure(bench: &Bench<'_>, framing: &str, fragment: Option<usize>) -> Result<[Figure; 2]> {
    let image = samples::photo(bench.scaled(3_000_000).min(LARGEST_IMAGE))?;
    let file = samples::sales_csv(bench.scaled(86_000));
    let [image_size, file_size] = [image.len(), file.len()].map(|bytes| bytes as f64 / 1e6);
    let load = format!(
        "{CLIENTS} clients, a {image_size:.1} MB image and a {file_size:.1} MB file {framing}"
    );
    let attachments = Attachments::new(&image, file.as_bytes());

    let server = bench.server()?.start().await?;
    let mut clients = Vec::new();
    for _ in warm_clients(&server, CLIENTS).await? {
        let handshake = Handshake {
            fragment,
            ..Handshake::default()
        };
        clients.push(Client::connect(&server, handshake).await?);
    }
    let cpu = server.process.cpu_meter();
    try_join_all(
        clients
            .iter_mut()
            .map(|client| attachments.send_repeatedly(client)),
    )
    .await?;
    server.process.settle().await;
    let cpu = cpu.used() / (CLIENTS * TURNS) as u32;
    Ok([
        Figure::time(format!("CPU per turn: {load}"), cpu),
        Figure::bytes(format!("Peak memory: {load}"), server.process.peak_memory()),
    ])
}

/// Base64 of all but the first bytes. Those differ in each turn, so no server can reuse a copy.
struct Attachments {
    image_tail: String,
    file_tail: String,
}

impl Attachments {
    fn new(jpeg: &[u8], csv: &[u8]) -> Self {
        Self {
            image_tail: BASE64.encode(&jpeg[2..]),
            file_tail: BASE64.encode(csv),
        }
    }

    /// Each turn opens a conversation, since the servers resend different numbers of older images.
    async fn send_repeatedly(&self, client: &mut Client) -> Result {
        for _ in 0..TURNS {
            // Both heads are whole base64 groups: a JPEG's start with a comment, and a column name.
            let stamp = format!("n{:010}_", fastrand::u32(..));
            let image_head =
                BASE64.encode([b"\xff\xd8\xff\xfe\x00\x0e", stamp.as_bytes()].concat());
            let file_head = BASE64.encode(stamp);
            let fields = [
                r#","images":[{"url":"data:image/jpeg;base64,"#,
                &image_head,
                &self.image_tail,
                r#""}],"files":[{"name":"sales.csv","mimeType":"text/csv","url":"data:text/csv;base64,"#,
                &file_head,
                &self.file_tail,
                r#""}]"#,
            ];
            let script = Script::burst(20);
            client.start_conversation().await?;
            client.turn_with(&script, &fields).await?;
            if script.log().last_request_bytes < self.image_tail.len() {
                return Err("the image did not reach the model whole".into());
            }
        }
        Ok(())
    }
}
