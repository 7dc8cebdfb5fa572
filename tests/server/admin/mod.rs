//! The admin API, and webhooks.

mod erasure;
mod lists;
mod prompts;
mod transcripts;
mod usage;
mod webhooks;

use crate::support::*;

/// Two agents, a tool that needs approval, and a model whose steps cost 0.02 dollars each. The
/// model fails, hangs or calls a tool when it is told to.
async fn shop(more_config: &str) -> Setup {
    let tool = Host::start(async |_| "refunded").await;
    let model = model(|request| {
        let last = messages(request).pop().unwrap();
        match last["content"].as_str() {
            Some("refund") => calls("refund", json!({"id": 7})),
            Some("query") => calls("query_tables", json!({"sql": "SELECT * FROM sales"})),
            Some("fail") => fails(404, "no such model"),
            Some("hang") => Step::Stream(Box::pin(futures_util::stream::pending())),
            _ => says("Done."),
        }
    });
    let config = format!(
        "[agents.default]\npublic = true\n[agents.sales]\n\
         [models.scripted]\nprices = {{ input = 1000, output = 2000 }}\n{}{more_config}",
        tool.tool("refund", false)
    );
    let setup = Setup::with_model(model.await).with_admin().toml(config);
    setup.flags("--allow-anonymous")
}

fn user(sub: &str, org: &str) -> String {
    hs256(json!({"sub": sub, "org": org}))
}

async fn say(api: &Api, message: &str) -> Value {
    api.turn(json!({"message": message})).await
}

/// `rating` is `null` to take one back.
async fn rate(server: &TestServer, token: &str, turn: &Value, rating: Value) {
    let mut client = server.connect_as(token).await.unwrap();
    let resume = json!({"conversationId": turn["conversationId"]});
    client.create_session(resume).await;
    let mut fields = json!({"turnId": turn["turnId"], "rating": rating});
    if !rating.is_null() {
        fields["comment"] = "Noted by me".into();
    }
    let reply = client.request("rate_turn", fields).await;
    assert_eq!(reply["status"], 200, "{reply}");
}

async fn delete(server: &TestServer, token: &str, turn: &Value) {
    let mut client = server.connect_as(token).await.unwrap();
    let id = json!({"conversationId": turn["conversationId"]});
    assert_eq!(
        client.request("delete_conversation", id).await["status"],
        200
    );
}
