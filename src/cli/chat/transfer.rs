//! Files to and from the server, streamed over HTTP.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use data_url::DataUrl;
use futures_util::TryStreamExt;
use reqwest::header::{AUTHORIZATION, CONTENT_LENGTH};
use reqwest::{Body, RequestBuilder, Response};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::io::ReaderStream;

use super::error::{ChatError, Result, advice};
use super::frames::{Draft, Event, FileLink};
use super::session::Session;
use crate::domain::{byte_size, numbered_name, safe_name, shorten};
use crate::http_client::cause;

const RETRIES: usize = 2;
const CHUNK: usize = 256 << 10;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
const STALL_TIME: Duration = Duration::from_secs(60);
const STALLED: &str = "the transfer stalled";
/// These go in `images`, where the model sees them. Tools can read them all the same.
const IMAGE_TYPES: [&str; 6] = [
    "image/png",
    "image/jpeg",
    "image/gif",
    "image/webp",
    "image/bmp",
    "image/tiff",
];
const FILES_ROUTE: &str = "/v1/files/";

type Failure = Box<dyn std::error::Error>;

/// A proxy that streams a body cannot try it on another replica, so that falls to us.
#[derive(Debug, thiserror::Error)]
#[error("{}", advice(*.0))]
struct ReplicaUnavailable(u16);

/// Uploads a file and adds it to the draft.
pub async fn attach(session: &mut Session<'_>, path: &Path, draft: &mut Draft) -> Result<()> {
    let mut uploaded = upload(session, path).await;
    for _ in 0..RETRIES {
        // What has been read from a pipe is gone.
        if uploaded
            .as_ref()
            .is_err_and(|error| error.is::<ReplicaUnavailable>())
            && path.is_file()
        {
            uploaded = upload(session, path).await;
        }
    }
    let link = uploaded.map_err(|error| ChatError::file(path, error))?;
    session.screen.note(format!("attached {}", link.name));
    match link.mime_type.as_deref() {
        Some(mime_type) if IMAGE_TYPES.contains(&mime_type) => draft.images.push(link),
        _ => draft.files.push(link),
    }
    Ok(())
}

async fn upload(session: &mut Session<'_>, path: &Path) -> std::result::Result<FileLink, Failure> {
    let file = tokio::fs::File::open(path).await?;
    let metadata = file.metadata().await?;
    if metadata.is_dir() {
        return Err("is a folder".into());
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let server = &session.server;
    let url = server.route(&format!("v1/sessions/{}/files", session.info.session_id))?;
    let mut request = server.http.get().await?.post(url).query(&[("name", &name)]);
    if let Some(authorization) = &server.authorization {
        request = request.header(AUTHORIZATION, authorization);
    }
    // With the length known, a file that is too large is refused before it is sent. A pipe has none.
    let mut of_total = String::new();
    if metadata.len() > 0 && metadata.is_file() {
        request = request.header(CONTENT_LENGTH, metadata.len());
        of_total = format!(" of {}", byte_size(metadata.len()));
    }
    let (count, mut sent) = watch::channel(0);
    let chunks = ReaderStream::with_capacity(file, CHUNK).inspect_ok({
        let count = count.clone();
        move |chunk| count.send_modify(|sent| *sent += chunk.len() as u64)
    });
    let progress = async {
        while timeout(STALL_TIME, sent.changed()).await.is_ok() {
            let (name, sent) = (shorten(&name, 24, "…"), byte_size(*sent.borrow()));
            session
                .screen
                .status(&format!("uploading {name}: {sent}{of_total}"));
            sleep(PROGRESS_INTERVAL).await;
        }
    };
    tokio::select! {
        response = send(request.body(Body::wrap_stream(chunks))) => Ok(response?.json().await.map_err(cause)?),
        () = progress => Err(STALLED.into()),
    }
}

/// Saves each file in `folder`, or without one prints its link. One failure does not stop the rest.
pub async fn receive(
    session: &mut Session<'_>,
    files: &[FileLink],
    folder: Option<&Path>,
) -> Result<()> {
    let mut outcome = Ok(());
    for file in files {
        let name = safe_name(&file.name);
        let Some(folder) = folder else {
            let link = Some(&*file.url).filter(|url| !url.starts_with("data:"));
            let link = link.unwrap_or("use --save-dir to keep it");
            session
                .screen
                .say(&super::screen::one_line(&format!("{name}: {link}")));
            continue;
        };
        session
            .screen
            .status(&format!("downloading {}", shorten(&name, 48, "…")));
        match save(session, &file.url, folder, &name).await {
            Ok(path) => session.screen.note(format!("saved {}", path.display())),
            Err(error) => {
                let failed = Err(ChatError::file(&folder.join(name), error));
                if let Err(earlier) = std::mem::replace(&mut outcome, failed) {
                    session.screen.problem(&earlier);
                }
            }
        }
    }
    outcome
}

/// The file gets its name only when it is whole, and only a name that nothing has, not even a symlink.
async fn save(
    session: &Session<'_>,
    url: &str,
    folder: &Path,
    name: &str,
) -> std::result::Result<PathBuf, Failure> {
    std::fs::create_dir_all(folder)?;
    let mut partial = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    download(session, url, &mut partial).await?;
    let (mut path, mut number) = (folder.join(name), 1);
    loop {
        match partial.persist_noclobber(&path) {
            Ok(_) => return Ok(path),
            Err(taken) if taken.error.kind() == std::io::ErrorKind::AlreadyExists => {
                partial = taken.file
            }
            Err(failed) => return Err(failed.error.into()),
        }
        number += 1;
        path = folder.join(numbered_name(name, number));
    }
}

async fn download(
    session: &Session<'_>,
    url: &str,
    output: &mut impl Write,
) -> std::result::Result<(), Failure> {
    if let Ok(inline) = DataUrl::process(url) {
        return Ok(output.write_all(&inline.decode_to_vec()?.0)?);
    }
    // A link's signature holds under any host name, and a tool must not send us to another machine.
    let (_, signed) = url
        .split_once(FILES_ROUTE)
        .ok_or_else(|| format!("not fetched, since it is not on this server: {url}"))?;
    let server = &session.server;
    let request = server
        .http
        .get()
        .await?
        .get(server.route(&format!(".{FILES_ROUTE}{signed}"))?);
    let mut response = timeout(STALL_TIME, send(request))
        .await
        .or(Err(STALLED))??;
    while let Some(chunk) = timeout(STALL_TIME, response.chunk())
        .await
        .or(Err(STALLED))?
        .map_err(cause)?
    {
        output.write_all(&chunk)?;
    }
    Ok(())
}

async fn send(request: RequestBuilder) -> std::result::Result<Response, Failure> {
    let response = request.send().await.map_err(cause)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    Err(match (status.as_u16(), response.json().await) {
        (401, _) => advice(401).into(),
        (_, Ok(Event::Error { error })) => ChatError::Refused(error).into(),
        (status @ 502..=504, _) => ReplicaUnavailable(status).into(),
        _ => format!("HTTP {status}").into(),
    })
}
