//! Word's fields: links, and the check boxes and drop-down lists of forms.

use super::styles::is_on;
use crate::documents::text::markup::{Markdown, checkbox, field_link};
use crate::documents::xml::Attributes;

#[derive(Default)]
pub struct Field {
    pub instruction: String,
    /// Where the field's shown text begins.
    start: usize,
    /// `None` unless the field is a check box.
    ticked: Option<bool>,
    choices: Vec<String>,
    chosen: usize,
}

impl Field {
    pub fn new(instruction: String, output: &Markdown) -> Self {
        Self {
            instruction,
            start: output.position(),
            ..Self::default()
        }
    }

    /// Takes an element of a form field's settings. Word writes the default before the state.
    pub fn set(&mut self, element: &str, attributes: Attributes) {
        match element {
            "checkBox" => self.ticked = Some(false),
            "default" | "checked" if self.ticked.is_some() => self.ticked = Some(is_on(attributes)),
            "result" => self.chosen = attributes.get("val").unwrap_or(0),
            "listEntry" => self.choices.extend(attributes.text("val")),
            _ => {}
        }
    }

    pub fn close(self, output: &mut Markdown) {
        if let Some(target) = field_link(&self.instruction) {
            output.close_link(self.start, target);
        } else if let Some(ticked) = self.ticked {
            output.write_plain(checkbox(ticked));
        } else if let Some(choice) = self.choices.get(self.chosen) {
            output.write_plain(choice);
        }
    }
}
