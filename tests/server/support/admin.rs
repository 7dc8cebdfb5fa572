//! The operator, as a client of `/v1/admin`.

use super::{ADMIN_TOKEN, Api, Setup, TestServer, Value, http, status_and_json};

impl Setup {
    /// With users' tokens, and the admin's.
    pub fn with_admin(self) -> Self {
        self.with_jwt_secret()
            .env("TURNWIRE_ADMIN_TOKEN", ADMIN_TOKEN)
    }
}

impl TestServer {
    /// A GET under `/v1/admin/`, which must succeed.
    pub async fn admin(&self, path: &str) -> Value {
        let api = self.api(ADMIN_TOKEN);
        api.ok(&format!("/v1/admin/{path}"), Value::Null).await
    }

    /// The transcript of the conversation of a turn or a session.
    pub async fn transcript(&self, of: &Value) -> Value {
        let id = of["conversationId"].as_str().unwrap();
        self.admin(&format!("conversations/{id}")).await
    }

    pub async fn prompt(&self, turn: &Value, query: &str) -> Value {
        let id = turn["turnId"].as_str().unwrap();
        self.admin(&format!("turns/{id}/prompt{query}")).await
    }

    pub async fn usage(&self, query: &str) -> Value {
        self.admin(&format!("usage?{query}")).await["usage"].take()
    }
}

impl Api {
    /// `user` is a `sub`, with any query.
    pub async fn erase(&self, user: &str) -> (u16, Value) {
        let request = http().delete(format!("{}/v1/admin/users/{user}", self.url));
        status_and_json(request.bearer_auth(&self.token)).await
    }
}

/// One field of each item of a list.
pub fn each(items: &Value, field: &str) -> Value {
    let items = items.as_array().unwrap_or_else(|| panic!("{items}"));
    items.iter().map(|item| item[field].clone()).collect()
}
