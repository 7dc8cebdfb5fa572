//! Writes office_oxide's model of a document as Markdown.

use office_oxide::ir::{
    Element, InlineContent, List, ListStyle, Note, Section, Table, TextSpan, VerticalAlign,
};

use crate::documents::text::markup::{
    CellSpan, Markdown, NumberFormat, Script, Style, SymbolFont, heading_prefix,
};

/// The title of the section in which the library gives the text that is on every slide.
const MASTER_TITLE: &str = "Slide Master";

pub fn pages(sections: &[Section]) -> String {
    let mut output = Markdown::default();
    for section in sections {
        write_elements(&section.elements, &mut output);
    }
    for section in sections {
        let headers = [
            &section.header,
            &section.first_page_header,
            &section.even_page_header,
        ];
        let footers = [
            &section.footer,
            &section.first_page_footer,
            &section.even_page_footer,
        ];
        for (title, parts) in [("[Page header]", headers), ("[Page footer]", footers)] {
            for part in parts.into_iter().flatten() {
                output.write_block(title);
                write_elements(&part.content, &mut output);
            }
        }
    }
    output.finish()
}

pub fn slides(sections: &[Section]) -> String {
    let mut output = Markdown::default();
    for (slide, number) in sections.iter().zip(1..) {
        output.end_paragraph();
        output.write_block(&match slide.hidden {
            _ if slide.title.as_deref() == Some(MASTER_TITLE) => "[Slide master]".to_owned(),
            true => format!("[Slide {number}, hidden]"),
            false => format!("[Slide {number}]"),
        });
        let elements = slide.elements.chunks(1);
        let (beside, on): (Vec<_>, Vec<_>) = elements.partition(|one| is_beside(&one[0], slide));
        on.iter().for_each(|one| write_elements(one, &mut output));
        if !beside.is_empty() {
            output.write_block("[Beside the slide, and so hidden]");
            beside
                .iter()
                .for_each(|one| write_elements(one, &mut output));
        }
        if let Some(notes) = &slide.speaker_notes {
            output.write_block("[Speaker notes]");
            write_elements(notes, &mut output);
        }
    }
    output.finish()
}

/// Whether the element lies wholly outside the slide, where authors keep what they do not show.
fn is_beside(element: &Element, slide: &Section) -> bool {
    const EMUS_PER_TWIP: i64 = 635;
    let (Element::TextBox(shape), Some(page)) = (element, &slide.page_setup) else {
        return false;
    };
    let is_outside = |start: Option<i64>, length: Option<u64>, twips: u32| {
        start.zip(length).is_some_and(|(start, length)| {
            start >= i64::from(twips) * EMUS_PER_TWIP || start.saturating_add_unsigned(length) < 0
        })
    };
    is_outside(shape.x_emu, shape.width_emu, page.width_twips)
        || is_outside(shape.y_emu, shape.height_emu, page.height_twips)
}

fn write_elements(elements: &[Element], output: &mut Markdown) {
    for element in elements {
        match element {
            Element::Heading(heading) => {
                output.start_line(heading_prefix(heading.level.into()));
                write_inline(&heading.content, output);
            }
            Element::Paragraph(paragraph) => write_inline(&paragraph.content, output),
            Element::List(list) => write_list(list, &mut Vec::new(), output),
            Element::Table(table) => write_table(table, output),
            Element::TextBox(text_box) => write_elements(&text_box.content, output),
            Element::CodeBlock(code) => output.write_block(&code.content),
            Element::Footnote(note) => write_note(note, "", output),
            Element::Endnote(note) => write_note(note, "e", output),
            Element::Image(image) => {
                let start = output.position();
                output.placeholder("Picture", image.alt_text.as_deref().unwrap_or(""));
                output.close_link(start, image.hyperlink.as_deref().unwrap_or(""));
            }
            _ => {}
        }
        output.start_line(String::new());
    }
}

fn write_inline(content: &[InlineContent], output: &mut Markdown) {
    for run in content.chunk_by(|a, b| link(a) == link(b)) {
        let start = output.position();
        for inline in run {
            match inline {
                InlineContent::Text(span) => write_span(span, output),
                InlineContent::LineBreak => output.end_line(),
                InlineContent::FootnoteRef(to) => output.write_plain(&format!("[^{}]", to.note_id)),
                InlineContent::EndnoteRef(to) => output.write_plain(&format!("[^e{}]", to.note_id)),
                InlineContent::CommentRef(to) => {
                    output.write_plain(&format!("[^c{}]", to.comment_id));
                }
                _ => {}
            }
        }
        output.close_link(start, link(&run[0]).unwrap_or(""));
    }
}

fn link(inline: &InlineContent) -> Option<&str> {
    match inline {
        InlineContent::Text(span) => span.hyperlink.as_deref(),
        _ => None,
    }
}

fn write_span(span: &TextSpan, output: &mut Markdown) {
    let style = Style {
        script: match span.vertical_align {
            Some(VerticalAlign::Superscript) => Script::Raised,
            Some(VerticalAlign::Subscript) => Script::Lowered,
            _ => Script::Normal,
        },
        struck: span.strikethrough,
        hidden: false,
        symbol_font: span.font_name.as_deref().and_then(SymbolFont::named),
    };
    output.write(&span.text, style);
}

/// The library gives comments as endnotes that have an author or a title.
fn write_note(note: &Note, kind: &str, output: &mut Markdown) {
    let is_comment = note
        .marker
        .as_ref()
        .is_some_and(|m| m.starts_with("Comment"));
    output.start_line(match &note.author {
        Some(author) => format!("[^c{}] Comment by {author}: ", note.id),
        None if is_comment => format!("[^c{}] Comment: ", note.id),
        None => format!("[^{kind}{}] ", note.id),
    });
    write_elements(&note.content, output);
}

/// `numbers` holds those of the items that the list is nested in.
fn write_list(list: &List, numbers: &mut Vec<String>, output: &mut Markdown) {
    let format = match list.style {
        Some(ListStyle::LowerAlpha) => NumberFormat::LowerLetter,
        Some(ListStyle::UpperAlpha) => NumberFormat::UpperLetter,
        Some(ListStyle::LowerRoman) => NumberFormat::LowerRoman,
        Some(ListStyle::UpperRoman) => NumberFormat::UpperRoman,
        _ => NumberFormat::Decimal,
    };
    let (indent, own_place) = ("  ".repeat(numbers.len()), numbers.len() + 1);
    let plain_pattern = format!("%{own_place}.");
    let pattern = list.marker_pattern.as_ref().unwrap_or(&plain_pattern);
    for (item, number) in list
        .items
        .iter()
        .zip(u64::from(list.start_number.unwrap_or(1))..)
    {
        let own = format.spell(number.try_into().unwrap_or(u16::MAX));
        numbers.push(own.clone());
        let mut label = if list.ordered { pattern } else { "-" }.to_owned();
        for place in 1..=9 {
            label = label.replace(&format!("%{place}"), numbers.get(place - 1).unwrap_or(&own));
        }
        output.start_line(format!("{indent}{label} "));
        write_elements(&item.content, output);
        if let Some(nested) = &item.nested {
            write_list(nested, numbers, output);
        }
        numbers.pop();
    }
}

fn write_table(table: &Table, output: &mut Markdown) {
    output.open_table();
    for row in &table.rows {
        for cell in &row.cells {
            output.open_cell();
            write_elements(&cell.content, output);
            output.close_cell(CellSpan {
                columns: cell.col_span as usize,
                rows: cell.row_span as usize,
            });
        }
        output.close_row(false);
    }
    output.close_table();
}
