use crate::fixtures::{docx, pdf, pdf_page, utf16, windows_1252, xlsx_with_date, zip};
use crate::workspace::{Workspace, assert_has};

#[tokio::test]
async fn a_password_is_named_and_a_mere_restriction_is_no_obstacle() {
    let mut workspace = Workspace::new();
    let restricted = include_bytes!("samples/no-printing.pdf");
    assert_has(
        &workspace.read("a.pdf", restricted).await,
        "Net due in 30 days",
    );
    let office = [&b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"[..], &[0; 600]].concat();
    let locked = include_bytes!("samples/password.pdf");
    for (name, bytes) in [
        ("b.pdf", &locked[..]),
        ("c.docx", &office),
        ("d.xlsx", &office),
    ] {
        let expected = format!("error: {name}: the file is protected by a password");
        assert_has(&workspace.read(name, bytes).await, &expected);
    }
}

#[tokio::test]
async fn a_file_that_was_cut_off_is_called_damaged() {
    let mut workspace = Workspace::new();
    for (name, bytes) in [
        ("a.pdf", pdf(&[""])),
        ("b.docx", docx("")),
        ("c.xlsx", xlsx_with_date(false)),
    ] {
        let text = workspace.read(name, &bytes[..90]).await;
        assert_has(&text, &format!("error: {name}: the file is damaged"));
    }
}

#[tokio::test]
async fn dates_of_sheets_are_iso_in_both_epochs() {
    let mut workspace = Workspace::new();
    assert_eq!(
        workspace.read("a.xlsx", xlsx_with_date(false)).await,
        "[Sheet: Data]\nday\n2023-03-15\n"
    );
    assert_eq!(
        workspace.read("b.xlsx", xlsx_with_date(true)).await,
        "[Sheet: Data]\nday\n2027-03-16\n"
    );
    let old = workspace
        .read("c.xls", include_bytes!("samples/epoch-1904.xls"))
        .await;
    assert_eq!(
        old,
        "[Sheet: Orders]\nitem,day,price\nKäse,2024-03-05,4.5\n"
    );
}

#[tokio::test]
async fn an_open_document_sheet_is_read() {
    let content = r#"<office:document-content><table:table table:name="Plan"><table:table-row>
        <table:table-cell office:value-type="date" office:date-value="2024-03-05"/>
        <table:table-cell office:value-type="float" office:value="2.5"/>
        <table:table-cell office:value-type="time" office:time-value="PT26H30M00S"/>
        </table:table-row></table:table></office:document-content>"#;
    let file = zip(&[
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content.replace("\n        ", "")),
    ]);
    assert_eq!(
        Workspace::new().read("a.ods", file).await,
        "[Sheet: Plan]\n2024-03-05,2.5,26:30:00\n"
    );
}

#[tokio::test]
async fn plain_text_of_any_encoding_needs_no_worker() {
    let mut workspace = Workspace::with(|config| config.worker = Some("/nowhere".into()));
    let text = "Grüße aus Köln, für 5 € die Stunde";
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16(text),
        windows_1252(text),
    ] {
        assert_eq!(workspace.read("note.txt", bytes).await, text);
        let path = &workspace.sources.last().unwrap().path;
        assert_eq!(workspace.documents.extract_text(path).await.unwrap(), text);
    }
    assert_has(&workspace.search("köln").await, text);
}

#[tokio::test]
async fn pages_join_up_to_the_whole_text() {
    let mut workspace = Workspace::new();
    let text = "語é".repeat(9000) + &"a line\n".repeat(9000);
    let source = workspace.add("long.md", &text);
    let (mut joined, mut offset) = (String::new(), Some(0));
    while let Some(at) = offset {
        let page = workspace.documents.read(&source, at).await.unwrap().text;
        assert!(page.len() <= 24 << 10);
        let (body, next) = page
            .split_once("\n[More follows: read on with offset ")
            .unwrap_or((&page, ""));
        joined += body;
        offset = next.split_once('.').map(|(next, _)| next.parse().unwrap());
    }
    assert_eq!(joined, text);
    assert!(
        workspace
            .documents
            .read(&source, 1)
            .await
            .unwrap()
            .text
            .starts_with('é')
    );
    let past = workspace.documents.read(&source, u64::MAX).await;
    assert_has(&past.unwrap_err().to_string(), "past the end");
}

