//! Files on their way to and from HTTP and MCP tools.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::support::*;

#[tokio::test]
async fn a_name_becomes_what_the_schema_asks_for_and_nothing_else_changes() {
    let string = json!({"type": "string"});
    let mut tool = mcp_tool(
        "scan",
        true,
        json!({
            "source": {"type": "string", "format": "uri"},
            "pages": {"type": "array", "items": {"$ref": "#/$defs/Page"}},
            "image_urls": {"anyOf": [{"type": "array", "items": string}, {"type": "null"}]},
            "notes": string, "title": string, "output_url": string, "file_path": string, "url": string,
        }),
    );
    let scan = json!({"type": "string", "contentEncoding": "base64"});
    tool["inputSchema"]["$defs"] =
        json!({"Page": {"type": "object", "properties": {"scan": scan, "name": string}}});
    let host = mcp_host(vec![tool], |_| mcp_text("seen")).await;
    let (name, elsewhere) = ("Café.txt", "https://example.com/Café.txt");
    let arguments = json!({
        "source": "café.TXT", "pages": [{"scan": name, "name": name}, {"scan": "QUJD"}],
        "image_urls": [elsewhere, name], "notes": name, "title": name, "output_url": name,
        "file_path": name, "url": name,
    });
    let entry = json!({"url": host.url, "files": {"notes": "text"}, "per_tool": {"scan": {"files": {"url": "name"}}}});
    let setup = Setup::scripted([calls("s__scan", arguments.clone()), says("Done.")]).await;
    let server = setup.mcp(json!({"s": entry})).start().await;
    let bytes = b"un caf\xe9 tr\xe8s l\xe9ger";
    let message = json!({"message": "scan", "files": [file(name, bytes)]});
    server.client().await.turn(message).await;

    let got = host.received().pop().unwrap().json["params"]["arguments"].take();
    let mut expected = arguments;
    for link in ["/source", "/image_urls/1"] {
        assert_eq!(bytes_at(got.pointer(link).unwrap()).await, bytes);
        *expected.pointer_mut(link).unwrap() = got.pointer(link).unwrap().clone();
    }
    expected["pages"][0]["scan"] = BASE64_STANDARD.encode(bytes).into();
    expected["notes"] = "un café très léger".into();
    assert_eq!(got, expected);

    let request = server.model().request(0).await.json;
    let offered = &tools_offered(&request).pop().unwrap()["parameters"]["properties"];
    let invitation = "(For a workspace file, give just its name; the tool gets a link to it.)";
    assert_eq!(
        offered["source"],
        json!({"type": "string", "description": invitation})
    );
    assert_eq!(offered["title"], string);
}

#[tokio::test]
async fn an_http_tool_gets_bytes_within_the_limit_and_a_wrong_name_is_an_error() {
    let host = Host::start(async |_| "seen").await;
    let tool = host.tool("scan", true)
        + "parameters = { properties = { it = { type = 'string' }, pdf_base64 = { type = 'string' }, url = { type = 'string' } } }\nfiles = { it = 'data_url' }";
    let setup = Setup::scripted([
        calls("scan", json!({"it": "small.txt"})),
        calls("scan", json!({"it": "large.txt"})),
        calls("scan", json!({"pdf_base64": "smal.txt"})),
        calls("scan", json!({"it": "smal.txt"})),
        calls("scan", json!({"url": "smal.txt"})),
        calls("scan", json!({"url": "example.com"})),
        says("Done."),
    ]);
    let server = setup
        .await
        .toml(tool)
        .flags("--max-fetch 1KiB")
        .start()
        .await;
    let files = [file("small.txt", "hi"), file("large.txt", "x".repeat(1025))];
    let turn = server
        .client()
        .await
        .turn(json!({"message": "go", "files": files}))
        .await;
    let texts = turn.tool_texts();
    assert!(texts[1].contains("1 KiB of files"), "{texts:?}");
    for text in &texts[2..5] {
        assert!(text.contains("no file named \"smal.txt\""), "{texts:?}");
    }
    let sent: Vec<_> = host
        .received()
        .iter()
        .map(|r| r.json["arguments"].clone())
        .collect();
    assert_eq!(
        sent,
        [
            json!({"it": data_url("text/plain", "hi")}),
            json!({"url": "example.com"})
        ]
    );

    let mistyped = Setup::demo().toml(host.tool("scan", true) + "files = { ti = 'link' }");
    assert!(mistyped.refusal().await.contains("tools.scan.files.ti"));
}

