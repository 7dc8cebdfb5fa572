//! Usage and cost, and erasing a user.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use chrono::NaiveDate;

use super::query::Query;
use crate::domain::UserName;
use crate::protocol::ClientError;
use crate::protocol::admin::{Erasure, UsageList, UsageSum};
use crate::server::callers::Admin;
use crate::server::service::Service;
use crate::store::UsageBy;

pub(in crate::server) async fn usage(
    State(service): State<Arc<Service>>,
    _: Admin,
    request: Parts,
) -> Result<Json<UsageList>, ClientError> {
    let query = Query::read(&request, &["by", "from", "to", "org", "cursor"])?;
    let by = query.choice("by")?.unwrap_or(UsageBy::Day);
    let day = |name| {
        query.parse(name, "a date such as 2027-01-31", |text| {
            Some(text.parse::<NaiveDate>().ok()?.to_epoch_days().into())
        })
    };
    let days = day("from")?.unwrap_or(i64::MIN)..=day("to")?.unwrap_or(i64::MAX);
    if days.is_empty() {
        return Err(ClientError::invalid("`from` is after `to`."));
    }
    let (rows, next_cursor) = (service.conversations.accounts())
        .usage(by, query.text("org"), days, query.text("cursor"))
        .await?;
    Ok(Json(UsageList {
        usage: rows.into_iter().map(|row| UsageSum::new(by, row)).collect(),
        next_cursor,
    }))
}

pub(in crate::server) async fn erase(
    State(service): State<Arc<Service>>,
    _: Admin,
    Path(sub): Path<String>,
    request: Parts,
) -> Result<Json<Erasure>, ClientError> {
    let query = Query::read(&request, &["org"])?;
    let org = query.text("org").unwrap_or_default().to_owned();
    let accounts = service.conversations.accounts();
    Ok(Json(Erasure {
        conversations: accounts.erase(UserName { org, sub }).await?,
    }))
}

#[cfg(test)]
pub(in crate::server) fn describe(api: &mut crate::protocol::OpenApi) {
    api.operation(
        "GET /v1/admin/usage",
        "getUsage",
        "Sum turns, tokens and cost",
    )
    .tokens(&["admin"])
    .parameter::<UsageBy>("query", "by", "What each row sums. Default: `day`.")
    .parameter::<String>("query", "from", "The first day in UTC, such as 2027-01-01.")
    .parameter::<String>("query", "to", "The last day in UTC.")
    .parameter::<String>("query", "org", "Counts only this org.")
    .parameter::<String>("query", "cursor", "The `nextCursor` of the page before.")
    .returns::<UsageList>(200, "Up to 1,000 rows, by key.");
    api.operation("DELETE /v1/admin/users/{sub}", "eraseUser", "Erase a user")
        .tokens(&["admin"])
        .parameter::<String>("query", "org", "The user's org, if they have one.")
        .returns::<Erasure>(200, "All that the user stored is gone.");
}