#[tokio::test]
async fn search_ranks_passages_across_files_and_its_offsets_can_be_read() {
    let mut workspace = Workspace::new();
    let filler = "The policy of the company is long.\n".repeat(300);
    let handbook = workspace.add(
        "handbook.md",
        format!("{filler}\nRefunds take 14 days.\n\n{filler}"),
    );
    workspace.add(
        "invoice.pdf",
        pdf(&[&pdf_page("Order A-1001"), "0 0 9 9 re f"]),
    );
    workspace.add("other.txt", "Order A-10012 東京都の天気");
    workspace.add("broken.pdf", "%PDF-1.4 and no more");

    let found = workspace.search("refund policies").await;
    let (offset, passage) = found
        .strip_prefix("[handbook.md, offset ")
        .unwrap()
        .split_once("]\n")
        .unwrap();
    assert_has(
        passage.split("[handbook").next().unwrap(),
        "Refunds take 14 days.",
    );
    let page = workspace
        .documents
        .read(&handbook, offset.parse().unwrap())
        .await;
    assert_eq!(page.unwrap().text[..100], passage[..100]);
    assert_has(&found, "[Not searched: broken.pdf: the file is damaged");
    assert_has(&found, "[invoice.pdf: Little or no text on page 2 of 2");

    let by_id = workspace.search("1001").await;
    assert!(
        by_id.starts_with("[invoice.pdf") && !by_id.contains("other.txt"),
        "{by_id}"
    );
    assert!(
        workspace
            .search("東京の天気")
            .await
            .starts_with("[other.txt")
    );
    assert!(
        workspace
            .search("zebra")
            .await
            .starts_with("No passage matches.")
    );
}

#[tokio::test]
async fn escaped_letters_of_json_are_spelled_out() {
    let json = r#"["M\u00fcller \ud83d\ude00", "\\u00fc \u0022 \ud83d"]\"#;
    let text = Workspace::new().read("a.json", json).await;
    assert_eq!(text, r#"["Müller 😀", "\\u00fc \u0022 \ud83d"]\"#);
}

#[tokio::test]
async fn search_ignores_accents_and_hyphens_at_the_ends_of_lines() {
    let mut workspace = Workspace::new();
    workspace.add("a.txt", "The office in Zürich, Hauptstraße");
    workspace.add("b.txt", "Notice of termi-\nnation at the cafe");
    workspace.add("c.txt", "계약은 ２０２４年 ﬁle №4711");
    for (query, file) in [
        ("Zurich", "a"),
        ("hauptstrasse", "a"),
        ("termination", "b"),
        ("café", "b"),
        ("계약", "c"),
        ("2024", "c"),
        ("file", "c"),
        ("4711", "c"),
    ] {
        assert_has(&workspace.search(query).await, &format!("[{file}.txt"));
    }
}

#[tokio::test]
async fn a_format_without_a_reader_is_named_with_what_to_do() {
    let mut workspace = Workspace::new();
    let cases: [(&str, &[u8], &str, &str); 3] = [
        ("a.bin", b"PAR1\x15\x04\0\0", "Parquet", "export it as CSV"),
        ("b.mp3", b"ID3\x03\0\0\0\0\0\0", "audio", "transcript"),
        ("c.7z", b"7z\xBC\xAF\x27\x1C\0\x04", "archive", "a ZIP"),
    ];
    for (name, bytes, format, advice) in cases {
        let refusal = workspace.read(name, bytes).await;
        assert_has(&refusal, format);
        assert_has(&refusal, advice);
    }
}

#[tokio::test]
async fn a_search_needs_no_special_letters() {
    let mut workspace = Workspace::new();
    workspace.add("a.txt", "From Łódź to Tromsø.");
    assert_has(&workspace.search("lodz tromso").await, "Łódź");
}

#[tokio::test]
async fn one_damaged_entry_leaves_the_rest_of_an_archive_readable() {
    let mut bytes = crate::fixtures::zip(&[("good.txt", "fine"), ("bad.txt", "lost")]);
    let second_header = memchr::memmem::rfind(&bytes, b"PK\x03\x04").unwrap();
    bytes[second_header] = 0;
    assert_has(&Workspace::new().read("a.zip", bytes).await, "good.txt");
}
