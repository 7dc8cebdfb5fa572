//! Charts and Word files.

use std::io::Cursor;

use image::ImageFormat;
use resvg::usvg::roxmltree;
use turnwire::documents::{ChartKind, QueryRequest, SaveFormat};

use crate::fixtures::{picture, turned_photo};
use crate::workspace::{Workspace, assert_has};

async fn chart(sql: &str, kind: ChartKind, name: &str) -> Result<Vec<u8>, String> {
    let save = Some(SaveFormat::chart(name, kind, "Umsatz <b> & Größe".into()).unwrap());
    let request = QueryRequest {
        save,
        ..QueryRequest::new(sql)
    };
    let workspace = Workspace::new();
    let output = workspace
        .documents
        .query(&[], request)
        .await
        .map_err(|error| error.to_string())?;
    Ok(std::fs::read(output.saved.unwrap()).unwrap())
}

/// The texts of a chart, which must be well-formed and hold nothing but shapes and text.
async fn texts(sql: &str, kind: ChartKind) -> Vec<String> {
    let svg = String::from_utf8(chart(sql, kind, "c.svg").await.unwrap()).unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let elements = document.descendants().filter(|node| node.is_element());
    let shapes = [
        "svg", "text", "rect", "line", "polyline", "polygon", "circle",
    ];
    assert!(
        elements
            .clone()
            .all(|node| shapes.contains(&node.tag_name().name()))
    );
    elements
        .filter_map(|node| Some(node.text()?.trim().to_owned()))
        .collect()
}

#[tokio::test]
async fn a_chart_shows_its_labels_and_exact_values_as_text() {
    let sql = "VALUES ('<script>x</script>', 123456789), ('Zürich' || char(1), 5)";
    for kind in [ChartKind::Bar, ChartKind::Line, ChartKind::Pie] {
        let texts = texts(sql, kind).await;
        for text in ["Umsatz <b> & Größe", "<script>x</script>", "Zürich"] {
            assert!(
                texts.contains(&text.to_owned()),
                "{text} is not in {texts:?}"
            );
        }
        assert_eq!(
            texts.contains(&"123,456,789".to_owned()),
            kind != ChartKind::Line
        );
    }
}

#[tokio::test]
async fn months_stand_in_order_and_years_have_no_separator() {
    let by_region = "VALUES ('2024-02', 'East', 1), ('2024-03', 'East', 2), ('2024-01', 'West', 3)";
    let mut months = texts(by_region, ChartKind::Bar).await;
    months.retain(|text| text.starts_with("2024-"));
    assert_eq!(months, ["2024-01", "2024-02", "2024-03"]);
    let by_name = "VALUES ('2024-Jan', 'East', 1), ('2024-Feb', 'East', 2)";
    let mut months = texts(by_name, ChartKind::Bar).await;
    months.retain(|text| text.starts_with("2024-"));
    assert_eq!(months, ["2024-Jan", "2024-Feb"]);
    let years = texts("VALUES (1950, 1), (2020, 2)", ChartKind::Scatter).await;
    assert!(years.contains(&"1960".to_owned()), "{years:?}");
}

#[tokio::test]
async fn thirty_long_labels_and_negative_values_are_all_shown() {
    let sql = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30) \
               SELECT 'Société Générale de Crédit ' || i, 1000 - 100 * i FROM n";
    for kind in [ChartKind::Bar, ChartKind::Line] {
        let texts = texts(sql, kind).await;
        assert_eq!(
            texts
                .iter()
                .filter(|text| text.starts_with("Société"))
                .count(),
            30
        );
        assert!(texts.contains(&"−2,000".to_owned()));
    }
}

#[tokio::test]
async fn a_png_has_its_title_and_a_colour_for_each_group() {
    let sql = "VALUES (1, 'a', 2), (2, 'b', -3)";
    for kind in [ChartKind::Bar, ChartKind::Line] {
        let png = chart(sql, kind, "c.png").await.unwrap();
        let image = image::load_from_memory_with_format(&png, ImageFormat::Png)
            .unwrap()
            .into_rgb8();
        for color in [[0x2f, 0x6d, 0xb5], [0xee, 0x8a, 0x2e]] {
            assert!(
                image
                    .rows()
                    .skip(190)
                    .flatten()
                    .any(|pixel| pixel.0 == color)
            );
        }
        assert!(
            image
                .rows()
                .take(90)
                .flatten()
                .filter(|pixel| pixel.0[0] < 100)
                .count()
                > 1000
        );
    }
}

