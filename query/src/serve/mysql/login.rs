//! The handshake. The server knows the passwords, so a scramble always settles it and none is ever sent.

use bytes::BufMut;
use mysql_common::constants::{CapabilityFlags as Flags, StatusFlags};
use mysql_common::scramble::{scramble_native, scramble_sha256};
use rowback_formats::Collation;
use rowback_formats::ddl::quote_identifier;

use super::Link;
use super::wire::Reader;
use crate::serve::needs_tls;
use crate::serve::users::secret;
use crate::{Code, Result, Session};

/// Of a packet from a client that has not logged in.
const LOGIN_PACKET_BYTES: usize = 64 << 10;
const NONCE_BYTES: usize = 20;
/// utf8mb4_0900_ai_ci
const SERVER_COLLATION: u8 = 255;

const CAPABILITIES: Flags = Flags::CLIENT_LONG_PASSWORD
    .union(Flags::CLIENT_FOUND_ROWS)
    .union(Flags::CLIENT_LONG_FLAG)
    .union(Flags::CLIENT_CONNECT_WITH_DB)
    .union(Flags::CLIENT_IGNORE_SPACE)
    .union(Flags::CLIENT_PROTOCOL_41)
    .union(Flags::CLIENT_INTERACTIVE)
    .union(Flags::CLIENT_SSL)
    .union(Flags::CLIENT_TRANSACTIONS)
    .union(Flags::CLIENT_SECURE_CONNECTION)
    .union(Flags::CLIENT_MULTI_STATEMENTS)
    .union(Flags::CLIENT_MULTI_RESULTS)
    .union(Flags::CLIENT_PS_MULTI_RESULTS)
    .union(Flags::CLIENT_PLUGIN_AUTH)
    .union(Flags::CLIENT_CONNECT_ATTRS)
    .union(Flags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA)
    .union(Flags::CLIENT_DEPRECATE_EOF);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Plugin {
    CachingSha2,
    Native,
}

/// Who a client says that it is.
struct Claim<'a> {
    user: &'a [u8],
    database: &'a [u8],
    collation: Collation,
    plugin: &'a [u8],
    program: &'a [u8],
    /// The nonce that it was given, and its answer.
    proof: Option<(&'a str, &'a [u8])>,
}

impl Plugin {
    fn name(self) -> &'static [u8] {
        match self {
            Self::CachingSha2 => b"caching_sha2_password",
            Self::Native => b"mysql_native_password",
        }
    }

    fn scramble(self, nonce: &str, password: &[u8]) -> Vec<u8> {
        match self {
            Self::CachingSha2 => scramble_sha256(nonce.as_bytes(), password).map(Vec::from),
            Self::Native => scramble_native(nonce.as_bytes(), password).map(Vec::from),
        }
        .unwrap_or_default()
    }
}

impl Link {
    /// All but the last OK.
    pub(super) async fn greet(&mut self, requires_tls: bool) -> Result<(Session, Collation)> {
        let nonce = secret(NONCE_BYTES);
        self.wire.write(&greeting(&self.shared.clients.version, self.id, nonce.as_bytes()));
        let mut response = self.ask().await?;
        if capabilities(&mut Reader::new(&response))?.contains(Flags::CLIENT_SSL) {
            self.wire.start_tls(&self.shared.tls.acceptor(&[])).await?;
            response = self.ask().await?;
        } else if requires_tls {
            self.capabilities = Flags::CLIENT_PROTOCOL_41;
            return Err(needs_tls());
        }
        let mut reader = Reader::new(&response);
        self.capabilities = capabilities(&mut reader)?;
        let has = |flag| self.capabilities.contains(flag);
        let (_packet_limit, collation, _filler) = (reader.u32()?, reader.u8()?, reader.bytes(23)?);
        let user = reader.until_nul();
        let proof =
            if has(Flags::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA) { reader.string()? } else { reader.short_string()? };
        let database = if has(Flags::CLIENT_CONNECT_WITH_DB) { reader.until_nul() } else { b"" };
        let plugin = if has(Flags::CLIENT_PLUGIN_AUTH) { reader.until_nul() } else { Plugin::Native.name() };
        let collation = collation_of(collation.into())?;
        let program = program_name(reader).unwrap_or_default();
        self.log_in(Claim { user, database, collation, plugin, program, proof: Some((&nonce, proof)) }).await
    }

