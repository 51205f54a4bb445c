//! The handshake, with `mysql_native_password` or `caching_sha2_password`.

use std::io;

use mysql_async::{DriverError, Error, Opts};
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use super::{Socket, Wire, tls};
use crate::stop::Stop;

const MAX_PACKET_BYTES: u32 = 1 << 30;
const UTF8MB4: u8 = 45;
const NONCE_BYTES: usize = 20;

const OK: u8 = 0x00;
const MORE: u8 = 0x01;
const SWITCH: u8 = 0xfe;
/// What `caching_sha2_password` says: the hash was enough, it wants the password, and "send me your key".
const CACHED: u8 = 0x03;
const UNCACHED: u8 = 0x04;
const KEY_REQUEST: u8 = 0x02;

/// Also says whether the server is MariaDB.
pub(crate) fn log_in(options: &Opts, stop: &Stop) -> Result<(Wire, bool), Error> {
    let mut wire = Wire::on(Socket::connect(options, stop)?);
    let greeting = wire.reply()?;
    let greeting: HandshakePacket<'_> = ParseBuf(&greeting).parse(())?;
    let mut capabilities = CapabilityFlags::CLIENT_PROTOCOL_41
        | CapabilityFlags::CLIENT_SECURE_CONNECTION
        | CapabilityFlags::CLIENT_LONG_PASSWORD
        | CapabilityFlags::CLIENT_TRANSACTIONS
        | CapabilityFlags::CLIENT_MULTI_STATEMENTS
        | CapabilityFlags::CLIENT_MULTI_RESULTS
        | CapabilityFlags::CLIENT_PLUGIN_AUTH;
    if let Some(settings) = options.ssl_opts() {
        if !greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL) {
            return Err(DriverError::NoClientSslFlagFromServer.into());
        }
        capabilities |= CapabilityFlags::CLIENT_SSL;
        wire.send(&serialized(&SslRequest::new(capabilities, MAX_PACKET_BYTES, UTF8MB4)))?;
        wire.tls = Some(tls::connection(settings, options.ip_or_hostname())?);
    }
    let is_sha2 = greeting.auth_plugin() == Some(AuthPlugin::CachingSha2Password);
    let plugin = if is_sha2 { AuthPlugin::CachingSha2Password } else { AuthPlugin::MysqlNativePassword };
    let (nonce, version) = (greeting.nonce(), greeting.server_version_parsed().unwrap_or((8, 0, 0)));
    let (proof, user) = (proof(&plugin, options, &nonce)?, options.user().map(str::as_bytes));
    let response = HandshakeResponse::new(
        Some(proof),
        version,
        user,
        None::<&[u8]>,
        Some(plugin),
        capabilities,
        None,
        MAX_PACKET_BYTES,
    );
    wire.send(&serialized(&response))?;
    finish(&mut wire, options, nonce).map(|()| (wire, greeting.server_version_str().contains("MariaDB")))
}

fn finish(wire: &mut Wire, options: &Opts, mut nonce: Vec<u8>) -> Result<(), Error> {
    let mut password = [options.pass().unwrap_or_default().as_bytes(), b"\0"].concat();
    let mut awaits_key = false;
    loop {
        let reply = wire.reply()?;
        match &reply[..] {
            [OK, ..] => return Ok(()),
            [SWITCH, ..] => {
                let request: AuthSwitchRequest<'_> = ParseBuf(&reply).parse(())?;
                nonce = request.plugin_data().iter().copied().take(NONCE_BYTES).collect();
                wire.send(&proof(&request.auth_plugin(), options, &nonce)?)?;
            }
            [MORE, CACHED] => {}
            [MORE, UNCACHED] if options.ssl_opts().is_some() || options.socket().is_some() => wire.send(&password)?,
            [MORE, UNCACHED] => wire.send(&[KEY_REQUEST]).map(|()| awaits_key = true)?,
            [MORE, key @ ..] if std::mem::take(&mut awaits_key) => {
                password.iter_mut().zip(nonce.iter().cycle()).for_each(|(byte, mask)| *byte ^= mask);
                wire.send(&mysql_common::crypto::encrypt(&password, key))?;
            }
            _ => return Err(DriverError::UnexpectedPacket { payload: reply }.into()),
        }
    }
}

fn proof(plugin: &AuthPlugin<'_>, options: &Opts, nonce: &[u8]) -> io::Result<Vec<u8>> {
    match plugin {
        AuthPlugin::CachingSha2Password | AuthPlugin::MysqlNativePassword => {
            Ok(plugin.gen_data(options.pass(), nonce).map(|proof| proof.to_vec()).unwrap_or_default())
        }
        other => Err(io::Error::other(format!(
            "the account uses {}, and Rowback needs caching_sha2_password or mysql_native_password",
            String::from_utf8_lossy(other.as_bytes())
        ))),
    }
}

fn serialized(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}
