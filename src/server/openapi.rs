//! Keeps `spec/openapi.json` equal to what the routes say of themselves.
//! `UPDATE_SPEC=1 cargo test spec` writes it anew.

use super::{admin, callback, chats, download, status, turns, upload, visitors};
use crate::protocol::{OpenApi, check_spec_file};

#[test]
fn spec_matches_the_routes() {
    let mut api = OpenApi::default();
    turns::describe(&mut api);
    chats::describe(&mut api);
    visitors::describe(&mut api);
    upload::describe(&mut api);
    download::describe(&mut api);
    callback::describe(&mut api);
    admin::conversations::describe(&mut api);
    admin::accounts::describe(&mut api);
    admin::approvals::describe(&mut api);
    admin::knowledge::describe(&mut api);
    status::describe(&mut api);
    check_spec_file("openapi.json", &api.into_document());
}
