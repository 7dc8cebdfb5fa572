//! The contents of attached files, as the model and the user meet them.

#[path = "../documents/fixtures.rs"]
#[allow(dead_code, reason = "shared with the tests of the readers")]
pub mod fixtures;

use std::io::Cursor;

use calamine::{Data, DataType, Reader, Xlsx};
use image::ImageFormat;

use self::fixtures::*;
use crate::support::*;

fn image_of(declared: &str, bytes: impl AsRef<[u8]>) -> Value {
    json!({"url": data_url(declared, bytes)})
}

fn reads(name: &str) -> (&'static str, Value) {
    ("read_file", json!({"name": name}))
}

fn queries(sql: &str) -> (&'static str, Value) {
    ("query_tables", json!({"sql": sql}))
}

fn latest_request(server: &TestServer) -> Vec<Value> {
    messages(&server.model().received().last().unwrap().json)
}

/// Every tool result in the latest request to the model.
fn results_seen(server: &TestServer) -> Vec<String> {
    let results = latest_request(server)
        .into_iter()
        .filter(|message| message["role"] == "tool");
    results
        .map(|message| message["content"].as_str().unwrap().to_owned())
        .collect()
}

/// The URL of every image in the latest request to the model.
fn images_seen(server: &TestServer) -> Vec<Value> {
    let request = latest_request(server);
    let parts = request
        .iter()
        .filter_map(|message| message["content"].as_array())
        .flatten();
    parts
        .filter_map(|part| part["image_url"].get("url").cloned())
        .collect()
}

