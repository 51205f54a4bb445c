//! IPv6 addresses, as the server reads and prints them.

use std::net::{Ipv4Addr, Ipv6Addr};

use itertools::Itertools;

/// Four bytes or sixteen.
pub(super) fn parse(text: &[u8]) -> Option<Vec<u8>> {
    let text = str::from_utf8(text).ok()?;
    let full = match text.rsplit_once(':') {
        None => return Some(short(text)?.octets().into()),
        Some((start, end)) if end.contains('.') => &format!("{start}:{}", short(end)?),
        Some(_) => text,
    };
    Some(full.parse::<Ipv6Addr>().ok()?.octets().into())
}

/// Unlike Rust, the server takes leading zeros.
fn short(text: &str) -> Option<Ipv4Addr> {
    let byte = |digits: &str| digits.parse().ok().filter(|_| digits.len() <= 3 && !digits.starts_with('+'));
    let [a, b, c, d] = text.split('.').map(byte).collect_array()?;
    Some(Ipv4Addr::new(a?, b?, c?, d?))
}

/// Unlike Rust, the server also leaves out a single zero.
pub(super) fn print(bytes: &[u8]) -> Option<String> {
    if let Ok(short) = <[u8; 4]>::try_from(bytes) {
        return Some(Ipv4Addr::from(short).to_string());
    }
    let groups = Ipv6Addr::from(<[u8; 16]>::try_from(bytes).ok()?).segments();
    let zeros = |start: usize| groups[start..].iter().take_while(|group| **group == 0).count();
    let joined = |groups: &[u16]| groups.iter().map(|group| format!("{group:x}")).join(":");
    let gap = (0..groups.len()).rev().max_by_key(|start| zeros(*start))?;
    Some(match (gap, zeros(gap)) {
        (_, 0) => joined(&groups),
        (0, 6) => format!("::{}", print(&bytes[12..])?),
        (0, 5) if groups[5] == 0xffff => format!("::ffff:{}", print(&bytes[12..])?),
        (_, length) => format!("{}::{}", joined(&groups[..gap]), joined(&groups[gap + length..])),
    })
}
