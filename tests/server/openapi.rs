//! An API's operations as tools, against a host that records what it is sent.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};

use crate::support::*;

const SPEC: &str = include_str!("specs/shop.yaml");

/// Answers with the request's method and target, but for a few paths.
async fn shop() -> Host {
    let answer = async |request: Received| match request.path.as_str() {
        "/v1/spec.yaml" => SPEC.into_response(),
        "/v1/items/csv" => {
            let name = "attachment; filename*=utf-8''Gr%C3%BC%C3%9Fe.csv";
            ([("content-disposition", name)], "a,b\n1,2\n").into_response()
        }
        "/v1/items/moved" => Redirect::temporary("/v1/items/csv").into_response(),
        "/v1/items/slow" => StatusCode::GATEWAY_TIMEOUT.into_response(),
        "/v1/items/gone" => StatusCode::NO_CONTENT.into_response(),
        "/v1/items/picture" => png(4, 4).into_response(),
        _ => request.line.into_response(),
    };
    Host::start(answer).await
}

fn table(host: &Host, rest: &str) -> String {
    let url = &host.url;
    format!("[openapi.shop]\nspec = 'shop.yaml'\nurl = '{url}/v1'\n{rest}")
}

async fn start(host: &Host, rest: &str) -> TestServer {
    let setup = obedient().await.file("shop.yaml", SPEC);
    setup.toml(table(host, rest)).start().await
}

const UNASKED: &str = "operations = ['*']\napproval = false";

#[tokio::test]
async fn a_spec_at_a_url_gives_tools_and_names_what_cannot_be_used() {
    let host = shop().await;
    let spec = format!("[openapi.shop]\nspec = '{}/v1/spec.yaml'", host.url);
    let setup = obedient().await.toml(format!("{spec}\noperations = ['*']"));
    let server = setup.start().await;
    let found = call(
        &mut server.client().await,
        "shop__get_item",
        json!({"id": "7"}),
    )
    .await;
    assert_eq!(found, "GET /v1/items/7");

    let request = server.model().request(0).await.json;
    let tools = tools_offered(&request);
    let names = tools.iter().map(|tool| tool["name"].as_str().unwrap());
    assert_eq!(
        names
            .filter_map(|name| name.strip_prefix("shop__"))
            .collect::<Vec<_>>(),
        [
            "list_items",
            "add_item",
            "get_item",
            "head_items_id",
            "replace_item",
            "delete_items_id",
            "sign_up",
            "attach",
            "set_photo"
        ]
    );
    let add = tools.iter().find(|tool| tool["name"] == "shop__add_item");
    assert_eq!(
        add.unwrap()["parameters"],
        json!({
            "type": "object",
            "properties": {
                "name": {"type": "string"},
                "parts": {"type": "array", "items": {}},
                "cents": {"type": "integer", "minimum": 0},
                "note": {"type": ["string", "null"], "enum": ["no", "new", null]},
            },
            "required": ["name", "cents"],
            "additionalProperties": false,
        })
    );
    let log = server.setup.log();
    for (operation, cause) in [
        ("import_xml", "application/xml"),
        ("from_elsewhere", "another file"),
        ("by_cookie", "cookie"),
        ("malformed", "malformed"),
    ] {
        let line = log.lines().find(|line| line.contains(operation));
        assert_holds(line.expect(operation), cause);
    }
}

