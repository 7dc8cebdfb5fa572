//! Makes the files that the tests attach.

use std::io::{Cursor, Write};

use image::codecs::jpeg::JpegEncoder;
use image::{ImageEncoder, ImageFormat, Rgb, RgbImage};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// One page for each content stream.
pub fn pdf(pages: &[&str]) -> Vec<u8> {
    let kids: String = (0..pages.len())
        .map(|page| format!("{} 0 R ", 4 + 2 * page))
        .collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!(
            "<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 595 842] >>",
            pages.len()
        ),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
            .to_owned(),
    ];
    for content in pages {
        let stream = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Contents {stream} 0 R \
             /Resources << /Font << /F 3 0 R >> /XObject << /Itself {stream} 0 R >> >> >>"
        ));
        objects.push(pdf_stream("/Subtype /Form /BBox [0 0 595 842]", content));
    }
    pdf_of(&objects)
}

/// The objects are numbered from 1, and the first is the catalogue.
pub fn pdf_of(objects: &[String]) -> Vec<u8> {
    let (mut file, mut offsets) = ("%PDF-1.4\n".to_owned(), String::new());
    for (object, number) in objects.iter().zip(1..) {
        offsets += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let (size, start) = (objects.len() + 1, file.len());
    file += &format!("xref\n0 {size}\n0000000000 65535 f \n{offsets}");
    file += &format!("trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{start}\n%%EOF\n");
    file.into_bytes()
}

pub fn pdf_stream(entries: &str, content: &str) -> String {
    format!(
        "<< {entries} /Length {} >>\nstream\n{content}\nendstream",
        content.len()
    )
}

/// A page that draws itself, without end.
pub const RECURSIVE_PAGE: &str = "/Itself Do";

/// A page of lines, in which a tab moves on to the next column.
pub fn pdf_page(text: &str) -> String {
    let mut content = String::new();
    for (row, line) in text.lines().enumerate() {
        for (column, cell) in line.split('\t').enumerate() {
            let (x, y) = (50 + 150 * column, 800 - 14 * row);
            content += &format!("BT /F 11 Tf {x} {y} Td ({cell}) Tj ET\n");
        }
    }
    content
}

pub fn zip(entries: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in entries {
        archive
            .start_file(*name, SimpleFileOptions::default())
            .unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    let document = format!("<w:document><w:body>{body}</w:body></w:document>");
    zip(&[("word/document.xml", &document)])
}

/// A workbook with a sheet named Data of this XML, in which style 1 is a date.
pub fn xlsx(epoch_1904: bool, rows: &str, shared_string: &str) -> Vec<u8> {
    const KIND: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let link = |kind: &str, target: &str| {
        format!(
            r#"<Relationships><Relationship Id="r1" Type="{KIND}/{kind}" Target="{target}"/></Relationships>"#
        )
    };
    let workbook = format!(
        r#"<workbook xmlns:r="{KIND}"><workbookPr date1904="{}"/><sheets><sheet name="Data" sheetId="1" r:id="r1"/></sheets></workbook>"#,
        u8::from(epoch_1904)
    );
    let styles =
        r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></styleSheet>"#;
    zip(&[
        ("_rels/.rels", &link("officeDocument", "xl/workbook.xml")),
        ("xl/workbook.xml", &workbook),
        (
            "xl/_rels/workbook.xml.rels",
            &link("worksheet", "worksheets/sheet1.xml"),
        ),
        ("xl/styles.xml", styles),
        (
            "xl/sharedStrings.xml",
            &format!("<sst><si><t>{shared_string}</t></si></sst>"),
        ),
        (
            "xl/worksheets/sheet1.xml",
            &format!("<worksheet><sheetData>{rows}</sheetData></worksheet>"),
        ),
    ])
}

/// A workbook whose one column, `day`, holds the serial date 45,000.
pub fn xlsx_with_date(epoch_1904: bool) -> Vec<u8> {
    let rows = r#"<row r="1"><c r="A1" t="s"><v>0</v></c></row><row r="2"><c r="A2" s="1"><v>45000</v></c></row>"#;
    xlsx(epoch_1904, rows, "day")
}

/// A small archive that says it unpacks to 4 GB.
pub fn zip_bomb() -> Vec<u8> {
    let mut bytes = docx(&" ".repeat(100_000));
    let entry = bytes
        .windows(4)
        .rposition(|window| window == b"PK\x01\x02")
        .unwrap();
    bytes[entry + 24..][..4].copy_from_slice(&4_000_000_000u32.to_le_bytes());
    bytes
}

/// A GIF of a few bytes that says it is this large.
pub fn pixel_bomb(side: u16) -> Vec<u8> {
    let mut bytes = picture(1, 1, ImageFormat::Gif);
    bytes[6..10].copy_from_slice(&side.to_le_bytes().repeat(2));
    bytes
}

/// Red on the left and blue on the right.
fn pixels(width: u32, height: u32) -> RgbImage {
    RgbImage::from_fn(width, height, |x, _| {
        Rgb(if x < width / 2 {
            [255, 0, 0]
        } else {
            [0, 0, 255]
        })
    })
}

pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Vec::new();
    pixels(width, height)
        .write_to(&mut Cursor::new(&mut bytes), format)
        .unwrap();
    bytes
}

/// A JPEG stored as 64 × 32, which is to be turned clockwise.
pub fn turned_photo() -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new(&mut bytes);
    let exif = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    encoder.set_exif_metadata(exif.to_vec()).unwrap();
    encoder.encode_image(&pixels(64, 32)).unwrap();
    bytes
}

pub const HEIC: &[u8] = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\0\0\0\x08meta";

/// With a byte order mark, as Windows writes it.
pub fn utf16(text: &str) -> Vec<u8> {
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    units.flat_map(u16::to_le_bytes).collect()
}

pub fn windows_1252(text: &str) -> Vec<u8> {
    encoding_rs::WINDOWS_1252.encode(text).0.into_owned()
}