#[track_caller]
fn assert_each_has(texts: &[String], parts: &[&str]) {
    assert_eq!(texts.len(), parts.len(), "{texts:#?}");
    for (text, part) in texts.iter().zip(parts) {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[tokio::test]
async fn a_screenshot_an_invoice_and_an_export_come_back_as_a_workbook_three_turns_later() {
    let disagreeing = "WITH invoice(article, amount) AS (VALUES ('007', 1234.5), ('012', 19.9)) \
                       SELECT article FROM export JOIN invoice USING (article) \
                       WHERE export.amount <> invoice.amount";
    let server = TestServer::start([
        calls_all("", &[("list_files", json!({})), reads("invoice.pdf")]),
        calls_all("", &[queries(disagreeing)]),
        says("Article 012 disagrees."),
        calls("search_files", json!({"query": "payment due"})),
        says("In 30 days."),
        says("You are welcome."),
        calls(
            "query_tables",
            json!({"sql": "SELECT * FROM export", "save_as": "cleaned.xlsx"}),
        ),
        calls("send_file", json!({"names": ["cleaned.xlsx"]})),
        says("Here it is."),
    ])
    .await;
    let screenshot = png(64, 48);
    let invoice = pdf(&[&pdf_page(
        "007\t1,234.50\n012\t19.90\nPayment is due in 30 days",
    )]);
    let export = windows_1252(
        "Export März;;;\r\n\r\narticle; name ;day;amount\r\n007;Käse;05.03.2024;1.234,50\r\n\
         012;=Brötchen;06.03.2024;21,90\r\nSumme;;;1.256,40\r\n",
    );
    let mut client = server.client().await;
    let first = json!({
        "message": "Which rows disagree with the invoice?",
        "images": [image_of("image/png", &screenshot)],
        "files": [file("invoice.pdf", invoice), file("export.csv", export)],
    });
    client.turn(first).await.result();
    assert_eq!(images_seen(&server), [data_url("image/png", screenshot)]);
    client.ask("When must I pay?").await.result();
    client.ask("Thanks.").await.result();
    let last = client.ask("Give me the cleaned table as a workbook.").await;

    let expected = [
        "Table export (export.csv; 2 rows): article TEXT, name TEXT, day DATE, amount REAL",
        "007\t1,234.50\n012\t19.90",
        "article\n012\n[1 row]",
        "[invoice.pdf, offset 0]",
        "[2 rows]",
        "cleaned.xlsx",
    ];
    assert_each_has(&results_seen(&server), &expected);
    let sent = &last.result()["directive"]["files"][0];
    assert_eq!(
        sent["mimeType"],
        "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    );
    let mut workbook = Xlsx::new(Cursor::new(bytes_at(&sent["url"]).await)).unwrap();
    let sheet = workbook.worksheet_range("Sheet1").unwrap();
    let text = |text: &str| Data::String(text.into());
    assert_eq!(sheet.get_size(), (3, 4));
    assert_eq!(sheet[2][..2], [text("012"), text("=Brötchen")]);
    assert_eq!(sheet[2][2].as_date().unwrap().to_string(), "2024-03-06");
    assert_eq!(sheet[1][3], Data::Float(1234.5));
}

#[tokio::test]
async fn files_are_read_by_their_contents_whatever_they_are_declared_to_be() {
    let csv = "name,city\nJosé Müller,Köln\n";
    let typed = |name: &str, declared: &str, bytes: &[u8]| json!({"name": name, "mimeType": declared, "url": data_url(declared, bytes)});
    let files = [
        typed("excel.csv", "application/vnd.ms-excel", csv.as_bytes()),
        file("windows.csv", windows_1252(csv)),
        file("wide.csv", utf16(csv)),
        typed("notes.md", "", b"# Notes"),
        file("mail.eml", "Subject: Hello"),
        file("scan.pdf", pdf(&[&pdf_page("Cover"), ""])),
        file("windows.xlsx", xlsx_with_date(false)),
        file("mac.xlsx", xlsx_with_date(true)),
    ];
    let tools = [
        queries("SELECT * FROM excel"),
        queries("SELECT * FROM windows"),
        queries("SELECT * FROM wide"),
        reads("notes.md"),
        reads("mail.eml"),
        reads("scan.pdf"),
        reads("windows.xlsx"),
        queries("SELECT * FROM mac"),
    ];
    let server = TestServer::start([calls_all("", &tools), says("Done.")]).await;
    let mut client = server.client().await;
    client
        .turn(json!({"message": "read", "files": files}))
        .await
        .result();
    let expected = [
        csv,
        csv,
        csv,
        "# Notes",
        "Subject: Hello",
        "[Page 2]\n[Blank]",
        "2023-03-15",
        "2027-03-16",
    ];
    assert_each_has(&results_seen(&server), &expected);
}

#[tokio::test]
async fn the_model_gets_images_typed_by_their_bytes_upright_and_within_its_limits() {
    let server = TestServer::start([
        calls("send_file", json!({"names": ["wide.png"]})),
        says("Seen."),
    ])
    .await;
    let (photo, wide) = (
        picture(16, 16, ImageFormat::Jpeg),
        picture(4000, 10, ImageFormat::Png),
    );
    let images = [
        image_of("image/png", &photo),
        image_of("image/jpg", &photo),
        image_of("image/jpeg", turned_photo()),
        json!({"name": "wide.png", "url": data_url("image/png", &wide)}),
        image_of("image/jpeg", [&photo[..], &vec![0; 4 << 20]].concat()),
    ];
    let mut client = server.client().await;
    let turn = client
        .turn(json!({"message": "look", "images": images}))
        .await;

    let seen = images_seen(&server);
    assert_eq!(seen[..2], vec![data_url("image/jpeg", photo); 2]);
    let mut sizes = Vec::new();
    for url in &seen[2..] {
        let bytes = bytes_at(url).await;
        assert!(bytes.len() < 1 << 20);
        sizes.push(
            image::load_from_memory(&bytes)
                .unwrap()
                .into_rgb8()
                .dimensions(),
        );
    }
    assert_eq!(sizes, [(32, 64), (2000, 5), (16, 16)]);
    assert_eq!(
        bytes_at(&turn.result()["directive"]["files"][0]["url"]).await,
        wide
    );
}

#[tokio::test]
async fn an_image_that_no_model_can_see_is_skipped_alone_with_its_cause() {
    let server = TestServer::start([says("One is fine.")]).await;
    let images = [
        HEIC.to_vec(),
        pixel_bomb(60_000),
        png(8, 8)[..20].to_vec(),
        png(8, 8),
    ];
    let images = images.map(|bytes| image_of("image/png", bytes));
    let mut client = server.client().await;
    let turn = client
        .turn(json!({"message": "look", "images": images}))
        .await;

    let skipped = turn.0[0]["data"]["skipped"].as_array().unwrap();
    let reasons: Vec<_> = skipped
        .iter()
        .map(|entry| entry["reason"].to_string())
        .collect();
    assert_each_has(
        &reasons,
        &["HEIC", "over the limit of 200 megapixels", "damaged"],
    );
    assert_eq!(images_seen(&server), [data_url("image/png", png(8, 8))]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_bomb_costs_one_tool_call_and_no_other_stream() {
    let (stream, feed) = held();
    let endless =
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT count(*) FROM c";
    let tools = [
        reads("zip.docx"),
        reads("pixels.gif"),
        reads("loop.pdf"),
        queries(endless),
        reads("fine.pdf"),
    ];
    let setup = Setup::scripted([stream, calls_all("", &tools), says("One was fine.")]).await;
    let server = setup
        .flags("--max-worker-memory 128MiB --sql-secs 1")
        .start()
        .await;
    let mut bystander = server.client().await;
    bystander
        .send("send_message", json!({"message": "talk"}))
        .await;
    feed.say("before ");
    bystander.until("stream_token").await;

    let files = [
        file("zip.docx", zip_bomb()),
        file("pixels.gif", pixel_bomb(14_000)),
        file("loop.pdf", pdf(&[RECURSIVE_PAGE])),
        file("fine.pdf", pdf(&[&pdf_page("Fine")])),
    ];
    let mut client = server.client().await;
    let turn = client
        .turn(json!({"message": "read", "files": files}))
        .await;
    assert_eq!(turn.text(), "One was fine.");
    let expected = [
        "unpacks to more than",
        "memory limit of 128 MiB",
        "[Page 1]",
        "time limit of 1 s",
        "Fine",
    ];
    assert_each_has(&results_seen(&server), &expected);

    feed.say("after");
    feed.finish();
    let rest = bystander.rest_of_turn().await;
    assert_eq!(
        rest.result()["response"]["responseParts"],
        json!(["before after"])
    );
}
