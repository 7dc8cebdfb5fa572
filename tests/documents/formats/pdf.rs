use crate::fixtures::{pdf, pdf_of, pdf_page, pdf_stream};
use crate::workspace::{Workspace, assert_has};

/// Draws the text at this place, counted from the top of the page.
fn at(x: usize, y: usize, text: &str) -> String {
    format!("BT /F 10 Tf {x} {} Td ({text}) Tj ET\n", 800 - y)
}

fn column(x: usize, lines: &[&str]) -> Vec<String> {
    let lines = lines.iter().enumerate();
    lines.map(|(row, text)| at(x, 12 * row, text)).collect()
}

async fn text_of(content: &str) -> String {
    let text = Workspace::new().read("a.pdf", pdf(&[content])).await;
    text.trim_start_matches("[Page 1]\n").trim_end().to_owned()
}

/// One page whose font maps the codes `A`, `B` and so on to these UTF-16 units.
fn pdf_with_letters(units: &[&str], content: &str, page_entries: &str) -> Vec<u8> {
    let pairs = units.iter().zip(0x41..);
    let pairs: String = pairs
        .map(|(unit, code)| format!("<{code:02X}> <{unit}>\n"))
        .collect();
    pdf_of(&[
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 /MediaBox [0 0 595 842] >>".into(),
        format!(
            "<< /Type /Page /Parent 2 0 R /Contents 4 0 R {page_entries} /Resources << /XObject << /Scan 6 0 R >> \
             /Font << /F << /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 5 0 R >> >> >> >>"
        ),
        pdf_stream("", content),
        pdf_stream(
            "",
            &format!("{} beginbfchar\n{pairs}endbfchar\n", units.len()),
        ),
        pdf_stream(
            "/Subtype /Image /Width 2 /Height 2 /ColorSpace /DeviceGray /BitsPerComponent 8",
            "AAAA",
        ),
    ])
}

#[tokio::test]
async fn a_pdf_as_browsers_and_form_fillers_write_it_loses_no_text() {
    let content =
        "/Unknown cs /Logo Do BT /F 10 Tf 50 800 Td <0013> Tj 5 0 Td <0014> Tj ET /Stamp Do";
    let stamp = "/Subtype /Form /BBox [0 0 595 842] /Resources << /Font << /F << /Subtype /Type1 /BaseFont /Helvetica >> >> >>";
    let file = pdf_of(&[
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        "<< /Type /Pages /Kids [3 0 R] /Count 1 /MediaBox [0 0 595 842] >>".into(),
        "<< /Type /Page /Parent 2 0 R /Contents 4 0 R /Annots [10 0 R] \
            /Resources << /Font << /F 5 0 R >> /XObject << /Stamp 8 0 R /Logo 9 0 R >> >> >>".into(),
        pdf_stream("", content),
        "<< /Subtype /Type0 /BaseFont /A /Encoding /Identity-H /DescendantFonts [6 0 R] /ToUnicode 7 0 R >>".into(),
        "<< /Subtype /CIDFontType2 /FontDescriptor << >> /DW 0 /W [19 28 500] >>".into(),
        pdf_stream("", "2 beginbfchar\n<0013> <0034>\n<0014> <0032>\nendbfchar\n"),
        pdf_stream(stamp, "BT /F 10 Tf 12 TL 50 800 Td (Paid) ' ET"),
        pdf_stream("/Subtype /Image", "1 Tj"),
        "<< /Subtype /Widget /T (Name) /V (Ann) >>".into(),
    ]);
    let text = Workspace::new().read("a.pdf", file).await;
    assert_eq!(text, "[Page 1]\n42\nPaid\n[Field Name: Ann]\n\n");
}

#[tokio::test]
async fn the_cells_of_a_pdf_stay_in_their_columns() {
    let table = "Item\tDebit\tCredit\nGreen tea\t5.00\nRefund\t\t70.00\n\t1.00\t2.00";
    let tight = "BT /F 10 Tf 50 800 Td [(Pos) -300 (Unit price)] TJ ET";
    let tex = "BT /F 10 Tf 50 800 Td [(Three) -300 (plain) -300 (words)] TJ ET";
    let raised = "BT /F 10 Tf 50 800 Td (Fee 25) Tj /F 7 Tf 4 Ts (1) Tj ET";
    let page = pdf_page(table).replace("() Tj", "");
    assert_eq!(
        Workspace::new()
            .read("a.pdf", pdf(&[&page, tight, tex, raised]))
            .await,
        format!(
            "[Page 1]\n{table}\n\n[Page 2]\nPos\tUnit price\n\n[Page 3]\nThree plain words\n\n[Page 4]\nFee 25^1\n\n"
        )
    );
}

