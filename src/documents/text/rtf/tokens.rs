//! Splits RTF into its tokens.

#[derive(Debug, PartialEq)]
pub enum Token<'a> {
    Open,
    Close,
    /// A control word such as `\fs24`, or a control symbol such as `\~`.
    Control(&'a str, Option<i32>),
    /// A byte of text, in the current font's encoding.
    Byte(u8),
    /// Bytes beyond ASCII that the file holds as they are, and not as `\'e9`.
    Unescaped(&'a [u8]),
}

pub struct Tokens<'a>(pub &'a [u8]);

impl<'a> Tokens<'a> {
    fn take(&mut self, length: usize) -> &'a [u8] {
        let taken;
        (taken, self.0) = self.0.split_at(length.min(self.0.len()));
        taken
    }

    fn take_text(&mut self, length: usize) -> &'a str {
        str::from_utf8(self.take(length)).unwrap_or("")
    }

    fn after_backslash(&mut self) -> Option<Token<'a>> {
        let letters = self
            .0
            .iter()
            .take_while(|b| b.is_ascii_alphabetic())
            .count();
        Some(match self.0.first()? {
            b'\\' | b'{' | b'}' => Token::Byte(self.take(1)[0]),
            b'\'' => {
                let digits = self.take_text(3).trim_start_matches('\'');
                Token::Byte(u8::from_str_radix(digits, 16).unwrap_or(b'?'))
            }
            _ if letters == 0 => Token::Control(self.take_text(1), None),
            _ => {
                let word = self.take_text(letters);
                let sign = usize::from(matches!(self.0, [b'-', b'0'..=b'9', ..]));
                let digits = self.0[sign..].iter().take_while(|b| b.is_ascii_digit());
                let number = self.take_text(sign + digits.count()).parse::<i32>().ok();
                self.0 = self.0.strip_prefix(b" ").unwrap_or(self.0);
                if word == "bin" {
                    self.take(number.unwrap_or(0).try_into().unwrap_or(0));
                }
                Token::Control(word, number)
            }
        })
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        loop {
            let unescaped = self.0.iter().take_while(|b| !b.is_ascii()).count();
            if unescaped > 0 {
                return Some(Token::Unescaped(self.take(unescaped)));
            }
            return Some(match self.take(1).first()? {
                b'\r' | b'\n' | 0 => continue,
                b'{' => Token::Open,
                b'}' => Token::Close,
                b'\\' => self.after_backslash()?,
                byte => Token::Byte(*byte),
            });
        }
    }
}

/// Programs that fill in a template often write UTF-8, whatever code page the file declares. Text
/// in a code page is almost never valid UTF-8 from beginning to end.
pub fn unescaped_text_is_utf8(rtf: &[u8]) -> bool {
    // A file that is cut off may end inside a character.
    let end = rtf.iter().rposition(u8::is_ascii).unwrap_or(0);
    let is_valid = |token| match token {
        Token::Unescaped(bytes) => str::from_utf8(bytes).is_ok(),
        _ => true,
    };
    str::from_utf8(rtf).is_ok() || Tokens(&rtf[..end]).all(is_valid)
}
