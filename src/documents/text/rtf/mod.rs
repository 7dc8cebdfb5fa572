//! Reads Rich Text Format, with tracked changes accepted.

mod fonts;
mod table;
mod tokens;

use std::mem::take;

use super::extracted::Extracted;
use super::markup::{Equation, Markdown, Script, Style, checkbox, field_link, heading_prefix};
use fonts::Fonts;
use table::Table;
use tokens::{Token, Tokens, unescaped_text_is_utf8};

pub fn read(rtf: &[u8]) -> Extracted {
    let mut reader = Reader {
        unescaped_is_utf8: unescaped_text_is_utf8(rtf),
        ..Reader::default()
    };
    Tokens(rtf).for_each(|token| reader.read(token));
    reader.flush();
    let is_cut_off = !reader.outer_groups.is_empty();
    Extracted::new(reader.output.finish())
        .with_tracked_changes(reader.has_deletions)
        .with_warning(is_cut_off, "The file is cut off, so its end is missing.")
}

#[derive(Default)]
struct Reader {
    output: Markdown,
    fonts: Fonts,
    unescaped_is_utf8: bool,
    table: Table,
    equation: Equation,
    group: Group,
    outer_groups: Vec<Group>,
    /// Text that is not yet decoded, since a character may take several tokens.
    bytes: Vec<u8>,
    utf16: Vec<u16>,
    /// How many more characters stand in for the last Unicode one.
    stand_ins: i32,
    /// After `\*`, a group that we do not know is left out.
    is_optional: bool,
    open_fields: Vec<Field>,
    comment_author: String,
    has_deletions: bool,
}

/// What holds between a pair of braces. All but `kind` is inherited.
#[derive(Clone, Copy, Default)]
struct Group {
    kind: Kind,
    destination: Destination,
    style: Style,
    is_deleted: bool,
    in_aside: bool,
    /// A list item's label resets the paragraph's properties for itself alone.
    in_label: bool,
    font: Option<i32>,
    stand_ins: Option<i32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    #[default]
    Plain,
    Aside,
    /// A page's header or footer.
    Margin,
    Field,
    Equation,
}

/// Where a group's text goes.
#[derive(Clone, Copy, Default, PartialEq)]
enum Destination {
    #[default]
    Output,
    Nowhere,
    FontName,
    FieldInstruction,
    CommentAuthor,
}

#[derive(Default)]
struct Field {
    start: usize,
    instruction: String,
    ticked: Option<bool>,
    ticked_by_default: Option<bool>,
}

impl Reader {
    fn read(&mut self, token: Token) {
        match token {
            Token::Open => {
                self.flush();
                self.outer_groups.push(self.group);
                self.group.kind = Kind::Plain;
            }
            Token::Close => self.close_group(),
            _ if self.group.destination == Destination::Nowhere => {}
            Token::Byte(_) if self.stand_ins > 0 => self.stand_ins -= 1,
            Token::Byte(byte) => {
                self.flush_utf16();
                self.bytes.push(byte);
            }
            Token::Unescaped(bytes) if self.unescaped_is_utf8 => self.read_utf8(bytes),
            Token::Unescaped(bytes) => bytes.iter().for_each(|byte| self.read(Token::Byte(*byte))),
            Token::Control("u", Some(unit)) => {
                self.flush_bytes();
                self.utf16.push(unit as u16);
                self.stand_ins = self.group.stand_ins.unwrap_or(1);
            }
            Token::Control("uc", count) => self.group.stand_ins = count,
            Token::Control("*", _) => self.is_optional = true,
            Token::Control(word, number) => {
                self.flush();
                let is_known = self.open_destination(word) || self.control(word, number);
                if take(&mut self.is_optional) && !is_known {
                    self.group.destination = Destination::Nowhere;
                }
            }
        }
    }

    fn read_utf8(&mut self, bytes: &[u8]) {
        self.flush_bytes();
        for character in String::from_utf8_lossy(bytes).chars() {
            match self.stand_ins {
                1.. => self.stand_ins -= 1,
                _ => self
                    .utf16
                    .extend_from_slice(character.encode_utf16(&mut [0; 2])),
            }
        }
    }

