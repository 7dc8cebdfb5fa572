//! Measures and wraps text in the font that is built in.

use skrifa::instance::{LocationRef, Size};
use skrifa::{FontRef, MetadataProvider};

/// Verdana is as wide as DejaVu Sans, for a viewer of an SVG who lacks that.
pub const FAMILY: &str = "DejaVu Sans, Verdana, sans-serif";

#[derive(Clone, Copy)]
pub struct Font {
    pub size: i32,
    pub bold: bool,
}

impl Font {
    pub const TITLE: Self = Self {
        size: 34,
        bold: true,
    };
    pub const LABEL: Self = Self {
        size: 24,
        bold: false,
    };
    pub const VALUE: Self = Self {
        size: 22,
        bold: false,
    };

    pub fn line_height(self) -> i32 {
        self.size * 5 / 4
    }

    pub fn width(self, text: &str) -> i32 {
        let data = if self.bold {
            dejavu::sans::bold()
        } else {
            dejavu::sans::regular()
        };
        let Ok(font) = FontRef::new(data) else {
            return 0;
        };
        let (glyphs, metrics) = (
            font.charmap(),
            font.glyph_metrics(Size::new(self.size as f32), LocationRef::default()),
        );
        // Most letters that the font lacks are East Asian, and those are square.
        let advance = |c| {
            glyphs
                .map(c)
                .and_then(|glyph| metrics.advance_width(glyph))
                .unwrap_or(self.size as f32)
        };
        text.chars().map(advance).sum::<f32>().ceil() as i32
    }

    /// Breaks at spaces. A line that is still too wide loses its middle, since long names often
    /// differ only at their end.
    pub fn wrap(self, text: &str, width: i32, max_lines: usize) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for word in text.split_whitespace() {
            let is_last = lines.len() == max_lines;
            match lines.last_mut() {
                Some(line) if is_last || self.width(&format!("{line} {word}")) <= width => {
                    line.extend([" ", word])
                }
                _ => lines.push(word.to_owned()),
            }
        }
        lines
            .into_iter()
            .map(|line| self.shorten(line, width))
            .collect()
    }

    pub fn fits(self, text: &str, width: i32, max_lines: usize) -> bool {
        self.wrap(text, width, max_lines)
            .iter()
            .all(|line| !line.contains('…'))
    }

    fn shorten(self, line: String, width: i32) -> String {
        if self.width(&line) <= width {
            return line;
        }
        let chars: Vec<char> = line.chars().collect();
        let cut = |kept: usize| -> String {
            chars[..kept - kept / 3]
                .iter()
                .chain(&['…'])
                .chain(&chars[chars.len() - kept / 3..])
                .collect()
        };
        let lengths: Vec<usize> = (0..chars.len()).collect();
        cut(lengths
            .partition_point(|kept| self.width(&cut(*kept)) <= width)
            .saturating_sub(1))
    }
}

pub fn is_built_in(c: char) -> bool {
    c.is_ascii()
        || FontRef::new(dejavu::sans::regular()).is_ok_and(|font| font.charmap().map(c).is_some())
}