#[tokio::test]
async fn what_an_mcp_tool_returns_can_be_seen_and_sent_and_a_bad_part_costs_only_a_note() {
    let private = Host::start(async |_| "not for tools").await;
    let elsewhere = format!("{}/secret.txt", private.url);
    let base64 = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let wave = b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0";
    let host = Host::start(move |request| {
        let own = format!("http://{}/out/a%20b.csv", request.headers["host"].to_str().unwrap());
        let content = json!([
            {"type": "text", "text": "Drawn."},
            {"type": "image", "mimeType": "image/jpeg", "data": base64(&png(4, 4))},
            {"type": "image", "mimeType": "image/png", "data": base64(&png(5, 5))},
            {"type": "image", "mimeType": "image/png", "data": base64(&png(6, 6)[..20])},
            {"type": "image", "mimeType": "image/png", "data": "%%%"},
            {"type": "audio", "mimeType": "audio/wav", "data": base64(wave)},
            {"type": "resource", "resource": {"uri": "file:///x/notes.md", "text": "# Notes"}},
            {"type": "resource", "resource": {"uri": "db://t/raw.bin", "blob": base64(&[0, 1])}},
            {"type": "resource_link", "name": "Table", "uri": own},
            {"type": "resource_link", "name": "secret.txt", "uri": elsewhere},
            {"type": "resource_link", "name": "Cargo.toml", "uri": concat!("file://", env!("CARGO_MANIFEST_PATH"))},
        ]);
        std::future::ready(match &*request.path {
            "/mcp" => mcp_reply(&request, &[mcp_tool("draw", true, json!({}))], |_| json!({"content": content})),
            _ => axum::response::Response::new("a,b\n".into()),
        })
    })
    .await;
    let wanted = [
        ("draw.png", png(4, 4)),
        ("draw-2.png", png(5, 5)),
        ("draw.wav", wave.to_vec()),
        ("notes.md", b"# Notes".to_vec()),
        ("raw.bin", vec![0, 1]),
        ("a b.csv", b"a,b\n".to_vec()),
    ];
    let names: Vec<_> = wanted.iter().map(|(name, _)| name).collect();
    let steps = [
        calls("s__draw", json!({})),
        calls("send_file", json!({"names": names})),
        says("Done."),
    ];
    let servers = json!({"s": {"url": format!("{}/mcp", host.url)}});
    let server = Setup::scripted(steps).await.mcp(servers).start().await;
    let turn = server.client().await.ask("draw").await;
    assert_eq!(turn.delivered().await, wanted);
    let request = server.model().request(1).await.json;
    let result = messages(&request)
        .into_iter()
        .find(|m| m["role"] == "tool")
        .unwrap();
    let said = result["content"].as_str().unwrap();
    assert!(said.starts_with("Drawn.\n# Notes\n"), "{said}");
    assert_eq!(said.matches("was skipped").count(), 3, "{said}");
    assert_eq!(said.matches("cannot be shown").count(), 1, "{said}");
    assert_eq!(
        images_shown(&request),
        [4, 5].map(|side| data_url("image/png", png(side, side)))
    );
    assert!(private.received().is_empty());
}

#[tokio::test]
async fn an_http_tool_returns_files_as_its_body_or_in_a_list() {
    let host = Host::start(async |request| match &*request.path {
        "/chart" => png(4, 4),
        "/out" => b"a,b\n".to_vec(),
        _ => {
            let url = format!("http://{}/out", request.headers["host"].to_str().unwrap());
            let files = json!([{"name": "out.csv", "url": url}, 7, file("note.txt", "hi")]);
            json!({"result": "Exported.", "files": files})
                .to_string()
                .into()
        }
    })
    .await;
    let names = json!({"names": ["chart.png", "chart-2.png", "out.csv", "note.txt"]});
    let both = [
        ("chart", json!({})),
        ("chart", json!({})),
        ("export", json!({})),
    ];
    let setup = Setup::scripted([
        calls_all("", &both),
        calls("send_file", names),
        says("Done."),
    ]);
    let tools = host.tool("chart", true) + &host.tool("export", true);
    let server = setup.await.toml(tools).start().await;
    let turn = server.client().await.ask("go").await;
    let bytes: Vec<_> = turn
        .delivered()
        .await
        .into_iter()
        .map(|file| file.1)
        .collect();
    assert_eq!(
        bytes,
        [png(4, 4), png(4, 4), b"a,b\n".to_vec(), b"hi".to_vec()]
    );
    assert_eq!(images_shown(&server.model().request(1).await.json).len(), 2);
}

#[tokio::test]
async fn a_link_to_a_file_that_was_written_over_attaches_the_old_bytes() {
    let server = obedient().await.start().await;
    let mut client = server.client().await;
    let write = |text| json!({"name": "a.txt", "content": text});
    call(&mut client, "write_file", write("first draft")).await;
    let sent = client
        .ask(&json!(["send_file", {"names": ["a.txt"]}]).to_string())
        .await;
    call(&mut client, "write_file", write("second draft")).await;
    let files = json!([{"name": "old.txt", "url": sent.result()["directive"]["files"][0]["url"]}]);
    client
        .turn(json!({"message": "This one.", "files": files}))
        .await
        .result();
    assert_holds(
        call(&mut client, "read_file", json!({"name": "old.txt"})).await,
        "first draft",
    );
    assert_holds(
        call(&mut client, "read_file", json!({"name": "a.txt"})).await,
        "second draft",
    );
}
