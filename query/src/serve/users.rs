//! Who may connect.

use std::fmt;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rand::distr::{Alphanumeric, SampleString};
use rowback_engine::PointSpec;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::private::read_or_make;
use crate::{Code, Error, Result};

/// A name and its password, and what it may see.
#[derive(Clone)]
#[non_exhaustive]
pub struct User {
    /// What it logs in as.
    pub name: String,
    password: String,
    /// `None` for all of them, and for the archive's own tables.
    pub databases: Option<Vec<String>>,
    /// The point at which its connections start.
    pub as_of: Option<PointSpec>,
    /// Whether it may read the log, which shows every database and the hashes of accounts' passwords.
    pub may_replicate: bool,
}

impl User {
    /// The name of the user whose password is generated.
    pub const DEFAULT_NAME: &str = "rowback";

    /// One who may query everything. The password must not be empty.
    pub fn new(name: impl Into<String>, password: impl Into<String>) -> Self {
        Self { name: name.into(), password: password.into(), databases: None, as_of: None, may_replicate: false }
    }

    /// The user of the default name, who may also read the log.
    pub fn owner(password: impl Into<String>) -> Self {
        Self { may_replicate: true, ..Self::new(Self::DEFAULT_NAME, password) }
    }
}

impl fmt::Debug for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("User").field("name", &self.name).field("databases", &self.databases).finish_non_exhaustive()
    }
}

pub(super) struct Users(Vec<User>);

impl Users {
    /// Also returns the file of a generated password.
    pub(super) fn new(mut users: Vec<User>, private_dir: &Path) -> Result<(Self, Option<PathBuf>)> {
        let file = users.is_empty().then(|| private_dir.join("password"));
        if let Some(file) = &file {
            users.push(User::owner(read_or_make(file, || Ok(secret(32) + "\n"))?.trim_end()));
        }
        if let Some(user) = users.iter().find(|user| user.password.is_empty()) {
            return Err(Error::Usage(format!("the password of the user '{}' is empty", user.name)));
        }
        match users.iter().map(|user| &user.name).duplicates().next() {
            Some(name) => Err(Error::Usage(format!("the user '{name}' is given twice"))),
            None => Ok((Self(users), file)),
        }
    }

    /// `prove` makes of a password what the client should have sent. Neither the time taken nor the error tells
    /// whether the name or the proof was wrong.
    pub(super) fn admit(&self, name: &[u8], proof: &[u8], prove: impl Fn(&[u8]) -> Vec<u8>) -> Result<&User> {
        let user = self.0.iter().find(|user| user.name.as_bytes() == name);
        let expected = prove(user.map_or("no such user", |user| &user.password).as_bytes());
        let is_right = bool::from(Sha256::digest(expected).ct_eq(&Sha256::digest(proof)));
        user.filter(|_| is_right).ok_or_else(|| {
            let using = if proof.is_empty() { "NO" } else { "YES" };
            let name = String::from_utf8_lossy(name);
            Code::AccessDenied.error(format!("Access denied for user '{name:.80}' (using password: {using})"))
        })
    }
}

/// Letters and digits from a cryptographic generator.
pub(super) fn secret(length: usize) -> String {
    Alphanumeric.sample_string(&mut rand::rng(), length)
}
