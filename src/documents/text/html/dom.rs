//! An element of a parsed page, and whether a browser would display it.

use markup5ever_rcdom::{Handle, NodeData};
use simplecss::{AttributeOperator, Declaration, DeclarationTokenizer, PseudoClass, StyleSheet};

#[derive(Clone, Copy)]
pub struct Element<'a> {
    pub node: &'a Handle,
    pub parent: Option<&'a Element<'a>>,
}

impl Element<'_> {
    pub fn name(&self) -> &str {
        tag_name(self.node)
    }

    pub fn attribute(&self, name: &str) -> Option<String> {
        self.with_attribute(name, str::to_owned)
    }

    pub fn has(&self, attribute: &str) -> bool {
        self.with_attribute(attribute, |_| ()).is_some()
    }

    pub fn number<T: std::str::FromStr>(&self, attribute: &str) -> Option<T> {
        self.with_attribute(attribute, |value| value.trim().parse().ok())?
    }

    fn with_attribute<T>(&self, name: &str, read: impl FnOnce(&str) -> T) -> Option<T> {
        let NodeData::Element { attrs, .. } = &self.node.data else {
            return None;
        };
        let attributes = attrs.borrow();
        let found = attributes.iter().find(|found| &*found.name.local == name)?;
        Some(read(&found.value))
    }

    /// The value of a CSS property that is set on this very element. `sheet` is sorted by weight.
    pub fn css(&self, property: &str, sheet: &StyleSheet) -> Option<String> {
        let value = |declaration: &Declaration| {
            let is_wanted = declaration.name.eq_ignore_ascii_case(property);
            is_wanted.then(|| declaration.value.to_ascii_lowercase())
        };
        let inline = self.with_attribute("style", |style| {
            let values = DeclarationTokenizer::from(style).filter_map(|found| value(&found));
            values.last()
        });
        inline.flatten().or_else(|| {
            sheet.rules.iter().rev().find_map(|rule| {
                let found = rule.declarations.iter().rev().find_map(value)?;
                rule.selector.matches(self).then_some(found)
            })
        })
    }

    /// Whether its style sets an inline element apart from the text beside it.
    pub fn is_own_box(&self, sheet: &StyleSheet) -> bool {
        let around = self.parent.and_then(|parent| parent.css("display", sheet));
        around.is_some_and(|layout| layout.ends_with("flex") || layout.ends_with("grid"))
            || self
                .css("display", sheet)
                .is_some_and(|own| own != "inline" && own != "contents")
            || self.css("float", sheet).is_some_and(|side| side != "none")
    }

    pub fn is_hidden(&self, sheet: &StyleSheet) -> bool {
        // Some pages hide all of themselves until a script has run.
        !matches!(self.name(), "html" | "body")
            && (self.has("hidden")
                || self.css("display", sheet).as_deref() == Some("none")
                || self.css("visibility", sheet).as_deref() == Some("hidden"))
    }
}

impl simplecss::Element for Element<'_> {
    fn parent_element(&self) -> Option<Self> {
        self.parent.copied()
    }

    fn prev_sibling_element(&self) -> Option<Self> {
        None
    }

    fn has_local_name(&self, name: &str) -> bool {
        self.name().eq_ignore_ascii_case(name)
    }

    fn attribute_matches(&self, name: &str, operator: AttributeOperator) -> bool {
        self.with_attribute(name, |value| operator.matches(value)) == Some(true)
    }

    fn pseudo_class_matches(&self, _: PseudoClass) -> bool {
        false
    }
}

pub fn tag_name(node: &Handle) -> &str {
    match &node.data {
        NodeData::Element { name, .. } => &name.local,
        _ => "",
    }
}

/// The node and all below it, in the page's order.
pub fn descendants(node: &Handle) -> impl Iterator<Item = Handle> {
    let mut pending = vec![node.clone()];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.children.borrow().iter().rev().cloned());
        Some(node)
    })
}

pub fn text_content(node: &Handle) -> String {
    let mut text = String::new();
    for node in descendants(node) {
        if let NodeData::Text { contents } = &node.data {
            text.push_str(&contents.borrow());
        }
    }
    text
}
