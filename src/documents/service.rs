//! What the rest of the server asks of documents, and where each piece of the work runs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, stream};
use uuid::Uuid;

use super::cache::{Cache, Entry};
use super::containers::{ExtractMember, ListMembers, Listing, Member};
use super::error::{DocumentError, Result};
use super::format::{Format, Input, may_hold_text};
use super::images::{FitImage, RenderPage, check_image};
use super::media_type::sniff;
use super::open::{open_output, read_head};
use super::scratch::Scratch;
use super::text::{self, Excerpt, ExtractText, Gaps, Search, Searched};
use super::worker::{Job, Workers, blocking};
use crate::domain::{ConversationId, FileHandle};

/// Plain text up to this size is handled in the server: it takes a moment and needs no parser.
const LIGHT_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone)]
pub struct DocumentsConfig {
    pub cache_dir: PathBuf,
    pub cache_bytes: u64,
    /// The program to start as a worker. `None` is this program.
    pub worker: Option<PathBuf>,
    /// For parsing one file.
    pub time_limit: Duration,
    pub sql_time_limit: Duration,
    /// For each worker, in bytes.
    pub memory_limit: u64,
}

impl DocumentsConfig {
    /// The default limits.
    pub fn new(cache_dir: PathBuf) -> Self {
        Self {
            cache_dir,
            cache_bytes: 8 << 30,
            worker: None,
            time_limit: Duration::from_secs(60),
            sql_time_limit: Duration::from_secs(10),
            memory_limit: 1 << 30,
        }
    }
}

/// A workspace file whose bytes, which never change, are at a local path.
#[derive(Debug, Clone)]
pub struct Source {
    pub conversation: ConversationId,
    pub file: FileHandle,
    pub path: PathBuf,
}

impl Source {
    pub(super) fn input(&self) -> Result<Input> {
        Input::new(&self.path, &self.file.mime_type)
    }

    fn container(&self) -> Result<ListMembers> {
        match self.input()? {
            Input {
                path,
                format: Format::Container(format),
            } => Ok(ListMembers { path, format }),
            _ => Err(DocumentError::Refused("the file holds no files".into())),
        }
    }
}

/// An upright image within every provider's limits.
#[derive(Debug, PartialEq)]
pub struct FittedImage {
    pub mime_type: &'static str,
    pub bytes: Bytes,
    /// It shows only the first page of a TIFF that has more.
    pub has_further_pages: bool,
}

pub struct Documents {
    pub(super) config: DocumentsConfig,
    pub(super) cache: Cache,
    pub(super) workers: Workers,
}

impl Documents {
    pub fn new(config: DocumentsConfig) -> Self {
        let dir = &config.cache_dir;
        Self {
            cache: Cache::new(dir.clone(), config.cache_bytes),
            workers: Workers::new(config.worker.clone(), dir.clone(), config.memory_limit),
            config,
        }
    }

    /// For an image that a model cannot take as it is.
    pub async fn fit_image(&self, bytes: Bytes) -> Result<FittedImage> {
        let scratch = self.cache.scratch().await?;
        let scratch = blocking(move || {
            open_output(&scratch)?.write_all(&bytes)?;
            Ok(scratch)
        })
        .await?;
        let has_further_pages = self.run_in_worker(FitImage(scratch.to_path_buf())).await?;
        let fitted = blocking(move || Ok(std::fs::read(scratch)?)).await?;
        Ok(FittedImage {
            mime_type: check_image(&fitted)?.mime_type,
            bytes: fitted.into(),
            has_further_pages,
        })
    }

    /// As much of the file's text, from this offset on, as one tool result holds.
    pub async fn read(&self, source: &Source, offset: u64) -> Result<Excerpt> {
        let text = self.text_of(source).await?;
        blocking(move || text::excerpt(&text.path, offset, &text.summary)).await
    }

    /// An image of this page of a PDF or TIFF, counted from 1, and how many pages there are.
    pub async fn render_page(&self, source: &Source, page: u32) -> Result<(Scratch, usize)> {
        let image = self.cache.scratch().await?;
        let (path, output) = (source.path.clone(), image.to_path_buf());
        let pages = self.run_in_worker(RenderPage { path, page, output }).await;
        Ok((image, pages.map_err(|e| e.in_file(&source.file.name))?))
    }

    /// The files in an archive or e-mail. Each has a handle with its full name, and no stored bytes.
    pub async fn members(&self, container: &Source) -> Result<Vec<(FileHandle, Member)>> {
        let FileHandle { name, blob, .. } = &container.file;
        let list = |_| async { self.run_in_worker(container.container()?).await };
        let entry = self
            .cache
            .entry(container.conversation, format!("{blob}.members"), list);
        let listing: Entry<Listing> = entry.await.map_err(|error| error.in_file(name))?;
        let members = listing.summary.members.into_iter().zip(1..);
        let handles = members.map(|(member, number)| {
            let file = FileHandle {
                name: format!("{name}/{}", member.path),
                mime_type: member.mime_type.clone(),
                size: member.size,
                // The id names the member's entries in the cache, so it is the same each time.
                blob: Uuid::from_u128(blob.as_u128() ^ number),
            };
            (file, member)
        });
        Ok(handles.collect())
    }

