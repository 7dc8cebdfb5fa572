//! The built-in tool that searches the knowledge base.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::built_in::BuiltIn;
use super::callable::Effect;
use super::output::ToolOutput;
use crate::context::TurnContext;
use crate::knowledge::{Hit, Knowledge};

/// Search the knowledge base by keywords.
#[derive(Deserialize, JsonSchema)]
struct Search {
    query: String,
    /// How many documents, from 1 to 10. The default is 3.
    limit: Option<i64>,
}

pub fn knowledge_tool(knowledge: Arc<Knowledge>) -> BuiltIn {
    let search = move |Search { query, limit }| {
        let knowledge = knowledge.clone();
        async move {
            let limit = limit.unwrap_or(3).clamp(1, 10) as usize;
            let hits = knowledge
                .search(TurnContext::current()?.caller().org(), &query, limit)
                .await?;
            let text = match hits.is_empty() {
                true => "Nothing in the knowledge base matches.".to_owned(),
                false => Hit::passages(&hits),
            };
            Ok(ToolOutput {
                citations: hits.iter().map(Hit::citation).collect(),
                ..text.into()
            })
        }
    };
    BuiltIn::new("knowledge_search", Effect::ReadOnly, search).searching_knowledge()
}
