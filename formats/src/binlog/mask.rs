//! Sets of column positions.

/// A set of column positions, from 0. The first 128 need no allocation.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ColumnMask {
    low: u128,
    /// The positions from 128 on, never ending in a 0. An empty `Vec` would cost a library call to copy or compare.
    high: Option<Vec<u8>>,
}

const LOW_BITS: usize = u128::BITS as usize;

impl ColumnMask {
    #[inline]
    pub fn insert(&mut self, position: usize) {
        match position.checked_sub(LOW_BITS) {
            None => self.low |= 1 << position,
            Some(bit) => {
                self.high_of_at_least(bit / 8 + 1)[bit / 8] |= 1 << (bit % 8);
            }
        }
    }

    #[inline]
    pub fn contains(&self, position: usize) -> bool {
        match position.checked_sub(LOW_BITS) {
            None => self.low >> position & 1 == 1,
            Some(bit) => super::cursor::Bitmap(self.high()).get(bit),
        }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.low == 0 && self.high.is_none()
    }

    #[inline]
    pub fn union_with(&mut self, other: &Self) {
        self.low |= other.low;
        if let Some(other) = &other.high {
            self.high_of_at_least(other.len()).iter_mut().zip(other).for_each(|(byte, other)| *byte |= other);
        }
    }

    #[inline]
    fn high(&self) -> &[u8] {
        self.high.as_deref().unwrap_or_default()
    }

    fn high_of_at_least(&mut self, bytes: usize) -> &mut [u8] {
        let high = self.high.get_or_insert_default();
        high.resize(high.len().max(bytes), 0);
        high
    }

    /// The positions, in order.
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.length_bytes() * 8).filter(|position| self.contains(*position))
    }

    /// One bit for each position, lowest first, with no zeros at the end.
    pub fn to_le_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.write_le_bytes(&mut bytes);
        bytes
    }

    /// Appends what [`to_le_bytes`](Self::to_le_bytes) gives.
    #[inline]
    pub fn write_le_bytes(&self, output: &mut Vec<u8>) {
        let end = output.len() + self.length_bytes();
        output.extend_from_slice(&self.low.to_le_bytes());
        self.high.iter().for_each(|high| output.extend(high));
        output.truncate(end);
    }

    pub fn from_le_bytes(bytes: &[u8]) -> Self {
        let used = &bytes[..bytes.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1)];
        let (low, high) = used.split_at(used.len().min(LOW_BITS / 8));
        Self {
            low: low.iter().rfold(0, |bits, byte| bits << 8 | u128::from(*byte)),
            high: (!high.is_empty()).then(|| high.to_vec()),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.low = 0;
        self.high = None;
    }

    fn length_bytes(&self) -> usize {
        match self.high().len() {
            0 => (LOW_BITS - self.low.leading_zeros() as usize).div_ceil(8),
            high => LOW_BITS / 8 + high,
        }
    }
}

impl FromIterator<usize> for ColumnMask {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let mut mask = Self::default();
        positions.into_iter().for_each(|position| mask.insert(position));
        mask
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_on_both_sides_of_128_survive_union_and_bytes() {
        let mut mask = ColumnMask::from_iter([0, 127]);
        mask.union_with(&ColumnMask::from_iter([9, 128, 300]));
        let mut bytes = mask.to_le_bytes();
        assert_eq!(bytes.len(), 38);
        bytes.push(0);
        assert_eq!(ColumnMask::from_le_bytes(&bytes), mask);
        assert_eq!(mask.iter().collect::<Vec<_>>(), [0, 9, 127, 128, 300]);
    }

    #[test]
    fn bytes_end_at_the_last_position() {
        assert_eq!(ColumnMask::from_iter([1, 8]).to_le_bytes(), [2, 1]);
        assert_eq!(ColumnMask::default().to_le_bytes(), [0; 0]);
    }
}
