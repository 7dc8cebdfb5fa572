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
         frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
    );
}

#[tokio::test]
async fn files_are_compressed_and_revalidated() {
    let server = Setup::demo().start().await;
    for path in ["/", "/client.js", "/widget.js"] {
        let ask = |name, value: &str| {
            let request = http().get(format!("{}{path}", server.url));
            request.header(name, value).send()
        };
        let plain = ask("accept-encoding", "br, gzip;q=0").await.unwrap();
        assert_eq!(plain.headers()["cache-control"], "no-cache");
        let current = plain.headers()["etag"].to_str().unwrap();
        for (tag, status) in [(current, 304), ("\"older\"", 200)] {
            assert_eq!(ask("if-none-match", tag).await.unwrap().status(), status);
        }
        let gzipped = ask("accept-encoding", "br, gzip").await.unwrap();
        assert_eq!(gzipped.headers()["content-encoding"], "gzip");
        let mut varies = gzipped.headers().get_all("vary").iter();
        assert!(varies.any(|names| names == "accept-encoding"));
        let gzipped = gzipped.bytes().await.unwrap();
        assert!(gzipped.len() < 60_000, "{path}: {}", gzipped.len());
        let unpacked = std::io::read_to_string(flate2::read::GzDecoder::new(&gzipped[..]));
        assert_eq!(unpacked.unwrap(), plain.text().await.unwrap());
    }
}

#[tokio::test]
async fn without_the_page_any_origin_loads_the_modules_and_learns_that_it_is_refused() {
    let server = Setup::demo().flags("--no-page").start().await;
    for path in ["/", "/page.js"] {
        assert_eq!(get(&server, path).await.status(), StatusCode::NOT_FOUND);
    }
    let module = |name| http().get(format!("{}/{name}", server.url));
    let script = "text/javascript; charset=utf-8";
    for (request, status, media_type) in [
        (module("client.js"), 200, script),
        (module("widget.js"), 200, script),
        (markdown(&server), 403, "application/json"),
    ] {
        let request = request.header("origin", "https://other.example.com");
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status);
        assert_eq!(response.headers()["content-type"], media_type);
        assert_eq!(response.headers()["access-control-allow-origin"], "*");
    }
}

#[tokio::test]
async fn formulas_become_mathml_and_prices_stay_text() {
    let server = Setup::demo().start().await;
    let (inline, block) = (
        "<math><msub><mi>x</mi><mn>1</mn></msub></math>",
        "<math display=\"block\"><mi>a</mi><mo>=</mo><mi>b</mi></math>",
    );
    for (text, expected) in [
        ("$x_1$, \\( x_1 \\)", format!("{inline}, {inline}")),
        ("$5 for *$x_1$*", format!("$5 for <em>{inline}</em>")),
        ("$$\na\n=\nb\n$$", block.to_owned()),
        ("So \\[a=b\\] \\[1\\]", format!("So {block} [1]")),
        ("`$x_1$` \\$x$", "<code>$x_1$</code> $x$".to_owned()),
        (
            "$\\operatorname{<img>}$",
            "<code>$\\operatorname{&lt;img&gt;}$</code>".to_owned(),
        ),
        ("$\\nope<$", "<code>$\\nope&lt;$</code>".to_owned()),
        (
            "$\\href{javascript:f()}{a}$",
            "<code>$\\href{javascript:f()}{a}$</code>".to_owned(),
        ),
    ] {
        assert_eq!(html(&server, text).await, format!("<p>{expected}</p>\n"));
    }
    for prices in [
        "$5 or $6",
        "$5-$6",
        "US$5/CA$ 7",
        "Net ($) and gross ($)",
        "$HOME/$USER",
        "$$ or $$$",
    ] {
        assert_eq!(html(&server, prices).await, format!("<p>{prices}</p>\n"));
    }
    let aligned = r"\[\begin{aligned} a &< \sum_{i=1}^n \boxed{\hat{x}} \\ &= \binom{n}{2} \text{ if } \left( \sin x \right) \end{aligned}\]";
    assert!(html(&server, aligned).await.contains("<mtable"));
    let table = html(&server, "|$5|6$|\n|-|-|").await;
    assert!(table.contains("<th>$5</th><th>6$</th>"), "{table}");
    for opening in ["{", "x^{", "\\sqrt", "\\frac1", "\\left("] {
        let deep = format!("$${}$$ end", opening.repeat(1990 / opening.len()));
        assert!(html(&server, deep).await.ends_with(" end</p>\n"));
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
            "[a](javascript:f()) [b](//host/) [c](data:text/html,x)",
            "<p>a b c</p>\n",
        ),
        (
            "[a](/invoices/7) [b](/\\host)",
            "<p><a SAFE href=\"/invoices/7\">a</a> <a SAFE href=\"/%5Chost\">b</a></p>\n",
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
    let cells = format!("$$\\begin{{aligned}}{}\\end{{aligned}}$$ ", "&".repeat(500)).repeat(50);
    let formulas = html(&server, &cells).await;
    assert!(formulas.contains("<mtable") && formulas.len() < 20 * cells.len());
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
