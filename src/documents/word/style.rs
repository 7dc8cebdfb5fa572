//! How a report looks. Lengths are in twips, of which an inch has 1440.

use office_oxide::DocumentIR;
use office_oxide::ir::{
    BorderLine, BorderStyle, Element, HeaderFooter, InlineContent, LineSpacing, PageSetup,
    Paragraph, ParagraphAlignment, ParagraphBorder, Section, TextSpan,
};

/// A4, with margins of an inch.
const PAGE: (u32, u32) = (11_906, 16_838);
const MARGIN: u32 = 1440;
const LIST_INDENT: i32 = 440;
pub const TEXT_WIDTH: u32 = PAGE.0 - 2 * MARGIN;

pub const CODE_FONT: &str = "Courier New";
pub const ACCENT: [u8; 3] = [0x1f, 0x3b, 0x5c];
pub const LINK: [u8; 3] = [0x1a, 0x5f, 0xb4];
pub const MUTED: [u8; 3] = [0x5b, 0x65, 0x73];
pub const SHADE: [u8; 3] = [0xf2, 0xf4, 0xf7];
pub const HEADING_HALF_POINTS: [u32; 6] = [40, 30, 26, 24, 22, 22];

/// office_oxide turns a run of exactly this text into a field.
pub const FIELDS: [&str; 2] = ["{PAGE}", "{NUMPAGES}"];

pub fn body_text() -> TextSpan {
    TextSpan {
        font_name: Some("Calibri".to_owned()),
        font_size_half_pt: Some(22),
        ..TextSpan::default()
    }
}

pub fn paragraph(content: Vec<InlineContent>, space_after: u32) -> Paragraph {
    Paragraph {
        content,
        space_after_twips: Some(space_after),
        line_spacing: Some(LineSpacing::Auto(264)),
        ..Paragraph::default()
    }
}

pub fn rule(eighths_of_a_point: u32) -> Option<BorderLine> {
    Some(BorderLine {
        style: BorderStyle::Single,
        color: Some([0xcc, 0xd2, 0xda]),
        size: Some(eighths_of_a_point),
        space: None,
    })
}

pub fn quote(paragraph: &mut Paragraph) {
    let left = rule(18).map(|line| BorderLine {
        space: Some(10),
        ..line
    });
    paragraph.indent_left_twips = Some(paragraph.indent_left_twips.unwrap_or(0) + 360);
    paragraph.border = Some(ParagraphBorder {
        left,
        top: None,
        bottom: None,
        right: None,
        between: None,
    });
}

/// office_oxide's lists have no indents of their own.
pub fn list_item(blocks: &mut [Element]) {
    indent(blocks);
    if let Some(Element::Paragraph(first)) = blocks.first_mut() {
        first.first_line_indent_twips = Some(-LIST_INDENT);
    }
}

fn indent(blocks: &mut [Element]) {
    for block in blocks {
        match block {
            Element::Paragraph(paragraph) => {
                *paragraph.indent_left_twips.get_or_insert(0) += LIST_INDENT
            }
            Element::List(list) => list
                .items
                .iter_mut()
                .for_each(|item| indent(&mut item.content)),
            _ => {}
        }
    }
}

pub fn code_block(code: &str) -> Element {
    let span = TextSpan {
        font_name: Some(CODE_FONT.to_owned()),
        font_size_half_pt: Some(18),
        ..TextSpan::default()
    };
    let line = |line: &str| {
        [
            InlineContent::LineBreak,
            InlineContent::Text(TextSpan {
                text: line.replace('\t', "    "),
                ..span.clone()
            }),
        ]
    };
    let content = code.lines().flat_map(line).skip(1).collect();
    Element::Paragraph(Paragraph {
        background_color: Some(SHADE),
        ..paragraph(content, 160)
    })
}

pub fn document(elements: Vec<Element>) -> DocumentIR {
    let number = TextSpan {
        text: FIELDS[0].to_owned(),
        color: Some(MUTED),
        font_size_half_pt: Some(18),
        ..body_text()
    };
    let footer = Paragraph {
        alignment: Some(ParagraphAlignment::Center),
        ..paragraph(vec![InlineContent::Text(number)], 0)
    };
    let page = PageSetup {
        width_twips: PAGE.0,
        height_twips: PAGE.1,
        margin_left_twips: MARGIN,
        margin_right_twips: MARGIN,
        ..PageSetup::default()
    };
    let section = Section {
        elements,
        page_setup: Some(page),
        footer: Some(HeaderFooter {
            content: vec![Element::Paragraph(footer)],
        }),
        ..Section::default()
    };
    DocumentIR {
        sections: vec![section],
        ..DocumentIR::default()
    }
}