#[tokio::test]
async fn columns_of_text_are_read_one_after_the_other_however_they_are_drawn() {
    let left = [
        "The first column has sentences",
        "that run on from one line to the",
        "next until the column has ended.",
    ];
    let right = [
        "Only then does the second one",
        "begin, although its lines stand",
        "level with those of the first one.",
    ];
    let (first, second) = (column(50, &left), column(300, &right));
    let by_rows = first.iter().zip(&second).map(|(a, b)| format!("{a}{b}"));
    for content in [
        first.concat() + &second.concat(),
        second.concat() + &first.concat(),
        by_rows.collect(),
    ] {
        let expected = format!("{}\n\n{}", left.join("\n"), right.join("\n"));
        assert_eq!(text_of(&content).await, expected);
    }
}

#[tokio::test]
async fn values_stand_by_their_labels_even_if_they_are_drawn_later() {
    let labels = column(
        50,
        &[
            "Net amount of all goods ordered",
            "Tax on the goods and the freight",
        ],
    );
    let content = labels.concat() + &at(300, 13, "171.00") + &at(300, 1, "900.00");
    assert_eq!(
        text_of(&content).await,
        "Net amount of all goods ordered\t900.00\nTax on the goods and the freight\t171.00"
    );
}

#[tokio::test]
async fn a_credit_stays_a_credit_after_a_wrapped_row_and_without_headings() {
    for table in [
        "Item\tDebit\tCredit\tBalance\nRent for\t900\t\t100\nMarch\nSalary\t\t2000\t2100",
        "Rent\t900\t\t100\nSalary\t\t2000\t2100\nTea\t5\t\t2095",
    ] {
        assert_eq!(text_of(&pdf_page(table)).await, table);
    }
}

#[tokio::test]
async fn the_way_that_text_is_drawn_does_not_change_its_numbers() {
    let overprinted =
        [(500, 1), (503, 1), (556, 5), (559, 5), (612, 0), (615, 0)].map(|(x, digit)| {
            format!(
                "BT /F 10 Tf {} 800 Td ({digit}) Tj ET\n",
                f64::from(x) / 10.0
            )
        });
    let cases = [
        (overprinted.concat(), "150"),
        (at(50, 0, "Total 1100").repeat(2), "Total 1100"),
        (
            "BT /F 10 Tf 50 800 Td (10) Tj /F 7 Tf 4 Ts (-3) Tj /F 10 Tf 0 Ts ( mg) Tj ET".into(),
            "10^-3 mg",
        ),
        ("BT /F 10 Tf 50 800 Td 40 Tc (35) Tj ET".into(), "3\t5"),
        (
            "BT /F 10 Tf 50 800 Td 2 Tc (INVOICE) Tj ET".into(),
            "INVOICE",
        ),
        (
            "BT /F 10 Tf 0 1 -1 0 90 90 Tm (Turned) Tj 0 -12 Td (page) Tj ET".into(),
            "Turned\npage",
        ),
        (
            format!("/Span << /ActualText (42) >> BDC {} EMC", at(50, 0, "xyz")),
            "42",
        ),
        (
            format!("{} 1 g {}", at(50, 0, "650"), at(50, 12, "400")),
            "650\n[hidden: 400]",
        ),
        (
            format!("0 790 200 30 re f 1 g {}", at(50, 0, "White on black")),
            "White on black",
        ),
    ];
    for (content, expected) in cases {
        assert_eq!(text_of(&content).await, expected);
    }
}

#[tokio::test]
async fn right_to_left_text_is_given_in_the_order_of_reading() {
    let shalom_as_drawn = ["05DD", "05D5", "05DC", "05E9"];
    let file = pdf_with_letters(&shalom_as_drawn, &at(50, 0, "150 ABCD"), "");
    assert_has(&Workspace::new().read("a.pdf", file).await, "שלום 150");
}