#[tokio::test]
async fn odd_numbers_are_drawn_and_what_cannot_be_drawn_is_named() {
    for values in [
        "(0, 0)",
        "(5, -5)",
        "(1, 1e-12), (1, 2e-12)",
        "(-1e99, 1e99), (1e99, NULL)",
        "('2024-01-01', 1), ('2031-05-01', 1)",
    ] {
        for kind in [ChartKind::Bar, ChartKind::Line, ChartKind::Scatter] {
            assert!(texts(&format!("VALUES {values}"), kind).await.len() > 3);
        }
    }
    for (sql, kind, cause) in [
        (
            "VALUES ('a', 1), ('b', -1)",
            ChartKind::Pie,
            "negative values",
        ),
        (
            "VALUES ('a', '1,200 CR')",
            ChartKind::Bar,
            "\"1,200 CR\" in column column2 is no number",
        ),
        (
            "VALUES ('a', 1)",
            ChartKind::Scatter,
            "numbers or dates in the first column",
        ),
        ("SELECT 1, 2 WHERE 0", ChartKind::Line, "nothing to draw"),
        ("SELECT 1", ChartKind::Line, "nothing to draw"),
    ] {
        assert_has(&chart(sql, kind, "c.png").await.unwrap_err(), cause);
    }
}

#[tokio::test]
async fn markdown_becomes_a_word_file_in_which_text_stays_text() {
    let mut workspace = Workspace::new();
    workspace.add("my photo.jpg", turned_photo());
    workspace.add("logo.webp", picture(8, 8, ImageFormat::WebP));
    workspace.add(
        "c.svg",
        chart("VALUES ('a', 1)", ChartKind::Pie, "c.svg")
            .await
            .unwrap(),
    );
    let markdown = "# Größe\n\n**{PAGE}** </w:t> & [site](https://example.com/?a=1&b=2) [run](file:///c:/x.exe)\n\n\
                    3. one\n   - inner\n\n| item | sum |\n|---|---|\n| Tea | 1,200 |\n\n```\nif a < b {\n```\n\n\
                    ![A photo](my photo.jpg) ![](logo.webp) ![](c.svg)";
    let path = workspace
        .documents
        .write_word(markdown.into(), &workspace.sources)
        .await
        .unwrap();
    let mut archive = zip::ZipArchive::new(Cursor::new(std::fs::read(path).unwrap())).unwrap();
    let mut part = |name| std::io::read_to_string(archive.by_name(name).unwrap()).unwrap();
    let (body, links) = (
        part("word/document.xml"),
        part("word/_rels/document.xml.rels"),
    );

    assert_has(&part("word/numbering.xml"), r#"<w:start w:val="1"/>"#);
    let document = roxmltree::Document::parse(&body).unwrap();
    let count = |name| {
        document
            .descendants()
            .filter(|node| node.tag_name().name() == name)
            .count()
    };
    assert_eq!(
        [
            "drawing",
            "tbl",
            "tblHeader",
            "numPr",
            "hyperlink",
            "instrText"
        ]
        .map(count),
        [3, 1, 1, 2, 1, 0]
    );
    let text: String = document
        .descendants()
        .filter(|node| node.is_text())
        .filter_map(|node| node.text())
        .collect();
    for part in ["Größe", "</w:t> & ", "run", "inner", "1,200", "if a < b {"] {
        assert_has(&text, part);
    }
    assert_has(&body, "Heading1");
    assert_has(&links, "https://example.com/?a=1&amp;b=2");
    assert!(!links.contains("file:"));

    let missing = workspace
        .documents
        .write_word("![](chart.png)".into(), &workspace.sources)
        .await;
    assert_has(
        &missing.unwrap_err().to_string(),
        "no image named \"chart.png\"; its images are my photo.jpg",
    );
}

#[tokio::test]
async fn a_line_over_dates_breaks_where_a_value_is_missing() {
    let lines = async |march: &str| {
        let sql = format!(
            "VALUES ('2026-01-01', 1), ('2026-02-01', 2), ('2026-03-01', {march}), ('2026-04-01', 4), ('2026-05-01', 5)"
        );
        let svg = chart(&sql, ChartKind::Line, "c.svg").await.unwrap();
        String::from_utf8(svg).unwrap().matches("<polyline").count()
    };
    assert_eq!(lines("NULL").await, lines("3").await + 1);
}

#[tokio::test]
async fn the_paragraphs_of_a_footnote_stay_apart() {
    let markdown = "Sum[^a]\n\n[^a]: Total 12\n\n    34 were returned\n";
    let mut workspace = Workspace::new();
    let written = workspace.documents.write_word(markdown.into(), &[]).await;
    let docx = std::fs::read(written.unwrap()).unwrap();
    assert_has(&workspace.read("a.docx", docx).await, "Total 12 34 were");
}
