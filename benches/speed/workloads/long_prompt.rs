//! A step late in a conversation, as a hosted model gets it: over TLS and HTTP/2, which nginx adds
//! to the scripted model. turnwire has the history stored, and TensorZero's client sends it each time.

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::process::{Child, Command};

use super::gateway::{AUTHORITY, Target};
use super::{Bench, Figures};
use crate::Result;
use crate::figure::Figure;
use crate::figure::Goal::TimesLowerThanPeer;
use crate::model::Script;
use crate::server::Program;

const TOOLS: usize = 40;
const TOKENS_PER_EARLIER_TURN: usize = 1000;
const STEPS: u32 = 200;

pub async fn over_tls(bench: &Bench<'_>) -> Figures {
    let (folder, turns) = (bench.folder()?, bench.scaled(100));
    let (_nginx, model_url) = start_nginx(bench, folder.path()).await?;
    std::fs::write(folder.path().join("turnwire.toml"), config(bench)?)?;
    let target = Target::start(bench, folder, &model_url).await?;
    let (earlier, script) = (Script::burst(TOKENS_PER_EARLIER_TURN), Script::burst(20));
    let body = match bench.program {
        Program::Turnwire => {
            let mut id = Value::Null;
            for _ in 0..turns {
                let body = json!({"message": earlier.message(), "conversationId": id});
                let reply = target.http.post(&target.url).json(&body).send().await?;
                id = reply.error_for_status()?.json::<Value>().await?["conversationId"].take();
            }
            json!({"message": script.message(), "conversationId": id})
        }
        Program::Peer => {
            let said = |role, content: &str| json!({"role": role, "content": content});
            let turn = [
                said("user", &earlier.message()),
                said("assistant", earlier.text()),
            ];
            let history = turn.into_iter().cycle().take(2 * turns);
            let messages = history.chain([said("user", &script.message())]);
            let mut body = Target::completion(messages.collect());
            let tools = (0..TOOLS).map(|n| json!({"type": "function", "function": tool(n)}));
            body["tools"] = tools.collect();
            body
        }
    };
    let body = Bytes::from(body.to_string());
    target.turn(body.clone(), &script).await?;
    if script.log().last_request_bytes < turns * earlier.text().len() {
        return Err("the model was not sent the whole history".into());
    }
    target.process.settle().await;
    let cpu = target.process.cpu_meter();
    for _ in 0..STEPS {
        target.turn(body.clone(), &script).await?;
    }
    let tokens = turns * TOKENS_PER_EARLIER_TURN;
    let name = format!(
        "CPU per step against TensorZero: {tokens} tokens of history and {TOOLS} tools, over TLS and HTTP/2"
    );
    Ok(vec![
        Figure::time(name, cpu.used() / STEPS).goal(TimesLowerThanPeer(5.0)),
    ])
}

fn tool(number: usize) -> Value {
    let field = |about| json!({"type": "string", "description": about});
    json!({
        "name": format!("find_order_{number}"),
        "description": "Finds a customer's orders, newest first, with their status and their totals.",
        "parameters": {"type": "object", "required": ["customer"], "properties": {
            "customer": field("The customer's number or e-mail address."),
            "since": field("The first day to look at, as YYYY-MM-DD."),
            "status": {"enum": ["open", "paid", "shipped", "returned"]},
        }},
    })
}

/// The history's limit is raised, so that no summary replaces it.
fn config(bench: &Bench<'_>) -> Result<String> {
    let tools = (0..TOOLS).map(tool).map(|tool| {
        let table = json!({"url": bench.model.tool_url(), "description": tool["description"],
            "parameters": tool["parameters"]});
        (tool["name"].as_str().unwrap_or_default().to_owned(), table)
    });
    let agents = json!({"default": {"max_history_tokens": 10_000_000}});
    Ok(toml::to_string(
        &json!({"agents": agents, "tools": Value::from_iter(tools)}),
    )?)
}

/// Gives the URL at which it serves the model.
async fn start_nginx(bench: &Bench<'_>, folder: &Path) -> Result<(Child, String)> {
    let signed = format!(
        "-subj /CN=model -keyout model.key -out model.crt -CA {AUTHORITY} -CAkey ca.key \
         -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
    );
    for arguments in [
        format!("-subj /CN=ca -keyout ca.key -out {AUTHORITY}"),
        signed,
    ] {
        let mut openssl = Command::new("openssl");
        openssl.args("req -x509 -newkey rsa:2048 -nodes".split(' '));
        let made = openssl
            .args(arguments.split_whitespace())
            .current_dir(folder)
            .output()
            .await?;
        if !made.status.success() {
            return Err(String::from_utf8_lossy(&made.stderr).into());
        }
    }
    let (address, model) = (
        TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?,
        bench.model.address,
    );
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}}
         http {{ access_log off; client_max_body_size 0; client_body_buffer_size 16m; server {{
             listen {address} ssl http2; ssl_certificate model.crt; ssl_certificate_key model.key;
             location / {{ proxy_pass http://{model}; proxy_http_version 1.1; proxy_buffering off; }}
         }} }}"
    );
    std::fs::write(folder.join("nginx.conf"), config)?;
    let mut nginx = Command::new("nginx");
    nginx
        .args(["-c", "nginx.conf", "-e", "stderr", "-p"])
        .arg(folder);
    let mut nginx = nginx.stdin(Stdio::null()).kill_on_drop(true).spawn()?;
    while TcpStream::connect(address).await.is_err() {
        if let Some(status) = nginx.try_wait()? {
            return Err(format!("nginx ended: {status}").into());
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok((nginx, format!("https://{address}/v1")))
}
