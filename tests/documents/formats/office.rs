//! `samples/office.zip` holds a document and a deck that python-docx and python-pptx made, and
//! both as LibreOffice saves them in the other formats.

use std::io::{Cursor, Read};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::workspace::{Workspace, assert_has};

/// The name has no ending, so the bytes must tell the format.
async fn read(sample: &str) -> String {
    let samples = Cursor::new(include_bytes!("../samples/office.zip"));
    let (mut samples, mut bytes) = (zip::ZipArchive::new(samples).unwrap(), Vec::new());
    samples
        .by_name(sample)
        .unwrap()
        .read_to_end(&mut bytes)
        .unwrap();
    Workspace::new().read("unnamed", bytes).await
}

#[tokio::test]
async fn a_document_says_the_same_in_every_format() {
    for format in ["docx", "doc", "odt", "rtf"] {
        let text = read(&format!("contract.{format}")).await;
        for part in [
            "Contract Grüße Привет 東京 😀",
            "Area 10^2 and fee ",
            "650 ~~old~~",
            "Give 50 μg",
            "[here](https://hr.example/leave?a=1&b=2)",
            "Reviewer A",
            "Make this 14.",
            "| Rent | 900 | |\n| | | 70 |\n| Total | | 5 |",
            "[Picture]",
            "Head text",
            "tracked changes",
        ] {
            assert_has(&text, part);
        }
        assert!(
            !text.contains("DELETED") && !text.contains("fee 400"),
            "{text}"
        );
        let kept = match format {
            "doc" => [
                "hidden text",
                "Check boxes are left out",
                "numbers of lists",
            ],
            "rtf" => ["[hidden: 400 ]", "state not saved", "2."],
            _ => ["[hidden: 400 ]", "☒ yes", "2."],
        };
        kept.iter().for_each(|part| assert_has(&text, part));
    }
}

#[tokio::test]
async fn a_deck_says_the_same_in_every_format() {
    for format in ["pptx", "ppt", "odp"] {
        let text = read(&format!("slides.{format}")).await;
        for part in [
            "# Plan",
            "Area 10^2",
            "[link](https://x.example/)",
            "[Speaker notes]\nSay hello",
            "[Slide 2, hidden]",
            "[Picture",
        ] {
            assert_has(&text, part);
        }
        if format != "ppt" {
            assert_has(&text, "| North | 4107 |");
            assert_has(&text, "| West | 12 |");
            assert_has(&text, "| Total | | 5 |");
        }
    }
    assert_has(&read("slides.pptx").await, "Dose (1/2)");
}

#[tokio::test]
async fn rtf_is_decoded_by_its_fonts_and_keeps_notes_and_equations() {
    let rtf = r"{\rtf1\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}{\f2\fcharset128 Mincho;}}
caf\'e9 {\f1 \'c4\'e0} {\f2 \'93\'fa} \u8364? {\*\unknown no}\{x\}{\footnote See 4.}\par
{\mmath{\*\moMath{\mf{\mnum{\mr 1}}{\mden{\mr 2}}}}{\mmathPict{\pict 00}}}}";
    let text = Workspace::new().read("a.doc", rtf).await;
    assert_eq!(text, "café Да 日 € {x} [Note: See 4.]\n(1/2)\n");
}

#[tokio::test]
async fn no_order_of_markup_crashes_a_reader() {
    let rtf = r"(\{|\}|é|1|\\(\*|'e9|'|u-1|bin3|cell|row|intbl|pard|par|cellx9|field|fldinst HYPERLINK x|footnote|mmath|mf|v|strike|super) ?){0,400}";
    let html = "(é|1| |</?(table|tr|td rowspan=2|th|a href=x|li|ol|h1|pre|s|sup|p hidden|math|select)>){0,400}";
    let (mut runner, mut workspace) = (TestRunner::deterministic(), Workspace::new());
    for _ in 0..20 {
        for (name, start, pattern) in [("a.rtf", r"{\rtf1 ", rtf), ("a.html", "<html>", html)] {
            let body = pattern.new_tree(&mut runner).unwrap().current();
            let text = workspace.read(name, format!("{start}{body}")).await;
            assert!(!text.starts_with("error"), "{text} for {body}");
        }
    }
}

#[tokio::test]
async fn unescaped_rtf_text_is_utf8_if_it_can_be_and_else_in_the_code_page() {
    let utf8 = r"{\rtf1\ansi\ansicpg1252 Grüße 東京 😀 caf\'e9 \u8364€5}";
    let cases: [(&[u8], &str); 4] = [
        (utf8.as_bytes(), "Grüße 東京 😀 café €5\n"),
        (b"{\\rtf1 {\\*\\x\\bin1 \xFF}\xC3\xA9}", "é\n"),
        (b"{\\rtf1\\ansicpg1252 Gr\xFC\xDFe \xC3\xA9}", "Grüße Ã©\n"),
        (b"{\\rtf1\\ansicpg932 \x93\xFA\x96\\{}", "日本\n"),
    ];
    for (rtf, expected) in cases {
        assert_eq!(Workspace::new().read("a.rtf", rtf).await, expected);
    }
}

/// python-pptx made this deck.
#[tokio::test]
async fn a_deck_gives_its_charts_labels_and_marks_what_is_beside_a_slide() {
    let deck = include_bytes!("../samples/charts.pptx");
    let text = Workspace::new().read("a.pptx", deck).await;
    for part in [
        "| 2026-01-01 | 5 |",
        "| 2025 Q2 | 2 |\n| 2026 Q1 | 3 |",
        "and so hidden]\nold price 999",
    ] {
        assert_has(&text, part);
    }
}

#[tokio::test]
async fn a_list_item_stays_in_its_rtf_cell() {
    let rtf = r"{\rtf1\pard\intbl A\cell\pard\intbl{\listtext\pard\plain 1. }B\cell\pard\intbl C\cell\row}";
    assert_eq!(
        Workspace::new().read("a.rtf", rtf).await,
        "| A | 1. B | C |\n"
    );
}