    fn flush(&mut self) {
        self.flush_bytes();
        self.flush_utf16();
        self.stand_ins = 0;
    }

    fn font(&self) -> i32 {
        self.group.font.unwrap_or(self.fonts.default_font)
    }

    fn flush_bytes(&mut self) {
        if !self.bytes.is_empty() {
            let bytes = take(&mut self.bytes);
            match self.group.destination {
                Destination::Output => self.write(&self.fonts.decode(self.font(), &bytes)),
                _ => self.write(&encoding_rs::mem::decode_latin1(&bytes)),
            }
        }
    }

    fn flush_utf16(&mut self) {
        if !self.utf16.is_empty() {
            let text = String::from_utf16_lossy(&take(&mut self.utf16));
            let font = self.fonts.symbol_font(self.font());
            match font.filter(|_| text.starts_with(|c| c >= '\u{f000}')) {
                Some(font) => self.write(&font.decode(&text)),
                None => self.write(&text),
            }
        }
    }

    fn write(&mut self, text: &str) {
        let font = self.font();
        match (self.group.destination, self.open_fields.last_mut()) {
            (Destination::Output, _) if self.group.is_deleted => self.has_deletions = true,
            (Destination::Output, _) if self.equation.is_open() => self.equation.text(text),
            (Destination::Output, _) => {
                let style = self.group.style;
                self.output().write(text, style);
            }
            (Destination::FontName, _) => self.fonts.define(font).name.push_str(text),
            (Destination::FieldInstruction, Some(field)) => field.instruction.push_str(text),
            (Destination::CommentAuthor, _) => self.comment_author.push_str(text),
            _ => {}
        }
    }

    /// The output, inside or outside a table as the current paragraph is.
    fn output(&mut self) -> &mut Markdown {
        if !self.group.in_aside {
            self.table.before_text(&mut self.output);
        }
        &mut self.output
    }

    /// Whether the word says what its group is.
    fn open_destination(&mut self, word: &str) -> bool {
        match word {
            "fonttbl" => self.group.destination = Destination::FontName,
            "fldinst" => self.group.destination = Destination::FieldInstruction,
            "atnauthor" => self.group.destination = Destination::CommentAuthor,
            "listtext" | "pntext" => self.group.in_label = true,
            "shppict" | "shpinst" | "formfield" | "nesttableprops" => {}
            // Tables of settings, and second copies for older programs.
            "colortbl" | "stylesheet" | "info" | "listtable" | "nonshppict" | "shprslt" | "sp"
            | "nonesttables" | "mmathPict" | "mmathPr" | "xe" | "tc" | "ftnsep" | "ftnsepc" => {
                self.group.destination = Destination::Nowhere;
            }
            "pict" => {
                self.output().placeholder("Picture", "");
                self.group.destination = Destination::Nowhere;
            }
            "objdata" => {
                self.output().placeholder("Embedded object", "");
                self.group.destination = Destination::Nowhere;
            }
            _ if self.group.kind != Kind::Plain => return false,
            "footnote" => self.open_aside(Kind::Aside, "Note"),
            "header" | "headerl" | "headerr" | "headerf" => {
                self.open_aside(Kind::Margin, "Page header")
            }
            "footer" | "footerl" | "footerr" | "footerf" => {
                self.open_aside(Kind::Margin, "Page footer")
            }
            "annotation" => {
                let label = format!("Comment by {}", take(&mut self.comment_author).trim());
                self.open_aside(Kind::Aside, &label);
            }
            "field" => {
                let start = self.output().position();
                self.group.kind = Kind::Field;
                self.open_fields.push(Field {
                    start,
                    ..Field::default()
                });
            }
            // The words of an equation are the names of OMML's elements, with an m before them.
            _ if word == "mmath" || (self.equation.is_open() && word.starts_with('m')) => {
                self.group.kind = Kind::Equation;
                self.equation.open(&word[1..]);
            }
            _ => return false,
        }
        true
    }

