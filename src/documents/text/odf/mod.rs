//! Reads OpenDocument texts and presentations (ODT and ODP).

mod content;
mod styles;

use std::collections::HashMap;
use std::path::Path;

use super::extracted::Extracted;
use crate::documents::error::{DocumentError, Result};
use crate::documents::open::{Archive, open_archive};
use crate::documents::xml::{Node, walk_optional_part, walk_part};
use content::Content;
use styles::Styles;

pub fn read(path: &Path) -> Result<Extracted> {
    let mut archive = open_archive(path)?;
    let (mut is_encrypted, mut object_names) = (false, Vec::new());
    walk_optional_part(&mut archive, "META-INF/manifest.xml", |node| match node {
        Node::Open("encryption-data", _) => is_encrypted = true,
        Node::Open("file-entry", entry) if let Some(path) = entry.text("full-path") => {
            object_names.extend(path.strip_suffix("/content.xml").map(str::to_owned));
        }
        _ => {}
    })?;
    if is_encrypted {
        return Err(DocumentError::Encrypted);
    }
    let objects = read_objects(&mut archive, object_names);

    // `styles.xml` holds the named styles, and the headers and footers of pages.
    let mut styles = Styles::default();
    let mut margins = Content::new(&mut styles, &objects);
    walk_optional_part(&mut archive, "styles.xml", |node| margins.read(node))?;
    let margins = margins.finish();

    let mut body = Content::new(&mut styles, &objects);
    walk_part(&mut archive, "content.xml", |node| body.read(node))?;
    let has_deletions = body.has_deletions;
    Ok(Extracted::new(body.finish() + &margins).with_tracked_changes(has_deletions))
}

/// The text of each chart, formula and sheet, which are documents in folders of their own.
fn read_objects(archive: &mut Archive, names: Vec<String>) -> HashMap<String, String> {
    let texts = names.into_iter().filter_map(|name| {
        let (mut styles, no_objects) = (Styles::default(), HashMap::new());
        let mut object = Content::new(&mut styles, &no_objects);
        let part = format!("{name}/content.xml");
        walk_part(archive, &part, |node| object.read(node)).ok()?;
        Some((name, object.finish()))
    });
    texts.collect()
}
