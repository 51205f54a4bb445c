//! MariaDB's UUID, INET4 and INET6: bytes in the log, and text everywhere else.

use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

/// Which of the three types it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IdentifierKind {
    Uuid,
    Inet4,
    Inet6,
}

impl IdentifierKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Uuid => "uuid",
            Self::Inet4 => "inet4",
            Self::Inet6 => "inet6",
        }
    }

    pub(crate) fn byte_length(self) -> usize {
        if self == Self::Inet4 { 4 } else { 16 }
    }

    /// The bytes that a text stands for, followed by zeros. `None` unless it is spelled in a usual way.
    pub(crate) fn read(self, text: &[u8]) -> Option<[u8; 16]> {
        let mut bytes = [0; 16];
        match self {
            Self::Uuid if text.starts_with(b"-") || text.ends_with(b"-") => return None,
            Self::Uuid => {
                let mut digits = text.iter().filter(|byte| **byte != b'-').map(|byte| char::from(*byte).to_digit(16));
                for byte in &mut bytes {
                    *byte = (digits.next()?? << 4 | digits.next()??) as u8;
                }
                return digits.next().is_none().then_some(bytes);
            }
            Self::Inet4 => bytes[..4].copy_from_slice(&str::from_utf8(text).ok()?.parse::<Ipv4Addr>().ok()?.octets()),
            Self::Inet6 => bytes = str::from_utf8(text).ok()?.parse::<Ipv6Addr>().ok()?.octets(),
        }
        Some(bytes)
    }

    /// Appends the text that the server prints. `start` may lack trailing zeros, as in the log.
    pub(crate) fn write(self, out: &mut Vec<u8>, start: &[u8]) -> Option<()> {
        let mut bytes = [0; 16];
        bytes.get_mut(..start.len())?.copy_from_slice(start);
        match self {
            Self::Uuid => {
                out.write_all(uuid::Uuid::from_bytes(bytes).hyphenated().encode_lower(&mut [0; 36]).as_bytes())
            }
            Self::Inet4 => write!(out, "{}", Ipv4Addr::from(*bytes.first_chunk::<4>()?)),
            Self::Inet6 => write_inet6(out, Ipv6Addr::from(bytes)),
        }
        .ok()
    }

    /// Bytes that sort as the server sorts an address. How it sorts a UUID depends on when the table was made.
    pub fn sort_key(self, text: &[u8]) -> Option<[u8; 16]> {
        self.read(text).filter(|_| self != Self::Uuid)
    }
}

/// Unlike RFC 5952, the server shortens even a single zero, and ends with an IPv4 address after six zeros too.
fn write_inet6(out: &mut Vec<u8>, address: Ipv6Addr) -> std::io::Result<()> {
    let words = address.segments();
    let zeros_at = |start: usize| start..start + words[start..].iter().take_while(|word| **word == 0).count();
    let gap = (0..words.len()).rev().map(zeros_at).max_by_key(ExactSizeIterator::len).unwrap_or_default();
    match (address.to_ipv4(), &gap) {
        (Some(ipv4), gap) if *gap == (0..6) => return write!(out, "::{ipv4}"),
        (Some(ipv4), gap) if *gap == (0..5) => return write!(out, "::ffff:{ipv4}"),
        _ => {}
    }
    for (index, word) in words.into_iter().enumerate() {
        if !gap.contains(&index) {
            write!(out, "{}{word:x}", if index == 0 || index == gap.end { "" } else { ":" })?;
        } else if index == gap.start {
            out.write_all(b"::")?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::IdentifierKind::{self, Inet4, Inet6, Uuid};

    fn respelled(kind: IdentifierKind, text: &str) -> Option<String> {
        let mut out = Vec::new();
        kind.write(&mut out, &kind.read(text.as_bytes())?)?;
        String::from_utf8(out).ok()
    }

    #[test]
    fn values_are_spelled_as_mariadb_prints_them() {
        for (kind, typed, printed) in [
            (Uuid, "0A1B2C3D4e5f1a6b8c7d9e0f1a2b0000", "0a1b2c3d-4e5f-1a6b-8c7d-9e0f1a2b0000"),
            (Inet4, "192.0.2.0", "192.0.2.0"),
            (Inet6, "1:2:3:4:5:6:7:8", "1:2:3:4:5:6:7:8"),
            (Inet6, "1:0:2:3:4:5:6:7", "1::2:3:4:5:6:7"),
            (Inet6, "1:0:0:2:0:0:3:4", "1::2:0:0:3:4"),
            (Inet6, "0:1:0:1:0:0:0:0", "0:1:0:1::"),
            (Inet6, "::", "::"),
            (Inet6, "::2", "::2"),
            (Inet6, "::1:0", "::0.1.0.0"),
            (Inet6, "::1:2:3", "::1:2:3"),
            (Inet6, "::FFFF:0:0", "::ffff:0.0.0.0"),
        ] {
            assert_eq!(respelled(kind, typed).as_deref(), Some(printed));
        }
    }

    #[test]
    fn other_text_is_no_value() {
        for (kind, text) in [(Uuid, "0a1b"), (Uuid, &"0".repeat(33)), (Inet4, "1.2.3"), (Inet6, "1.2.3.4")] {
            assert_eq!(respelled(kind, text), None, "{text}");
        }
    }
}
