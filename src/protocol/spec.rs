//! Keeps `spec/` equal to the types. `UPDATE_SPEC=1 cargo test spec` writes it anew.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::{Action, Frame};
use crate::workspace::FileLink;

/// A frame from a client. Fields that the server does not know are ignored.
#[derive(JsonSchema)]
#[schemars(rename_all = "camelCase")]
#[expect(dead_code, reason = "only its schema is used")]
struct ClientFrame {
    /// Echoed in every frame that answers this one.
    request_id: Option<String>,
    #[schemars(flatten)]
    action: Action,
}

#[test]
fn spec_matches_the_types() {
    let reading = || SchemaSettings::draft2020_12().into_generator();
    let writing = || {
        let settings = SchemaSettings::draft2020_12().for_serialize();
        settings.into_generator()
    };
    for (name, schema) in [
        ("actions", reading().into_root_schema_for::<ClientFrame>()),
        ("events", writing().into_root_schema_for::<Frame>()),
        ("upload", writing().into_root_schema_for::<FileLink>()),
    ] {
        check_spec_file(&format!("{name}.schema.json"), schema.as_value());
    }
}

pub fn check_spec_file(name: &str, content: &serde_json::Value) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("spec")
        .join(name);
    let generated = serde_json::to_string_pretty(content).unwrap() + "\n";
    if std::env::var_os("UPDATE_SPEC").is_some() {
        std::fs::write(&path, &generated).unwrap();
    }
    let stored = std::fs::read_to_string(&path).unwrap_or_default();
    assert!(
        stored == generated,
        "{} has drifted: run `UPDATE_SPEC=1 cargo test spec`",
        path.display()
    );
}
