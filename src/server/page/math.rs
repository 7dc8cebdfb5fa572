//! TeX formulas in Markdown, as MathML.
//!
//! Models write `\(…\)`, `\[…\]`, `$$…$$` and `$…$`, and they write prices. The Markdown parser knows
//! only dollars, takes some prices for formulas, and reads a formula's lines as lists and headings.
//! So formulas are found first, and the parser gets a mask of the same length in their place.

use std::borrow::Cow;
use std::ops::Range;

use math_core::{LatexToMathML, MathCoreConfig, MathDisplay};
use pulldown_cmark::{Event, LinkType, Parser, Tag, TagEnd};

const MASK: char = '\u{1}';
const TAGS: &str = "math menclose mfrac mi mmultiscripts mn mo mover mpadded mphantom mprescripts \
    mroot mrow mspace msqrt msub msubsup msup mtable mtd mtext mtr munder munderover b code i span";
const ATTRIBUTES: &str = "accent accentunder class depth display displaystyle form height largeop \
    linethickness lspace mathvariant maxsize minsize movablelimits notation rspace scriptlevel \
    stretchy style symmetric voffset width";
const MAX_FORMULA_BYTES: usize = 2000;
/// Each opening mark costs a search for its end.
const MAX_OPENINGS: usize = 4000;
/// MathML can be 80 times as long as its TeX. Past this many times the whole text, formulas stay TeX.
const MAX_GROWTH: usize = 16;
const SPARE_MARKUP_BYTES: usize = 8 << 10;
/// The converter recurses, at worst once for each byte. Only the pages that it touches cost memory.
const STACK_BYTES: usize = MAX_FORMULA_BYTES * (64 << 10);

/// A text whose formulas are masked.
pub struct Masked<'a> {
    pub text: Cow<'a, str>,
    /// In order, each with its markup.
    formulas: Vec<(Range<usize>, String)>,
}

struct Formula<'a> {
    /// With its marks.
    range: Range<usize>,
    tex: &'a str,
    display: MathDisplay,
}

impl<'a> Masked<'a> {
    /// `parser` reads `text`. A formula that cannot be converted stays as it was written.
    pub fn new(text: &'a str, parser: impl FnOnce(&'a str) -> Parser<'a>) -> Self {
        let found = may_have_formulas(text).then(|| find(text, parser(text)));
        let formulas = (found.filter(|found| !found.is_empty()))
            .and_then(|found| convert_all(text, &found))
            .unwrap_or_default();
        let mut text = Cow::Borrowed(text);
        for (range, _) in &formulas {
            let mask = MASK.to_string().repeat(range.len());
            text.to_mut().replace_range(range.clone(), &mask);
        }
        Self { text, formulas }
    }

    /// What stands for the text event at `range` of the masked text, if that has formulas.
    pub fn unmask(&self, range: Range<usize>) -> Option<Vec<Event<'_>>> {
        let formulas = &self.formulas;
        let first = formulas.partition_point(|(formula, _)| formula.start < range.start);
        let inside = formulas[first..].iter();
        let (mut events, mut at) = (Vec::new(), range.start);
        for (formula, markup) in inside.take_while(|(formula, _)| formula.end <= range.end) {
            events.push(Event::Text(self.text[at..formula.start].into()));
            events.push(Event::InlineHtml(markup.as_str().into()));
            at = formula.end;
        }
        (at > range.start).then(|| {
            events.push(Event::Text(self.text[at..range.end].into()));
            events
        })
    }
}

pub fn may_have_formulas(text: &str) -> bool {
    ["$", "\\(", "\\["].iter().any(|mark| text.contains(mark))
}

/// A formula begins in running text, not in code or an address, and ends within its table cell.
fn find<'a>(text: &'a str, parser: Parser<'a>) -> Vec<Formula<'a>> {
    let (mut formulas, mut openings) = (Vec::<Formula>::new(), 0);
    let (mut is_verbatim, mut limit) = (false, text.len());
    for (event, range) in parser.into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_verbatim = true,
            Event::Start(Tag::Link { link_type, .. }) => {
                is_verbatim = matches!(link_type, LinkType::Autolink | LinkType::Email);
            }
            Event::End(TagEnd::CodeBlock | TagEnd::Link) => is_verbatim = false,
            Event::Start(Tag::TableCell) => limit = range.end,
            Event::End(TagEnd::TableCell) => limit = text.len(),
            Event::Text(_) if !is_verbatim => {
                for (offset, _) in text[range.clone()].match_indices(['$', '(', '[']) {
                    let at = range.start + offset;
                    // The parser has taken the backslash of `\(` for an escape, and left it out.
                    let is_escaped = offset == 0 && text[..at].ends_with('\\');
                    let start = at - usize::from(is_escaped);
                    let is_opening = text[at..].starts_with('$') != is_escaped;
                    let is_free = formulas.last().is_none_or(|last| last.range.end <= start);
                    if is_opening && is_free && openings < MAX_OPENINGS {
                        openings += 1;
                        formulas.extend(formula_at(&text[..limit], start));
                    }
                }
            }
            _ => {}
        }
    }
    formulas
}