#[tokio::test]
async fn arguments_stay_data_in_paths_queries_and_headers() {
    let host = shop().await;
    let server = start(&host, &format!("{UNASKED}\nheaders = {{ X-Key = 'k1' }}")).await;
    let client = &mut server.client().await;
    let odd = json!({"id": "a b?c#d%2e{id}"});
    assert_eq!(
        call(client, "shop__get_item", odd).await,
        "GET /v1/items/a%20b%3Fc%23d%252e%7Bid%7D"
    );
    let query = json!({"q": "x&admin=1", "tag": ["a", "b"], "filter": {"min": 2}, "X-Lang": "de"});
    assert_eq!(
        call(client, "shop__list_items", query).await,
        "GET /v1/items?q=x%26admin%3D1&tag=a&tag=b&filter%5Bmin%5D=2"
    );
    let headers = host.request(1).await.headers;
    assert_eq!([&headers["x-lang"], &headers["x-key"]], ["de", "k1"]);
    assert!(!headers.contains_key("authorization"));

    for (tool, arguments, problem) in [
        ("get_item", json!({"id": ".."}), "must not be empty"),
        ("get_item", json!({"id": ""}), "must not be empty"),
        ("get_item", json!({"id": "7/photo"}), "slash"),
        (
            "list_items",
            json!({"X-Lang": "de\r\nX-Key: 2"}),
            "one line",
        ),
        ("list_items", json!({"X-Key": "mine"}), "X-Key"),
        (
            "list_items",
            json!({"Authorization": "mine"}),
            "Authorization",
        ),
        ("add_item", json!({"name": "n", "cents": -1}), "`cents`"),
    ] {
        let refusal = call(client, &format!("shop__{tool}"), arguments).await;
        assert!(refusal.starts_with("Bad arguments"), "{refusal}");
        assert_holds(refusal, problem);
    }
    assert_eq!(host.received().len(), 2);
}

#[tokio::test]
async fn slashes_in_a_path_can_be_allowed_but_dot_segments_cannot() {
    let host = shop().await;
    let server = start(&host, &format!("{UNASKED}\npath_slashes = true")).await;
    let client = &mut server.client().await;
    let found = call(client, "shop__get_item", json!({"id": "a/b"})).await;
    assert_eq!(found, "GET /v1/items/a%2Fb");
    let refused = call(client, "shop__get_item", json!({"id": "a/../b"})).await;
    assert_holds(refused, "Bad arguments");
}

#[tokio::test]
async fn bodies_are_json_forms_multipart_or_a_file() {
    let host = shop().await;
    let server = start(&host, UNASKED).await;
    let client = &mut server.client().await;
    let item = json!({"name": "n", "cents": 1, "note": null, "parts": [{"name": "m", "cents": 2}]});
    call(client, "shop__add_item", item.clone()).await;
    assert_eq!(host.request(0).await.json, item);

    let both = json!({"id": "7", "body": {"id": "8"}});
    assert_eq!(
        call(client, "shop__replace_item", both).await,
        "PUT /v1/items/7"
    );
    assert_eq!(host.request(1).await.json, json!({"id": "8"}));

    let form = json!({"email": "a+b@c.de", "meta": {"k": "v w"}});
    call(client, "shop__sign_up", form).await;
    let sent = host.request(2).await;
    assert_eq!(
        sent.headers["content-type"],
        "application/x-www-form-urlencoded"
    );
    assert_eq!(sent.bytes, "email=a%2Bb%40c.de&meta%5Bk%5D=v%20w");

    server.upload(client, "a.txt", "first").await;
    server.upload(client, "dot.png", png(4, 4)).await;
    let files = json!({"scans": ["a.txt", "dot.png"], "label": "x y"});
    call(client, "shop__attach", files).await;
    let sent = host.request(3).await;
    assert_eq!(sent.headers["content-length"], sent.bytes.len().to_string());
    let text = String::from_utf8_lossy(&sent.bytes);
    assert_holds(
        &text,
        "name=\"scans\"; filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\nfirst\r\n",
    );
    assert_holds(&text, "filename=\"dot.png\"\r\nContent-Type: image/png");
    assert_holds(&text, "name=\"label\"\r\n\r\nx y\r\n");

    call(
        client,
        "shop__set_photo",
        json!({"id": "7", "file": "dot.png"}),
    )
    .await;
    let sent = host.request(4).await;
    assert_eq!(sent.headers["content-type"], "image/png");
    assert_eq!(sent.bytes, png(4, 4));

    let missing = call(client, "shop__attach", json!({"scans": ["b.txt"]})).await;
    assert_holds(missing, "b.txt");
    assert_eq!(host.received().len(), 5);
}

