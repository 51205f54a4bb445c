//! Character sets and the names of their collations.

use serde::{Deserialize, Serialize};

/// A collation, by the name that the server gives it. It implies a character set.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Collation(String);

/// A MySQL character set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Charset;

impl Collation {
    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn charset(&self) -> Charset {
        Charset
    }
}

impl Charset {
    /// Whether values are stored as UTF-8, which holds where the conversion loses nothing. Text in any other
    /// character set is stored as its own bytes.
    pub fn is_stored_as_utf8(self) -> bool {
        true
    }
}