fn formula_at(text: &str, start: usize) -> Option<Formula<'_>> {
    let marks = [
        ("$$", "$$", MathDisplay::Block),
        ("\\[", "\\]", MathDisplay::Block),
        ("\\(", "\\)", MathDisplay::Inline),
        ("$", "$", MathDisplay::Inline),
    ];
    let rest = text.get(start..text.floor_char_boundary(start + MAX_FORMULA_BYTES))?;
    let (open, close, display) = marks.into_iter().find(|mark| rest.starts_with(mark.0))?;
    let (tex, _) = rest[open.len()..].split_once(close)?;
    let range = start..start + open.len() + tex.len() + close.len();
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '$';
    let is_formula = match open {
        // Not `$5 or $6`, `$5-$6`, `US$5`, `**$5**/**$**` or `($) and ($)`.
        "$" => {
            !text[..start].ends_with(is_word)
                && !text[range.end..].starts_with(is_word)
                && !tex.starts_with(|c: char| c.is_whitespace() || ").,;:/*".contains(c))
                && !tex.ends_with(|c: char| c.is_whitespace() || "(\\".contains(c))
                && !tex.contains('\n')
                && !tex.contains("**")
        }
        // Not a rating, as in `$$ or $$$`.
        "$$" => !text[..start].ends_with('$') && !text[range.end..].starts_with('$'),
        // Not brackets that were merely escaped, as in `\[1\]`.
        "\\[" => tex.contains(|c| "\\=^_+/<>\n".contains(c)),
        _ => true,
    };
    let is_whole = !tex.trim().is_empty() && !tex.contains('`') && !tex.contains("\n\n");
    (is_formula && is_whole).then_some(Formula {
        range,
        tex,
        display,
    })
}

fn convert_all(text: &str, formulas: &[Formula]) -> Option<Vec<(Range<usize>, String)>> {
    let convert_each = || {
        // Models like to box a result, which the converter cannot.
        let macros = vec![("boxed".to_owned(), "\\underline{#1}".to_owned())];
        let config = MathCoreConfig {
            macros,
            ..MathCoreConfig::default()
        };
        let converter = LatexToMathML::new(config).unwrap_or_default();
        let mut room = MAX_GROWTH * text.len() + SPARE_MARKUP_BYTES;
        let with_markup = |formula: &Formula| {
            let converted = (room > 0).then(|| convert(&converter, formula)).flatten();
            room = room.saturating_sub(converted.as_ref().map_or(0, String::len));
            let markup = converted.filter(|_| room > 0).unwrap_or_else(|| {
                let mut code = String::new();
                let source = Event::Code(text[formula.range.clone()].into());
                pulldown_cmark::html::push_html(&mut code, [source].into_iter());
                code
            });
            (formula.range.clone(), markup)
        };
        formulas.iter().map(with_markup).collect()
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn_scoped(scope, convert_each).ok()?.join().ok()
    })
}

fn convert(converter: &LatexToMathML, formula: &Formula) -> Option<String> {
    // In a block quote, each further line begins with the quote's mark.
    let tex = formula.tex.replace("\n>", "\n");
    let converted = converter.convert_with_local_state(&tex, formula.display);
    // Without a quotation mark, text cannot pass for an attribute.
    Some(converted.ok()?.mathml).filter(|markup| !tex.contains('"') && is_inert(markup))
}

/// The converter leaves a `<` in `\operatorname` unescaped, and makes links and ids of `\href` and
/// `\label`. So each tag that it gives must be a known one.
fn is_inert(markup: &str) -> bool {
    let is_listed = |list: &str, name: &str| list.split_whitespace().any(|known| known == name);
    let is_known = |tag: &str| {
        let tag = tag.trim_matches('/');
        let (name, attributes) = tag.split_once(' ').unwrap_or((tag, ""));
        let mut names = attributes.split_terminator('"').step_by(2).map(str::trim);
        is_listed(TAGS, name)
            && names
                .all(|name| name.is_empty() || is_listed(ATTRIBUTES, name.trim_end_matches('=')))
    };
    let mut tags = markup.split('<').skip(1);
    tags.all(|rest| rest.split_once('>').is_some_and(|(tag, _)| is_known(tag)))
}
