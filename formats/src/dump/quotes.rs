//! Running through SQL at the same speed whatever it holds, to the next byte outside quotes that needs a look.
//!
//! This is a state machine with all of one byte's transitions packed in a word, six bits each. A state is its own
//! shift count, so a step is one load that does not depend on the state and one shift that does, with no branch.

use crate::dialect::Dialect;

const CODE: u64 = 0;
const AFTER_DASH: u64 = 6;
/// Inside each kind of quotes. Six more is the state that passes over one byte there.
const SINGLE: u64 = 12;
const DOUBLE: u64 = 24;
const BACKTICK: u64 = 36;
const STOPPED: u64 = 48;

pub(super) struct QuoteSkipper {
    transitions: [u64; 256],
}

/// Whether a scan is inside quotes, so that it can go on when more input has been read.
#[derive(Clone, Copy, Default)]
pub(super) struct QuoteState(u64);

impl QuoteState {
    pub(super) fn is_quoted(self) -> bool {
        self.0 > AFTER_DASH
    }
}

impl QuoteSkipper {
    pub(super) fn new(dialect: Dialect, delimiter_start: u8) -> Self {
        let transitions = std::array::from_fn(|byte| {
            let byte = byte as u8;
            let from_code = match byte {
                _ if byte == delimiter_start => STOPPED,
                b'#' | b'/' | b'\\' | b';' => STOPPED,
                b'-' => AFTER_DASH,
                b'\'' => SINGLE,
                b'"' => DOUBLE,
                b'`' => BACKTICK,
                _ => CODE,
            };
            let from_dash = if byte == b'-' { STOPPED } else { from_code };
            let quoted = [(SINGLE, b'\''), (DOUBLE, b'"'), (BACKTICK, b'`')].map(|(state, quote)| {
                let next = match byte {
                    _ if byte == quote => CODE,
                    b'\\' if dialect.has_escapes(quote) => state + 6,
                    _ if dialect.hides_next_byte(byte) => state + 6,
                    _ => state,
                };
                next << state | state << (state + 6)
            });
            from_code << CODE | from_dash << AFTER_DASH | quoted.iter().sum::<u64>() | STOPPED << STOPPED
        });
        Self { transitions }
    }

    /// Finds the next unquoted `#`, `/`, `\`, `;`, second `-` or first byte of the delimiter.
    pub(super) fn find(&self, bytes: &[u8], state: &mut QuoteState) -> Option<usize> {
        const STRIDE: usize = 32;
        let step = |state: u64, byte: &u8| self.transitions[usize::from(*byte)].wrapping_shr(state as u32);
        let mut current = state.0;
        let mut passed = 0;
        for stride in bytes.as_chunks::<STRIDE>().0 {
            let next = stride.iter().fold(current, step);
            if next & 63 == STOPPED {
                break;
            }
            (current, passed) = (next, passed + STRIDE);
        }
        let found = bytes[passed..].iter().position(|byte| {
            current = step(current, byte);
            current & 63 == STOPPED
        });
        state.0 = if found.is_some() { CODE } else { current & 63 };
        found.map(|at| passed + at)
    }
}
