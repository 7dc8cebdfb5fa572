//! Markdown from a model, as HTML that can run nothing and load nothing.
//!
//! The parser's events are made harmless before they are written, and its writer escapes all text.
//! Sanitizing the HTML afterwards would cost a tree 20 times its size, so only the tests do that.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd, html};
use serde::Serialize;

use super::math::Masked;

/// A browser's work on each tag grows with its depth.
const MAX_DEPTH: usize = 32;
const LINK_SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];
/// What the writer writes, and what we send. A page's policy may forbid `style`, and a class could
/// pick up the page's own rules. Text cannot match these, since its `<` is escaped.
const REWRITES: [(&str, &str); 4] = [
    ("<th style=\"text-align: ", "<th align=\""),
    ("<td style=\"text-align: ", "<td align=\""),
    ("<code class=\"language-", "<code data-language=\""),
    ("<a ", "<a target=\"_blank\" rel=\"noopener noreferrer\" "),
];

/// A text that may still grow, cut so that its start need not be rendered again.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rendered {
    /// The blocks that more text will not change.
    settled: String,
    /// How much of the text they cover, in UTF-16 units, as JavaScript counts.
    settled_length: usize,
    /// The blocks after them.
    open: String,
    /// The text ends in a code block, which takes what follows verbatim until a fence comes.
    in_code: bool,
}

pub fn to_html(text: &str) -> String {
    let masked = Masked::new(text, parser);
    write_html(&masked, parser(&masked.text).into_offset_iter())
}

pub fn to_blocks(source: &str) -> Rendered {
    let masked = Masked::new(source, parser);
    let text = &*masked.text;
    // Until a block's first line is whole, it may yet turn out to belong to the block before.
    let whole_lines = text.rfind('\n').unwrap_or(0);
    let mut depth = 0;
    let (mut settled_events, mut cut, mut in_code) = (0, 0, false);
    for (index, (event, range)) in parser(text).into_offset_iter().enumerate() {
        if depth == 0 {
            let begun = range.start < whole_lines;
            if begun {
                (settled_events, cut) = (index, range.start);
            }
            let fenced = matches!(
                event,
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
            );
            in_code = fenced && begun && !may_be_closed(&text[range]);
        }
        match event {
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    let line_start = text[..cut].rfind(['\n', '\r']).map_or(0, |end| end + 1);
    // Parsing again is cheaper than keeping the events.
    let mut events = parser(text).into_offset_iter();
    Rendered {
        settled: write_html(&masked, events.by_ref().take(settled_events)),
        settled_length: source[..line_start].encode_utf16().count(),
        open: write_html(&masked, events),
        in_code,
    }
}

fn may_be_closed(code_block: &str) -> bool {
    let last_line = code_block.lines().skip(1).last().unwrap_or_default();
    last_line.trim_start().starts_with(['`', '~'])
}

fn parser(text: &str) -> Parser<'_> {
    let mut options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    options.set(Options::ENABLE_TABLES, most_cells(text) <= text.len());
    Parser::new_ext(text, options)
}

/// Short rows are padded to the header's width, so a little text can ask for millions of cells.
fn most_cells(text: &str) -> usize {
    let (mut columns, mut cells) = (0, 0_usize);
    for line in text.lines().flat_map(|line| line.split('\r')) {
        if line.trim_matches([' ', '\t']).is_empty() {
            columns = 0;
        } else if line
            .chars()
            .all(|c| "|-:>".contains(c) || c.is_whitespace())
        {
            columns = columns.max(line.split('|').filter(|cell| cell.contains('-')).count());
        }
        cells = cells.saturating_add(columns);
    }
    cells
}

fn write_html<'a>(
    masked: &'a Masked,
    events: impl Iterator<Item = (Event<'a>, Range<usize>)>,
) -> String {
    let (mut markup, mut filter) = (String::new(), Filter::default());
    let events = events.flat_map(|(event, range)| {
        let is_text = matches!(event, Event::Text(_));
        let formulas = is_text.then(|| masked.unmask(range)).flatten();
        let passed = Some(filter.pass(event)).filter(|_| formulas.is_none());
        let passed = passed.into_iter().flatten().flatten();
        passed.chain(formulas.into_iter().flatten())
    });
    html::push_html(&mut markup, events);
    for (written, sent) in REWRITES {
        if markup.contains(written) {
            markup = markup.replace(written, sent);
        }
    }
    markup
}

/// Turns raw HTML into text and images into links. Drops tags that are nested too deeply, and links
/// that lead anywhere but to the web, to mail or into the app that shows them.
#[derive(Default)]
struct Filter<'a> {
    /// For each open tag, what closes it; nothing for one that was dropped.
    ends: Vec<Option<TagEnd>>,
    /// The target of a link that has no text yet.
    empty_link: Option<CowStr<'a>>,
}

impl<'a> Filter<'a> {
    fn pass(&mut self, event: Event<'a>) -> [Option<Event<'a>>; 2] {
        let event = match event {
            Event::Start(tag) => {
                let tag = inert_tag(tag);
                let keep = self.ends.len() < MAX_DEPTH && self.allows(&tag);
                self.ends.push(keep.then(|| tag.to_end()));
                keep.then_some(Event::Start(tag))
            }
            Event::End(_) => self.ends.pop().flatten().map(Event::End),
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            // In a chat, a line break is meant.
            Event::SoftBreak => Some(Event::HardBreak),
            other => Some(other),
        };
        match &event {
            Some(Event::Start(Tag::Link { dest_url, .. })) => {
                self.empty_link = Some(dest_url.clone())
            }
            // A link with no text could not be seen.
            Some(Event::End(_)) => return [self.empty_link.take().map(Event::Text), event],
            Some(_) => self.empty_link = None,
            None => {}
        }
        [None, event]
    }

