//! MCP and OpenAPI allow longer tool names, and more characters in them, than model providers do.

use aws_lc_rs::digest::{SHA256, digest};

const MAX_NAME: usize = 64;
const HASH_BYTES: usize = 4;

pub fn sanitize(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// `SERVER__TOOL`, ending in a hash where it is too long or could be taken for one of `siblings`.
pub fn model_name(server: &str, tool: &str, siblings: &[&str]) -> String {
    let plain = sanitize(tool);
    let mut name = format!("{}__{plain}", sanitize(server));
    let alike = |other: &&str| *other != tool && sanitize(other) == plain;
    if name.len() > MAX_NAME || (plain != tool && siblings.iter().any(alike)) {
        name.truncate(MAX_NAME - 1 - 2 * HASH_BYTES);
        name.push('_');
        let hash = digest(&SHA256, format!("{server}\0{tool}").as_bytes());
        let digits = hash.as_ref().iter().take(HASH_BYTES);
        name.extend(digits.map(|byte| format!("{byte:02x}")));
    }
    name
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn names_are_plain_where_they_can_be_and_always_short_and_distinct() {
        let long = ["x".repeat(127) + "a", "x".repeat(127) + "b"];
        let tools = ["a_b", "c.d", "a.b", "a/b", "größe", &long[0], &long[1]];
        let names = tools.map(|tool| model_name("my files", tool, &tools));
        assert_eq!(names[..2], ["my_files__a_b", "my_files__c_d"]);
        assert_eq!(HashSet::<&String>::from_iter(&names).len(), tools.len());
        for name in &names {
            assert!(name.len() <= MAX_NAME && sanitize(name) == *name, "{name}");
        }
    }
}
