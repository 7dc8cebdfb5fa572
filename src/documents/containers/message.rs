//! An e-mail, whatever format it was saved in.

#[derive(Default)]
pub struct Message {
    pub headers: Vec<(&'static str, String)>,
    pub bodies: Vec<Body>,
    pub attachments: Vec<Attachment>,
}

pub enum Body {
    Plain(String),
    Html(String),
    Rtf(Vec<u8>),
}

pub struct Attachment {
    pub name: String,
    pub bytes: Vec<u8>,
}
