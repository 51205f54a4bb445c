//! Who makes a call. A handshake with a password gives a token, which stands for a session.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::{MappedMutexGuard, MutexGuard};
use tonic::{Request, Status};

use super::channel::Peer;
use crate::serve::users::secret;
use crate::serve::{Shared, User};
use crate::sql::Identity;
use crate::{Code, Error, Result, Session};

/// Clients often leave without closing their session.
const SESSIONS_PER_CONNECTION: usize = 4;

pub(super) struct Logins {
    shared: Arc<Shared>,
    lasting: Mutex<Lasting>,
}

/// Each with the time of its last call. By the hash of the token, so that the time of a look-up tells nothing of it.
type Lasting = HashMap<[u8; 32], (Arc<Login>, Instant)>;

pub(super) struct Login {
    user: User,
    identity: Identity,
    session: tokio::sync::Mutex<Option<Session>>,
}

#[derive(Clone)]
pub(super) struct Caller {
    pub login: Arc<Login>,
    /// Whether it showed a token. A password gives a session for that one call.
    pub is_lasting: bool,
    _busy: Arc<()>,
}

impl Logins {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, lasting: Mutex::default() }
    }

    /// Adds its [`Caller`] to a request.
    pub(super) fn admit(&self, mut request: Request<()>) -> Result<Request<()>, Status> {
        let peer: Arc<Peer> =
            request.extensions().get().cloned().ok_or_else(|| Status::internal("the call has no connection"))?;
        let header = request.metadata().get("authorization").and_then(|value| value.to_str().ok()?.split_once(' '));
        let login = match header {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("Bearer") => {
                self.of_token(token).map(|login| (login, true))
            }
            Some((scheme, pair)) if scheme.eq_ignore_ascii_case("Basic") => {
                self.of_password(pair, &peer).map(|login| (login, false))
            }
            _ => Err(denied("give a user and a password")),
        };
        let (login, is_lasting) = login.inspect_err(|error| {
            tracing::warn!("Flight SQL call from {}: {}", peer.address, error.to_string().escape_debug());
        })?;
        *peer.last_call.lock() = Some(Instant::now());
        request.extensions_mut().insert(Caller { login, is_lasting, _busy: Arc::clone(&peer.busy) });
        Ok(request)
    }

    fn of_password(&self, encoded: &str, peer: &Peer) -> Result<Arc<Login>> {
        let pair = STANDARD_NO_PAD.decode(encoded.trim_end_matches('=')).unwrap_or_default();
        let mut parts = pair.splitn(2, |byte| *byte == b':');
        let (name, password) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
        let (shared, user) = (&self.shared, self.shared.users.admit(name, password, <[u8]>::to_vec)?);
        let identity = shared.identity(shared.clients.next_id(), user, peer.address, shared.stopping.child_token());
        Ok(Arc::new(Login { user: user.clone(), identity, session: Default::default() }))
    }

    fn of_token(&self, token: &str) -> Result<Arc<Login>> {
        let mut lasting = self.current();
        let (login, last_call) =
            lasting.get_mut(&hash(token)).ok_or_else(|| denied("the session has ended, or never began"))?;
        *last_call = Instant::now();
        Ok(Arc::clone(login))
    }

    /// Returns the token. Where there are too many sessions, the one that was idle for longest ends.
    pub(super) fn keep(&self, login: Arc<Login>) -> String {
        let (mut lasting, token) = (self.current(), secret(40));
        if lasting.len() >= self.shared.clients.limits.connections.saturating_mul(SESSIONS_PER_CONNECTION) {
            let stalest = lasting.iter().min_by_key(|(_, (_, last_call))| *last_call).map(|(hash, _)| *hash);
            if let Some(hash) = stalest {
                lasting.remove(&hash);
            }
        }
        lasting.insert(hash(&token), (login, Instant::now()));
        token
    }

    fn current(&self) -> parking_lot::MutexGuard<'_, Lasting> {
        let (mut lasting, idle_time) = (self.lasting.lock(), self.shared.clients.limits.idle_time);
        let is_in_use =
            |login: &Arc<Login>, last_call: &Instant| Arc::strong_count(login) > 1 || last_call.elapsed() < idle_time;
        lasting.retain(|_, (login, last_call)| is_in_use(login, last_call) && !login.identity.closing.is_cancelled());
        lasting
    }
}

impl Login {
    /// Blocks at its first use.
    pub(super) async fn session(&self, shared: &Shared) -> Result<MappedMutexGuard<'_, Session>> {
        let mut slot = self.session.lock().await;
        let session = slot.take().map_or_else(|| shared.session(&self.user, self.identity.clone()), Ok)?;
        Ok(MutexGuard::map(slot, |slot| slot.insert(session)))
    }

    pub(super) fn close(&self) {
        self.identity.closing.cancel();
    }
}

fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

fn denied(why: &str) -> Error {
    Code::AccessDenied.error(format!("access denied: {why}"))
}