    fn open_aside(&mut self, kind: Kind, label: &str) {
        self.output().open_aside(label);
        (self.group.kind, self.group.in_aside) = (kind, true);
        (self.group.style, self.group.is_deleted) = (Style::default(), false);
    }

    fn close_group(&mut self) {
        self.flush();
        let outer = self.outer_groups.pop().unwrap_or_default();
        match std::mem::replace(&mut self.group, outer).kind {
            Kind::Aside => self.output.close_aside(),
            Kind::Margin => {
                self.output.close_aside();
                self.output.end_line();
            }
            Kind::Equation if let Some(text) = self.equation.close() => self.write(&text),
            Kind::Field if let Some(field) = self.open_fields.pop() => {
                if let Some(target) = field_link(&field.instruction) {
                    self.output.close_link(field.start, target);
                } else if field.instruction.contains("FORMCHECKBOX") {
                    let ticked = field.ticked.or(field.ticked_by_default);
                    let unknown = "[Check box, state not saved]";
                    self.output().write_plain(ticked.map_or(unknown, checkbox));
                }
            }
            _ => {}
        }
    }

    /// Whether the word is one that we know.
    fn control(&mut self, word: &str, number: Option<i32>) -> bool {
        let is_on = number != Some(0);
        let font = self.font();
        let style = &mut self.group.style;
        match (word, self.open_fields.last_mut()) {
            ("ansicpg", _) => self.fonts.code_page = number,
            ("deff", _) => self.fonts.default_font = number.unwrap_or(0),
            ("f", _) => self.group.font = number,
            ("fcharset", _) => self.fonts.define(font).charset = number.unwrap_or(0),
            ("plain", _) => (*style, self.group.font, self.group.is_deleted) = Default::default(),
            ("super" | "up", _) if is_on => style.script = Script::Raised,
            ("sub", _) if is_on => style.script = Script::Lowered,
            ("nosupersub" | "super" | "sub" | "up", _) => style.script = Script::Normal,
            ("strike" | "striked", _) => style.struck = is_on,
            ("v", _) => style.hidden = is_on,
            ("deleted", _) => self.group.is_deleted = is_on,
            // 25 stands for the default.
            ("ffres", Some(field)) => field.ticked = (number != Some(25)).then_some(is_on),
            ("ffdefres", Some(field)) => field.ticked_by_default = Some(is_on),
            _ if let Some(text) = character(word) => self.write(text),
            _ => return self.group.destination == Destination::Output && self.layout(word, number),
        }
        true
    }

    fn layout(&mut self, word: &str, number: Option<i32>) -> bool {
        match word {
            "par" | "sect" | "\n" | "\r" => self.output.start_line(String::new()),
            "line" | "page" | "nestrow" | "shptxt" => self.output.end_line(),
            "nestcell" => self.write(" ¦ "),
            "cell" if self.group.in_aside => self.write(" ¦ "),
            _ if self.group.in_aside => {}
            "outlinelevel" if let Some(level @ 0..9) = number => {
                self.output().start_line(heading_prefix(level as usize + 1));
            }
            "pard" if self.group.in_label => {}
            "pard" => self.table.holds_paragraph = false,
            "intbl" => self.table.holds_paragraph = true,
            "trowd" => self.table.edges.clear(),
            "cellx" => self.table.edges.extend(number),
            "cell" => self.table.close_cell(&mut self.output),
            "row" => self.table.close_row(&mut self.output),
            _ => return false,
        }
        true
    }
}

fn character(word: &str) -> Option<&'static str> {
    Some(match word {
        "tab" => "\t",
        "~" | "emspace" | "enspace" | "qmspace" => " ",
        "_" => "-",
        "emdash" => "—",
        "endash" => "–",
        "bullet" => "•",
        "lquote" => "‘",
        "rquote" => "’",
        "ldblquote" => "“",
        "rdblquote" => "”",
        _ => return None,
    })
}