#[tokio::test]
async fn notes_typed_text_links_and_pictures_leave_a_trace() {
    let annotations = "/Annots [<< /Subtype /FreeText /Contents (Ann) >> << /Subtype /Text /T (Bo) /Contents (950 \\240) >> \
                       << /Subtype /Link /A << /URI (https://a.example) >> >>]";
    let content = at(50, 0, "rent") + "200 0 0 200 50 50 cm /Scan Do";
    let file = pdf_with_letters(&["0041"], &content, annotations);
    assert_eq!(
        Workspace::new().read("a.pdf", file).await,
        "[Page 1]\nrent\n[This page has a picture. read_file with `page` shows it.]\n\
         [Text typed onto the page: Ann]\n[Comment by Bo: 950 €]\n[Link: https://a.example]\n\n"
    );
}

#[tokio::test]
async fn scans_and_unreadable_fonts_are_marked_to_be_shown() {
    let scan = "q 595 0 0 842 0 0 cm /Scan Do Q ";
    let cases = [
        (
            scan.to_owned() + &at(9, 0, "page 1"),
            "[Page 1, scanned]",
            1,
        ),
        (at(9, 0, "AAAA"), "[Page 1, text not reliable]", 1),
        (
            format!("{scan} 3 Tr {}", at(9, 0, "rent")),
            "[Page 1, text from OCR]\nrent",
            0,
        ),
    ];
    let mut workspace = Workspace::new();
    for (content, mark, images) in cases {
        let source = workspace.add("a.pdf", pdf_with_letters(&["E000"], &content, ""));
        let excerpt = workspace.documents.read(&source, 0).await.unwrap();
        assert_has(&excerpt.text, mark);
        assert_eq!(excerpt.image_pages.len(), images);
    }
}

#[tokio::test]
async fn a_long_scan_is_shown_a_few_pages_at_a_time() {
    let mut workspace = Workspace::new();
    let source = workspace.add("a.pdf", pdf(&["0 0 9 9 re f"; 6]));
    let first = workspace.documents.read(&source, 0).await.unwrap();
    assert_eq!(first.image_pages, [1, 2, 3, 4]);
    let offset = first
        .text
        .split("offset ")
        .nth(1)
        .unwrap()
        .split('.')
        .next();
    let rest = workspace
        .documents
        .read(&source, offset.unwrap().parse().unwrap());
    assert_eq!(rest.await.unwrap().image_pages, [5, 6]);
}

#[tokio::test]
async fn what_viewers_forgive_is_forgiven() {
    let file = String::from_utf8(pdf(&[&pdf_page("Total 2480")])).unwrap();
    let mut workspace = Workspace::new();
    for odd in [format!("Warning: x\n{file}"), file.replace(" n \n", " n\n")] {
        assert_eq!(
            workspace.read("a.pdf", odd).await,
            "[Page 1]\nTotal 2480\n\n"
        );
    }
}

#[tokio::test]
async fn the_values_of_a_form_stand_by_their_labels() {
    let annotations = "/Annots [<< /Subtype /Widget /T (b) /V /Yes /AS /Off /Rect [200 767 212 779] >> \
                       << /Subtype /Widget /T (a) /V (950) /Rect [200 795 300 811] >>]";
    let content = at(50, 0, "rent") + &at(50, 30, "pets");
    let file = pdf_with_letters(&["0041"], &content, annotations);
    assert_has(
        &Workspace::new().read("a.pdf", file).await,
        "rent\t[Field a: 950]\n\npets\t[Field b: ☐]\n",
    );
}

#[tokio::test]
async fn a_table_keeps_its_columns_on_the_next_page() {
    let first = "Item\tDebit\tCredit\tBalance\nRent\t900\t\t100\nGift\t\t50\t150";
    let second = "Salary\t\t2000\t2150";
    let file = pdf(&[&pdf_page(first), &pdf_page(second)]);
    assert_has(&Workspace::new().read("a.pdf", file).await, second);
}

#[tokio::test]
async fn text_under_a_white_box_is_marked() {
    let content =
        at(50, 0, "Due: 1,500.00") + "1 g 70 797 60 12 re f 0 g\n" + &at(50, 20, "Due: 1,250.00");
    assert_has(
        &text_of(&content).await,
        "1,500.00 [whited out, wholly or in part]\n",
    );
    assert!(text_of(&content).await.ends_with("Due: 1,250.00"));
}

