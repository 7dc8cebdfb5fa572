//! `--skills-dir`: instructions that a client adds to one turn by name.

use std::path::PathBuf;

use super::error::TurnError;

pub struct Skills(pub Vec<PathBuf>);

impl Skills {
    /// Read anew each time, so that an edit needs no restart.
    pub(super) async fn body(&self, name: &str) -> Result<String, TurnError> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        if !(1..=128).contains(&name.len()) || !name.chars().all(allowed) {
            return Err(TurnError::NoSkill);
        }
        for root in &self.0 {
            let bytes = tokio::fs::read(root.join(name).join("SKILL.md"))
                .await
                .unwrap_or_default();
            let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
            match without_front_matter(&text).trim() {
                "" => {}
                body => return Ok(body.to_owned()),
            }
        }
        Err(TurnError::NoSkill)
    }
}

fn without_front_matter(text: &str) -> &str {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let Some(mut end) = lines.next().filter(|first| is_fence(first)).map(str::len) else {
        return text;
    };
    for line in lines {
        end += line.len();
        if is_fence(line) {
            return &text[end..];
        }
    }
    text
}
