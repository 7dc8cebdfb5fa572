//! A tool gets exactly the arguments that the user saw, and only ones that fit its schema.

use crate::support::*;

const EXACT: &str =
    r#"{"wei":25000000000000000001,"rate":0.12345678901234567891,"of":[0.30000000000000004]}"#;

#[tokio::test]
async fn http_and_mcp_tools_get_the_digits_that_were_approved() {
    let http = Host::start(async |_| "paid").await;
    let mcp = mcp_host(vec![mcp_tool("pay", false, json!({}))], |_| {
        mcp_text("paid")
    })
    .await;
    let steps = ["pay", "bank__pay"].map(|tool| [calls_with_text(&[(tool, EXACT)]), says("Paid.")]);
    let setup = Setup::scripted(steps.into_iter().flatten()).await;
    let setup = setup
        .toml(http.tool("pay", false))
        .mcp(json!({"bank": {"url": mcp.url}}));
    let server = setup.start().await;
    let mut client = server.client().await;
    for host in [http, mcp] {
        let prompt = client.ask_until_paused("pay").await;
        assert_holds(prompt, &EXACT.replace('"', "\\\""));
        client
            .send("confirm_tool_action", json!({"approved": true}))
            .await;
        assert_eq!(client.rest_of_turn().await.tool_texts(), ["paid"]);
        let sent = host.received().pop().unwrap().bytes;
        assert_holds(
            String::from_utf8_lossy(&sent),
            &format!(r#""arguments":{EXACT}"#),
        );
    }
}

#[tokio::test]
async fn the_whole_schema_is_checked_before_anybody_is_asked() {
    let host = Host::start(async |_| "done").await;
    let schema = r##"
        [tools.order.parameters]
        type = 'object'
        additionalProperties = false
        properties.size.enum = ['S', 'L']
        properties.lines = {type = 'array', items.'$ref' = '#/$defs/line'}
        properties.mail = {type = 'string', pattern = '^(?!\.).+@'}
        '$defs'.line = {required = ['count'], properties.count.minimum = 1}
    "##;
    let cases = [
        (r#"{"size":"M"}"#, "`size`: value must be one of 'S', 'L'"),
        (r#"{"lines":[{"count":0}]}"#, "`lines/0/count`: must be >=1"),
        (r#"{"lines":[{}]}"#, "`lines/0`: missing properties 'count'"),
        (r#"{"colour":1}"#, "'colour' not allowed"),
        (r#"{"size":"S","size":"L"}"#, "\"size\" is given twice"),
        (
            r#"{"lines":[{"count":1,"\u0063ount":9}]}"#,
            "\"count\" is given twice",
        ),
        (r#"{"$serde_json::private::RawValue":"{}"}"#, "is reserved"),
    ];
    let steps = [
        calls_with_text(&cases.map(|(arguments, _)| ("order", arguments))),
        says("Sorry."),
    ];
    let setup = Setup::scripted(steps)
        .await
        .toml(host.tool("order", false) + schema);
    let server = setup.start().await;
    let mut client = server.client().await;
    client.send("send_message", json!({"message": "go"})).await;
    let turn = client.until("write_confirmation_required").await;
    assert_eq!(turn.outcomes().len(), cases.len(), "{}", turn.last());
    for ((_, said), (_, named)) in turn.outcomes().into_iter().zip(cases) {
        assert_holds(said, named);
    }
    assert!(host.received().is_empty());
}

#[tokio::test]
async fn prices_half_emoji_and_schemas_that_do_not_compile_stop_no_call() {
    let host = Host::start(async |_| "done").await;
    let folder = tempfile::tempdir().unwrap();
    let refusing = folder.path().join("refusing.json");
    std::fs::write(&refusing, "false").unwrap();
    let refer = |name, target: String| {
        host.tool(name, true) + &format!("parameters.properties.a.'$ref' = '{target}'\n")
    };
    let config = [
        host.tool("price", true) + "parameters.properties.a.multipleOf = 0.01\n",
        host.tool("typo", true) + "parameters.properties.a.type = 'str'\n",
        refer("file", url::Url::from_file_path(refusing).unwrap().into()),
        refer("web", format!("{}/schema", host.url)),
    ];
    let all = ["price", "typo", "file", "web"].map(|tool| (tool, r#"{"a":19.99,"b":"hi \ud83d"}"#));
    let setup = Setup::scripted([calls_with_text(&all), says("Done.")]).await;
    let server = setup.toml(config.concat()).start().await;
    assert_eq!(
        server.client().await.ask("go").await.outcomes(),
        [(false, "done"); 4]
    );
    assert_eq!(host.received().len(), 4);
    for request in host.received() {
        assert_eq!(
            request.json["arguments"],
            json!({"a": 19.99, "b": "hi \u{fffd}"})
        );
    }
    let request = server.model().request(0).await.json;
    let typo = tools_offered(&request)
        .into_iter()
        .find(|tool| tool["name"] == "typo")
        .unwrap();
    assert_lacks(&typo["parameters"], "str\"");
    assert_holds(typo["description"].as_str().unwrap(), r#""type":"str""#);
}

#[tokio::test]
async fn optional_parameters_of_built_in_tools_are_not_required() {
    let setup = Setup::scripted([says("Hi.")]).await.file("docs/a.md", "a");
    let server = setup.flags("--knowledge-dir docs").start().await;
    server.client().await.ask("hi").await;
    let request = server.model().request(0).await.json;
    for (name, required) in [
        ("read_file", "name"),
        ("query_tables", "sql"),
        ("knowledge_search", "query"),
        ("submit_interaction", "kind"),
    ] {
        let tool = tools_offered(&request)
            .into_iter()
            .find(|tool| tool["name"] == name);
        assert_eq!(tool.unwrap()["parameters"]["required"], json!([required]));
    }
}

/// The tool is never called, so nothing goes to its address.
#[tokio::test]
async fn a_tool_on_another_host_is_never_given_links_to_loopback() {
    let tool = "[tools.scan]\ndescription = 'Scan.'\nurl = 'http://scanner.invalid/'\nread_only = true\nparameters.properties.url.type = 'string'";
    let container = Setup::demo()
        .flags("--model demo")
        .toml(tool)
        .env("TURNWIRE_LISTEN", "0.0.0.0:0");
    let container = container.env("TURNWIRE_JWT_SECRET", &"s".repeat(32));
    let container = container.env("TURNWIRE_TOOL_SECRET", &"t".repeat(32));
    assert_holds(container.refusal().await, "--public-url");

    let setup = Setup::scripted([calls("scan", json!({"url": "a.txt"})), says("No.")]).await;
    let server = setup.toml(tool).start().await;
    let turn = server
        .client()
        .await
        .turn(json!({"files": [file("a.txt", "a")]}))
        .await;
    assert_holds(
        turn.tool_texts()[0],
        "links to files, so the call did not run",
    );
    assert_holds(server.setup.log(), "--public-url");
}
