//! The chat page's files and the Markdown route. `tests/browser` drives the page itself.

use reqwest::{Response, StatusCode};

use crate::support::*;

async fn get(server: &TestServer, path: &str) -> Response {
    let url = format!("{}{path}", server.url);
    http().get(url).send().await.unwrap()
}

fn markdown(server: &TestServer) -> reqwest::RequestBuilder {
    http().post(format!("{}/v1/markdown", server.url))
}

async fn html(server: &TestServer, text: impl ToString) -> String {
    let response = markdown(server).body(text.to_string()).send().await;
    let response = response.unwrap().error_for_status().unwrap();
    response.text().await.unwrap()
}

#[tokio::test]
async fn the_page_has_a_strict_policy_that_admits_images_from_the_public_url() {
    let setup = Setup::demo().flags("--public-url https://chat.example.com/assistant");
    let page = get(&setup.start().await, "/").await;
    let headers = page.headers();
    assert_eq!(headers["content-type"], "text/html; charset=utf-8");
    assert_eq!(headers["x-content-type-options"], "nosniff");
    assert_eq!(headers["referrer-policy"], "no-referrer");
    assert_eq!(
        headers["content-security-policy"],
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src 'self' blob: data: https://chat.example.com; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types markdown"
    );
}

#[tokio::test]
async fn every_file_of_the_page_is_served_and_revalidated() {
    let server = Setup::demo().start().await;
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/web/chat");
    for file in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let response = get(&server, &format!("/chat/{}", file.file_name().display())).await;
        assert_eq!(response.status(), StatusCode::OK, "{file:?}");
        assert_eq!(response.headers()["cache-control"], "no-cache");
        let current = response.headers()["etag"].to_str().unwrap();
        for (tag, status) in [(current, 304), ("\"older\"", 200)] {
            let again = http().get(response.url().clone());
            let again = again.header("if-none-match", tag).send().await.unwrap();
            assert_eq!(again.status(), status);
        }
    }
}

#[tokio::test]
async fn without_the_page_an_allowed_origin_still_imports_the_module() {
    let setup = Setup::demo().flags("--no-page --allow-origin https://app.example.com");
    let server = setup.start().await;
    assert_eq!(get(&server, "/").await.status(), 404);
    assert_eq!(get(&server, "/chat/main.js").await.status(), 404);
    for (origin, allowed) in [
        ("https://app.example.com", true),
        ("https://other.example.com", false),
    ] {
        let module = http().get(format!("{}/client.js", server.url));
        let module = module.header("origin", origin).send().await.unwrap();
        let headers = module.headers();
        assert_eq!(headers["content-type"], "text/javascript; charset=utf-8");
        assert_eq!(headers.contains_key("access-control-allow-origin"), allowed);
    }
}

#[tokio::test]
async fn markdown_becomes_html_that_runs_and_loads_nothing() {
    let server = Setup::demo().start().await;
    let safe = r#"target="_blank" rel="noopener noreferrer""#;
    for (text, expected) in [
        ("**a** ~~b~~", "<p><strong>a</strong> <del>b</del></p>\n"),
        (
            "a <img src=x onerror=f()>",
            "<p>a &lt;img src=x onerror=f()&gt;</p>\n",
        ),
        (
            "<script>f()</script>",
            "<pre><code>&lt;script&gt;f()&lt;/script&gt;</code></pre>\n",
        ),
        (
            "![](https://example.com/a.png)",
            "<p><a SAFE href=\"https://example.com/a.png\">https://example.com/a.png</a></p>\n",
        ),
        (
            "[![logo](https://example.com/a.png)](https://example.com/)",
            "<p><a SAFE href=\"https://example.com/\">logo</a></p>\n",
        ),
        (
            "[a](javascript:f()) [b](/ws) [c](data:text/html,x)",
            "<p>a b c</p>\n",
        ),
        (
            "```sql\n<td style=\"text-align: \n```",
            "<pre><code data-language=\"sql\">&lt;td style=\"text-align: \n</code></pre>\n",
        ),
        (
            "| n |\n|--:|\n| 1 |",
            "<table><thead><tr><th align=\"right\">n</th></tr></thead><tbody>\n\
             <tr><td align=\"right\">1</td></tr>\n</tbody></table>\n",
        ),
        (
            "- [x] a",
            "<ul>\n<li><input disabled=\"\" type=\"checkbox\" checked=\"\"/>\na</li>\n</ul>\n",
        ),
    ] {
        assert_eq!(html(&server, text).await, expected.replace("SAFE", safe));
    }
}

#[tokio::test]
async fn a_batch_says_which_blocks_are_settled() {
    let server = Setup::demo().start().await;
    let batch = json!({"texts": ["😀\n\n```\nlet", "1. a\n\n2"]});
    let response = markdown(&server).json(&batch).send().await.unwrap();
    assert_eq!(
        response.json::<Value>().await.unwrap(),
        json!({"rendered": [
            {"settled": "<p>😀</p>\n", "settledLength": 4, "inCode": true,
                "open": "<pre><code>let</code></pre>\n"},
            {"settled": "", "settledLength": 0, "inCode": false,
                "open": "<ol>\n<li>a</li>\n</ol>\n<p>2</p>\n"},
        ]})
    );
}

#[tokio::test]
async fn markdown_that_would_swell_stays_small() {
    let server = Setup::demo().start().await;
    let deep = html(&server, format!("{} deep", ">".repeat(50_000))).await;
    assert_eq!(deep.matches("<blockquote>").count(), 32);
    assert!(deep.contains("deep"));
    let rows = ["|a".repeat(500), "|-".repeat(500), "|b\n".repeat(500)].join("\n");
    assert!(html(&server, &rows).await.len() < 3 * rows.len());
}

#[tokio::test]
async fn markdown_is_limited_and_behind_the_door() {
    let open = Setup::demo().flags("--allow-anonymous").start().await;
    assert_eq!(html(&open, "hi").await, "<p>hi</p>\n");
    let secret = "a secret of at least thirty-two bytes";
    let closed = Setup::demo().env("TURNWIRE_JWT_SECRET", secret);
    for (request, status) in [
        (markdown(&open).body("a".repeat((1 << 20) + 1)), 413),
        (markdown(&open).json(&json!({"texts": vec![""; 101]})), 413),
        (markdown(&open).json(&json!({"text": "hi"})), 400),
        (markdown(&open).header("origin", "https://example.com"), 403),
    ] {
        assert_eq!(request.send().await.unwrap().status(), status);
    }
    let closed = closed.start().await;
    assert_eq!(markdown(&closed).send().await.unwrap().status(), 401);
}
