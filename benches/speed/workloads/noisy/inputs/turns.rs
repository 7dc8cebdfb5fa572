//! Inputs that make turns and conversations long or many.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::super::noisy_user::NoisyUser;
use crate::Result;
use crate::client::Client;
use crate::model::{Plan, Script};

/// Long first messages, searches that almost match them, and a deletion meanwhile.
pub async fn conversation_search(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        question: Some("-".repeat(199_980)),
        tokens: 5,
        ..Plan::default()
    });
    let mut client = user.client().await?;
    for _ in 0..58 {
        client.start_conversation().await?;
        client.turn(&script).await?;
    }
    let search = json!({"action": "list_conversations", "query": "-".repeat(250) + "x"});
    let searches = user.on_clients(4, async |mut client| client.request(search.clone()).await);
    tokio::try_join!(searches, client.delete_conversation()).map(drop)
}

pub async fn parked_approvals(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        calls: vec![("refund", json!({}))],
        tokens: 25,
        gap: Some(Duration::from_millis(20)),
        ..Plan::default()
    });
    let mut parked = Vec::new();
    for _ in 0..55 {
        let mut client = user.client().await?;
        client.send(&script, &[]).await?;
        client.until("write_confirmation_required").await?;
        parked.push(client);
    }
    let approve = async |client: &mut Client| {
        let session = &client.session;
        let approval =
            json!({"action": "confirm_tool_action", "sessionId": session, "approved": true});
        client.post(approval).await?;
        client.until("eventual_response").await
    };
    try_join_all(parked.iter_mut().map(approve)).await.map(drop)
}

pub async fn empty_sessions(user: &NoisyUser<'_>) -> Result {
    let create = async |mut client: Client| {
        for _ in 1..60 {
            client.start_conversation().await?;
        }
        Ok(())
    };
    user.on_clients(10, create).await.map(drop)
}

/// Each deletion races an upload, which either wins or finds no session.
pub async fn deletions(user: &NoisyUser<'_>) -> Result {
    let (mut client, script) = (user.client().await?, Script::burst(200));
    for _ in 0..18 {
        client.start_conversation().await?;
        client.turn(&script).await?;
        let session = client.session.clone();
        let upload = user.upload(&session, "a.txt", "a".repeat(50_000));
        let (upload, ()) = tokio::try_join!(upload, client.delete_conversation())?;
        if upload.status() != 404 {
            upload.error_for_status()?;
        }
    }
    Ok(())
}

pub async fn many_steps(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        calls: vec![("look", json!({})); 300],
        tokens: 5,
        ..Plan::default()
    });
    user.client().await?.turn(&script).await.map(drop)
}

pub async fn alternating_chunks(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        tokens: 20_000,
        reasons_between_tokens: true,
        ..Plan::default()
    });
    user.client().await?.turn(&script).await.map(drop)
}

/// Turns whose schemas have as many large patterns as they may.
pub async fn output_schemas(user: &NoisyUser<'_>) -> Result {
    let script = Script::burst(5);
    let pattern = |n| json!({"pattern": format!(r"\p{{L}}{{{n}}}")});
    let schema = json!({"anyOf": Vec::from_iter((60..76).map(pattern))});
    let body = json!({"message": script.message(), "outputSchema": schema});
    let send = async |_| {
        user.post("/v1/turns")
            .json(&body)
            .send()
            .await?
            .error_for_status()
    };
    try_join_all((0..4).map(send)).await?;
    Ok(())
}

/// The largest context, tools whose references multiply, and the largest results.
pub async fn client_tools(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        calls: vec![("t0", json!({})); 4],
        tokens: 5,
        ..Plan::default()
    });
    let twice = |n: usize| json!({"anyOf": vec![json!({"$ref": format!("#/$defs/{}", n + 1)}); 2]});
    let levels = Value::from_iter((0..15).map(|n| (n.to_string(), twice(n))));
    let parameters = json!({"properties": {"a": twice(0)}, "$defs": levels});
    let tools =
        Vec::from_iter((0..32).map(|n| json!({"name": format!("t{n}"), "parameters": parameters})));
    let context = json!({"page": "a".repeat(16_000)});
    let mut request = user
        .post("/v1/turns")
        .json(&json!({"message": script.message(), "context": context, "tools": tools}));
    for _ in 0..script.plan.calls.len() {
        let turn: Value = request.send().await?.error_for_status()?.json().await?;
        let (Some(id), Some(call)) = (turn["turnId"].as_str(), turn["question"].get("callId"))
        else {
            return Err(format!("no client tool was called: {turn}").into());
        };
        let answer = json!({"callId": call, "result": "a ".repeat(125_000)});
        request = user.post(&format!("/v1/turns/{id}/answer")).json(&answer);
    }
    Ok(())
}

/// Tools with twelve thousand properties, each of which needs another name for the model.
pub async fn wide_client_tools(user: &NoisyUser<'_>) -> Result {
    let properties = ('一'..).take(12_000).map(|name| (name, json!({})));
    let parameters = json!({"properties": Value::from_iter(properties)});
    let tools = json!([{"name": "wide", "parameters": parameters}]);
    let (script, tools) = (Script::burst(5), format!(r#","tools":{tools}"#));
    let send = async |mut client: Client| client.turn_with(&script, &[&tools]).await;
    user.on_clients(10, send).await.map(drop)
}

/// The longest messages, each answered again until that is refused.
pub async fn regenerations(user: &NoisyUser<'_>) -> Result {
    let script = Script::new(Plan {
        question: Some("😀".repeat(199_980)),
        tokens: 5,
        ..Plan::default()
    });
    let repeat = async |_| {
        let mut body = json!({"message": script.message()});
        loop {
            let turn: Value = user
                .post("/v1/turns")
                .json(&body)
                .send()
                .await?
                .json()
                .await?;
            match (&turn["status"], &turn["error"]["code"]) {
                (status, _) if status == "completed" => {}
                (_, code) if code == "VALIDATION_ERROR" => return Result::Ok(()),
                _ => return Err(format!("a turn was not answered again: {turn}").into()),
            }
            body = json!({"conversationId": turn["conversationId"], "replaces": turn["turnId"]});
        }
    };
    try_join_all((0..2).map(repeat)).await.map(drop)
}
