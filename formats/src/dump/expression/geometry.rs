//! Geometries written as text, as Navicat, Adminer and people give them.

use crate::Literal;
use crate::dialect::Dialect;
use crate::dump::cursor::Cursor;

/// In the order of their codes, which start at 1.
const SHAPES: [&str; 7] =
    ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];
const POINT: u32 = 1;
const MAX_DEPTH: usize = 16;

/// The server's own format: the SRID, then little-endian WKB.
pub(super) fn from_text(text: &[u8], srid: u32) -> Option<Vec<u8>> {
    let mut writer = Writer { cursor: Cursor::new(text, Dialect::default()), out: srid.to_le_bytes().to_vec() };
    writer.named(0)?;
    writer.cursor.peek().is_none().then_some(writer.out)
}

struct Writer<'a> {
    cursor: Cursor<'a>,
    out: Vec<u8>,
}

impl Writer<'_> {
    fn named(&mut self, depth: usize) -> Option<()> {
        let position = SHAPES.iter().position(|shape| depth < MAX_DEPTH && self.cursor.keyword(shape))?;
        self.shape(position as u32 + 1, depth)
    }

    fn shape(&mut self, code: u32, depth: usize) -> Option<()> {
        self.out.push(1);
        self.out.extend(code.to_le_bytes());
        match code {
            // The points of a MULTIPOINT need no parentheses.
            POINT if self.cursor.symbol(b'(') => self.point().filter(|()| self.cursor.symbol(b')')),
            POINT => self.point(),
            2 => self.list(Self::point),
            3 => self.list(|writer| writer.list(Self::point)),
            4..=6 => self.list(|writer| writer.shape(code - 3, depth)),
            _ => self.list(|writer| writer.named(depth + 1)),
        }
    }

    fn list(&mut self, item: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        self.cursor.symbol(b'(').then_some(())?;
        let (start, mut count) = (self.out.len(), 0u32);
        self.out.extend(count.to_le_bytes());
        while count == 0 || self.cursor.symbol(b',') {
            item(self)?;
            count += 1;
        }
        self.out[start..start + 4].copy_from_slice(&count.to_le_bytes());
        self.cursor.symbol(b')').then_some(())
    }

    fn point(&mut self) -> Option<()> {
        for _ in 0..2 {
            let Literal::Number(text) = self.cursor.literal(&mut Vec::new())?.into_owned() else { return None };
            self.out.extend(text.parse::<f64>().ok()?.to_le_bytes());
        }
        Some(())
    }
}
