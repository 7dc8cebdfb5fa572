//! Reconciling a user's file against a tool's data, and sending back a report.

use std::io::Cursor;

use crate::support::*;

#[tokio::test]
async fn a_file_is_reconciled_against_a_tools_json_and_comes_back_as_a_report_with_a_chart() {
    let app = Host::start(async |_| {
        let invoice = |id: u32| json!({"id": id, "total": {"amount": id * 10}});
        let invoices: Vec<Value> = (1..=3000).map(invoice).collect();
        axum::Json(json!({"data": invoices, "has_more": false}))
    })
    .await;
    let model = model(|request| {
        let mut results = messages(request);
        results.retain(|message| message["role"] == "tool");
        let Some(first) = results.first() else {
            return calls("invoices", json!({}));
        };
        let (_, rest) = first["content"]
            .as_str()
            .unwrap()
            .rsplit_once("the file \"")
            .unwrap();
        let (saved, _) = rest.split_once('"').unwrap();
        let sql = format!(
            "SELECT id, paid - total_amount AS difference FROM mine JOIN \"{saved}\" USING (id) \
             WHERE paid <> total_amount"
        );
        let tables = json!([{"name": "mine", "file": "payments.csv", "range": "A2:B4"}]);
        match results.len() {
            1 => calls("query_tables", json!({"sql": sql, "tables": tables})),
            2 => calls(
                "make_chart",
                json!({"sql": sql, "tables": tables, "kind": "bar", "save_as": "gaps.png"}),
            ),
            3 => calls(
                "write_file",
                json!({"name": "report.docx", "content": "# Gaps\n\n![Gaps](gaps.png)"}),
            ),
            4 => calls("send_file", json!({"names": ["gaps.png", "report.docx"]})),
            _ => says("Here it is."),
        }
    })
    .await;
    let server = Setup::with_model(model)
        .toml(app.tool("invoices", true))
        .start()
        .await;
    let payments = file(
        "payments.csv",
        "Payments\nid;paid\n7;70,00\n2900;28.999,50\n",
    );
    let mut client = server.client().await;
    let turn = client
        .turn(json!({"message": "Reconcile", "files": [payments]}))
        .await;

    assert_holds(turn.outcomes()[1].1, "id,difference\n2900,-0.5\n[1 row]");
    let sent = &turn.result()["directive"]["files"];
    assert_eq!(sent[0]["mimeType"], "image/png");
    assert_holds(&sent[1]["mimeType"], "wordprocessingml.document");
    let mut report = zip::ZipArchive::new(Cursor::new(bytes_at(&sent[1]["url"]).await)).unwrap();
    let mut placed = Vec::new();
    std::io::copy(
        &mut report.by_name("word/media/image1.png").unwrap(),
        &mut placed,
    )
    .unwrap();
    assert_eq!(placed, bytes_at(&sent[0]["url"]).await);
}
