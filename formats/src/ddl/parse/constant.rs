//! Literals.

use super::cursor::Cursor;
use crate::ddl::error::Result;
use crate::ddl::lexer::Kind;
use crate::ddl::{DdlError, sql_mode};
use crate::{Charset, Literal};

impl Cursor<'_> {
    /// A literal, if one comes next.
    pub(super) fn constant(&mut self) -> Result<Option<Literal<'static>>> {
        if self.eat_any(&["NULL", "\\ N"]) {
            return Ok(Some(Literal::Null));
        }
        if let Some(truth) = self.choose(&[("TRUE", true), ("FALSE", false)]) {
            return Ok(Some(Literal::Boolean(truth)));
        }
        let mut sign = "";
        if self.peek().kind == Kind::Number {
            sign = self.choose(&[("-", "-"), ("+", "")]).unwrap_or_default();
        }
        if self.peek().kind == Kind::Text
            && let Some(keyword) = self.eat_one_of(&["DATE", "TIME", "TIMESTAMP"])
        {
            let written = self.strings_of_connection()?;
            let unsettled = || DdlError::Unsupported(format!("the constant {keyword} {written}"));
            return written.after_keyword(keyword).map(Some).ok_or_else(unsettled);
        }
        let introduced = self.introducer();
        Ok(Some(match (self.token.kind, introduced) {
            (Kind::Number, _) => {
                Literal::Number(format!("{sign}{}", String::from_utf8_lossy(self.advance().bytes)).into())
            }
            (Kind::Hex, None) => Literal::Hex(self.digits_as_bytes()?.into()),
            (Kind::Bits, None) => Literal::Bit(self.digits_as_bytes()?.into()),
            (Kind::Hex | Kind::Bits, Some(charset)) => {
                Literal::String { bytes: self.digits_as_bytes()?.into(), charset }
            }
            (Kind::Text, Some(charset)) => self.strings(charset)?,
            (Kind::Text, None) => self.strings_of_connection()?,
            _ => return Ok(None),
        }))
    }

    /// The character set that `_latin1` or `N` gives the literal after it.
    fn introducer(&mut self) -> Option<Charset> {
        let name = match (self.token.kind, self.token.bytes, self.peek().kind) {
            (Kind::Word, b"n" | b"N", Kind::Text) => "utf8mb3",
            (Kind::Word, [b'_', name @ ..], Kind::Text | Kind::Hex | Kind::Bits) => str::from_utf8(name).ok()?,
            _ => return None,
        };
        let charset = Charset::named(name)?;
        self.advance();
        Some(charset)
    }

    fn strings_of_connection(&mut self) -> Result<Literal<'static>> {
        let client = self.context.client_collation.charset();
        let literal = self.strings(client)?;
        let (Literal::String { bytes, .. }, Some(charset)) = (&literal, self.context.connection_charset) else {
            return Ok(literal);
        };
        let converted = match [client, charset].contains(&Charset::Binary) {
            true => Ok(bytes.to_vec()),
            false => client.decode(bytes).and_then(|text| Ok(charset.encode(&text)?.into_owned())),
        };
        let bytes = converted
            .map_err(|_| DdlError::Unsupported(format!("a string that the connection's {charset} cannot hold")))?;
        Ok(Literal::String { bytes: bytes.into(), charset })
    }

    /// Strings side by side are one.
    fn strings(&mut self, charset: Charset) -> Result<Literal<'static>> {
        let mut bytes = Vec::new();
        while self.token.kind == Kind::Text {
            bytes.extend(self.text_bytes()?);
        }
        let is_null = bytes.is_empty() && self.context.has_mariadb_mode(sql_mode::EMPTY_STRING_IS_NULL);
        Ok(if is_null { Literal::Null } else { Literal::String { bytes: bytes.into(), charset } })
    }

    fn digits_as_bytes(&mut self) -> Result<Vec<u8>> {
        let (radix, digits_per_byte) = if self.token.kind == Kind::Hex { (16, 2) } else { (2, 8) };
        let digits = self.token.bytes.get(2..).unwrap_or_default();
        let bytes = digits.strip_suffix(b"'").unwrap_or(digits).rchunks(digits_per_byte).rev();
        let bytes = bytes.map(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, radix).ok());
        let bytes = bytes.collect::<Option<_>>().ok_or_else(|| self.expected("hexadecimal or binary digits"))?;
        self.advance();
        Ok(bytes)
    }
}