#[tokio::test]
async fn files_in_replies_join_the_workspace() {
    let host = shop().await;
    let server = start(&host, UNASKED).await;
    let client = &mut server.client().await;
    let text = call(client, "shop__get_item", json!({"id": "moved"})).await;
    assert!(text.starts_with("a,b\n1,2\n"), "{text}");
    call(client, "shop__get_item", json!({"id": "picture"})).await;
    let send = json!(["send_file", {"names": ["Grüße.csv", "shop__get_item.png"]}]);
    assert_eq!(
        client.ask(&send.to_string()).await.delivered().await,
        [
            ("Grüße.csv", b"a,b\n1,2\n".to_vec()),
            ("shop__get_item.png", png(4, 4))
        ]
    );
    let head = call(client, "shop__head_items_id", json!({"id": "picture"})).await;
    assert_holds(head, &format!("content-length: {}", png(4, 4).len()));
    let gone = call(client, "shop__delete_items_id", json!({"id": "gone"})).await;
    assert_eq!(gone, "The tool answered 204 No Content.");
}

#[tokio::test]
async fn a_write_is_asked_for_in_words_and_may_end_with_an_unknown_outcome() {
    let host = shop().await;
    let steps = [
        calls("shop__get_item", json!({"id": "slow"})),
        calls("shop__delete_items_id", json!({"id": "slow"})),
        calls_with_text(&[(
            "shop__add_item",
            r#"{"name":"a\nb","cents":25000000000000000001}"#,
        )]),
        says("Done."),
    ];
    let rules = "operations = ['*']\nper_tool.add_item.confirm = 'Add {name} at {cents}?'";
    let setup = Setup::scripted(steps).await.file("shop.yaml", SPEC);
    let server = setup.toml(table(&host, rules)).start().await;
    let mut client = server.client().await;
    let prompt = client.ask_until_paused("go").await;
    assert_eq!(
        prompt["data"]["data"]["actionDescription"],
        "Remove an item"
    );
    client
        .send("confirm_tool_action", json!({"approved": true}))
        .await;
    let prompt = client.next_prompt().await;
    assert_eq!(
        prompt["data"]["data"]["actionDescription"],
        "Add a b at 25000000000000000001?"
    );
    client
        .send("confirm_tool_action", json!({"approved": true}))
        .await;
    client.rest_of_turn().await.result();
    let texts = server.model().last_texts();
    assert_eq!(texts[2], "The tool answered 504 Gateway Timeout.");
    assert_holds(&texts[4], "Its outcome is unknown");
    assert_eq!(
        host.request(2).await.bytes,
        r#"{"name":"a\nb","cents":25000000000000000001}"#
    );
}

#[tokio::test]
async fn a_mistake_stops_the_start_and_names_its_setting() {
    let host = shop().await;
    let all = "operations = ['*']";
    let of = |spec: &str| format!("[openapi.shop]\nspec = '{spec}'\n{all}");
    for (toml, setting, hint) in [
        (table(&host, ""), "openapi.shop", "operations"),
        (
            table(&host, "operations = ['item_get']"),
            "openapi.shop.operations",
            "nearest are get_item",
        ),
        (
            table(&host, "operations = ['import_xml']"),
            "openapi.shop.operations",
            "application/xml",
        ),
        (
            table(&host, &format!("{all}\nper_tool.add = {{}}")),
            "openapi.shop.per_tool.add",
            "add_item",
        ),
        (
            table(
                &host,
                &format!("{all}\nper_tool.add_item.confirm = '{{price}}'"),
            ),
            "per_tool.add_item.confirm",
            "{price}",
        ),
        (
            table(&host, &format!("{all}\napproval = 'boss'")),
            "openapi.shop.approval",
            "\"backend\"",
        ),
        (
            table(&host, &format!("{all}\nauth = 'minted'")),
            "openapi.shop.auth",
            "TURNWIRE_TOOL_SECRET",
        ),
        (
            table(&host, &format!("{all}\nauth = 'forwarded'")),
            "openapi.shop.auth",
            "TURNWIRE_JWT_SECRET",
        ),
        (of("shop.yaml"), "openapi.shop.url", "is needed"),
        (of("none.json"), "openapi.shop.spec", "none.json"),
        (of("old.json"), "openapi.shop.spec", "Swagger 2.0"),
        (
            of(&format!("{}/v1/items/moved", host.url)),
            "openapi.shop.spec",
            "307",
        ),
    ] {
        let setup = Setup::demo().file("shop.yaml", SPEC);
        let setup = setup.file("old.json", "\u{feff}{\"swagger\": \"2.0\"}");
        let refusal = setup.toml(toml).refusal().await;
        assert_holds(&refusal, setting);
        assert_holds(&refusal, hint);
    }
}
