//! The cluster's key. Ballista lets anyone who reaches its ports give work and fetch results, so both are sealed.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use sha2::{Digest, Sha256};

use crate::private::read_or_make;
use crate::{Error, Result};

pub(super) const KEY_VARIABLE: &str = "ROWBACK_CLUSTER_KEY";
const MIN_KEY_BYTES: usize = 16;

pub(super) struct Key(LessSafeKey);

/// Each message is sealed to the one before it, so that none can be left out, moved or taken from another exchange.
#[derive(Clone, Copy, Default)]
pub(super) struct Chain([u8; NONCE_LEN]);

impl Key {
    pub(super) fn find() -> Result<Self> {
        match std::env::var_os(KEY_VARIABLE) {
            Some(secret) if secret.len() < MIN_KEY_BYTES => {
                Err(Error::Usage(format!("{KEY_VARIABLE} needs at least {MIN_KEY_BYTES} random characters")))
            }
            Some(secret) => Self::of(secret.as_encoded_bytes()),
            None => Self::of(users_secret()?.as_bytes()),
        }
    }

    pub(super) fn of(secret: &[u8]) -> Result<Self> {
        let key = UnboundKey::new(&AES_256_GCM, &Sha256::digest(secret));
        key.map(|key| Self(LessSafeKey::new(key))).map_err(|_| Error::Failed("the cluster's key is of no use".into()))
    }

    pub(super) fn seal(&self, chain: &mut Chain, mut message: Vec<u8>) -> Result<Vec<u8>> {
        let before = std::mem::replace(&mut chain.0, rand::random());
        self.0
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(chain.0), Aad::from(before), &mut message)
            .map_err(|_| Error::Failed("a message is too long to seal".into()))?;
        message.extend(chain.0);
        Ok(message)
    }

    /// `None` if it was sealed with another key, or after another message.
    pub(super) fn open(&self, chain: &mut Chain, sealed: &[u8]) -> Option<Vec<u8>> {
        let (sealed, nonce) = sealed.split_last_chunk()?;
        let (before, mut message) = (std::mem::replace(&mut chain.0, *nonce), sealed.to_vec());
        let length =
            self.0.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(before), &mut message).ok()?.len();
        message.truncate(length);
        Some(message)
    }
}

/// In the one place that a user's processes agree on whatever their environments. Others can write there too.
fn users_secret() -> Result<String> {
    let unusable = |error| Error::Failed(format!("cannot keep a key in /tmp: {error}\n  try:   {KEY_VARIABLE}"));
    let user = tempfile::tempfile_in("/tmp").and_then(|file| file.metadata()).map_err(unusable)?.uid();
    let file = PathBuf::from(format!("/tmp/rowback-cluster-{user}.key"));
    let make = || Ok(hex::encode(rand::random::<[u8; 32]>()));
    // Once it is the user's own, no one else can replace it.
    read_or_make(&file, make)?;
    match file.symlink_metadata().map_err(unusable)? {
        found if found.is_file() && found.uid() == user && found.mode() & 0o077 == 0 => read_or_make(&file, make),
        _ => Err(Error::Failed(format!("{} is not private to this user\n  try:   {KEY_VARIABLE}", file.display()))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_open_only_whole_in_their_order_and_with_their_key() {
        let (key, mut chain) = (Key::of(b"one").unwrap(), Chain::default());
        let [first, second] = ["first", "second"].map(|text| key.seal(&mut chain, text.into()).unwrap());
        assert!(!first.windows(5).any(|bytes| bytes == b"first"));

        let mut chain = Chain::default();
        assert_eq!([&first, &second].map(|it| key.open(&mut chain, it).unwrap()), [&b"first"[..], b"second"]);
        assert_eq!(key.open(&mut Chain::default(), &second), None);
        assert_eq!(key.open(&mut Chain::default(), &first[1..]), None);
        assert_eq!(Key::of(b"two").unwrap().open(&mut Chain::default(), &first), None);
    }
}
