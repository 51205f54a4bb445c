//! Reading the fields of an event, one after another.

use crate::packed::little_endian;

/// The bytes not yet read. Every method gives `None` where they run out.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.0.split_off(..length)
    }

    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.take(N)?.try_into().ok()
    }

    #[inline]
    pub(super) fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub(super) fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub(super) fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// A little-endian integer of up to eight bytes.
    #[inline]
    pub(super) fn uint(&mut self, length: usize) -> Option<u64> {
        self.take(length).map(little_endian)
    }

    /// The client protocol's length-encoded integer.
    #[inline]
    pub(super) fn packed(&mut self) -> Option<u64> {
        match self.u8()? {
            small @ ..=250 => Some(small.into()),
            252 => self.uint(2),
            253 => self.uint(3),
            254 => self.uint(8),
            _ => None,
        }
    }

    /// The integer of MySQL's newer events: each trailing one bit of its first byte adds a byte.
    pub(super) fn varint(&mut self) -> Option<u64> {
        match self.0.first()?.trailing_ones() as usize + 1 {
            9 => self.take(9).map(|bytes| little_endian(&bytes[1..])),
            length => Some(self.uint(length)? >> length),
        }
    }

    /// Bytes that follow their length, itself `prefix` bytes long.
    #[inline]
    pub(super) fn prefixed(&mut self, prefix: usize) -> Option<&'a [u8]> {
        let length = self.uint(prefix)?;
        self.take(length.try_into().ok()?)
    }

    pub(super) fn packed_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.packed()?;
        self.take(length.try_into().ok()?)
    }

    pub(super) fn varint_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.varint()?;
        self.take(length.try_into().ok()?)
    }

    #[inline]
    pub(super) fn bitmap(&mut self, bits: usize) -> Option<Bitmap<'a>> {
        self.take(bits.div_ceil(8)).map(Bitmap)
    }
}

/// Bits, lowest first.
#[derive(Clone, Copy, Default)]
pub(super) struct Bitmap<'a>(pub &'a [u8]);

impl Bitmap<'_> {
    #[inline]
    pub(super) fn get(self, index: usize) -> bool {
        self.0.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
    }

    /// How many of the first `bits` are set. Servers leave anything in those that pad the last byte.
    #[inline]
    pub(super) fn count(self, bits: usize) -> usize {
        let whole: u32 = self.0.iter().take(bits / 8).map(|byte| byte.count_ones()).sum();
        let partial = self.0.get(bits / 8).map_or(0, |byte| (byte & ((1 << (bits % 8)) - 1)).count_ones());
        (whole + partial) as usize
    }
}
