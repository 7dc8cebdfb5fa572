//! An MCP server on stdio or HTTP. Its one tool answers at once, or with as many `rows` as it is asked for.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::Result;
use crate::model::{TOOL_NAME, TOOL_RESULT};

const ROW: &str = r#"{"id":48213,"day":"2026-03-14","region":"North","quantity":7,"price":12.5}"#;

/// What `--mcp-config` needs to have turnwire start this server, under a command such as `taskset`.
pub fn on_stdio(wrapper: &[&str]) -> Result<Value> {
    let mut arguments = Vec::from_iter(wrapper[1..].iter().map(|argument| json!(argument)));
    arguments.extend([json!(std::env::current_exe()?), json!("--serve-mcp")]);
    Ok(json!({"command": wrapper[0], "args": arguments}))
}

/// Serves from threads of this process, which begin with `prepare`. Gives what `--mcp-config` needs.
pub fn on_http(prepare: fn()) -> Result<Value> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}/mcp", listener.local_addr()?);
    std::thread::spawn(move || {
        prepare();
        for stream in listener.incoming().flatten() {
            std::thread::spawn(move || serve_request(&stream));
        }
    });
    Ok(json!({"url": url}))
}

pub fn serve_stdio() -> Result {
    let mut output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    for line in io::stdin().lock().lines() {
        answer(&serde_json::from_str(&line?)?, &mut output)?;
    }
    Ok(())
}

fn serve_request(stream: &TcpStream) -> Result {
    let (mut input, mut head) = (BufReader::new(stream), String::new());
    while input.read_line(&mut head)? > "\r\n".len() {}
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let request = serde_json::from_reader(input.take(length.unwrap_or("0").parse()?));
    let request: Value = request.unwrap_or_default();
    let status = match (request.is_null(), request.get("id")) {
        (true, _) => 405,
        (false, None) => 202,
        (false, Some(_)) => 200,
    };
    let mut output = BufWriter::with_capacity(64 << 10, stream);
    let headers = "content-type: application/json\r\nconnection: close";
    write!(output, "HTTP/1.1 {status} \r\n{headers}\r\n\r\n")?;
    Ok(answer(&request, &mut output)?)
}

fn answer(request: &Value, output: &mut impl Write) -> io::Result<()> {
    let Some(id) = request.get("id") else {
        return Ok(());
    };
    if let Some(rows) = request["params"]["arguments"]["rows"].as_u64() {
        return write_rows(output, id, rows);
    }
    let answer = match result(request) {
        Some(result) => json!({"jsonrpc": "2.0", "id": id, "result": result}),
        None => {
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "Method not found"}})
        }
    };
    writeln!(output, "{answer}")?;
    output.flush()
}

/// The rows come twice, as text and as data, which is what the specification asks of servers.
fn write_rows(output: &mut impl Write, id: &Value, rows: u64) -> io::Result<()> {
    let start = format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"type":"text","#);
    let copies = [
        (start + r#""text":"{\"rows\":["#, ROW.replace('"', "\\\"")),
        (r#"]}"}],"structuredContent":{"rows":["#.into(), ROW.into()),
    ];
    for (opening, row) in copies {
        write!(output, "{opening}{row}")?;
        (1..rows).try_for_each(|_| write!(output, ",{row}"))?;
    }
    writeln!(output, "]}}}}}}")?;
    output.flush()
}

fn result(request: &Value) -> Option<Value> {
    Some(match request["method"].as_str()? {
        "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "orders", "version": "1"}}),
        "tools/list" => {
            json!({"tools": [{"name": TOOL_NAME, "description": "Find an order by its id.",
            "inputSchema": {"type": "object", "properties": {"id": {"type": "string"},
                "file": {"type": "string", "contentEncoding": "base64"}}},
            "annotations": {"readOnlyHint": true}}]})
        }
        "tools/call" => json!({"content": [{"type": "text", "text": TOOL_RESULT}]}),
        "ping" => json!({}),
        _ => return None,
    })
}