#[tokio::test]
async fn figures_that_stand_left_of_their_headings_keep_their_columns() {
    let rows: [&[(usize, &str)]; 4] = [
        &[
            (50, "Details"),
            (250, "Debit"),
            (370, "Credit"),
            (490, "Balance"),
        ],
        &[(50, "Rent"), (200, "20.00"), (440, "150.00")],
        &[(50, "Transfer"), (320, "50.00"), (440, "200.00")],
        &[(50, "Shop"), (200, "10.00"), (440, "190.00")],
    ];
    let cells = rows
        .iter()
        .enumerate()
        .flat_map(|(row, cells)| cells.iter().map(move |(x, text)| at(*x, 14 * row, text)));
    let text = text_of(&cells.collect::<String>()).await;
    assert_has(&text, "Details\tDebit\tCredit\tBalance\n");
    assert_has(&text, "Transfer\t\t50.00\t200.00\n");
}

#[tokio::test]
async fn a_thin_line_strikes_text_only_if_it_runs_through_it_and_ends_with_it() {
    // "900" reaches from 70 to 86.7, on the baseline 800.
    let text = at(50, 0, "Fee 900 750");
    for (shape, expected) in [
        ("70 802.5 16.7 0.6 re f", "Fee ~~900~~ 750"),
        ("0.5 w 50 803 m 86.7 803 l S", "~~Fee 900~~ 750"),
        ("70 798.5 16.7 0.6 re f", "Fee 900 750"),
        ("0.5 w 20 803 m 400 803 l S", "Fee 900 750"),
        ("1 1 0 RG 10 w 70 803 m 86.7 803 l S", "Fee 900 750"),
    ] {
        assert_eq!(text_of(&format!("{text} {shape}")).await, expected);
        assert_eq!(text_of(&format!("{shape} {text}")).await, expected);
    }
}

#[tokio::test]
async fn a_strike_out_annotation_marks_the_words_under_it() {
    let content = at(50, 0, "fee 900 750") + &at(50, 12, "net 600");
    for (place, expected) in [
        ("/Rect [66 798 84 809]", "fee ~~900~~ 750\nnet 600\n"),
        (
            "/Rect [50 786 103 809] /QuadPoints [86 809 103 809 86 798 103 798 50 797 64 797 50 786 64 786]",
            "fee 900 ~~750~~\n~~net~~ 600\n",
        ),
        ("/Rect [66 798 84 809] /F 2", "fee 900 750\n"),
    ] {
        let annotation = format!("/Annots [<< /Subtype /StrikeOut {place} >>]");
        let file = pdf_with_letters(&["0041"], &content, &annotation);
        assert_has(&Workspace::new().read("a.pdf", file).await, expected);
    }
}

#[tokio::test]
async fn text_that_runs_into_a_figure_does_not_join_it() {
    // The long text ends at 102.8, where the column of quantities begins.
    let table =
        at(50, 0, "Item") + &at(102, 0, "Qty") + &at(50, 14, "Model 3000") + &at(102, 14, "7");
    assert!(!text_of(&table).await.contains("30007"));
    let watermark = "BT /F 60 Tf 50 770 Td (COPY) Tj ET\n".to_owned();
    let text = text_of(
        &(watermark
            + &at(20, 10, "Tea")
            + &at(212, 10, "4")
            + &at(20, 30, "Cup")
            + &at(212, 30, "5")),
    )
    .await;
    assert!(
        text.contains("Cup\t5\n") && text.ends_with("\nCOPY"),
        "{text}"
    );
    let spaced = "BT /F 10 Tf 50 800 Td 2 Tc (1,250.00) Tj ET";
    assert_eq!(text_of(spaced).await, "1,250.00");
}

#[tokio::test]
async fn a_drawn_check_box_has_a_note_and_a_bullet_has_none() {
    for (shape, has_note) in [
        ("36 799 9 9 re S", true),
        ("42 801 4 4 re f", false),
        ("300 99 9 9 re S", false),
    ] {
        let text = text_of(&format!("{shape} {}", at(50, 0, "Express"))).await;
        assert_eq!(text.contains("drawn boxes"), has_note, "{text}");
    }
}