    fn allows(&self, tag: &Tag) -> bool {
        let Tag::Link {
            link_type,
            dest_url,
            ..
        } = tag
        else {
            return true;
        };
        let has_scheme = |scheme: &str| {
            let start = dest_url.get(..scheme.len());
            start.is_some_and(|start| start.eq_ignore_ascii_case(scheme))
        };
        // The writer adds `mailto:` to an address in angle brackets.
        let is_safe = *link_type == LinkType::Email
            || LINK_SCHEMES.into_iter().any(has_scheme)
            || is_within_app(dest_url);
        is_safe && !self.ends.contains(&Some(TagEnd::Link))
    }
}

/// `//host` would leave the app. The writer escapes a backslash or a tab, which could do the same.
fn is_within_app(address: &str) -> bool {
    address.starts_with(['/', '#', '?']) && !address.starts_with("//")
}

fn inert_tag(tag: Tag<'_>) -> Tag<'_> {
    match tag {
        Tag::HtmlBlock => Tag::CodeBlock(CodeBlockKind::Indented),
        Tag::Image {
            link_type,
            dest_url,
            title,
            id,
        } => Tag::Link {
            link_type,
            dest_url,
            title,
            id,
        },
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const BLOCKS: [&str; 10] = [
        "So \\(ä_1\\) is $5, and\n$$\na = b\n$$\n\n",
        "# Größe 😀\n",
        "Some *words*\non two lines.\n\n",
        "1. one\n\n2. two\n   - inner\n\n",
        "- [x] done\n- next\n\n",
        "```js\nlet a;\n\n# no heading\n```\n",
        "| a | b |\n|:--|--:|\n| 1 | 2 |\n\n",
        "> quoted\n> more\n\n",
        "    indented\n\n",
        "***\n",
    ];

    /// Pieces of Markdown and of attacks, separated by `¦`.
    const PIECES: &str = "[¦![¦](¦)¦]¦]: ¦<¦>¦ \"¦\"¦'¦\n¦\n\n¦ ¦```¦`¦*¦> ¦- [x] ¦2. ¦# ¦|a|\n|:-|\n¦\\¦&#106;¦&quot;¦\
        javascript:f()¦JaVaScript&colon;f()¦data:text/html,x¦//host/¦/ws¦https://example.com/¦\
        a@example.com¦<script>¦</a>¦<a href=¦<img src=x ¦ onclick=f() ¦<!--¦ style=¦[a](¦![a](¦\
        $¦$$¦\\(¦\\)¦$$\\text{¦}$$¦$$\\href{¦}{a}$$¦$$\\operatorname{";

    /// Writes HTML again without what a browser could run or load, and with the `extra` tags and
    /// attributes if the HTML has them.
    fn sanitized(markup: &str, extra: bool) -> String {
        const TAGS: &str = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr input li ol p pre \
            strong table tbody td th thead tr ul math mi mn mo mrow mspace mtext";
        let words = |list: &'static str| list.split_whitespace();
        let mut rules = ammonia::Builder::empty();
        rules.tags(words(TAGS).collect()).link_rel(None);
        rules.generic_attributes(
            words("href title target rel data-language checked disabled type start align")
                .collect(),
        );
        rules.url_schemes(words("http https mailto").collect());
        rules.attribute_filter(move |_, name, value| {
            let is_absolute = LINK_SCHEMES.iter().any(|scheme| value.starts_with(scheme));
            (extra || name != "href" || is_absolute || is_within_app(value)).then_some(value.into())
        });
        if extra {
            rules
                .clean_content_tags(Default::default())
                .strip_comments(false);
            rules
                .add_tags(words("script img"))
                .add_url_schemes(words("javascript data"));
            rules.add_generic_attributes(words("src onclick style class"));
        }
        rules.clean(markup).to_string()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), cases: 2000, ..Default::default()
        })]

        #[test]
        fn a_sanitizer_finds_nothing_to_remove(
            pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('¦'))), 1..16),
        ) {
            let markup = to_html(&pieces.concat());
            prop_assert_eq!(sanitized(&markup, false), sanitized(&markup, true));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(3), cases: 64, ..Default::default()
        })]

        #[test]
        fn a_text_that_is_rendered_as_it_grows_equals_the_whole(
            blocks in prop::collection::vec(prop::sample::select(&BLOCKS[..]), 1..6),
            step in 1..9_usize,
        ) {
            let text = blocks.concat();
            let (mut tail, mut settled, mut open) = (Vec::new(), String::new(), String::new());
            for piece in text.chars().collect::<Vec<_>>().chunks(step) {
                tail.extend(String::from_iter(piece).encode_utf16());
                let rendered = to_blocks(&String::from_utf16(&tail).unwrap());
                tail.drain(..rendered.settled_length);
                settled += &rendered.settled;
                open = rendered.open;
            }
            prop_assert_eq!(settled + &open, to_html(&text));
        }
    }
}
