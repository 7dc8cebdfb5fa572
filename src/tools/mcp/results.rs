//! Turns what an MCP tool returns into text for the model and files for the workspace.

use std::borrow::Cow;

use futures_util::future::join_all;
use rmcp::model::{
    CallToolResult, ContentBlock, ReadResourceRequestParams, Resource, ResourceContents,
};
use rmcp::{Peer, RoleClient};
use serde_json::Value;

use super::connection::Connector;
use crate::context::TurnContext;
use crate::domain::{Content, quote_long_numbers, unquote_long_numbers};
use crate::fairness;
use crate::tools::output::ToolOutput;
use crate::workspace::{FileError, StagedFile, name_in_url, whole};

pub struct ResultReader<'a> {
    pub turn: &'a TurnContext,
    pub tool: &'a str,
    pub peer: &'a Peer<RoleClient>,
    pub connector: &'a Connector,
    /// The user's token, if the call was made as the user.
    pub token: Option<&'a str>,
}

impl ResultReader<'_> {
    /// A file that cannot be kept costs only a note.
    pub async fn read(&self, mut result: CallToolResult) -> ToolOutput {
        let text = whole_text(&mut result);
        let is_text = |block: &ContentBlock| matches!(block, ContentBlock::Text(_));
        let mut files: Vec<_> = result.content.into_iter().filter(|b| !is_text(b)).collect();
        let (workspace, mut output) = (self.turn.workspace(), ToolOutput::from(text));
        files.truncate(output.file_allowance(workspace, files.len()));
        for staged in join_all(files.into_iter().map(|block| self.stage(block))).await {
            output.keep_unnamed_file(workspace, staged).await;
        }
        output
    }

    async fn stage(&self, block: ContentBlock) -> Result<StagedFile, FileError> {
        match block {
            ContentBlock::Image(image) => {
                self.decode(self.tool, &image.mime_type, image.data).await
            }
            ContentBlock::Audio(audio) => {
                self.decode(self.tool, &audio.mime_type, audio.data).await
            }
            ContentBlock::Resource(embedded) => self.stage_contents(None, embedded.resource).await,
            ContentBlock::ResourceLink(link) => self.follow(&link).await.map_err(|error| {
                FileError::Unusable(format!(
                    "{:?}: {}",
                    link.name,
                    self.connector.explain(&error)
                ))
            }),
            _ => Err(unknown_kind()),
        }
    }

    async fn stage_contents(
        &self,
        name: Option<&str>,
        contents: ResourceContents,
    ) -> Result<StagedFile, FileError> {
        let name = |uri: &str| name.map_or_else(|| self.name_in(uri), str::to_owned);
        match contents {
            ResourceContents::TextResourceContents {
                uri,
                mime_type,
                text,
                ..
            } => {
                let (name, bytes) = (name(&uri), whole(text.into()));
                let workspace = self.turn.workspace();
                workspace.stage(&name, mime_type.as_deref(), bytes).await
            }
            ResourceContents::BlobResourceContents {
                uri,
                mime_type,
                blob,
                ..
            } => {
                self.decode(&name(&uri), &mime_type.unwrap_or_default(), blob)
                    .await
            }
            _ => Err(unknown_kind()),
        }
    }

    /// Only the server reads a `file:` link; we never open a path that a tool names.
    async fn follow(&self, link: &Resource) -> Result<StagedFile, FileError> {
        let workspace = self.turn.workspace();
        let name = match link.name.contains('.') {
            true => link.name.clone(),
            false => self.name_in(&link.uri),
        };
        let request = ReadResourceRequestParams::new(&link.uri);
        let time = workspace.shared.limits.fetch_time;
        if let Ok(Ok(read)) = tokio::time::timeout(time, self.peer.read_resource(request)).await
            && let Some(contents) = read.contents.into_iter().next()
        {
            return self.stage_contents(Some(&name), contents).await;
        }
        let unread = |_| FileError::Unusable("the server did not give its contents".to_owned());
        let content = Content::from_url(&link.uri).map_err(unread)?;
        let declared = link.mime_type.as_deref();
        if let Content::Link(url) = &content
            && let Some(mut request) = self.connector.own_request(url)
        {
            if let Some(token) = self.token {
                request = request.bearer_auth(token);
            }
            return workspace.stage_download(&name, declared, request).await;
        }
        workspace.stage_url(&name, declared, content).await
    }

    async fn decode(
        &self,
        name: &str,
        declared: &str,
        base64: String,
    ) -> Result<StagedFile, FileError> {
        let decoding = move || match base64.starts_with("data:") {
            true => Content::from_url(&base64),
            false => Content::from_url(&format!("data:;base64,{base64}")),
        };
        let decoded = fairness::blocking(decoding).await;
        let content = decoded.map_err(std::io::Error::other)?;
        let content = content.map_err(|_| FileError::Unusable("it is not valid base64".into()))?;
        let workspace = self.turn.workspace();
        workspace.stage_url(name, Some(declared), content).await
    }

    fn name_in(&self, uri: &str) -> String {
        name_in_url(uri).unwrap_or_else(|| self.tool.to_owned())
    }
}

/// The text blocks, and then the structured result unless they are a copy of it.
fn whole_text(result: &mut CallToolResult) -> String {
    let mut texts: Vec<_> = result.content.iter().filter_map(text_of).collect();
    texts.retain(|text| !text.is_empty());
    let Some(data) = result
        .structured_content
        .take()
        .filter(|data| !data.is_null())
    else {
        return texts.join("\n");
    };
    // SDKs wrap a value that is no object, as in `{"result": 3}`.
    let wrapped = data.as_object().filter(|fields| fields.len() == 1);
    let wrapped = wrapped.and_then(|fields| fields.values().next());
    let is_copied = |text: &Cow<str>| {
        let mut forms = wrapped.into_iter().chain([&data]);
        forms.any(|form| is_written_as((form, text)))
    };
    if !texts.iter().any(is_copied) {
        match wrapped.and_then(Value::as_array) {
            // The Python SDK gives each item of a list as a block. One JSON value is of more use.
            Some(items)
                if items.len() == texts.len() && items.iter().zip(&texts).all(is_written_as) =>
            {
                texts.clear()
            }
            // A copy of the blocks themselves would repeat the bytes of their files.
            Some(items)
                if !items.is_empty()
                    && serde_json::to_value(&result.content)
                        .is_ok_and(|blocks| blocks.as_array() == Some(items)) =>
            {
                return texts.join("\n");
            }
            _ => {}
        }
        texts.push(unquote_long_numbers(data.to_string()).into());
    }
    texts.join("\n")
}

fn is_written_as((value, text): (&Value, &Cow<str>)) -> bool {
    value == &**text
        || serde_json::from_str::<Value>(&quote_long_numbers(text))
            .is_ok_and(|parsed| parsed == *value)
}

fn text_of(block: &ContentBlock) -> Option<Cow<'_, str>> {
    match block {
        ContentBlock::Text(text) => Some(text.text.as_str().into()),
        ContentBlock::Resource(embedded) => match &embedded.resource {
            ResourceContents::TextResourceContents { text, .. } => Some(text.into()),
            _ => None,
        },
        ContentBlock::ResourceLink(link) if !link.uri.starts_with("data:") => {
            let about = link.description.as_deref().unwrap_or_default();
            let line = format!("{} <{}> {about}", link.name, link.uri);
            Some(line.trim_end().to_owned().into())
        }
        _ => None,
    }
}

fn unknown_kind() -> FileError {
    FileError::Unusable("it is of an unknown kind".to_owned())
}
