//! Takes our secrets out of what another server says.

const HIDDEN: &str = "[hidden]";
/// A shorter secret, such as the `x` that local servers take, is also a part of ordinary words.
const MIN_DISTINCT_BYTES: usize = 6;

pub struct Redactor {
    /// Longest first, so that a secret inside another leaves no rest.
    secrets: Vec<String>,
}

impl Redactor {
    pub fn new(values: impl IntoIterator<Item = String>) -> Self {
        let mut secrets = Vec::new();
        for value in values {
            // `Bearer abc` may come back as `abc`.
            let words = value.split_whitespace();
            let words = words.filter(|word| !word.eq_ignore_ascii_case("bearer"));
            secrets.extend(words.map(str::to_owned));
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Self { secrets }
    }

    pub fn without_secrets(&self, text: &str) -> String {
        let distinct = |secret: &&String| secret.len() >= MIN_DISTINCT_BYTES;
        (self.secrets.iter().filter(distinct))
            .fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }

    /// The text on one line, without secrets, masked keys or account ids.
    pub fn clean(&self, text: &str) -> String {
        let text = self.without_secrets(text);
        let words = text.split_whitespace();
        let words = words.map(|word| if self.reveals(word) { HIDDEN } else { word });
        words.collect::<Vec<_>>().join(" ")
    }

    fn reveals(&self, word: &str) -> bool {
        let is_masked = word.contains("***");
        let is_cut = word.contains(['*', '…']) || word.contains("...");
        let has_login = word.contains("://") && word.contains('@');
        let mut pieces = word.split(|c: char| !c.is_alphanumeric() && !"-_".contains(c));
        is_masked
            || has_login
            || pieces.any(|piece| {
                let is_part = piece.len() >= if is_cut { 3 } else { 12 };
                piece.starts_with("sk-")
                    || piece.starts_with("org-")
                    || (self.secrets.iter())
                        .any(|secret| secret == piece || is_part && secret.contains(piece))
            })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_scheme_of_a_header_is_no_secret() {
        let redactor = super::Redactor::new(["Bearer hunter22".to_owned()]);
        assert_eq!(
            redactor.clean("Bearer token hunter22 expired"),
            "Bearer token [hidden] expired"
        );
    }
}