    pub(super) async fn change_user(
        &mut self,
        mut request: Reader<'_>,
        collation: &Collation,
    ) -> Result<(Session, Collation)> {
        let (user, _proof, database) = (request.until_nul(), request.short_string()?, request.until_nul());
        let collation = if request.is_empty() { collation.clone() } else { collation_of(request.u16()?)? };
        self.log_in(Claim { user, database, collation, plugin: request.until_nul(), program: b"", proof: None }).await
    }

    async fn log_in(&mut self, claim: Claim<'_>) -> Result<(Session, Collation)> {
        let plugin = if claim.plugin == Plugin::Native.name() { Plugin::Native } else { Plugin::CachingSha2 };
        // A client whose plugin is not the greeting's may name it and send nothing.
        let is_whole = |(_, proof): &(&str, &[u8])| claim.plugin == plugin.name() && !proof.is_empty();
        let (nonce, proof) =
            match claim.proof.filter(|it| is_whole(it) || !self.capabilities.contains(Flags::CLIENT_PLUGIN_AUTH)) {
                Some((nonce, proof)) => (nonce.to_owned(), proof.to_vec()),
                None => {
                    let nonce = secret(NONCE_BYTES);
                    self.wire.write(&[&[0xfe], plugin.name(), &[0], nonce.as_bytes(), &[0]].concat());
                    (nonce, self.ask().await?)
                }
            };
        let proof = if proof == [0] { &[] } else { &proof[..] };
        let user = self.shared.users.admit(claim.user, proof, |password| plugin.scramble(&nonce, password))?;
        if plugin == Plugin::CachingSha2 {
            // "The fast way has succeeded."
            self.wire.write(&[1, 3]);
        }
        let mut identity = self.shared.identity(self.id, user, self.peer, self.closing.clone());
        identity.is_mysqldump = claim.program == b"mysqldump";
        let mut session = self.shared.session(user, identity)?;
        session.reset(claim.collation.clone())?;
        if !claim.database.is_empty() {
            let database = claim.collation.charset().decode(claim.database)?;
            session.query(&format!("USE {}", quote_identifier(&database))).await?;
        }
        Ok((session, claim.collation))
    }

    async fn ask(&mut self) -> Result<Vec<u8>> {
        self.wire.flush().await?;
        self.wire.read(LOGIN_PACKET_BYTES).await
    }
}

fn greeting(version: &str, id: u32, nonce: &[u8]) -> Vec<u8> {
    let mut packet = [&[10], version.as_bytes(), &[0]].concat();
    let [low, high] = [0, 16].map(|shift| (CAPABILITIES.bits() >> shift) as u16);
    packet.put_u32_le(id);
    packet.extend([&nonce[..8], &[0]].concat());
    packet.put_u16_le(low);
    packet.put_u8(SERVER_COLLATION);
    packet.put_u16_le(StatusFlags::SERVER_STATUS_AUTOCOMMIT.bits());
    packet.put_u16_le(high);
    packet.put_u8(NONCE_BYTES as u8 + 1);
    packet.extend([&[0; 10], &nonce[8..], &[0], Plugin::CachingSha2.name(), &[0]].concat());
    packet
}

/// Of the attributes that may end a client's response.
fn program_name(mut rest: Reader<'_>) -> Option<&[u8]> {
    let mut attributes = Reader::new(rest.string().ok()?);
    let mut pairs = std::iter::from_fn(|| attributes.string().ok().zip(attributes.string().ok()));
    pairs.find(|(name, _)| *name == b"program_name").map(|(_, value)| value)
}

/// Those that both sides have.
fn capabilities(response: &mut Reader) -> Result<Flags> {
    let flags = Flags::from_bits_truncate(response.u32()?) & CAPABILITIES;
    match flags.contains(Flags::CLIENT_PROTOCOL_41 | Flags::CLIENT_SECURE_CONNECTION) {
        true => Ok(flags),
        false => Err(Code::BadHandshake.error("bad handshake: the client does not speak the protocol of MySQL 4.1")),
    }
}

/// As in MySQL, a number that is not known stands for the server's.
fn collation_of(id: u16) -> Result<Collation> {
    let collation = Collation::from_id(id).or_else(|| Collation::from_id(SERVER_COLLATION.into()));
    collation.ok_or_else(|| Code::UnknownCollation.error(format!("unknown collation {id}")))
}