    /// Unpacks one of `members` into the cache.
    pub async fn extract_member(
        &self,
        container: &Source,
        file: FileHandle,
        member: Member,
    ) -> Result<Source> {
        if let Some(problem) = member.problem {
            return Err(problem.in_file(&file.name));
        }
        let extract = |output| async move {
            let container = container.container()?;
            let job = ExtractMember {
                container,
                member,
                output,
            };
            self.run_in_worker(job).await
        };
        let conversation = container.conversation;
        let entry = self
            .cache
            .entry(conversation, format!("{}.member", file.blob), extract);
        let path = entry.await.map_err(|error| error.in_file(&file.name))?.path;
        Ok(Source {
            conversation,
            file,
            path,
        })
    }

    /// The passages that best match the query, and a line on each file that was not fully searched.
    pub async fn search(&self, sources: &[Source], query: &str) -> Result<String> {
        let sources: Vec<&Source> = sources.iter().filter(|s| may_hold_text(&s.file)).collect();
        let entries = a_few_at_a_time(sources.iter().map(|source| self.text_of(source))).await;
        let (mut texts, mut notes, mut bytes) = (Vec::new(), String::new(), 0);
        for (Source { file, .. }, entry) in sources.into_iter().zip(&entries) {
            match entry {
                Ok(entry) => {
                    notes.extend(
                        entry
                            .summary
                            .warnings
                            .iter()
                            .map(|w| format!("\n[{}: {w}]", file.name)),
                    );
                    bytes += tokio::fs::metadata(&entry.path).await?.len();
                    texts.push(Searched {
                        name: file.name.clone(),
                        path: entry.path.clone(),
                    });
                }
                Err(error) => notes.push_str(&format!("\n[Not searched: {error}]")),
            }
        }
        let query = query.to_owned();
        let found = self.run_here_if(bytes <= LIGHT_BYTES, Search { query, texts });
        Ok(found.await? + &notes)
    }

    /// The whole text of a file that is in no workspace. Nothing is cached.
    pub async fn extract_text(&self, path: &Path) -> Result<String> {
        let name = path.file_name().unwrap_or_default().display().to_string();
        let path = path.to_owned();
        let (input, light) = blocking(move || {
            let mime_type = sniff(&read_head(&path)?, &path.to_string_lossy(), None);
            let input = Input::new(&path, &mime_type)?;
            let light = is_light(&input, path.metadata()?.len());
            Ok((input, light))
        })
        .await?;
        if light {
            return blocking(move || {
                let mut text = Vec::new();
                text::extract(&input, &name, &mut text)?;
                String::from_utf8(text).map_err(DocumentError::damaged)
            })
            .await;
        }
        let scratch = self.cache.scratch().await?;
        let output = scratch.to_path_buf();
        let job = ExtractText {
            input,
            name,
            output,
        };
        let gaps = self.run_in_worker(job).await?;
        let text = tokio::fs::read_to_string(&scratch).await?;
        let is_mark = |line: &str| line.is_empty() || line.starts_with("[Page ");
        match gaps.warnings.is_empty() || !text.lines().all(is_mark) {
            true => Ok(text),
            false => Err(DocumentError::Refused(gaps.warnings.join(" "))),
        }
    }

    /// Removes all that is cached for the conversation.
    pub async fn forget(&self, conversation: ConversationId) {
        self.cache.forget(conversation).await;
    }

    /// Removes what was not used for an hour, then the least recently used until the rest fits.
    pub async fn trim_cache(&self) {
        self.cache.trim().await;
    }

    async fn text_of(&self, source: &Source) -> Result<Entry<Gaps>> {
        let extract = |output| async move {
            let input = source.input()?;
            let light = is_light(&input, source.file.size);
            let name = source.file.name.clone();
            let job = ExtractText {
                input,
                name,
                output,
            };
            self.run_here_if(light, job).await
        };
        let name = format!("{}.txt", source.file.blob);
        let entry = self.cache.entry(source.conversation, name, extract).await;
        entry.map_err(|error| error.in_file(&source.file.name))
    }

    pub(super) async fn run_in_worker<J: Job>(&self, job: J) -> Result<J::Output> {
        self.workers.run(job, self.config.time_limit).await
    }

    async fn run_here_if<J: Job>(&self, is_light: bool, job: J) -> Result<J::Output> {
        match is_light {
            true => blocking(|| job.run()).await,
            false => self.run_in_worker(job).await,
        }
    }
}

/// A call over many files queues only a few jobs, so that the caller's other work gets its turn and
/// the last file does not spend its deadline behind the first.
pub(super) fn a_few_at_a_time<F: Future>(
    jobs: impl Iterator<Item = F>,
) -> impl Future<Output = Vec<F::Output>> {
    stream::iter(jobs.collect::<Vec<_>>()).buffered(4).collect()
}

fn is_light(input: &Input, size: u64) -> bool {
    matches!(
        input.format,
        Format::Plain | Format::Delimited | Format::Json
    ) && size <= LIGHT_BYTES
}
