//! The worst that one user can do within the default limits. To cover a new route, write a function
//! that abuses it once, and name it in `INPUTS`. A function fails if its abuse did not take place.

mod files;
mod floods;
mod history;
mod requests;
mod tools;
mod turns;

use futures_util::future::LocalBoxFuture;

use super::noisy_user::{MIB, NoisyUser};
use crate::Result;
use crate::model::Model;

pub struct Input {
    pub name: &'static str,
    pub run: for<'a> fn(&'a NoisyUser<'a>) -> LocalBoxFuture<'a, Result>,
}

macro_rules! inputs {
    ($($group:ident::$run:ident),* $(,)?) => {
        &[$(Input { name: stringify!($run), run: |user| Box::pin($group::$run(user)) }),*]
    };
}

pub static INPUTS: &[Input] = inputs![
    requests::markdown,
    turns::conversation_search,
    tools::slow_sql,
    tools::file_search,
    requests::padded_frames,
    turns::parked_approvals,
    tools::saved_query,
    turns::empty_sessions,
    files::cut_uploads,
    turns::deletions,
    history::history_pages,
    history::stalled_subscribers,
    tools::large_tool_replies,
    tools::large_mcp_results,
    tools::many_mcp_results,
    turns::many_steps,
    turns::alternating_chunks,
    tools::parallel_reads,
    requests::padded_bodies,
    turns::output_schemas,
    turns::client_tools,
    history::resent_history,
    files::large_forms,
    history::stalled_followers,
    files::downloads,
    files::small_downloads,
    requests::refused_bodies,
    files::image_prompts,
    files::large_images,
    tools::large_documents,
    files::many_attachments,
    requests::tiny_fragments,
    requests::empty_fragments,
    floods::pings,
    floods::reconnects,
    floods::static_files,
    turns::wide_client_tools,
    turns::regenerations,
    history::large_deletions,
    history::unread_histories,
    files::odd_images,
    tools::inlined_files,
    tools::large_http_mcp_results,
    history::resent_ag_ui_history,
    history::long_answers,
    history::unread_answers,
    history::unread_snapshots,
    floods::renames_and_ratings,
    floods::small_actions,
    floods::small_requests,
    floods::visitors,
    floods::bad_tokens,
    floods::probes,
];

/// All of them when no name is given.
pub fn select(names: &[String]) -> Result<Vec<&'static Input>> {
    if names.is_empty() {
        return Ok(INPUTS.iter().collect());
    }
    let find = |name| {
        let input = INPUTS.iter().find(|input| input.name == name);
        input.ok_or_else(|| format!("there is no input `{name}`").into())
    };
    names.iter().map(find).collect()
}

/// The tools that the inputs call, and room for `many_steps`.
pub fn config(model: &Model) -> String {
    let tool = |name, read_only, url| {
        format!("[tools.{name}]\ndescription = 'A tool.'\nurl = '{url}'\nread_only = {read_only}\n")
    };
    "[agents.default]\nmax_steps = 301\npublic = true\n".to_owned()
        + &tool("look", true, model.tool_url())
        + &tool("refund", false, model.tool_url())
        + &tool("report", true, model.sized_tool_url(30_000))
        + &tool("export", true, model.sized_tool_url(30 * MIB))
        + &tool("scan", true, model.tool_url())
        + "parameters.properties.file = { type = 'string', contentEncoding = 'base64' }\n"
}
