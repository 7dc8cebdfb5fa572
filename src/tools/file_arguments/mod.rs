//! The model names a workspace file, and the tool gets the link, path or bytes that it wants.

mod copies;
mod guess;
mod schema;

use std::collections::BTreeMap;

use base64::Engine;
pub use copies::Copies;
use futures_util::future::BoxFuture;
use serde_json::Value;

use super::arguments::Arguments;
use super::location::Location;
use super::output::ToolError;
use crate::config::FileForm;
use crate::context::TurnContext;
use crate::documents::read_text;
use crate::domain::{BASE64, FileHandle, byte_size, data_url, safe_name};
use crate::fairness::{self, Permit};
use crate::workspace::FileError;

/// The parameters of one tool that take files.
pub struct FileArguments {
    /// Each is a path of property names; arrays on the way are not part of it.
    slots: BTreeMap<Vec<String>, FileForm>,
    location: Location,
}

/// A call's arguments, with long numbers quoted and files in place of their names.
pub struct Filled {
    pub arguments: Value,
    /// Paths work for as long as these live.
    pub copies: Copies,
    /// How many bytes of files the arguments hold.
    pub inlined: u64,
    /// Drop it once the request is sent.
    pub memory: Option<Permit>,
}

impl FileArguments {
    /// Also rewrites `parameters`, to tell the model where it may name a file.
    pub fn new(
        tool: &str,
        parameters: &mut Value,
        configured: &BTreeMap<String, FileForm>,
        location: Location,
    ) -> Self {
        let mut slots = BTreeMap::new();
        for parameter in schema::string_parameters(parameters) {
            let set = configured.get(&parameter.path.join(".")).copied();
            if let Some(form) =
                set.or_else(|| guess::form(tool, &parameter, location == Location::ChildProcess))
            {
                schema::allow_file_name(parameters, &parameter, form);
                slots.entry(parameter.path).or_insert(form);
            }
        }
        Self { slots, location }
    }

    pub fn has(&self, dotted_path: &str) -> bool {
        self.slots.keys().any(|path| path.join(".") == dotted_path)
    }

    /// Replaces each value that is exactly the name of a workspace file.
    pub fn fill<'a>(
        &'a self,
        turn: &'a TurnContext,
        arguments: &'a Arguments<'_>,
    ) -> BoxFuture<'a, Result<Filled, ToolError>> {
        Box::pin(async move {
            let mut filled = Filled {
                arguments: arguments.with_quoted_numbers()?,
                copies: Copies::default(),
                inlined: 0,
                memory: None,
            };
            let replacing = self.replace_names(turn, &mut filled);
            replacing.await.map_err(ToolError::not_run)?;
            Ok(filled)
        })
    }

    async fn replace_names(
        &self,
        turn: &TurnContext,
        filled: &mut Filled,
    ) -> Result<(), ToolError> {
        let mut places = Vec::new();
        self.find_names(&mut filled.arguments, &mut Vec::new(), &mut places);
        if places.is_empty() {
            return Ok(());
        }
        let files = turn.list_files().await?.into_iter();
        let files: BTreeMap<_, _> = files.map(|file| (file.name.to_lowercase(), file)).collect();
        let (mut inlined, limit) = (Vec::new(), turn.workspace().shared.limits.max_fetch);
        for (value, form) in places {
            let Some(file) = files.get(&value.to_lowercase()) else {
                if is_wrong_name(value, form, files.keys()) {
                    return Err(FileError::NotFound(value.clone()).into());
                }
                continue;
            };
            *value = match form {
                FileForm::Name => continue,
                FileForm::Link if self.location.can_follow_links(turn) => turn.link(file),
                FileForm::Link => {
                    return Err(ToolError::new(
                        "This server is not set up to give this tool links to files, so the call did not run.",
                    ));
                }
                FileForm::Path => filled.copies.copy_in(turn.workspace(), file).await?,
                FileForm::Base64 | FileForm::DataUrl | FileForm::Text => {
                    filled.inlined += file.size;
                    if filled.inlined > limit {
                        tracing::warn!("a call's files are over --max-fetch");
                        return Err(ToolError::new(format!(
                            "With {:?} this call would carry more than the limit of {} of files, so it did not run.",
                            file.name,
                            byte_size(limit)
                        )));
                    }
                    inlined.push((value, file, form));
                    continue;
                }
            };
        }
        filled.memory = turn
            .workspace()
            .shared
            .buffers
            .reserve(filled.inlined)
            .await?;
        for (value, file, form) in inlined {
            *value = inline(turn, file, form).await?;
        }
        Ok(())
    }

    /// A path or a URL is never a name, even where its last part is one.
    fn find_names<'a>(
        &self,
        value: &'a mut Value,
        path: &mut Vec<String>,
        places: &mut Vec<(&'a mut String, FileForm)>,
    ) {
        match value {
            Value::String(text) => {
                if let Some(form) = self.slots.get(path)
                    && safe_name(text) == *text
                {
                    places.push((text, *form));
                }
            }
            Value::Array(items) => {
                for item in items {
                    self.find_names(item, path, places);
                }
            }
            Value::Object(fields) => {
                for (name, field) in fields {
                    path.push(name.clone());
                    self.find_names(field, path, places);
                    path.pop();
                }
            }
            _ => {}
        }
    }
}

/// Whether a value that names no file was meant to. `names` are in lower case.
fn is_wrong_name<'a>(
    value: &str,
    form: FileForm,
    mut names: impl Iterator<Item = &'a String>,
) -> bool {
    let Some(dot) = value.rfind('.') else {
        return false;
    };
    let extension = value[dot..].to_lowercase();
    match form {
        FileForm::Base64 | FileForm::DataUrl => true,
        // A host's name, such as example.com, is a link too.
        FileForm::Link => names.any(|name| name.ends_with(&extension)),
        FileForm::Path | FileForm::Text | FileForm::Name => false,
    }
}

async fn inline(
    turn: &TurnContext,
    file: &FileHandle,
    form: FileForm,
) -> Result<String, ToolError> {
    if form == FileForm::Text {
        let path = turn.workspace().source(file.clone()).await?.path;
        let text = fairness::blocking(move || read_text(&path)).await?;
        let name = &file.name;
        return text.map_err(|why| {
            ToolError::new(format!("This tool wants the text of {name:?}, but {why}."))
        });
    }
    let (bytes, mime_type) = (turn.read(file).await?, file.mime_type.clone());
    let encode = move || match form {
        FileForm::DataUrl => data_url(&mime_type, &bytes),
        _ => BASE64.encode(&bytes),
    };
    Ok(fairness::blocking(encode).await?)
}
