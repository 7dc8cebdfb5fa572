//! The font table of an RTF file, which says how the bytes of its text are decoded.

use std::collections::HashMap;

use encoding_rs::{Encoding, WINDOWS_1252};

use crate::documents::text::markup::SymbolFont;

#[derive(Default)]
pub struct Fonts {
    pub code_page: Option<i32>,
    pub default_font: i32,
    by_number: HashMap<i32, Font>,
}

#[derive(Default)]
pub struct Font {
    pub name: String,
    pub charset: i32,
}

impl Fonts {
    pub fn define(&mut self, number: i32) -> &mut Font {
        self.by_number.entry(number).or_default()
    }

    pub fn symbol_font(&self, number: i32) -> Option<SymbolFont> {
        SymbolFont::named(self.by_number.get(&number)?.name.trim_end_matches(';'))
    }

    pub fn decode(&self, number: i32, bytes: &[u8]) -> String {
        if let Some(font) = self.symbol_font(number) {
            return font.decode(&encoding_rs::mem::decode_latin1(bytes));
        }
        let font = self.by_number.get(&number);
        let code_page = font.and_then(|font| code_page_of(font.charset));
        let encoding = code_page.or(self.code_page).and_then(encoding);
        let encoding = encoding.unwrap_or(WINDOWS_1252);
        encoding.decode_without_bom_handling(bytes).0.into_owned()
    }
}

fn encoding(code_page: i32) -> Option<&'static Encoding> {
    codepage::to_encoding(code_page.try_into().ok()?)
}

fn code_page_of(charset: i32) -> Option<i32> {
    Some(match charset {
        77 => 10000,
        128 => 932,
        129 => 949,
        134 => 936,
        136 => 950,
        161 => 1253,
        162 => 1254,
        163 => 1258,
        177 => 1255,
        178 => 1256,
        186 => 1257,
        204 => 1251,
        222 => 874,
        238 => 1250,
        _ => return None,
    })
}
