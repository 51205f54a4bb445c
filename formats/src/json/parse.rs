//! JSON text, read as the server reads it.

use super::number::Number;
use super::{JsonError, MAX_DEPTH, Shape, write_string};

/// The text that MySQL 8.0 or later prints for a document that was typed as `text`.
///
/// Keys are sorted, and of a repeated key the last value stays.
pub fn normalize(text: &str) -> Result<String, JsonError> {
    let mut parser = Parser { text, offset: 0, depth: 0 };
    let mut out = Vec::new();
    match parser.value(&mut out).filter(|()| parser.peek().is_none()) {
        Some(()) => String::from_utf8(out).map_err(|_| JsonError::Corrupt),
        None if parser.depth > MAX_DEPTH => Err(JsonError::TooDeep),
        None => Err(JsonError::Syntax { offset: parser.offset }),
    }
}

/// Every method gives `None` at the first fault, and leaves the offset there.
struct Parser<'a> {
    text: &'a str,
    offset: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    /// The text from the next token on.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.offset..].trim_start_matches([' ', '\t', '\n', '\r']);
        self.offset = self.text.len() - rest.len();
        rest
    }

    fn peek(&mut self) -> Option<u8> {
        self.rest().bytes().next()
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        self.offset += if is_next { token.len() } else { 0 };
        is_next
    }

    fn value(&mut self, out: &mut Vec<u8>) -> Option<()> {
        match self.peek()? {
            b'{' => self.object(out)?,
            b'[' => self.array(out)?,
            b'"' => write_string(out, self.string()?.as_bytes()),
            b'-' | b'0'..=b'9' => {
                let (number, length) = Number::read(self.rest().as_bytes())?;
                number.write(out);
                self.offset += length;
            }
            _ => out.extend(["null", "true", "false"].into_iter().find(|word| self.eat(word))?.bytes()),
        }
        Some(())
    }

    /// Reads from an opening bracket to `closing`, with `item` for what the commas separate.
    fn list(&mut self, closing: &str, mut item: impl FnMut(&mut Self, usize) -> Option<()>) -> Option<()> {
        self.offset += 1;
        self.depth += 1;
        let mut index = 0;
        while self.depth <= MAX_DEPTH && !self.eat(closing) {
            (index == 0 || self.eat(",")).then(|| item(self, index))??;
            index += 1;
        }
        (self.depth <= MAX_DEPTH).then(|| self.depth -= 1)
    }

    fn array(&mut self, out: &mut Vec<u8>) -> Option<()> {
        out.push(b'[');
        self.list("]", |parser, index| {
            out.extend_from_slice(if index == 0 { b"" } else { b", " });
            parser.value(out)
        })?;
        out.push(b']');
        Some(())
    }

    fn object(&mut self, out: &mut Vec<u8>) -> Option<()> {
        let mut members = Vec::new();
        self.list("}", |parser, _| {
            let (key, mut value) = (parser.string()?, Vec::new());
            parser.eat(":").then(|| parser.value(&mut value))??;
            members.push((key.into(), value));
            Some(())
        })?;
        Shape::object(members).write(out, |value, out| out.extend_from_slice(value));
        Some(())
    }

    fn string(&mut self) -> Option<String> {
        let mut strings = serde_json::Deserializer::from_str(self.rest()).into_iter();
        let string = strings.next()?.ok()?;
        self.offset += strings.byte_offset();
        Some(string)
    }
}
